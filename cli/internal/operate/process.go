// Package operate is what surrounds a node in `skidway run`: reloads, metrics
// and the control socket.
package operate

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/durable"
	"github.com/skidway/skidway/internal/metrics"
	"github.com/skidway/skidway/internal/version"
	"github.com/skidway/skidway/internal/watch"
	"github.com/skidway/skidway/nodes"
)

// A Process is a node and its surroundings.
type Process struct {
	config nodes.Config
	log    *slog.Logger
	node   atomic.Pointer[nodes.Node] // nil while it starts
	// saved says that the next reload is for a save, which nobody asked for.
	saved atomic.Bool

	mu      sync.Mutex // held through a reload
	metrics *metrics.Server
	watcher watch.Watcher
	// files are those that the running plan was read from, and named those that
	// the file named when it last parsed.
	files, named []string
	rejection    string // what was wrong last time
}

// Start starts the node. Its metrics are served from before its journals open.
func Start(c nodes.Config) (*Process, error) {
	p := &Process{config: c, log: c.Log}
	p.metrics = metrics.NewServer(p.collect, p.ready)
	c.Vet, c.AroundReload, c.ServeMetrics = p.vet, p.aroundReload, p.serveMetrics
	c.ServeOperator = admin.ServeOperator
	p.watcher.Follow([]string{c.Path})
	p.watcher.Reading()
	node, err := nodes.Start(c)
	if err != nil {
		p.close()
		return nil, err
	}
	p.node.Store(node)
	p.files = node.Plan().Files
	return p, nil
}

// Node returns the running node.
func (p *Process) Node() *nodes.Node { return p.node.Load() }

// Run is nodes.Node.Run, with a reload for each save and each of the signals.
func (p *Process) Run(ctx context.Context, reloadSignals <-chan os.Signal) error {
	defer p.close()
	node := p.Node()
	defer p.serveCommands()()
	details := []any{"file", p.config.Path, "data_dir", node.Plan().DataDir, "version", version.Number()}
	if p.config.Node != "" {
		details = append([]any{"node", p.config.Node}, details...)
	}
	if address := node.Plan().Metrics; address != nil {
		details = append(details, "metrics", address.String())
	}
	p.log.Info("running", details...)

	reloading, stopReloading := context.WithCancel(ctx)
	var background sync.WaitGroup
	background.Go(func() {
		p.followFiles(reloading, reloadSignals)
		if ctx.Err() != nil {
			p.log.Info("stopping", "drain_timeout", node.Plan().DrainTimeout.String())
		}
	})
	defer background.Wait()
	defer stopReloading()
	return node.Run(ctx)
}

// serveCommands opens the control socket, now or once the disk has room for it.
func (p *Process) serveCommands() (stop func()) {
	stopServing, err := admin.Serve(p.Node(), p.config.Node)
	if err == nil {
		return stopServing
	}
	p.log.Warn("other skidway commands cannot reach this node", "cause", err.Error())
	return async.Background(func(ctx context.Context) {
		for durable.NoSpace(err) && ctx.Err() == nil {
			async.Sleep(ctx, time.Second)
			stopServing, err = admin.Serve(p.Node(), p.config.Node)
		}
		if err == nil {
			p.log.Info("other skidway commands can now reach this node")
			<-ctx.Done()
			stopServing()
		}
	})
}

func (p *Process) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.metrics.Close()
	p.watcher.Close()
}

func (p *Process) serveMetrics(l net.Listener) {
	if l != nil {
		l = transport.Budgeted(l, observe.New(p.log.With("server", "metrics")))
	}
	p.metrics.Serve(l)
}

func (p *Process) collect(s metrics.Scrape) {
	if node := p.Node(); node != nil {
		describe(s, node.Status())
	}
}

// ready does not depend on destinations: their outages are what journals are for.
func (p *Process) ready() error {
	switch node := p.Node(); {
	case node == nil:
		return errors.New("starting")
	case node.Stopping():
		return errors.New("stopping")
	}
	return nil
}
