package tail

import (
	"bytes"
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"time"
)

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
			err := f.examine(u, func(c *candidate) (err error) {
				adopted, err = f.adoptBest(c, claimants, wanted)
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
	score := map[*unknown][3]int64{}
	for _, u := range files {
		claimants := f.claimants(u, gone, hasPart)
		if len(claimants) == 0 {
			continue
		}
		_ = f.examine(u, func(c *candidate) error { // adoptBest meets the same error
			for _, t := range claimants {
				result, agreed, _ := t.Marks.compare(c.content)
				m := [3]int64{agreed.end(), 1, -modified(c.info)}
				if modified(c.info) < t.Found-int64(clockSlack) {
					m[1], m[2] = 0, modified(c.info)
				} else if t.isNewerThan(c) {
					m[1], m[2] = 2, modified(c.info)
				}
				if best := score[u]; result == hasPart && slices.Compare(m[:], best[:]) > 0 {
					score[u] = m
				}
			}
			return nil
		})
	}
	slices.SortStableFunc(files, func(a, b *unknown) int {
		scoreA, scoreB := score[a], score[b]
		return slices.Compare(scoreB[:], scoreA[:])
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

func (f *follower) adoptBest(c *candidate, claimants []*tail, wanted match) (adopted bool, _ error) {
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
		decision := f.decide(c, cl, wanted)
		if decision == incomplete {
			return false, errIncomplete
		}
		if decision == rejected {
			continue
		}
		if wanted == hasAll && !cl.exact && c.home != cl.Home && f.byPath[cl.Home] == nil && c.isCopyOf(cl.Home) {
			continue // the file that took the tail's place is the one to carry on in
		}
		// A tail that has the whole of c in its own file knows more than this one. But
		// the start of a line says little, if the log has rotated again since.
		settled := cl.exact && (cl.loss.pending || bytes.IndexByte(c.head.text, '\n') < 0 && c.rotatedAgain(cl.tail))
		if decision == probable && !settled || wanted == hasPart || !cl.exact && c.home != cl.Home {
			if original, err := f.original(c); original != nil || err != nil {
				return false, err
			}
		}
		f.adopt(cl, c, decision)
		return true, nil
	}
	return false, nil
}

// rotatedAgain reports whether a rotation came between u and the present file, t's.
func (u *unknown) rotatedAgain(t *tail) bool {
	return u.newer != nil && (uncompressed(u.newer.path) != u.newer.path || modified(u.newer.info) <= t.Modified)
}

// adopt carries a tail on in another file.
func (f *follower) adopt(cl claim, c *candidate, v decision) {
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
