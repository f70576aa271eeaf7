package journald

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/durable"
)

const (
	stateFile    = "cursor.json"
	stateVersion = 1
	// saveInterval bounds what a crash repeats.
	saveInterval = 250 * time.Millisecond
	// cursorForm is checked on loading, since journalctl would refuse any other for ever.
	cursorForm = `^(s=[0-9a-f]{32};i=[0-9a-f]{1,16};b=[0-9a-f]{32}(;[a-z]=[0-9a-f]+)+)?$`
)

var errDamaged = errors.New("the saved cursor is damaged")

// A position is what the state file holds.
type position struct {
	Version   int    `json:"version"`
	Directory string `json:"directory,omitempty"`
	// Cursors has the cursor of each writer's last stored entry, or "" before its first.
	Cursors map[string]string `json:"cursors"`
}

func readState(dir string) (p position, _ error) {
	path := filepath.Join(dir, stateFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return p, err
	}
	err = json.Unmarshal(text, &p)
	switch {
	case p.Version > stateVersion:
		return p, fmt.Errorf("%s is from a newer Skidway; run that one, or remove the file to start again", path)
	case err != nil || p.Version != stateVersion || p.Cursors == nil:
		return p, errDamaged
	}
	form := regexp.MustCompile(cursorForm)
	for _, cursor := range p.Cursors {
		if !form.MatchString(cursor) {
			return p, errDamaged
		}
	}
	return p, nil
}

// A state keeps an input's position on disk.
type state struct {
	path   string
	lock   *os.File
	report *observe.Reporter
	// isNew says that this journal has not been read before.
	isNew bool

	unsaved atomic.Bool

	// saving is held through a save. mu guards synced, and is never held during I/O.
	saving, mu sync.Mutex
	synced     position
}

func openState(dir, journal string, report *observe.Reporter) (*state, error) {
	lock, err := lockDirectory(dir)
	if err != nil {
		return nil, err
	}
	s := &state{path: filepath.Join(dir, stateFile), lock: lock, report: report, synced: position{stateVersion, journal, map[string]string{}}}
	found, err := readState(dir)
	switch {
	case errors.Is(err, errDamaged):
		report.CountAndWarn("damaged_state", "the saved cursor is damaged, so the journal is read again from its beginning, with the same ids", "path", s.path)
		_ = os.Rename(s.path, s.path+".damaged") // otherwise the next save replaces it
		s.unsaved.Store(true)
	case errors.Is(err, os.ErrNotExist), err == nil && found.Directory != journal:
		s.isNew = true
	case err != nil:
		lock.Close()
		return nil, err
	default:
		s.synced = found
	}
	return s, nil
}

func lockDirectory(dir string) (*os.File, error) {
	if err := durable.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if !durable.TryLock(lock) {
		lock.Close()
		return nil, fmt.Errorf("%s is in use; give each process its own --data-dir", dir)
	}
	return lock, nil
}

// cursorOf returns the cursor up to which a writer's entries are synced.
func (s *state) cursorOf(writer string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.synced.Cursors[writer]
}

// advance notes that a writer's entries up to a cursor are synced. It does not block.
func (s *state) advance(writer, cursor string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.synced.Cursors[writer] = cursor
	s.unsaved.Store(true)
}

func (s *state) keepSaving(ctx context.Context) {
	for async.Sleep(ctx, saveInterval) {
		s.save()
	}
}

func (s *state) save() {
	s.saving.Lock()
	defer s.saving.Unlock()
	if !s.unsaved.Swap(false) {
		return
	}
	s.mu.Lock()
	text, _ := json.Marshal(s.synced) // strings and a number cannot fail
	s.mu.Unlock()
	err := durable.WriteFile(s.path, append(text, '\n'), 0o600)
	s.report.SetFault(s.path, err, "make room or fix the permissions; until then a restart repeats entries, with the same ids")
	if err != nil {
		s.unsaved.Store(true)
	}
}
