package nodes

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/internal/route"
	"github.com/skidway/skidway/nodes/store"
)

// storage is what a Node and an Offline have in common: the journals, and the routes
// that a replay needs.
type storage struct {
	config    Config
	started   time.Time
	store     *store.Store
	router    *route.Router
	reporters sync.Map // of *observe.Reporter, by kind and name

	running   context.Context // ends when a stop begins
	beginStop context.CancelFunc
}

func (s *storage) init(c Config, access journal.Access, pause func(output string) (resume func())) {
	c.Log, c.Stdin, c.Stdout = cmp.Or(c.Log, slog.Default()), cmp.Or[io.Reader](c.Stdin, os.Stdin), cmp.Or[io.Writer](c.Stdout, os.Stdout)
	s.config, s.started = c, time.Now()
	s.running, s.beginStop = context.WithCancel(context.Background())
	s.store = store.New(s.running, store.Options{Node: c.Node, Log: c.Log, FS: c.FS, Access: access, Pause: pause})
	s.router = route.NewRouter(s.store, s.reporter)
}

// loadPlan plans this topology, or the file's if it is nil.
func (s *storage) loadPlan(topology []byte) (plan *config.Plan, _ error) {
	c := s.config
	c.Topology = topology
	file, err := c.Load()
	if err == nil {
		plan, err = file.Plan(config.Env{Node: c.Node, DataDir: c.DataDir, Reporter: s.reporter, Stdin: c.Stdin, Stdout: c.Stdout})
	}
	if c.Vet != nil {
		err = c.Vet(plan, err)
	}
	return plan, err
}

// reporter returns a component's reporter, which keeps its counts over reloads.
func (s *storage) reporter(kind, name string) *observe.Reporter {
	key := [2]string{kind, name}
	r, ok := s.reporters.Load(key)
	if !ok {
		r, _ = s.reporters.LoadOrStore(key, observe.New(s.config.Log.With(kind, name)))
	}
	return r.(*observe.Reporter)
}

// Plan returns the plan that is in use.
func (s *storage) Plan() *config.Plan { return s.router.Graph().Plan }

// Log returns the node's log.
func (s *storage) Log() *slog.Logger { return s.config.Log }

// Stopping reports whether a stop has begun. It never waits.
func (s *storage) Stopping() bool { return s.running.Err() != nil }

// Search calls visit with the events that sel picks, oldest first in each journal.
func (s *storage) Search(ctx context.Context, sel store.Selection, visit func(*store.Found) error) error {
	return s.store.Search(ctx, sel, visit)
}

// Causes counts by reason the dead letters of one name, or if that is empty of all.
func (s *storage) Causes(ctx context.Context, name string) ([]store.Cause, error) {
	return s.store.Causes(ctx, name)
}

// Purge removes the events that sel picks, and returns how many. It tells progress,
// which may be nil, the count so far.
func (s *storage) Purge(ctx context.Context, sel store.Selection, progress func(int64)) (int64, error) {
	return s.store.Purge(ctx, sel, progress)
}

// Replay sends again the dead letters, or the delivered events, that sel picks. They go
// through today's pipelines. A dead letter is removed once its new copy is synced.
func (s *storage) Replay(ctx context.Context, sel store.Selection, progress func(int64)) (int64, error) {
	return s.store.Replay(ctx, sel, progress, s.router.Resend)
}

// Restore adds an encoded batch from an archive to an output's journal. It returns
// store.ErrNoRoom rather than take the room that live events need.
func (s *storage) Restore(ctx context.Context, output string, record []byte) error {
	return s.store.Restore(ctx, output, record)
}
