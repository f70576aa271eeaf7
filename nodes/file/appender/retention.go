package appender

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/skidway/skidway/component/observe"
)

const openFlags = os.O_RDWR | os.O_APPEND

// A retention records the files that an output creates, and deletes them after `keep`.
// A nil one opens and renames files, and records nothing.
//
// A failure to record never holds up events: the data directory may be full, and only
// delivering makes room there. The file concerned is then not deleted.
type retention struct {
	keep   time.Duration
	report *observe.Reporter
	// discreet keeps events' values out of an error.
	discreet func(error) error

	// mu keeps a sweep from coming between an entry and the step that it announces.
	mu     sync.Mutex
	ledger ledger
	inUse  map[string]bool // by path

	stop func() // ends the sweeps; nil until start
}

func newRetention(s *sender, stateDir string) *retention {
	return &retention{
		keep: s.Keep, report: s.report, discreet: s.discreet,
		ledger: ledger{path: filepath.Join(stateDir, "created.jsonl")}, inUse: map[string]bool{},
	}
}

// open opens or creates a file, which is in use until it is released.
func (r *retention) open(path string, mode fs.FileMode) (*os.File, error) {
	if r == nil {
		return os.OpenFile(path, openFlags|os.O_CREATE, mode)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	file, err := os.OpenFile(path, openFlags, 0)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = r.create(path, mode)
	}
	if err == nil {
		r.inUse[path] = true
	}
	return file, err
}

func (r *retention) create(path string, mode fs.FileMode) (*os.File, error) {
	r.note(r.ledger.add(entry{Kind: intended, Path: path}))
	file, err := os.OpenFile(path, openFlags|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		r.note(r.ledger.add(entry{Kind: withdrawn}))
	}
	if errors.Is(err, fs.ErrExist) { // another was quicker, or it is a link to nothing
		return os.OpenFile(path, openFlags|os.O_CREATE, mode)
	}
	return file, err
}

func (r *retention) release(path string) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.inUse, path)
}

// claim is called before data is written. It records an empty file if this output has
// just created it, or had when a crash or a failed write left it empty.
func (r *retention) claim(t *target, data []byte) {
	if r == nil || t.judged && t.end > 0 {
		return
	}
	t.judged = true
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.ledger.open(); err != nil {
		r.note(err)
		return
	}
	last, id := r.ledger.last, identityOf(t.path, t.info)
	switch {
	case last.Path != t.path:
	case last.Kind == intended && t.end > 0: // another wrote it while this output was down
		r.note(r.ledger.add(entry{Kind: withdrawn}))
	case last.Kind == intended, last.Kind == created && last.identity == id && t.end == 0:
		r.note(r.ledger.add(entry{Kind: created, Path: t.path, identity: id, head: headOf(data), Written: time.Now().UnixMilli()}))
	}
}

// rename records first, so that after a crash the file is found under either path.
func (r *retention) rename(t *target, to string) error {
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.note(errors.Join(r.ledger.add(entry{Kind: renamed, Path: t.path, To: to, identity: identityOf(t.path, t.info)}), r.ledger.sync()))
	}
	return os.Rename(t.path, to)
}

// sync makes the record durable. One call serves all the files of some deliveries.
func (r *retention) sync() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.note(r.ledger.sync())
}

func (r *retention) note(err error) {
	if err != nil {
		r.report.CountAndWarn("keep_failures", "a file could not be recorded, so `keep` will not delete it", "cause", err.Error())
	}
}
