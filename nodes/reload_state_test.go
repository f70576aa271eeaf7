package nodes_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/go-zeromq/zmq4"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/catalog"
	"github.com/skidway/skidway/nodes/nodetest"
)

// faultsOf returns the faults of the input, step or output with this name.
func faultsOf(s nodes.Status, name string) (faults map[string]string) {
	var all []nodes.Health
	for _, in := range s.Inputs {
		all = append(all, in.Health)
	}
	for _, step := range s.Steps {
		all = append(all, step.Health)
	}
	for _, out := range s.Outputs {
		all = append(all, out.Health)
	}
	for _, h := range all {
		if h.Name == name {
			faults = h.Troubles
		}
	}
	return faults
}

// faulty is an input that reports a fault if it is told to, and never heals it.
var faulty = component.DeclareInput(component.InputType{Name: "faulty"}, func(o *struct {
	Fault bool `key:"fault"`
}, env component.InputEnv) (component.Input, error) {
	return runs(func() {
		if o.Fault {
			env.Report.Broken("the source", io.ErrClosedPipe, "mend it")
		}
	}), nil
})

// runs is an input that calls a function, and then waits to be stopped.
type runs func()

func (runs) Open() error  { return nil }
func (runs) Close() error { return nil }

func (f runs) Run(ctx context.Context, _ component.Intake) error {
	f()
	<-ctx.Done()
	return nil
}

func TestFaultEndsWithItsComponent(t *testing.T) {
	const base = "inputs.in.type = 'feed'\noutputs.out.type = 'capture'\nroutes.main.path = 'in => out'\n"
	absent, worker := "tcp://"+testkit.FreeAddress(t), startPicky(t, freeFilterAddress(t)).address
	for kind, c := range map[string]struct{ format, bad, good string }{
		"output": {"outputs.x = { type = 'scripted', address = '%s:1' }\nroutes.x.path = 'in => x'", "bad", "good"},
		"input":  {"inputs.x = { type = 'faulty', fault = %s }\nroutes.x.path = 'x => out'", "true", "false"},
		"filter": {"inputs.idle.type = 'feed'\nfilters.x.address = %q\nroutes.x.path = 'idle => x => out'", absent, worker},
	} {
		for _, removedFirst := range []bool{false, true} {
			t.Run(fmt.Sprint(kind, "/removed=", removedFirst), func(t *testing.T) {
				s := new(script)
				s.setDown("bad", true)
				n := nodetest.Start(t, base+fmt.Sprintf(c.format, c.bad), s.outputType(), faulty)
				n.Feed("in", `{"n":1}`)
				testkit.Eventually(t, "the fault", func() bool { return len(faultsOf(n.Status(), "x")) > 0 })
				if removedFirst {
					testkit.Must(t, n.Rewrite(base))
					testkit.Eventually(t, "the journal to be closed", func() bool { return kind != "output" || len(n.Status().Orphans) > 0 })
				}
				testkit.Must(t, n.Rewrite(base+fmt.Sprintf(c.format, c.good)))
				testkit.Eventually(t, "the fault to clear", func() bool { return len(faultsOf(n.Status(), "x")) == 0 })
			})
		}
	}
}

func TestBatchIntervalIsObeyedAfterAFiniteInputHasEnded(t *testing.T) {
	const finite = `inputs.once.type = "stdin"
		outputs.out = { type = "scripted", address = "a:1", batch_size = 5, batch_interval = "1h", retry_interval = "10ms" }
		routes.once.path = "once => out"
		`
	s := new(script)
	unanswered := make(chan component.Delivery, 1) // which keeps the node from ending
	s.setAnswer("a", func(d component.Delivery) { unanswered <- d })
	n := nodetest.Start(t, finite, s.outputType(), catalog.All, strings.NewReader("only\n"))
	testkit.Eventually(t, "the input's end to hurry its last send", func() bool { return len(unanswered) > 0 })
	testkit.Must(t, n.Rewrite(finite+"inputs.in.type = 'feed'\nroutes.main.path = 'in => out'"))
	s.setAnswer("a", nil)
	(<-unanswered).Done(nil)
	n.AwaitDrained("out")
	for _, e := range nodetest.Numbered(0, 5) {
		n.Feed("in", e)
	}
	n.AwaitDrained("out")
	wantEqual(t, []string{fmt.Sprint(s.at("a").sizes)}, "[1 5]")
}

func TestCountsAddUpWhenAFilterFollowsOneThatSplits(t *testing.T) {
	splitter := zmq4.NewRep(t.Context())
	defer splitter.Close()
	testkit.Must(t, splitter.Listen("tcp://127.0.0.1:0"))
	go func() {
		for t.Context().Err() == nil {
			if _, err := splitter.Recv(); err == nil {
				_ = splitter.Send(zmq4.NewMsgString(`[{"part":"a"},{"part":"b"},{"part":"c"},{"part":"bad"},{"part":"bad"}]`))
			}
		}
	}()
	n := nodetest.Start(t, fmt.Sprintf(`inputs.in.type = "feed"
		filters = { split.address = %q, picky.address = %q }
		pipelines.no_c.rules = [{ type = "filter", condition = "part:c" }]
		outputs.out = { type = "capture", pipeline = ["split", "picky", "no_c"] }
		routes.main.path = "in => out"`, splitter.Addr(), startPicky(t, freeFilterAddress(t)).address))
	n.Feed("in", `{"n":1}`, `{"n":2}`)
	n.AwaitDrained("out")
	count := func(name string) int64 { return n.Count("out", name) }
	wantEqual(t, []int64{count("added"), count("sent"), count("dropped_by_pipeline"), count("dead_letters")}, 8, 4, 2, 4)
}

func TestThrottleKeepsItsStateUntilSomethingThatItUsesChanges(t *testing.T) {
	const topology = `inputs.in.type = "feed"
		outputs.out.type = "capture"
		parsers.used = { type = "pattern", pattern = "{a} {b}" }
		parsers.unused = { type = "pattern", pattern = "{x} {y}" }
		pipelines.p.rules = [{ type = "parse", parser = "used" }, { type = "throttle", limit = 1, per = "1h" }]
		routes.main.path = "in => p => out"`
	n := nodetest.Start(t, topology)
	n.Feed("in", `{"message":"1 2"}`)
	testkit.Must(t, n.Rewrite(strings.Replace(topology, "{y}", "{z}", 1)))
	n.Feed("in", `{"message":"3 4"}`)
	wantEqual(t, []int64{n.Count("p", "dropped_throttle")}, 1)

	testkit.Must(t, n.Rewrite(strings.Replace(topology, "{b}", "{c}", 1)))
	n.Feed("in", `{"message":"5 6"}`)
	if got := n.Await("out", 2)[1]; !strings.Contains(got, `"c":"6"`) {
		t.Errorf("the edited parser gave %s", got)
	}
}
