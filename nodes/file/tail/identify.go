package tail

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"
)

// copyTime is how long a finished copy in `paths` waits for its original's
// truncation, before it is taken for a file of its own.
const copyTime = 30 * time.Second

// A duplicate is a file whose text a tail has in another. It is not read, and
// need not be compared again until it changes or that tail loses its file.
type duplicate struct {
	size, modified int64
	since          time.Time
	original       *tail
}

// An unknown is a file that no tail has claimed, and what its name says of it.
type unknown struct {
	*sighting
	// namesakes are the logs that it is named after. The likeliest is its origin.
	namesakes []*origin
	likeness  likeness
	// newer is the next unknown file that is named as a rotation of its origin.
	newer *unknown
}

// identifyAll gives the unclaimed files tails. First the tails that have lost
// their files are looked for among them, and then the rest get new ones.
func (f *follower) identifyAll(s *survey) {
	var files []*unknown
	known := f.duplicates
	f.duplicates, f.undecided = map[inode]duplicate{}, map[string]bool{}
	for id, file := range s.files {
		if s.claimed[id] {
			continue
		}
		if d, ok := known[id]; ok && d.size == file.info.Size() && d.modified == modified(file.info) {
			if f.duplicates[id] = d; f.stillDuplicate(d, file) {
				continue
			}
		}
		if f.beingCompressed(file) {
			f.scanBy(f.now.Add(restTime))
			continue
		}
		if u := f.name(file); u.wanted || u.hint != nil || u.likeness >= ambiguous || slices.ContainsFunc(u.namesakes, f.hasRotated) {
			files = append(files, u)
		}
	}
	if len(files) == 0 {
		return
	}
	sortByAge(files, func(u *unknown) age {
		if u.origin == nil || u.likeness < ambiguous {
			return age{seriesOf(u.path), u.path, modified(u.info), seriesOf(u.path) == u.path}
		}
		return age{u.origin.series, u.path, modified(u.info), false}
	})
	newest := map[*origin]*unknown{}
	for _, u := range slices.Backward(files) {
		u.newer = newest[u.origin]
		if u.likeness >= schemed && u.info.Size() > 0 {
			newest[u.origin] = u
		}
	}
	files = f.findLost(files)

	// An original comes before its copies, whose names are longer, and before
	// archives. A deleted file comes before the one that replaced it.
	slices.SortStableFunc(files, func(a, b *unknown) int {
		return cmp.Or(falseFirst(a.named(), b.named()), falseFirst(uncompressed(a.path) != a.path, uncompressed(b.path) != b.path), len(filepath.Base(a.path))-len(filepath.Base(b.path)))
	})
	for _, u := range files {
		// The logs and schemes that were found meanwhile may explain its name.
		if u = f.name(u.sighting); u.wanted || u.likeness >= ambiguous {
			f.examined(u, f.examine(u.sighting, func(c *candidate) error { return f.admit(u, c) }))
		}
	}
}

// beingCompressed reports whether a file is a new archive whose original is still
// there, and so is the one to read.
func (f *follower) beingCompressed(file *sighting) bool {
	original := uncompressed(file.path)
	return original != file.path && file.blank == nil && f.mayGrow(modified(file.info)) && look(original) != nil
}

func (f *follower) stillDuplicate(d duplicate, file *sighting) bool {
	t := d.original
	if t.gone() || t.Forgotten || slices.ContainsFunc(f.series[t.Series], func(other *tail) bool { return other.loss.pending }) {
		return false
	}
	if !file.wanted || t.Packed || t.nameless() || uncompressed(file.path) != file.path {
		return true
	}
	if expiry := d.since.Add(copyTime); f.now.Before(expiry) {
		f.scanBy(expiry)
		return true
	}
	return false
}

// name finds the logs that a file is named after.
func (f *follower) name(file *sighting) *unknown {
	u := &unknown{sighting: file}
	path := file.path
	if file.wanted {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
	}
	dir, name := filepath.Split(path)
	u.namesakes = f.origins.namesakes(dir, name)
	if file.origin != nil && file.origin.relinked != "" {
		u.namesakes = append(u.namesakes, file.origin)
	}
	if len(u.namesakes) > 0 || !file.wanted || f.origins.byHome[path] != nil {
		u.origin, u.likeness = likeliest(u.namesakes, path)
		return u
	}
	// Rotations may be kept in a directory of their own, but not among another log's.
	u.namesakes = slices.DeleteFunc(f.origins.namesakes("", name), func(o *origin) bool {
		return o.likeness(path) < ambiguous || look(dir+filepath.Base(o.home)) != nil
	})
	above := slices.DeleteFunc(slices.Clone(u.namesakes), func(o *origin) bool { return filepath.Dir(o.home) != filepath.Dir(filepath.Dir(path)) })
	if len(u.namesakes) == 1 {
		above = u.namesakes
	}
	u.origin, u.likeness = likeliest(above, path)
	return u
}

// examined deals with the outcome of examine, and reports whether the file is
// still to be judged in this pass.
func (f *follower) examined(u *unknown, err error) bool {
	switch {
	case err == nil:
		return true
	case errors.Is(err, errIncomplete):
		f.scanBy(f.now.Add(restTime / 4))
		if o := u.origin; o != nil && f.justRotated(o) {
			o.rotatedAt, f.undecided[o.series] = f.now, true
		}
	case absent(err) || errors.Is(err, errReplaced):
		f.unsteady = true
	case u.wanted:
		f.unreadable(u.path, err)
	default:
		f.unreadableNamesake(u, err)
	}
	return false
}

// relatives returns the tails whose text u could have, going by its name.
func (f *follower) relatives(u *unknown) []*tail {
	var found []*tail
	seen := map[string]bool{}
	for _, o := range append(slices.Clone(u.namesakes), f.origins.bySource[u.path], f.origins.byHome[u.path]) {
		if o == nil || seen[o.home] {
			continue
		}
		seen[o.home] = true
		for _, t := range f.series[o.series] {
			if t.Home == o.home && !t.blank() {
				found = append(found, t)
			}
		}
	}
	if uncompressed(u.path) != u.path { // an archive may also have been renumbered
		for _, t := range f.series[seriesOf(u.path)] {
			if !seen[t.Home] && !t.blank() && countSuffix.MatchString(uncompressed(t.Home)) {
				found = append(found, t)
			}
		}
	}
	return found
}

// findLost carries tails on in the files that have their text, and returns the
// other files. It goes from the oldest file to the newest, since of several that
// agree with a tail, the first is the one that it was rotated to.
func (f *follower) findLost(files []*unknown) []*unknown {
	var gone []*tail
	for _, t := range f.tails {
		t.sought = true
		if t.gone() && !t.blank() && !t.Role.unwanted() {
			gone = append(gone, t)
		}
	}
	// A file with all of a tail's text has a better claim than one with part of it.
	for _, wanted := range []match{hasAll, hasPart, differs} {
		if wanted == hasPart {
			f.sortShorterCopies(files, gone)
		}
		files = slices.DeleteFunc(files, func(u *unknown) bool {
			claimants := f.claimants(u, gone, wanted)
			if len(claimants) == 0 {
				return false
			}
			adopted := false
			err := f.examine(u.sighting, func(c *candidate) (err error) {
				adopted, err = f.adoptBest(u, c, claimants, wanted)
				return err
			})
			if errors.Is(err, errIncomplete) {
				for _, t := range claimants {
					t.loss.awaitsCopy = t.loss.pending
				}
			}
			return !f.examined(u, err) || adopted
		})
	}
	return files
}

// sortShorterCopies puts first the files that agree with most of a lost tail. Of
// those that agree equally, a file dated while the tail was being written is a copy,
// and the newest lacks least. Failing that, the oldest of the later ones is likeliest.
func (f *follower) sortShorterCopies(files []*unknown, gone []*tail) {
	merit := map[*unknown][3]int64{}
	for _, u := range files {
		claimants := f.claimants(u, gone, hasPart)
		if len(claimants) == 0 {
			continue
		}
		_ = f.examine(u.sighting, func(c *candidate) error { // adoptBest meets the same error
			for _, t := range claimants {
				result, agreed, _ := t.Marks.compare(c.content)
				m := [3]int64{agreed.end(), 1, -modified(c.info)}
				if modified(c.info) < t.Found-int64(clockSlack) {
					m[1], m[2] = 0, modified(c.info)
				} else if t.isNewerThan(c) {
					m[1], m[2] = 2, modified(c.info)
				}
				if best := merit[u]; result == hasPart && slices.Compare(m[:], best[:]) > 0 {
					merit[u] = m
				}
			}
			return nil
		})
	}
	slices.SortStableFunc(files, func(a, b *unknown) int {
		meritA, meritB := merit[a], merit[b]
		return slices.Compare(meritB[:], meritA[:])
	})
}

// isNewerThan reports whether t was written to after c. A write is dated when it
// begins, so one that the disk held up looks older than a copy that lacks it.
func (t *tail) isNewerThan(c *candidate) bool {
	later := time.Duration(modified(c.info) - t.Modified)
	return later <= 0 || later < restTime && (c.info.ModTime().Before(t.loss.heardAt) || modified(c.info) < t.Found)
}

// claimants returns the tails that could be carried on in u.
func (f *follower) claimants(u *unknown, gone []*tail, wanted match) []*tail {
	if u.origin != nil && u.origin.skippedByLink(u.path) {
		return nil
	}
	found := slices.DeleteFunc(f.relatives(u), func(t *tail) bool {
		switch {
		case t.gone():
			return wanted == differs && !f.lostInCrash(t, u)
		case wanted != hasAll:
			return true
		case t.unlinked():
			return false
		}
		return f.origins.of(t) == nil || t.Path != t.Home || u.origin != f.origins.of(t) || u.likeness < schemed
	})
	if wanted != hasAll {
		return found
	}
	for _, t := range gone {
		moved := u.wanted && (t.Size == u.info.Size() && t.Modified == modified(u.info) || t.loss.pending && uncompressed(u.path) != u.path)
		if (moved || t == u.hint) && t.gone() && !slices.Contains(found, t) {
			found = append(found, t)
		}
	}
	return found
}

// A claim is a tail that a file agrees with, and on which marks.
type claim struct {
	*tail
	agreed marks
	// exact says that the file is no longer than what is known of the tail.
	exact bool
}

func (f *follower) adoptBest(u *unknown, c *candidate, claimants []*tail, wanted match) (adopted bool, _ error) {
	var claims []claim
	for _, t := range claimants {
		if !c.beginsLike(t) {
			continue
		}
		result, agreed, err := t.Marks.compare(c.content)
		if err != nil && f.mayGrow(modified(c.info)) {
			return false, err
		}
		if result == differs && wanted != differs {
			continue
		}
		beyond, _ := c.read(t.Marks.end(), make([]byte, 1))
		exact := len(beyond.text) == 0
		if result == hasAll && exact && !t.Packed && t.Path != t.Home && t.Size > t.Marks.end() && !t.zeros.padded {
			result = hasPart // the tail's file was seen to be longer
		}
		if result == wanted || wanted == differs {
			claims = append(claims, claim{t, agreed, exact})
		}
	}
	// The tail that knows most has the best claim, and then one that has just lost its
	// file. Among equals, a file that adds nothing is the oldest one's, and a longer
	// file the newest one's.
	slices.SortFunc(claims, func(a, b claim) int {
		order := cmp.Compare(a.Rank, b.Rank)
		if !a.exact {
			order = -order
		}
		return cmp.Or(cmp.Compare(b.agreed.end(), a.agreed.end()), falseFirst(b.loss.pending, a.loss.pending), order)
	})
	for _, cl := range claims {
		verdict, err := f.judge(u, c, cl, wanted)
		if err != nil {
			return false, err
		}
		if verdict == rejected {
			continue
		}
		if wanted == hasAll && !cl.exact && c.home != cl.Home && f.byPath[cl.Home] == nil && c.isCopyOf(cl.Home) {
			continue // the file that took the tail's place is the one to carry on in
		}
		// A tail that has the whole of c in its own file knows more than this one. But
		// the start of a line says little, if the log has rotated again since.
		settled := cl.exact && (cl.loss.pending || bytes.IndexByte(c.head.text, '\n') < 0 && u.rotatedAgain(cl.tail))
		if verdict == probable && !settled || wanted == hasPart || !cl.exact && c.home != cl.Home {
			if original, err := f.original(u, c); original != nil || err != nil {
				return false, err
			}
		}
		f.adopt(cl, c, verdict)
		return true, nil
	}
	return false, nil
}

// rotatedAgain reports whether a rotation came between u and the present file, t's.
func (u *unknown) rotatedAgain(t *tail) bool {
	return u.newer != nil && (uncompressed(u.newer.path) != u.newer.path || modified(u.newer.info) <= t.Modified)
}

// A verdict says whether a file that agrees with a tail is that tail's.
type verdict uint8

const (
	rejected verdict = iota
	proven
	// probable says that only a header may be known, so the file goes on trial.
	probable
	// rewound is for a file whose text past the marks that agree may not be the
	// tail's, as after a crash of the machine. That text is read again.
	rewound
)

// judge weighs the evidence other than content, which has already agreed.
func (f *follower) judge(u *unknown, c *candidate, cl claim, result match) (verdict, error) {
	t := cl.tail
	inPlace := c.home == t.Home && (f.origins.of(t) != nil || t.loss.from == t.Home)
	switch {
	case result == differs:
		return rewound, nil
	case t.Shortened && !cl.exact:
		return rejected, nil
	case t.Role.unwanted():
		own := t.Role == foreign && u.likeness < suffixed && uncompressed(c.home) == t.loss.from
		return verdictOf(result == hasAll && !u.wanted && (cl.exact || own)), nil
	case (t.Packed || t.Rescued) && (t.Size != c.info.Size() || t.Modified != modified(c.info)) && (t.Packed && !t.Finished || !cl.exact || result != hasAll) && (c.oneLine(cl.agreed) || f.onlyHeader(c, t, cl.agreed)):
		return rejected, nil // an archive or a rescued file does not grow, so this is another file
	case t.gone() && (!t.loss.pending || t.loss.from == "") && !cl.exact && c.oneLine(cl.agreed):
		return rejected, nil // so little proves nothing of a file that was gone before
	case t.gone() && !cl.exact && t.Role != written && t.Continues && uncompressed(c.home) != t.loss.from && t.Size == t.Marks.end() && f.onlyHeader(c, t, cl.agreed):
		return rejected, nil // a finished copy does not grow
	case inPlace:
		return f.judgeReplacement(c, cl, result)
	case c.home == t.Home || u.path == t.Source && t.Role == written:
		return rejected, nil
	case result == hasPart:
		return f.judgeShorterCopy(u, c, cl)
	case t.unlinked() && (cl.exact || f.writerOf(t, f.now) == writerOpen):
		return rejected, nil // the deleted file has as much, or may yet get more
	case !t.gone() && !t.unlinked():
		// The log's own file agrees too. Unless c is a copy of that, what they share
		// is a header, which was written again after c was rotated away.
	case t.Size == c.info.Size() && t.Modified == modified(c.info), uncompressed(c.home) == t.loss.from && t.loss.pending:
		return proven, nil
	case cl.exact && f.duplicates[inodeOf(c.info)].original == t: // it was seen being copied
		return proven, nil
	case !f.onlyHeader(c, t, cl.agreed):
		if _, liveHasText := compareWith(f.livePath(t), nil); !liveHasText && !cl.exact && !c.packed && (u.likeness < schemed || cl.agreed.end() < fullyMarked) {
			return probable, nil // there was nothing to compare with
		}
		return proven, nil
	case cl.exact && c.packed && u.likeness >= ambiguous:
		return proven, nil
	case f.origins.of(t) == nil && !t.loss.pending:
		return rejected, nil
	}
	since := min(t.Modified, t.Found, f.lastLook())
	if u.origin == nil || u.origin.home != t.Home || u.likeness < schemed || modified(c.info) < since {
		return rejected, nil
	}
	return probable, nil
}

func verdictOf(holds bool) verdict {
	if holds {
		return proven
	}
	return rejected
}

// livePath returns the path that leads to the present file of t's log.
func (f *follower) livePath(t *tail) string {
	if o := f.origins.byHome[t.Home]; o != nil {
		return o.source
	}
	return t.Home
}

// onlyHeader reports whether the marks that c agrees with may cover nothing but
// what every file of the log begins with.
func (f *follower) onlyHeader(c *candidate, t *tail, agreed marks) bool {
	result, hasText := compareWith(f.livePath(t), agreed)
	if hasText && result != hasPart {
		return result == hasAll
	}
	// Failing that, the log's earlier files show whether it has a header.
	shared := false
	for _, other := range f.series[t.Series] {
		if other != t && other.Role != foreign && c.beginsLike(other) {
			within := slices.DeleteFunc(slices.Clone(other.Marks), func(m mark) bool { return m.End > agreed.end() })
			if result, _, _ := within.compare(c.content); result == differs {
				return false
			}
			shared = true
		}
	}
	return shared || c.oneLine(agreed)
}

// judgeReplacement is for a file that has taken the place of the tail's own, as
// a longer copy does that rsync or an editor puts there.
func (f *follower) judgeReplacement(c *candidate, cl claim, result match) (verdict, error) {
	t := cl.tail
	switch {
	case result == hasAll && t.Modified == modified(c.info) && t.loss.inode != inodeOf(c.info):
		return proven, nil
	case c.oneLine(t.Marks[:len(cl.agreed)]) && result == hasAll:
		return rejected, nil
	case t.unlinked(): // a writer that has the deleted file open goes on there
		return verdictOf(f.writerOf(t, f.now) != writerOpen), nil
	case c.blank != nil || t.loss.inode == inodeOf(c.info) && (t.Born == c.born || t.Born == 0):
		// It was seen empty or short. That is a copy being written only if much of
		// the same text comes back at once; otherwise the log has begun again.
		if t.Marks.end() < headSize || !t.loss.pending && f.now.Sub(t.loss.at) > restTime {
			return rejected, nil
		}
	case !t.loss.pending && t.loss.at.IsZero() || !t.loss.pending && f.now.Sub(t.loss.at) > restTime:
		return verdictOf(result == hasAll && !cl.exact && t.Marks.end() >= headSize), nil
	}
	if result == hasPart && f.mayGrow(modified(c.info)) && !f.lostInCrash(t, &unknown{sighting: c.sighting}) {
		return rejected, errIncomplete
	}
	return verdictOf(result == hasAll), nil
}

// judgeShorterCopy is for a file that lacks the last lines known of the tail, as
// a copy does that was made just before they were written.
func (f *follower) judgeShorterCopy(u *unknown, c *candidate, cl claim) (verdict, error) {
	t := cl.tail
	result, hasText := compareWith(f.livePath(t), cl.agreed)
	switch {
	case f.duplicates[inodeOf(c.info)].original == t, t.isNewerThan(c) && !f.onlyHeader(c, t, cl.agreed):
		return proven, nil
	case u.likeness < schemed || !t.loss.pending || t.loss.from != t.Home:
		return rejected, nil
	case hasText && result == differs:
		return proven, nil
	case t.isNewerThan(c) || c.packed: // an archive may be dated by its compression
		return rewound, nil
	}
	return rejected, nil
}

// lostInCrash reports whether u is the very file of t, changed while the machine
// was down after a crash.
func (f *follower) lostInCrash(t *tail, u *unknown) bool {
	return f.state.crashed && f.scans == 1 && t.loss.inode == inodeOf(u.info) && !t.Packed && !t.Role.unwanted()
}

// adopt carries a tail on in another file.
func (f *follower) adopt(cl claim, c *candidate, v verdict) {
	t := cl.tail
	wasLost := t.gone()
	if !wasLost {
		f.lose(t, errReplaced)
	}
	f.strayCopies, f.unsaved = f.strayCopies || t.Rescued, true
	t.Shortened = t.Shortened || len(cl.agreed) < len(t.Marks) && c.home != t.Home
	t.unplaced = t.unplaced || v == rewound || (!cl.exact || !c.packed) && (v == probable || f.onlyHeader(c, t, cl.agreed))
	if wasLost && cl.exact && c.home != t.Home {
		const cause, remedy = "it was truncated, and its copy lacks the last lines", "rotate it by renaming instead of with copytruncate"
		length, _ := c.length() // its turn meets the same error
		if missing := t.Size - max(length, t.position(), t.sentUpTo()); missing > 0 && !t.Packed {
			f.abandon(t, missing, cause, remedy)
		} else if v == rewound && t.loss.unseen {
			f.report.Gap(t.Source, cause, remedy)
		}
	}
	if v == rewound {
		f.rewind(t, cl.agreed)
	}
	if v == probable && !c.wanted {
		t.Role = likely
	}
	t.Marks, t.Inode, t.Born, t.Packed, t.Gone, t.Finished = cl.agreed, inodeOf(c.info), c.born, c.packed, 0, false
	t.loss, t.Unsettled, t.Rescued, t.trial = loss{}, false, false, trial{}
	t.note(c.info)
	f.take(t, c)
	t.markEnd()
	if c.home == t.Home {
		if o := f.origins.byHome[t.Home]; o != nil {
			t.Schemes, t.Since = o.last.Schemes, o.last.Since
		}
		t.HomeInode, t.HomeBorn = t.Inode, t.Born
		f.origins.set(t)
	}
	f.save(t)
	f.learnScheme(t)
}

// rewind goes back to text that is known to be intact. It keeps the key, so
// that the lines which are unchanged keep their ids.
func (f *follower) rewind(t *tail, agreed marks) {
	if max(t.sentUpTo(), t.position()) > agreed.end() {
		resume := slices.MaxFunc(agreed, func(a, b mark) int { return cmp.Compare(a.Resume, b.Resume) }).Resume
		t.progress, t.reader = progress{Offset: min(t.checkpoint().Offset, resume), Rewinds: t.Rewinds + 1}, nil
		f.state.update(t.Rank, func(r *record) { r.progress = t.progress })
	}
}

// take hands a candidate's file to a tail.
func (f *follower) take(t *tail, c *candidate) {
	if c.blank != nil {
		f.dropBlank(c.blank)
	}
	if c.hint != nil && c.hint.blank() { // this is what became of that empty file
		c.hint.loss.unseen = false
	}
	f.keep(t, c.content)
	c.taken, t.seenAs, t.checked, t.awaitsScan = true, c.path, true, false
	delete(f.duplicates, t.Inode)
	f.move(t, c.home)
	switch {
	case t.Role.unwanted():
		f.release(t)
		return
	case t.Packed && t.position() == 0:
		t.content.decompress() // frees the decompressor until its turn
	}
	if t.Path != "" {
		f.watcher.watch(filepath.Dir(t.Path))
	}
	if !t.blank() && !t.Finished {
		f.wake(t)
	}
}

// original returns the tail whose file has all of c's text too, if there is one.
// Alike text alone makes no copy: c must be named like one, or be an archive.
func (f *follower) original(u *unknown, c *candidate) (*tail, error) {
	relatives := f.relatives(u)
	if c.packed && u.wanted && len(c.head.text) >= windowSize {
		for _, t := range f.tails {
			if !t.Packed && !t.Role.unwanted() {
				relatives = append(relatives, t)
			}
		}
	}
	for _, t := range relatives {
		// Where a log is written there is no copy, unless a whole one has replaced it.
		replaces := t.nameless() && t.loss.from == t.Home && c.home == t.Home && c.info.Size() >= t.Size
		switch {
		case !t.sought && (t.gone() || t.nameless()):
			return nil, fs.ErrNotExist // c may continue it, which the next pass will see
		case t.gone() || t.Forgotten || !t.hasText() || len(c.head.text) == 0:
			continue
		case (c.home == t.Home || u.path == t.Source && t.Role == written) && !replaces, u.wanted && t.Role.unwanted():
			continue
		case !c.beginsLike(t) && t.Marks[0].End <= c.head.end(), c.mayMatchByChance(t):
			continue
		}
		repeats, err := f.repeats(c, t)
		if repeats || errors.Is(err, fs.ErrNotExist) || err != nil && f.mayGrow(modified(c.info)) {
			return t, err
		}
	}
	return nil, nil
}
