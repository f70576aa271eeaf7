package tail

import (
	"bytes"
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/skidway/skidway/event"
)

// admit gives a file that continues no tail a new one, unless it is a duplicate.
func (f *follower) admit(c *candidate) error {
	if len(c.head.text) == 0 && !c.wanted && !c.packed {
		return nil
	}
	if o := c.origin; o != nil && c.likeness >= ambiguous && !f.stillAsSeen(o) {
		return fs.ErrNotExist // so it is left to the next pass
	}
	original, err := f.original(c)
	if err != nil {
		return err
	}
	// A plain copy in `paths` that has waited long enough is a file of its own.
	since := f.now
	if known := f.duplicates[inodeOf(c.info)]; known.original == original && known.size == c.info.Size() {
		since = known.since
	}
	waited := !f.Follow || f.now.Sub(since) >= copyTime
	if original != nil && (!c.wanted || c.packed || original.Packed || original.nameless() || !waited) {
		f.duplicates[inodeOf(c.info)] = duplicate{c.info.Size(), modified(c.info), since, original}
		if c.blank != nil {
			f.dropBlank(c.blank)
		}
		f.scanBy(f.now.Add(copyTime))
		return nil
	}

	t := &tail{record: record{identity: identity{
		Key: event.NewID(), Source: c.path, Home: c.home, Series: seriesOf(c.path),
		Inode: inodeOf(c.info), Born: c.born, HomeInode: inodeOf(c.info), HomeBorn: c.born, Packed: c.packed, Marks: marks{}.with(c.head, 0, 0),
		Since: min(f.lastLook(), modified(c.info)), Found: f.now.UnixNano(),
	}}, heardAt: f.now}
	t.note(c.info)
	switch o := c.origin; {
	case c.blank != nil && (c.blank.Role != written || c.blank.Home != c.home || c.likeness < schemed || filepath.Base(c.blank.Source) != filepath.Base(c.home)):
		t.Source, t.Home, t.Series, t.Role, t.Continues = c.blank.Source, c.blank.Home, c.blank.Series, c.blank.Role, c.blank.Continues
		t.loss.from = c.blank.loss.from
	case !c.wanted:
		t.Source, t.Home, t.Series, t.Role = o.source, o.home, o.series, f.roleOf(c)
		if o.skippedByLink(c.home) { // it was written where it is, and its archive is named after that
			t.Home = uncompressed(c.home)
		}
	case c.path != c.home && f.origins.bySource[c.path] != nil: // a log's link leads to it
	case c.likeness == suffixed, c.likeness == schemed && f.hasRotated(o), c.likeness >= ambiguous && c.packed:
		t.Home, t.Series, t.Role = o.home, o.series, rotated
	case c.likeness == schemed:
		t.Series = o.series
	}
	if f.skipsExisting() && c.wanted {
		if err := f.skipText(t, c); err != nil {
			return err
		}
	}
	if f.scans == 1 && c.info.ModTime().Before(f.now) {
		t.heardAt = c.info.ModTime()
	}
	if t.Role == written {
		f.begin(t, c)
	} else if f.origins.byHome[t.Home] == nil && !t.Role.unwanted() {
		f.origins.set(t).since = f.lastLook()
	}
	f.tails, f.unranked = append(f.tails, t), append(f.unranked, t)
	f.series[t.Series] = append(f.series[t.Series], t)
	if t.Role.unwanted() && !t.Packed { // it is recognised later by its whole length
		if ending, _ := c.ending(t.Size); len(ending.text) > 0 {
			t.Marks = t.Marks.with(ending, 0, 0)
		}
	}
	f.take(t, c)
	t.markEnd()
	return nil
}

// stillAsSeen reports whether o's file is as this pass saw it. If not, a file
// beside it may be the result of a rotation that the pass knows nothing of.
func (f *follower) stillAsSeen(o *origin) bool {
	t := o.last
	file := statFile(o.home)
	if t.Path != o.home { // the file there now is to be known first, as others may be copies of it
		return file == nil || f.byPath[o.home] != nil || f.passes == mostPasses
	}
	if file == nil || inodeOf(file.info) != t.Inode || t.blank() && t.changed(file.info) {
		return false
	}
	f.refresh(t, false)
	return !t.gone() && !t.awaitsScan
}

// begin makes t the latest tail of the path where it is written.
func (f *follower) begin(t *tail, c *candidate) {
	o := f.origins.byHome[t.Home]
	if c.blank != nil && o != nil && o.last != c.blank {
		return // it was renamed, and its successor has been found
	}
	if old := f.origins.bySource[t.Source]; old != nil && old != o && c.blank == nil { // a link points elsewhere now
		f.noteRotation(old.last)
		old.relinked, t.Series = t.Home, old.series
	}
	if o == nil {
		o = f.origins.set(t)
		o.since, o.began = f.lastLook(), true
	} else {
		o.began = o.began && o.rotatedScan == f.scans
		o.truncated = o.last.HomeInode == t.Inode && o.last.HomeBorn == t.Born && c.home == t.Home
		if c.blank == nil {
			t.Continues = o.truncated
		}
		t.Series, t.Schemes, t.Since = o.series, o.last.Schemes, o.last.Since
		f.origins.set(t)
	}
	if c.blank == nil {
		o.relinked, f.origins.bySource[t.Source] = "", o
	}
	// Its rotations, if there are any, may be newer than this pass's listing.
	o.rotatedAt, o.rotatedScan, f.unsteady = f.now, f.scans, true
}

// roleOf judges a file outside `paths` that is named after a log and has text that
// no tail knows. It is read only if it has a rotation's name and a time at which
// the log may have rotated. Even then it must first be seen not to grow.
func (f *follower) roleOf(c *candidate) role {
	o, live := c.origin, c.origin.last
	for _, t := range f.series[o.series] {
		if t.Role == foreign && c.likeness < suffixed && t.loss.from == uncompressed(c.home) {
			return foreign
		}
	}
	// A log with a header can rotate and still look the same.
	unrotated := live.Path == o.home && o.relinked == "" && live.hasText() && !c.beginsLike(live)
	switch {
	case f.looked == 0 || modified(c.info) < live.Since || f.excluded(c.path):
		return ignored
	case unrotated && modified(c.info) > live.Found+int64(restTime):
		return ignored
	case c.likeness >= schemed:
		return likely
	case o.began && o.rotatedScan == f.scans && f.scans > 1:
		return ignored
	}
	return doubtful
}

func (f *follower) skipsExisting() bool { return f.Start == "end" && f.scans == 1 && !f.state.existed }

// skipText moves a new tail past the whole lines in its file.
func (f *follower) skipText(t *tail, c *candidate) error {
	if t.Packed || t.blank() {
		t.Finished = t.Packed
		return nil
	}
	wide := f.Encoding.forHead(c.head.text).wide()
	for end := t.Size; end > 0; {
		from := max(0, end-chunkSize)
		p, err := c.read(from, f.buffer[:end-from])
		if err != nil {
			return err
		}
		size := bytes.LastIndexByte(p.text, '\n') + 1
		if size == 0 { // the lines may end in CR
			size = bytes.LastIndexByte(p.text, '\r') + 1
		}
		end = from
		if size > 0 {
			t.Offset = from + int64(size)
			if wide {
				t.Offset += t.Offset % 2
			}
			break
		}
	}
	return nil
}

// watchTime is how long a plain file is watched whose name could be that of
// another program's log.
const watchTime = 5 * time.Second

// A trial watches a file outside `paths`, to tell a rotation from a live log.
type trial struct {
	since time.Time
	size  int64
	// movedOn says that the log's writer had a later file at the last review.
	movedOn bool
}

// review ends the trial of t if it can. Meanwhile its series waits for it.
func (f *follower) review(t *tail) {
	if t.trial.since.IsZero() {
		t.trial = trial{since: f.now, size: t.Size}
	}
	// While the log's new file is empty, its writer may still be at work in the old.
	live := statFile(t.Source)
	liveHasText := live != nil && live.info.Size() > 0 && inodeOf(live.info) != t.Inode
	before := t.trial
	t.trial.size, t.trial.movedOn = t.Size, liveHasText || slices.ContainsFunc(f.later(t), func(next *tail) bool {
		return !next.blank() && !next.Role.onTrial() && !next.Role.unwanted()
	})
	path := cmp.Or(t.Path, t.loss.from)
	suffix := path != t.Home && likenessOf(path, t.Home, nil) == suffixed
	end := time.Unix(0, min(t.Modified, f.now.UnixNano())).Add(restTime)
	if t.Modified > f.now.UnixNano() { // the file's clock is ahead of ours
		end = t.trial.since.Add(restTime)
	}
	if watched := t.trial.since.Add(watchTime); !suffix && !t.Packed && t.Role == likely && watched.After(end) {
		end = watched
	}

	switch {
	case !t.Packed && t.Size != before.size && (before.movedOn || !suffix):
		f.dismiss(t, foreign, suffix, "it is growing")
	case f.now.Before(end):
		f.scanBy(end)
	case !t.Packed && f.writerOf(t, t.trial.since) == writerOpen:
		if t.trial.movedOn || !suffix || !f.Follow {
			f.dismiss(t, foreign, suffix, "a program has it open for writing")
		}
	case t.Role == doubtful:
		f.dismiss(t, ignored, true, "no rotation of the log has been seen with such a name")
	case liveHasText && !t.Packed && f.overlaps(t, live, suffix):
		f.dismiss(t, ignored, true, "it was written to after the log's present file")
	default:
		t.Role = rotated
		f.save(t)
		f.learnScheme(t)
	}
}

// overlaps reports whether t's file was written to so late that it cannot have
// come before the live one.
func (f *follower) overlaps(t *tail, live *foundFile, suffix bool) bool {
	began := modified(live.info)
	if o := f.origins.bySource[t.Source]; o != nil && !suffix && !t.Rescued && o.last.HomeBorn >= max(t.Born, 1) && o.last.HomeInode == inodeOf(live.info) {
		began = o.last.HomeBorn
	}
	return t.Modified > began+int64(restTime)
}

// dismiss leaves a file on trial unread. If it may well be a rotation, that is a gap.
func (f *follower) dismiss(t *tail, as role, gap bool, reason string) {
	path := cmp.Or(t.Path, t.loss.from)
	cause := "it may be a rotation of " + t.Source + ", but is not read because " + reason
	const remedy = "if it is one, add it to `paths`; if not, to `exclude`"
	if gap {
		f.report.Gap(path, cause, remedy)
	} else {
		f.report.Log.Warn("a file is taken for another program's log", "file", path, "cause", cause, "remedy", remedy)
	}
	t.Role, t.unread = as, false
	f.release(t)
	f.setDeadline(t, time.Time{})
	f.save(t)
}

// unreadableRotation reports a new file beside a rotated log that cannot be read,
// such as a zip archive.
func (f *follower) unreadableRotation(u *unknown, err error) {
	o := u.origin
	if o == nil || u.likeness < ambiguous || !f.justRotated(o) || modified(u.info) < o.since || f.excluded(u.path) {
		return
	}
	f.report.Gap(u.path, "it may be a rotation of "+o.source+", but cannot be read: "+err.Error(), "check its format and its permissions, or add it to `exclude`")
	// It is passed over as a duplicate is, until it changes.
	f.duplicates[inodeOf(u.info)] = duplicate{u.info.Size(), modified(u.info), f.now, &tail{}}
}
