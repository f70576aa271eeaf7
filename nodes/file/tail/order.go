package tail

import (
	"cmp"
	"slices"
)

// rankNewTails saves the tails that a scan has found, and gives them their places.
func (f *follower) rankNewTails() {
	found := slices.DeleteFunc(f.unranked, func(t *tail) bool { return t.Forgotten })
	sortByAge(found, f.ageOf)
	hasFound := map[string]bool{}
	for _, t := range found {
		t.Rank, t.ranked, t.unplaced, t.syncedEnd = f.nextRank, true, true, t.Marks.end()
		f.nextRank++
		if o := f.origins.byHome[t.Home]; o != nil && o.truncated && f.justRotated(o) && (t.Role != written || hasFound[t.Series]) {
			t.Continues = true
		}
		hasFound[t.Series] = hasFound[t.Series] || !t.Role.unwanted()
		f.state.add(t.record)
		f.unsaved = f.unsaved || !t.blank() && !t.Role.unwanted()
	}
	for _, t := range f.tails {
		if t.unplaced && !t.Forgotten {
			f.arrange(f.series[t.Series])
		}
	}
	for _, t := range found {
		earlier := f.earlier(t)
		t.Detached = len(earlier) > 0 && !slices.ContainsFunc(earlier, f.isOnDisk)
		f.save(t)
	}
	if len(found) > 0 {
		slices.SortFunc(f.tails, byRank)
		slices.SortStableFunc(f.queue, func(a, b *tail) int { // new tails take their first turns oldest first
			return cmp.Compare(max(a.Rank+1, found[0].Rank), max(b.Rank+1, found[0].Rank))
		})
	}
	f.unranked = nil
}

// isOnDisk reports whether a file of the log still has t's text.
func (f *follower) isOnDisk(t *tail) bool {
	if t.Role == foreign || t.Rank >= f.rankBeforeScan && !t.hasText() {
		return false
	}
	for _, d := range f.duplicates {
		if d.original == t {
			return true
		}
	}
	return t.Path != "" && !t.Rescued
}

func byRank(a, b *tail) int { return cmp.Compare(a.Rank, b.Rank) }

func byPlace(a, b *tail) int { return cmp.Or(a.Place-b.Place, byRank(a, b)) }

func (f *follower) ageOf(t *tail) age {
	o := f.origins.of(t)
	return age{t.Series, t.Path, t.Modified, o != nil && t.Path == o.home && seriesOf(t.Source) == t.Source}
}

// arrange moves the unplaced tails of a series to where their files' ages put them,
// and the log's present file to the end. The others keep their order, which was seen.
func (f *follower) arrange(series []*tail) {
	byAge := slices.Clone(series)
	sortByAge(byAge, f.ageOf)
	ageOrder := make(map[*tail]int, len(byAge))
	for i, t := range byAge {
		ageOrder[t], t.unplaced = i, t.unplaced || f.ageOf(t).live
	}
	arranged := slices.DeleteFunc(series, func(t *tail) bool { return t.unplaced }) // which refills series
	for _, t := range byAge {
		if !t.unplaced {
			continue
		}
		at := len(arranged)
		for i, other := range slices.Backward(arranged) {
			if ageOrder[other] > ageOrder[t] {
				at = i
			} else if other.unplaced || !other.Role.unwanted() {
				break
			}
		}
		arranged = slices.Insert(arranged, at, t)
	}

	place, mayWait := 0, false
	for _, t := range series {
		mayWait = mayWait || t.unplaced && !t.Role.unwanted()
		t.begun, t.previous = t.begun && !mayWait, nil
		place = max(place+1, t.Place)
		if place != t.Place {
			t.Place = place
			f.save(t)
		}
		t.unplaced = false
	}
}
