package journal

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A file that is open stays writable after it is deleted or moved, but the next
// start would not find it. So each commit checks that its log still has its name
// before anything is acknowledged, and a journal whose directory has gone makes
// it again.

// A namedFile is a path and the file that it named at one time.
type namedFile struct {
	fs   vfs.FS
	path string
	id   fileID
}

// A fileID is zero on a filesystem in memory, where only existence is known.
type fileID struct{ device, inode uint64 }

func identify(fs vfs.FS, path string) (fileID, error) {
	info, err := fs.Stat(path)
	if err != nil {
		return fileID{}, err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return fileID{uint64(stat.Dev), stat.Ino}, nil //nolint:unconvert // Dev is narrower on macOS
	}
	return fileID{}, nil
}

// nameOf notes which file has a path now. The caller keeps that file open, so
// that its inode is not given to another.
func nameOf(fs vfs.FS, path string) namedFile {
	id, _ := identify(fs, path) // if it has gone already, check says so
	return namedFile{fs, path, id}
}

var errVanished = errors.New("was deleted or moved while in use")

// check returns an error unless the path still names the same file.
func (f namedFile) check() error {
	id, err := identify(f.fs, f.path)
	if errors.Is(err, os.ErrNotExist) || err == nil && id != f.id {
		return fmt.Errorf("%s %w", f.path, errVanished)
	}
	return err
}

// restoreDir makes the directory again if its ledger has gone, and counts the
// events that went with it. Those still in the head are kept. It needs the disk
// lock.
func (j *Journal) restoreDir() error {
	l := j.ledger
	if l.file == nil || !errors.Is(l.name.check(), errVanished) {
		return nil
	}
	j.closeHead()
	names, _ := j.fs.List(j.dir) // if it cannot be listed, claim fails below
	if slices.Contains(names, ledgerName) {
		return fmt.Errorf("%s was replaced by another journal while in use; restart the node to use that one", j.dir)
	}
	if j.lock != nil {
		_ = j.lock.Close() // its file has probably gone too
		j.lock = nil
	}
	if err := j.claim(); err != nil {
		return err
	}
	_ = l.file.Close() // it has no name
	l.file, l.length, l.ceiling = nil, 0, 0
	j.report.Lost("the journal's directory was deleted or moved while in use, and has been made again", j.dropMissing(names), "dir", j.dir)
	j.trimAside(0)
	return j.lease(j.nextSeqNow())
}

func (j *Journal) nextSeqNow() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.nextSeq
}

// dropMissing forgets the segments whose files are not among names, and returns
// the events that were waiting in them.
func (j *Journal) dropMissing(names []string) (lost int64) {
	slices.Sort(names)
	var missing []*segment
	j.mu.Lock()
	for _, l := range j.lanes {
		for _, s := range l.segments {
			if _, found := slices.BinarySearch(names, s.name()); s.sealed && !found {
				missing = append(missing, s)
			}
		}
	}
	j.mu.Unlock()
	for _, s := range missing {
		lost += j.throwAway(s)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.counts.Damaged += lost
	j.order.unsaved = true
	return lost
}
