package nodes

import (
	"cmp"
	"context"
	"sync"

	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/store"
)

// An Offline is the journals of a stopped node, open to be looked into and edited.
// Nothing is read from an input or sent. It closes by itself if the node starts.
type Offline struct {
	storage
	// Close closes the journals. It may be called several times.
	Close func() error

	// mu sees to it that the steps are opened at most once, and not after Close.
	mu        sync.Mutex
	stepsOpen bool
}

// OpenOffline opens the journals of the node that c describes, read-only where this
// user may not change them.
func OpenOffline(c Config) (*Offline, error) {
	o := new(Offline)
	o.init(c, journal.WriteIfAllowed, nil)
	plan, err := o.loadPlan(c.Topology)
	if err != nil {
		return nil, err
	}
	journals, err := o.store.Open(plan)
	if err != nil {
		return nil, err
	}
	o.store.Use(journals)
	o.store.FindOrphans()
	o.router.Switch()
	o.Close = sync.OnceValue(o.close)
	go func() {
		if o.store.AwaitStartRequest(o.running, o.started) {
			o.config.Log.Warn("the node is starting and needs its journals, so this command ends early")
			_ = o.Close() // the command's own call gets the same result
		}
	}()
	return o, nil
}

// Replay is like Node.Replay. It starts the node's filters only for their own dead letters.
func (o *Offline) Replay(ctx context.Context, sel store.Selection, progress func(int64)) (int64, error) {
	return o.store.Replay(ctx, sel, progress, func(ctx context.Context, f *store.Found) error {
		if o.Plan().Outputs[f.Name] == nil {
			if err := o.openSteps(); err != nil {
				return err
			}
		}
		return o.router.Resend(ctx, f)
	})
}

func (o *Offline) openSteps() (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.stepsOpen && !o.Stopping() {
		err = o.Plan().OpenSteps(new(config.Plan))
		o.stepsOpen = err == nil
	}
	return cmp.Or(err, o.running.Err())
}

func (o *Offline) close() error {
	o.beginStop()
	o.mu.Lock()
	defer o.mu.Unlock()
	g := o.router.Graph()
	g.Retire()
	if o.stepsOpen {
		flushRules(g, nil)
		g.Plan.CloseFilters(new(config.Plan))
		g.Plan.ClosePipelines(new(config.Plan))
	}
	return o.store.Close()
}
