package tail

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/skidway/skidway/internal/durable"
)

// A deleted file lasts only while it is open. At a stop, the part of it that is
// in no journal is copied into the data directory, and read from there later.

// rescueDeleted copies deleted files, oldest first, for as long as there is room.
func (f *follower) rescueDeleted() {
	room := int64(f.RescueSize)
	for _, t := range f.tails {
		if t.Rescued && !t.gone() {
			room -= t.Size - f.rescueFrom(t)
		}
	}
	for _, t := range f.tails {
		if t.content == nil || t.Rescued || t.blank() || t.Role.unwanted() {
			continue
		}
		info, err := t.content.file.Stat()
		if err != nil || !deleted(info) && t.Path != "" {
			continue
		}
		if !t.zeros.padded {
			t.note(info)
		}
		t.unread = t.unread || t.unreadBytes() > 0
		f.move(t, "")
		if f.journaled(t) {
			continue
		}
		used, err := f.rescue(t, room)
		if err != nil {
			f.report.Warn("a deleted file cannot be copied into the data directory", "file", t.Source, "cause", err.Error())
		}
		room -= used
	}
}

// rescueFrom returns where the part of t's file begins that reading would need.
func (f *follower) rescueFrom(t *tail) int64 {
	if t.Packed {
		return 0
	}
	return markStart(f.state.progress(t.Rank).Offset)
}

// rescue copies as much of t as room allows, and returns how much that was. The
// copy has the text at the same offsets, with a hole for what is not needed.
func (f *follower) rescue(t *tail, room int64) (used int64, _ error) {
	from, end := f.rescueFrom(t), t.Size
	if end-from > room {
		if t.Packed || room <= 0 {
			return 0, nil
		}
		ending, _ := t.content.ending(from + room) // with an error nothing is copied
		end = ending.from + int64(bytes.LastIndexByte(ending.text, '\n')) + 1
		if end == ending.from || end <= t.position() {
			return 0, nil
		}
	}
	// The head has the encoding and a table's header row.
	head := min(from, fullyMarked)
	copied, err := f.copyParts(t.content.file.File, [2]int64{0, head}, [2]int64{from, end})
	if err != nil {
		return 0, err
	}
	err = os.Chtimes(copied.Name(), time.Time{}, time.Unix(0, t.Modified)) // which gives it its place in its series
	info, statErr := copied.Stat()
	err = errors.Join(err, statErr)
	if err != nil {
		return 0, errors.Join(err, copied.Close())
	}
	if end < t.Size {
		f.abandon(t, t.Size-end, "it was deleted, and only part of it fits in `rescue_size` at this stop", rescueRemedy)
	}
	f.release(t)
	if !t.Packed {
		t.Marks = slices.DeleteFunc(slices.Clone(t.Marks), func(m mark) bool { return m.End > end || m.End > head && m.Start < from && head < from })
	}
	t.Inode, t.Born, t.Rescued = inodeOf(info), f.system.born(copied), true
	t.note(info)
	f.move(t, copied.Name())
	f.state.save()
	return end - from, copied.Close()
}

const rescueRemedy = "repair the output that holds the input back before a stop, keep rotated files longer, or raise `rescue_size`"

// copyParts returns a new, synced file that has these ranges of source.
func (f *follower) copyParts(source *os.File, ranges ...[2]int64) (*os.File, error) {
	if err := durable.MkdirAll(f.state.rescueDir, 0o700); err != nil {
		return nil, err
	}
	dir, err := filepath.EvalSymlinks(f.state.rescueDir)
	if err != nil {
		return nil, err
	}
	copied, err := os.CreateTemp(dir, "log-")
	if err != nil {
		return nil, err
	}
	for _, r := range ranges {
		if err == nil {
			_, err = io.CopyBuffer(io.NewOffsetWriter(copied, r[0]), io.NewSectionReader(source, r[0], r[1]-r[0]), f.buffer)
		}
	}
	err = errors.Join(err, copied.Sync(), durable.Sync(dir))
	if err != nil {
		return nil, errors.Join(err, copied.Close(), os.Remove(copied.Name()))
	}
	return copied, nil
}

// removeStrayCopies deletes the copies that no saved record names: those that
// have been read, and any that a crash left behind.
func (f *follower) removeStrayCopies() {
	if !f.strayCopies {
		return
	}
	f.strayCopies = false
	for _, name := range namesIn(f.state.rescueDir) {
		needed := slices.ContainsFunc(f.tails, func(t *tail) bool { return t.Rescued && filepath.Base(t.Path) == name })
		if !needed && f.state.save() {
			_ = os.Remove(filepath.Join(f.state.rescueDir, name)) // failing that, the next start tries again
		}
	}
}

// accountAtStop lets go of the copies that were not needed after all, and reports
// the text that is in no journal and cannot be read again.
func (f *follower) accountAtStop() {
	for _, t := range f.tails {
		if t.Path != "" && !t.Rescued || t.blank() || t.Role.unwanted() || t.loss.pending || t.gone() && t.loss.at.IsZero() {
			continue
		}
		saved := f.state.progress(t.Rank)
		missed := t.Size - saved.sentUpTo()
		if t.Packed {
			missed = t.Size
		}
		switch {
		case saved.Finished || missed <= 0:
			f.strayCopies = f.strayCopies || t.Rescued
		case t.Rescued && !t.gone():
			f.report.Log.Info("the unread part of a deleted file is kept in the data directory until the next start", "file", t.Source, "bytes", missed)
			continue
		default:
			f.abandon(t, missed, "it is gone, and the node stopped before its last lines were journaled", rescueRemedy)
		}
		f.release(t)
		t.Path, t.Inode, t.Gone, t.Rescued = "", inode{}, max(t.Gone, f.now.Unix()), false
		t.Size, t.progress = min(t.Size, saved.sentUpTo()), saved
		t.Finished = t.Packed
		f.state.add(t.record)
	}
}
