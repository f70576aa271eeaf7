package nodes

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

const (
	// lockPatience is how long a start waits for journals that another process has.
	lockPatience = 5 * time.Second
	lockInterval = 50 * time.Millisecond
)

// knockPath is the file that a starting node writes while it waits for a journal.
func knockPath(plan *config.Plan) string { return filepath.Join(string(plan.DataDir), "starting") }

// openJournal waits for a lock only while the node starts: a reload never waits.
func (n *Node) openJournal(plan *config.Plan, out *config.Output) (*journal.Journal, error) {
	out.Queue.Access = n.access()
	for knocked := false; ; knocked = true {
		j, err := journal.Open(out.Queue)
		if !errors.Is(err, journal.ErrLocked) || n.Plan().File != nil || time.Since(n.started) > lockPatience {
			if knocked && !n.config.Offline {
				os.Remove(knockPath(plan))
			}
			return j, err
		}
		out.Report.Warn("waiting for another process to let go of the journal", "dir", out.Queue.Dir)
		if !n.config.Offline {
			_ = os.WriteFile(knockPath(plan), nil, 0o600) // the holder may yet finish by itself
		}
		time.Sleep(lockInterval)
	}
}

// access lets an offline node look into journals that it may not change.
func (n *Node) access() journal.Access {
	if n.config.Offline {
		return journal.WriteIfAllowed
	}
	return journal.ReadWrite
}

// giveWay stops an offline node as soon as a real one wants its journals.
func (n *Node) giveWay() {
	if n.awaitKnock(n.halted, n.started) {
		n.config.Log.Warn("the node is starting and needs its journals, so this command ends early")
		_ = n.Stop()
	}
}

// awaitKnock reports whether a starting node asked for a journal after since,
// and before ctx ended.
func (n *Node) awaitKnock(ctx context.Context, since time.Time) bool {
	for transport.Sleep(ctx, lockInterval) {
		if knock, err := os.Stat(knockPath(n.Plan())); err == nil && knock.ModTime().After(since) {
			return true
		}
	}
	return false
}
