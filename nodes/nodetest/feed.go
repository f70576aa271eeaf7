package nodetest

import (
	"context"
	"fmt"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/store"
)

type feed struct {
	node *Node
	name string
}

func (n *Node) feedType() component.InputType {
	return component.DeclareInput(component.InputType{Name: "feed", Relays: true}, func(_ *struct{}, env component.InputEnv) (component.Input, error) {
		return feed{n, env.Name}, nil
	})
}

func (feed) Open() error  { return nil }
func (feed) Close() error { return nil }

func (f feed) Run(ctx context.Context, intake component.Intake) error {
	f.node.intakes.Store(f.name, intake)
	<-ctx.Done()
	f.node.intakes.Delete(f.name)
	return nil
}

// Intake returns the intake of a "feed" input.
func (n *Node) Intake(input string) (intake component.Intake) {
	n.t.Helper()
	testkit.Eventually(n.t, input+" to start", func() bool {
		running, _ := n.intakes.Load(input)
		intake, _ = running.(component.Intake)
		return intake != nil
	})
	return intake
}

// Feed gives JSON objects, exactly as they are, to a "feed" input as one batch.
// It returns their ids once they are in the journals.
func (n *Node) Feed(input string, objects ...string) (ids []event.ID) {
	n.t.Helper()
	b := testkit.Batch(n.t, objects...)
	for _, e := range b.All() {
		ids = append(ids, e.ID())
	}
	receipt := make(chan error, 1)
	testkit.Must(n.t, n.Intake(input).Submit(context.Background(), b, func(err error) {
		receipt <- err
		close(receipt) // so that a second one panics
	}))
	testkit.Eventually(n.t, "the receipt", func() bool { return len(receipt) > 0 })
	testkit.Must(n.t, <-receipt)
	return ids
}

// FeedBacklog is Feed once an output is failing, and checks that its journal keeps the
// events in compact form.
func (n *Node) FeedBacklog(input, output string, objects ...string) []event.ID {
	n.t.Helper()
	testkit.Eventually(n.t, "the output to fail", func() bool { return len(n.Output(output).Troubles) > 0 })
	ids := n.Feed(input, objects...)
	if !n.IsLastCompact(output) {
		n.t.Fatal("the backlog is not compact")
	}
	return ids
}

// IsLastCompact reports whether the newest record in an output's journal is compact.
func (n *Node) IsLastCompact(output string) (compact bool) {
	n.t.Helper()
	testkit.Must(n.t, n.Search(context.Background(), store.Selection{Name: output}, func(f *store.Found) error {
		compact = event.IsCompact(f.Record())
		return nil
	}))
	return compact
}

// Message returns the text of numbered event i.
func Message(i int) string { return fmt.Sprintf("evt-%07d", i) }

// Numbered returns the events from up to but not including to.
func Numbered(from, to int) (objects []string) {
	for i := from; i < to; i++ {
		objects = append(objects, fmt.Sprintf(`{"message":%q,"@timestamp":"2026-03-04T09:10:11.25Z","host":"web1"}`, Message(i)))
	}
	return objects
}
