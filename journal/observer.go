package journal

import "github.com/cockroachdb/pebble/v2/vfs"

// An observer keeps a journal's counts outside the journal, so that it can tell what has
// gone missing while the journal was closed.
//
// It is called after records are synced and before their writers are told, and before any
// record leaves the files. So if the process is killed, the journal has at least as many
// events waiting as Durable returned in the last call. It may be called from several
// goroutines, and with the disk's lock held.

// Observe sets the observer. The last call is made by Close, and has closed set.
func (j *Journal) Observe(observer func(closed bool)) { j.observer.Store(&observer) }

func (s *shared) tellObserver(closed bool) {
	if observer := s.observer.Load(); observer != nil {
		(*observer)(closed)
	}
}

// Durable is Stats with only the counts since Open and the waiting events. Those leave out
// what a Rewrite is about to remove.
func (j *Journal) Durable() Stats {
	j.index.mu.Lock()
	defer j.index.mu.Unlock()
	s := j.index.counts
	s.Generation = j.generation.Load()
	s.Events = max(j.index.totals.waiting.events-j.removing.Load(), 0)
	return s
}

// FoundGeneration returns the ledger's generation as Open found it. If that is past the
// last one that an observer saw, the journal has been used without one.
func (j *Journal) FoundGeneration() int64 { return j.foundGeneration }

// IsReadOnly reports whether the journal was opened without the right to change it.
func (j *Journal) IsReadOnly() bool { return j.readOnly }

// observedFS tells the observer before a file goes.
type observedFS struct {
	vfs.FS
	*shared
}

func (fs observedFS) Remove(name string) error {
	fs.tellObserver(false)
	return fs.FS.Remove(name)
}

func (fs observedFS) RemoveAll(name string) error {
	fs.tellObserver(false)
	return fs.FS.RemoveAll(name)
}

func (fs observedFS) Rename(from, to string) error {
	fs.tellObserver(false)
	return fs.FS.Rename(from, to)
}

func (fs observedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	fs.tellObserver(false)
	return fs.FS.Create(name, category)
}
