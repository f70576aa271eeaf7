// Package nodes runs one node of a topology. Start gives a Node, which a program may
// embed, and OpenOffline gives the journals of one that is stopped.
//
// This package holds the node's life: start, reload, stop and status. An event's way
// leads through three packages under it, in this order:
//
//   - internal/route takes it from its input through the routes.
//   - store writes it to the journal of each output. Its source is then acknowledged.
//   - internal/output reads it from a journal, and gives it to the sender.
//
// Package config turns the topology file into the Plan that a node runs. Each other
// package under this one is a protocol, and catalog lists them all.
package nodes

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/budget"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/internal/route"
	"github.com/skidway/skidway/nodes/store"
)

// Config says what a node runs. It needs only Catalog, and Path or Topology.
type Config struct {
	// Path is the topology file. Relative paths in it start at its directory.
	Path string
	// Topology, if not nil, is used in place of the file's content. Path need not
	// exist then, and is "skidway.toml" by default.
	Topology []byte
	// Node is the node in the topology; empty means all of them.
	Node string
	// DataDir, if set, overrides the topology's.
	DataDir string
	// Catalog is the types that the topology may use, usually catalog.All.
	Catalog config.Catalog
	// Log is slog.Default if nil.
	Log *slog.Logger
	// Stdin and Stdout are the process's own if nil.
	Stdin  io.Reader
	Stdout io.Writer
	// FS holds the journals; nil is the disk.
	FS vfs.FS
	// Vet, if set, sees each plan before it is applied, with its problems, and
	// returns the error to go by. The plan is nil if the file is not TOML.
	Vet func(*config.Plan, error) error
	// AroundReload, if set, makes each reload by calling its argument.
	AroundReload func(reload func() error) error
	// ServeMetrics, if set, takes over a listener on the `metrics` address each
	// time that changes; nil means that there is none. The first call comes
	// before the journals are opened.
	ServeMetrics func(net.Listener)
	// ServeOperator, if set, answers a call that came through the fleet, until ctx ends. The
	// operator may do what allow lists.
	ServeOperator func(ctx context.Context, n *Node, conn net.Conn, operator string, allow []string)
	// Rescue, if set, has the node only empty its data directory.
	Rescue *Rescue
}

// Load reads the topology.
func (c Config) Load() (*config.File, error) {
	if c.Topology != nil {
		return config.Parse(cmp.Or(c.Path, "skidway.toml"), c.Topology, c.Catalog)
	}
	return config.Load(c.Path, c.Catalog)
}

// A Node is a running topology. It is safe for concurrent use.
type Node struct {
	storage
	outputs      outputs
	serviceEnded async.Signal
	failure      chan error
	descriptors  *budget.Reservation
	overflow     atomic.Pointer[route.OverflowReturn] // the latest
	reloads      atomic.Pointer[ReloadStatus]
	background   sync.WaitGroup // timers, and what reloads have left to finish
	monitor      monitor
	draining     atomic.Bool
	stopped      atomic.Bool // the journals are closed
	identity     store.Identity
	foreign      bool // this is the rescue of another host's data directory

	// changing is held through a reload, which may take seconds, and while a stop
	// begins. So reloads never overlap, and none follows a stop. It guards the rest,
	// and is taken before any other lock. Status does not need it.
	changing  sync.Mutex
	topology  []byte // as in Config, but the latest that was applied
	ports     transport.Ports
	metricsAt string                   // where ServeMetrics was last told to serve
	intakes   map[string]*route.Intake // by input
	services  map[string]*service      // by title
	removed   []*service               // by reloads, and perhaps still ending
	reporting *reporting
}

// Start starts a node, which then runs until Stop is called or Run returns. A
// mistake in the topology gives a *config.Error.
func Start(c Config) (*Node, error) {
	n := &Node{
		serviceEnded: async.NewSignal(), failure: make(chan error, 1), topology: c.Topology,
		descriptors: budget.ProcessDescriptors().NewReservation(),
	}
	n.reloads.Store(new(ReloadStatus))
	n.init(c, journal.ReadWrite, n.outputs.pause)
	n.outputs = outputs{node: n, graph: n.router.Graph(), byDir: map[string]*runningOutput{}}
	plan, err := n.loadPlan(c.Topology)
	if err != nil {
		return nil, err
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	n.router.FeedsFailingOutput, n.router.Draining = n.feedsFailingOutput, n.draining.Load
	n.adoptDataDir(plan)
	err = n.serveMetricsEarly(plan)
	if err == nil {
		err = n.apply(plan)
	}
	if err != nil {
		n.ports.Close()
		return nil, err
	}
	n.background.Go(func() { n.store.RuleState().Maintain(n.running) })
	n.background.Go(n.keepExamining)
	return n, nil
}

// adoptDataDir reads what the data directory says of its node.
func (n *Node) adoptDataDir(plan *config.Plan) {
	rescue := n.config.Rescue
	n.draining.Store(rescue != nil || isMarkedDraining(plan))
	if rescue == nil {
		if len(plan.Outputs) > 0 {
			n.identity = store.ClaimIdentity(string(plan.DataDir))
		}
		return
	}
	host, _ := os.Hostname() // without it, the directory counts as another host's
	n.identity = store.ReadIdentity(string(plan.DataDir))
	n.foreign, n.outputs.held = n.identity.Host != host, rescue.Hold
	n.identity.Host = cmp.Or(n.identity.Host, "that had this data directory")
}

// Tap calls show with the events that leave an input, step or route, or an output's
// pipeline, and match s's query, until ctx ends or show fails. They have been through
// every redact rule that lies between there and the senders. The node never waits for
// show; missed is how many events went by since the last call.
func (n *Node) Tap(ctx context.Context, s store.Selection, show func(b *event.Batch, missed int64) error) error {
	return n.router.Tap(ctx, s, show)
}

// fail has Run stop the node, and return the first such error.
func (n *Node) fail(err error) {
	select {
	case n.failure <- err:
	default:
	}
}
