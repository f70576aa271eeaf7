// Package nodes runs one node of a topology.
//
// An event goes one way. An input submits it to its intake (intake.go), which
// runs the routes (routing.go) and writes the journals (store.go); a stage
// (stage.go) then carries it from each journal to a sender.
package nodes

import (
	"context"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/semaphore"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/budget"
	"github.com/skidway/skidway/nodes/config"
)

// Config says what a node runs.
type Config struct {
	// Path is the topology file.
	Path string
	// Node is the node in it; empty means all of them.
	Node string
	// DataDir, if set, overrides the file's.
	DataDir string
	Catalog component.Catalog
	Log     *slog.Logger
	Stdin   io.Reader
	Stdout  io.Writer
	// Offline opens the journals, to look into them, but reads and sends nothing.
	Offline bool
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
}

// A Node is a running topology.
type Node struct {
	config       Config
	started      time.Time
	graph        atomic.Pointer[graph]
	taps         taps
	reporters    sync.Map // of *observe.Reporter, by kind and name
	serviceEnded signal
	failure      chan error
	descriptors  *budget.Reservation
	overflow     atomic.Pointer[overflowReturn] // the latest
	retiring     sync.WaitGroup                 // what reloads left to finish

	halted      context.Context // ends when the node begins to stop
	halt        context.CancelFunc
	editing     *semaphore.Weighted // two edits of one record would undo each other
	filtersOpen bool                // on an offline node

	// changing is held through a reload, which may take seconds, and by whatever
	// else adds or removes a component. It is taken before mu.
	changing  sync.Mutex
	ports     transport.Ports
	metricsAt string              // where ServeMetrics was last told to serve
	services  map[string]*service // by title
	removed   []*service          // by reloads, and perhaps still ending

	// mu is held only briefly, so that Status answers at once. The fields stopping,
	// intakes and outputs change under both locks, and may be read under either.
	mu       sync.Mutex
	stopping bool
	intakes  map[string]*intake
	outputs  map[string]*output // by journal directory
	vaults   map[string]*vault  // by directory
	orphans  []Orphan
	reloads  ReloadStatus
}

// Start starts a node. A mistake in the file gives a *config.Error.
func Start(c Config) (*Node, error) {
	n := &Node{
		config: c, started: time.Now(), serviceEnded: newSignal(), failure: make(chan error, 1),
		outputs: map[string]*output{}, vaults: map[string]*vault{}, editing: semaphore.NewWeighted(1),
		descriptors: budget.ProcessDescriptors().NewReservation(),
	}
	n.halted, n.halt = context.WithCancel(context.Background())
	n.graph.Store(n.newGraph(new(config.Plan)))
	plan, err := n.loadPlan()
	if err != nil {
		return nil, err
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	err = n.serveMetricsEarly(plan)
	if err == nil {
		err = n.apply(plan)
	}
	if err != nil {
		n.ports.Close()
		return nil, err
	}
	if c.Offline {
		go n.giveWay()
	}
	return n, nil
}

func (n *Node) loadPlan() (plan *config.Plan, _ error) {
	c := n.config
	file, err := config.Load(c.Path)
	if err == nil {
		plan, err = file.Plan(config.Env{Catalog: c.Catalog, Node: c.Node, DataDir: c.DataDir, Reporter: n.reporter, Stdin: c.Stdin, Stdout: c.Stdout})
	}
	if c.Vet != nil {
		err = c.Vet(plan, err)
	}
	return plan, err
}

// Plan returns what the node is running.
func (n *Node) Plan() *config.Plan { return n.graph.Load().plan }

// reporter returns a component's reporter, which keeps its counts over reloads.
func (n *Node) reporter(kind, name string) *observe.Reporter {
	key := [2]string{kind, name}
	r, ok := n.reporters.Load(key)
	if !ok {
		r, _ = n.reporters.LoadOrStore(key, observe.New(n.config.Log.With(kind, name)))
	}
	return r.(*observe.Reporter)
}

func (n *Node) fail(err error) {
	select {
	case n.failure <- err:
	default:
	}
}
