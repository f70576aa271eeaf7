package tail

import (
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
	*foundFile
	// possibleOrigins are the logs that it is named after. The likeliest is its origin.
	possibleOrigins []*origin
	likeness        likeness
	// newer is the next unknown file that is named as a rotation of its origin.
	newer *unknown
}

// identifyAll gives the unclaimed files tails. First the tails that have lost
// their files are looked for among them, and then the rest get new ones.
func (f *follower) identifyAll(s *listing) {
	var files []*unknown
	known := f.duplicates
	f.duplicates, f.undecided = map[inode]duplicate{}, map[string]bool{}
	for id, file := range s.files {
		if s.claimed[id] {
			continue
		}
		if d, ok := known[id]; ok && d.size == file.info.Size() && d.modified == modified(file.info) {
			f.duplicates[id] = d
			if f.stillDuplicate(d, file) {
				continue
			}
		}
		if f.beingCompressed(file) {
			f.scanBy(f.now.Add(restTime))
			continue
		}
		if u := f.name(file); u.wanted || u.hint != nil || u.likeness >= ambiguous || slices.ContainsFunc(u.possibleOrigins, f.hasRotated) {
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
		u = f.name(u.foundFile)
		if u.wanted || u.likeness >= ambiguous {
			f.examined(u, f.examine(u, f.admit))
		}
	}
}

// beingCompressed reports whether a file is a new archive whose original is still
// there, and so is the one to read.
func (f *follower) beingCompressed(file *foundFile) bool {
	original := uncompressed(file.path)
	return original != file.path && file.blank == nil && f.mayGrow(modified(file.info)) && statFile(original) != nil
}

func (f *follower) stillDuplicate(d duplicate, file *foundFile) bool {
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
func (f *follower) name(file *foundFile) *unknown {
	u := &unknown{foundFile: file}
	path := file.path
	if file.wanted {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
	}
	dir, name := filepath.Split(path)
	u.possibleOrigins = f.origins.possibleOrigins(dir, name)
	if file.origin != nil && file.origin.relinked != "" {
		u.possibleOrigins = append(u.possibleOrigins, file.origin)
	}
	if len(u.possibleOrigins) > 0 || !file.wanted || f.origins.byHome[path] != nil {
		u.origin, u.likeness = likeliest(u.possibleOrigins, path)
		return u
	}
	// Rotations may be kept in a directory of their own, but not among another log's.
	u.possibleOrigins = slices.DeleteFunc(f.origins.possibleOrigins("", name), func(o *origin) bool {
		return o.likeness(path) < ambiguous || statFile(dir+filepath.Base(o.home)) != nil
	})
	above := slices.DeleteFunc(slices.Clone(u.possibleOrigins), func(o *origin) bool { return filepath.Dir(o.home) != filepath.Dir(filepath.Dir(path)) })
	if len(u.possibleOrigins) == 1 {
		above = u.possibleOrigins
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
		f.unreadableRotation(u, err)
	}
	return false
}

// relatives returns the tails whose text u could have, going by its name.
func (f *follower) relatives(u *unknown) []*tail {
	var found []*tail
	seen := map[string]bool{}
	for _, o := range append(slices.Clone(u.possibleOrigins), f.origins.bySource[u.path], f.origins.byHome[u.path]) {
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

// original returns the tail whose file has all of c's text too, if there is one.
// Alike text alone makes no copy: c must be named like one, or be an archive.
func (f *follower) original(c *candidate) (*tail, error) {
	relatives := f.relatives(c.unknown)
	if c.packed && c.wanted && len(c.head.text) >= windowSize {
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
		case (c.home == t.Home || c.path == t.Source && t.Role == written) && !replaces, c.wanted && t.Role.unwanted():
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
