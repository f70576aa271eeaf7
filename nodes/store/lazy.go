package store

import (
	"cmp"
	"os"
	"sync"

	"github.com/skidway/skidway/journal"
)

// A lazyJournal is made when it is first needed, since most outputs never have a
// dead letter. Its lock sees to it that it is opened once, and never after close.
type lazyJournal struct {
	dir      string
	accounts *accounts

	mu      sync.Mutex
	options journal.Options
	journal *journal.Journal
	closed  bool
}

// lazyJournals returns the journals in these directories. The lock is held.
func (s *Store) lazyJournals(options journal.Options, otherDirs []string) (all []*lazyJournal) {
	options.FS, options.Access = s.options.FS, s.options.Access
	for _, options.Dir = range append([]string{options.Dir}, otherDirs...) {
		j := cmp.Or(s.lazy[options.Dir], &lazyJournal{dir: options.Dir, accounts: &s.accounts})
		j.configure(options)
		s.lazy[options.Dir], all = j, append(all, j)
	}
	return all
}

func (l *lazyJournal) open() (_ *journal.Journal, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, journal.ErrClosed
	}
	if l.journal == nil {
		l.journal, err = l.accounts.open(l.options)
	}
	return l.journal, err
}

// existing is open, but returns nil if the journal has never been made.
func (l *lazyJournal) existing() (*journal.Journal, error) {
	if !l.isOpen() {
		if _, err := os.Stat(l.dir); os.IsNotExist(err) {
			return nil, nil
		}
	}
	return l.open()
}

func (l *lazyJournal) isOpen() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.journal != nil
}

func (l *lazyJournal) configure(options journal.Options) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.options = options
	if l.journal != nil {
		l.journal.Configure(options)
	}
}

// release closes the journal until it is needed again.
func (l *lazyJournal) release() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.journal == nil {
		return nil
	}
	defer func() { l.journal = nil }()
	return l.journal.Close()
}

func (l *lazyJournal) close() error {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	return l.release()
}
