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
// events that went with it. Those of unsealed segments are in memory, and are kept.
func (d *disk) restoreDir() error {
	l := d.ledger
	if l.file == nil || !errors.Is(l.name.check(), errVanished) {
		return nil
	}
	d.head.close()
	names, _ := d.dir.list() // if it cannot be listed, claim fails below
	if slices.Contains(names, ledgerName) {
		return fmt.Errorf("%s was replaced by another journal while in use; restart the node to use that one", d.dir.path)
	}
	_ = d.dir.unlock() // its file has probably gone too
	if err := d.dir.claim(); err != nil {
		return err
	}
	_ = l.close() // it has no name
	l.length, l.ceiling = 0, 0

	slices.Sort(names)
	var lost int64
	for _, s := range d.index.segmentsWhere(func(s *segment) bool { return s.sealed }) {
		if _, found := slices.BinarySearch(names, s.name()); !found {
			lost += d.tables.discard(s)
		}
	}
	d.index.count(func(s *Stats) { s.Damaged += lost })
	d.index.orderUnsaved.Store(true)
	d.report.Lost("the journal's directory was deleted or moved while in use, and has been made again", lost, "dir", d.dir.path)
	d.damaged.trim(0)
	nextSeq, _ := d.queue.position()
	return d.reserveSeq(nextSeq)
}
