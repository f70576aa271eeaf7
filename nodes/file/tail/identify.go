package tail

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skidway/skidway/event"
)

const (
	// copyTime is how long a finished copy waits for its original's truncation,
	// before it is taken for a file of its own.
	copyTime = 30 * time.Second
	// archiveRest is how long after its last write an archive counts as complete.
	archiveRest = 2 * time.Second
)

// A wait is a file that is not read for now, and need not be looked at again
// until it or its original changes.
type wait struct {
	path  string
	info  os.FileInfo
	since time.Time
	// original is the tail whose text it repeats, if any.
	original *tail
	packed   bool
}

// A candidate is an open file that no tail has claimed.
type candidate struct {
	*sighting
	*content
	home string
	head []byte
}

func (f *follower) mayGrow(modified int64) bool {
	return f.Follow && time.Since(time.Unix(0, modified)).Abs() < archiveRest
}

// identifyAll gives the unclaimed files tails, old or new.
func (f *follower) identifyAll(s *survey) {
	var files []*sighting
	for id, file := range s.files {
		if !s.claimed[id] {
			files = append(files, file)
		}
	}
	slices.SortFunc(files, byAge)
	for _, file := range files {
		file.rank = f.nextRank
		f.nextRank++
	}
	// An original is opened before its copies, whose names are longer, and
	// before archives.
	slices.SortStableFunc(files, func(a, b *sighting) int { return len(a.path) - len(b.path) })
	waited := f.waiting
	f.waiting = map[inode]wait{}
	for _, archives := range []bool{false, true} {
		for _, file := range files {
			if strings.HasSuffix(file.path, ".gz") != archives {
				continue
			}
			id := inodeOf(file.info)
			if w, ok := waited[id]; ok && f.stillWaits(w, file) {
				w.path = file.path
				f.waiting[id] = w
			} else if file.wanted || f.mayMatter(file) {
				s.moving = !f.open(file, w) || s.moving
			}
		}
	}
}

func (f *follower) stillWaits(w wait, file *sighting) bool {
	same := w.info.Size() == file.info.Size() && w.info.ModTime().Equal(file.info.ModTime())
	switch {
	case w.original != nil && w.original.gone(), w.original == nil && len(f.lost) > 0:
		return false
	case w.packed:
		return same && w.original != nil || f.mayGrow(file.info.ModTime().UnixNano())
	}
	return same && f.now.Sub(w.since) < copyTime
}

// mayMatter reports whether a file that the patterns do not match could hold
// lines of a file that they did.
func (f *follower) mayMatter(file *sighting) bool {
	modified, archive := file.info.ModTime().UnixNano(), strings.HasSuffix(file.path, ".gz")
	return slices.ContainsFunc(f.namesakes(file.path, true), func(t *tail) bool {
		// An older archive can only matter to a tail that needs a copy: logrotate
		// gives one the time that the log had before it was copied.
		return t.Sought && (modified >= t.Modified || !archive || t.gone() && !t.blank()) || t.gone() && t.unreadBytes() > 0
	})
}

// missedRotation returns the tail whose path a file had, unseen, after it.
func (f *follower) missedRotation(c *candidate) *tail {
	modified := c.info.ModTime().UnixNano()
	for _, t := range slices.Backward(f.byStem[stem(c.home)]) {
		later := modified > t.Modified || modified == t.Modified && t.blank() && c.packed
		if t.Sought && later && c.home != t.Home && stem(c.home) == t.Home && !f.excluded(c.path) {
			return t
		}
	}
	return nil
}

// open examines a file, which waited before if w is set, and reports whether
// it was still there.
func (f *follower) open(file *sighting, w wait) bool {
	c := &candidate{sighting: file}
	err := f.openCandidate(c)
	if err == nil {
		err = f.identify(c, w)
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF) && f.mayGrow(c.info.ModTime().UnixNano()):
		f.waiting[inodeOf(c.info)] = wait{path: c.path, info: c.info, packed: true}
	case absent(err):
		f.scanWanted = true
	case errors.Is(err, errArchive) && c.wanted:
		f.report.Warn("a file is skipped", "file", c.path, "cause", err.Error(), "remedy", "add it to `exclude`")
	case err != nil && c.wanted:
		f.unreadable(c.path, err)
	}
	if c.content != nil {
		c.close()
	}
	f.trim()
	return !absent(err)
}

func (f *follower) openCandidate(c *candidate) (err error) {
	if t := c.blank; t != nil {
		if err = f.hold(t); err != nil && !errors.Is(err, errReplaced) {
			return err
		}
		c.content, c.home = f.detach(t), t.Path
		f.lose(t, errReplaced)
	}
	if c.content == nil {
		if c.home, err = filepath.EvalSymlinks(c.path); err != nil {
			return err
		}
		if c.content, err = openContent(c.home); err != nil {
			return err
		}
	}
	info, err := c.file.Stat()
	if err != nil {
		return err
	}
	if inodeOf(info) != inodeOf(c.info) { // renamed since the scan saw it
		return os.ErrNotExist
	}
	c.info = info
	head, err := c.sniff()
	if c.head = c.asOf(info, head); len(c.head) > 0 && c.packed && !f.mayGrow(info.ModTime().UnixNano()) {
		return nil // damaged; its turn says so, after reading what there is
	}
	return err
}

func (f *follower) identify(c *candidate, w wait) error {
	if f.overtakes(c) {
		return os.ErrNotExist // so it is left to the next scan
	}
	kin := f.kin(c)
	for _, t := range kin {
		waitedEnough := !f.Follow || w.original == t && f.now.Sub(w.since) >= copyTime
		if t.gone() || len(c.head) == 0 || !c.packed && waitedEnough {
			continue
		}
		if repeats, err := f.repeats(c, t); err != nil {
			return err
		} else if repeats {
			f.waiting[inodeOf(c.info)] = wait{c.path, c.info, f.now, t, c.packed}
			return nil
		}
	}
	// The tail that knows most of the text has the best claim.
	slices.SortFunc(kin, func(a, b *tail) int { return cmp.Compare(max(b.Last.End, b.Head.End), max(a.Last.End, a.Head.End)) })
	var longer *tail
	modified, undated := c.info.ModTime().UnixNano(), false
	for _, t := range kin {
		if !t.gone() || !t.First.heads(c.head) {
			continue
		}
		switch match, err := c.compare(t); {
		case err != nil:
			return err
		case match == hasAll:
			f.adopt(t, c)
			return nil
		case match == hasPart && longer == nil && c.predates(t):
			longer = t // it was copied before the last lines read were written
		case match == hasPart && c.packed:
			undated = true
		}
	}
	if longer == nil && undated && f.mayGrow(modified) {
		return io.ErrUnexpectedEOF // it may yet be given its original's time
	}
	return f.create(c, longer)
}

// adopt carries a tail on in a copy of its file.
func (f *follower) adopt(t *tail, c *candidate) {
	t.Inode, t.Born, t.Packed, t.Gone, t.Finished = inodeOf(c.info), c.born, c.packed, 0, false
	t.note(c.info)
	f.move(t, c.home)
	f.take(t, c)
}

// create starts a tail. If c is a copy made before the last lines that were
// read from its original, that is longer.
func (f *follower) create(c *candidate, longer *tail) error {
	t := &tail{record: record{Rank: c.rank, identity: identity{
		Generation: event.NewID(), Source: c.path, Home: c.home, Path: c.home,
		Inode: inodeOf(c.info), Born: c.born, Packed: c.packed, Age: c.info.ModTime().UnixNano(),
	}}}
	if c.blank != nil {
		t.Source, t.Home = c.blank.Source, c.blank.Home
	}
	if !c.wanted {
		before := cmp.Or(longer, f.missedRotation(c))
		if before == nil || len(c.head) == 0 {
			return nil
		}
		t.Source, t.Home = before.Source, before.Home
	}
	if t.note(c.info); len(c.head) > 0 {
		first := c.head
		if i := bytes.IndexByte(first, '\n'); i >= 0 {
			first = first[:i+1]
		}
		t.First, t.Head = markOf(first, int64(len(first))), markOf(c.head, int64(len(c.head)))
	}
	if longer != nil || f.skipExisting {
		if err := f.skip(t, c, longer); err != nil {
			return err
		}
	}
	f.state.add(t.record)
	f.unsaved = f.unsaved || !t.blank()
	f.index(t)
	if t.Path == "" {
		f.move(t, "")
	}
	f.take(t, c)
	return nil
}

// skip passes what was read from a longer original, or else all whole lines.
func (f *follower) skip(t *tail, c *candidate, longer *tail) error {
	if longer == nil && c.packed {
		t.Finished = true
		return nil
	}
	// A copy may have grown since it was opened.
	info, err := c.file.Stat()
	if err != nil {
		return err
	}
	end, err := c.length(info.Size())
	switch {
	case err != nil:
		return err
	case longer != nil:
		end = min(end, longer.position())
	case f.Encoding.forHead(c.head).newline != "":
		end -= end % 2
	default:
		from := max(0, end-chunkSize)
		text, _ := c.window(from, f.buffer[:end-from]) // markAt meets the same error
		if i := bytes.LastIndexByte(text, '\n'); i >= 0 || from == 0 {
			end = from + int64(i) + 1
		}
	}
	t.Offset = end
	t.Last, _, err = c.markAt(end)
	return err
}

// take hands a candidate's descriptor to its tail.
func (f *follower) take(t *tail, c *candidate) {
	f.keep(t, c.content)
	c.content, t.seenAs, t.checked = nil, c.path, true
	if t.Path != "" {
		f.watcher.watch(filepath.Dir(t.Path))
	}
	if t.Packed && t.position() == 0 {
		t.content.unpack() // frees the decompressor until its turn
	}
	if !t.blank() && !t.Finished {
		f.wake(t)
	}
}
