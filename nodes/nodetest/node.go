// Package nodetest runs a real node inside a test, and holds the contracts that
// every input and every sender is tested against.
//
// Besides the types that a test passes, a topology may use the input type
// "feed" (see Node.Feed) and the output type "capture" (see Node.Await).
package nodetest

import (
	"context"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/filter/parse"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/store"
)

// A Node is a node under test. It is stopped when the test ends.
type Node struct {
	*nodes.Node
	// Dir holds the topology file, so relative paths start there.
	Dir, Path   string
	Log, Stdout *testkit.Buffer
	Disk        *Disk
	Config      nodes.Config

	t     testing.TB
	stop  context.CancelFunc
	ended chan struct{}
	err   error

	// These are by the component's name.
	intakes, captures sync.Map
}

// Start runs a topology. Each extra is a component.InputType, a
// component.OutputType, a filter.RuleType, a parse.Type, a config.Catalog, an
// io.Reader to be stdin, or a func(*nodes.Config).
func Start(t testing.TB, topology string, extras ...any) *Node {
	t.Helper()
	n := New(t, topology, extras...)
	testkit.Must(t, n.Start())
	return n
}

// New is Start without starting.
func New(t testing.TB, topology string, extras ...any) *Node {
	n := &Node{Dir: t.TempDir(), Log: testkit.Log(t, "node"), Stdout: new(testkit.Buffer), Disk: newDisk(), t: t}
	n.Path = testkit.WriteFile(t, filepath.Join(n.Dir, "node.toml"), topology)
	n.Config = nodes.Config{Path: n.Path, Log: slog.New(slog.NewTextHandler(n.Log, nil)), Stdin: strings.NewReader(""), Stdout: n.Stdout, FS: n.Disk.fs}
	catalog := &n.Config.Catalog
	for _, extra := range append(extras, n.feedType(), n.captureType()) {
		switch extra := extra.(type) {
		case component.InputType:
			catalog.Inputs = append(catalog.Inputs, extra)
		case component.OutputType:
			catalog.Outputs = append(catalog.Outputs, extra)
		case config.Catalog:
			*catalog = extra.With(*catalog)
		case filter.RuleType:
			catalog.Rules = append(catalog.Rules, extra)
		case parse.Type:
			catalog.Parsers = append(catalog.Parsers, extra)
		case func(*nodes.Config):
			extra(&n.Config)
		default:
			n.Config.Stdin = extra.(io.Reader)
		}
	}
	t.Cleanup(func() {
		n.Disk.Thaw()
		if n.Node != nil {
			n.stop()
			<-n.ended
		}
	})
	return n
}

// Start starts the node, for the first time or after Stop.
func (n *Node) Start() error {
	node, err := nodes.Start(n.Config)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan struct{})
	n.Node, n.stop, n.ended = node, stop, ended
	go func() {
		defer close(ended)
		n.err = node.Run(ctx)
	}()
	return nil
}

// Wait returns the node's error once it has ended by itself.
func (n *Node) Wait() error {
	n.t.Helper()
	testkit.Eventually(n.t, "the node to end", func() bool { return async.IsClosed(n.ended) })
	return n.err
}

// Stop stops the node as SIGTERM does.
func (n *Node) Stop() {
	n.t.Helper()
	n.stop()
	testkit.Must(n.t, n.Wait())
}

// Restart stops the node and starts it on the same data.
func (n *Node) Restart() {
	n.t.Helper()
	n.Stop()
	testkit.Must(n.t, n.Start())
}

// Rewrite saves another topology, and reloads.
func (n *Node) Rewrite(topology string) error {
	testkit.WriteFile(n.t, n.Path, topology)
	return n.Reload()
}

// Output returns an output's status.
func (n *Node) Output(name string) nodes.OutputStatus {
	for _, out := range n.Status().Outputs {
		if out.Name == name {
			return out
		}
	}
	n.t.Fatalf("no output %s", name)
	return nodes.OutputStatus{}
}

// Count returns a counter of an input, step or output.
func (n *Node) Count(name, counter string) int64 {
	plan := n.Plan()
	if in := plan.Inputs[name]; in != nil {
		return in.Report.Counts()[counter]
	}
	if step := plan.Steps[name]; step != nil {
		return step.Report.Counts()[counter]
	}
	return plan.Outputs[name].Report.Counts()[counter]
}

// AwaitDrained waits until an output's journal is empty.
func (n *Node) AwaitDrained(name string) {
	n.t.Helper()
	testkit.Eventually(n.t, name+" to drain", func() bool { return n.Output(name).Journal.Events == 0 })
}

// A Letter is a stored event.
type Letter struct {
	ID           event.ID
	JSON, Reason string
}

// Stored returns the events that s picks.
func (n *Node) Stored(s store.Selection) (letters []Letter) {
	n.t.Helper()
	testkit.Must(n.t, n.Search(context.Background(), s, func(f *store.Found) error {
		for _, e := range f.Events.All() {
			letters = append(letters, Letter{e.ID(), e.String(), f.Reason})
		}
		return nil
	}))
	return letters
}

// Dead returns the dead letters of an output or filter.
func (n *Node) Dead(name string) []Letter {
	n.t.Helper()
	return n.Stored(store.Selection{Name: name, Dead: true})
}
