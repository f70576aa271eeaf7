package nodes

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/skidway/skidway/internal/config"
	"github.com/skidway/skidway/internal/transport"
	"github.com/skidway/skidway/journal"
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

// giveWay stops an offline node as soon as a real one wants its journals.
func (n *Node) giveWay() {
	for transport.Sleep(n.halted, lockInterval); n.halted.Err() == nil; transport.Sleep(n.halted, lockInterval) {
		if knock, err := os.Stat(knockPath(n.Plan())); err == nil && knock.ModTime().After(n.started) {
			n.config.Log.Warn("the node is starting and needs its journals, so this command ends early")
			_ = n.Stop()
		}
	}
}
