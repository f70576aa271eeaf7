package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
)

// A journal has one user at a time. A node that starts while a command holds its
// journals asks for them by writing a file, and the command then ends early.

const (
	// lockWait is how long a start waits for a journal that another process has.
	lockWait     = 5 * time.Second
	lockInterval = 50 * time.Millisecond
)

func startRequestPath(plan *config.Plan) string {
	return filepath.Join(string(plan.DataDir), "starting")
}

// openWhenUnlocked waits for a lock only for the first plan: a reload never waits.
func (s *Store) openWhenUnlocked(plan *config.Plan, out *config.Output) (*journal.Journal, error) {
	options := out.Queue
	options.FS, options.Access = s.options.FS, s.options.Access
	deadline, isFirst := time.Now().Add(lockWait), s.Journals().Plan.File == nil
	j, err := journal.Open(options)
	for errors.Is(err, journal.ErrLocked) && isFirst && time.Now().Before(deadline) {
		out.Report.Warn("waiting for another process to let go of the journal", "dir", options.Dir)
		if options.Access == journal.ReadWrite {
			_ = os.WriteFile(startRequestPath(plan), nil, 0o600) // the holder may yet finish by itself
			defer os.Remove(startRequestPath(plan))
		}
		time.Sleep(lockInterval)
		j, err = journal.Open(options)
	}
	return j, err
}

// AwaitStartRequest reports whether a starting node asked for its journals after
// since, and before ctx ended.
func (s *Store) AwaitStartRequest(ctx context.Context, since time.Time) bool {
	for transport.Sleep(ctx, lockInterval) {
		if request, err := os.Stat(startRequestPath(s.Journals().Plan)); err == nil && request.ModTime().After(since) {
			return true
		}
	}
	return false
}
