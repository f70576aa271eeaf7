package nodes_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/nodetest"
)

// A summer drops events, and tells how many once a while has passed.
type summer struct {
	after time.Duration
	since time.Time
	count int
	ids   event.Minter
}

func (s *summer) Apply(run *filter.Run, _ event.Event) filter.Outcome {
	if s.count == 0 {
		s.since = run.Now()
	}
	s.count++
	run.Undo(func() { s.count-- })
	return filter.Dropped
}

func (s *summer) Tick(run *filter.Run, last bool) {
	if told := s.count; told > 0 && (last || run.Now().Sub(s.since) >= s.after) {
		b := run.Emit()
		b.Add(s.ids.Next()).Set(event.Message, b.PutString(fmt.Sprint("sum ", told, " ann@example.com")))
		s.count = 0
		run.Undo(func() { s.count += told })
	}
}

var sumRule = filter.DeclareRule("sum", "", func(o *struct {
	After time.Duration `key:"after" default:"1h"`
}, _ filter.RuleEnv,
) (filter.Rule, error) {
	return filter.Rule{NewState: func() filter.State { return &summer{after: o.After} }}, nil
})

const summed = `inputs.in.type = "feed"
	pipelines.p.rules = [{ type = "sum", after = "1h" }, { type = "add", fields = { a = 1 } }]
	pipelines.scrub.rules = [{ type = "redact", detect = ["email"] }]
	outputs.out = { type = "capture", format = "message" }
	routes.main.path = "in => p => scrub => out"`

func TestARuleEmitsOnItsTimerThroughTheLaterSteps(t *testing.T) {
	n := nodetest.Start(t, strings.Replace(summed, "1h", "1ms", 1), sumRule)
	n.Feed("in", nodetest.Numbered(0, 7)...)
	wantEqual(t, n.Await("out", 1), "sum 7 [REDACTED]")
	counts := n.Status().Routes[0].Counts
	wantEqual(t, []int64{counts["in"], counts["added"], counts["removed"], counts["out"]}, 7, 1, 7, 1)
}

func TestARulesStateSurvivesAnUnrelatedReloadAndIsEmittedAtItsEnd(t *testing.T) {
	n := nodetest.Start(t, summed, sumRule)
	n.Feed("in", nodetest.Numbered(0, 3)...)
	testkit.Must(t, n.Rewrite(strings.Replace(summed, "a = 1", "a = 2", 1)))
	n.Feed("in", nodetest.Numbered(3, 5)...)
	testkit.Must(t, n.Rewrite(strings.Replace(summed, "1h", "2h", 1)))
	wantEqual(t, n.Await("out", 1), "sum 5 [REDACTED]")

	n.Feed("in", nodetest.Numbered(5, 7)...)
	testkit.Must(t, n.Rewrite(strings.NewReplacer("outputs.out", "outputs.other", "p => scrub => out", "other").Replace(summed)))
	n.Stop()
	wantEqual(t, n.Capture("out").Payloads(), "sum 5 [REDACTED]", "sum 2 [REDACTED]")
}

func TestAStopEmitsWhatRulesHold(t *testing.T) {
	n := nodetest.Start(t, strings.Replace(summed, "p => scrub", "p => p => scrub", 1), sumRule)
	n.Feed("in", nodetest.Numbered(0, 4)...)
	n.Stop()
	wantEqual(t, n.Capture("out").Payloads(), "sum 1 [REDACTED]") // the second place has summed the first one's sum
}

func TestNoEventIsCountedTwiceOrLostWhileReloadsComeBetween(t *testing.T) {
	const events = 3000
	n := nodetest.Start(t, summed, sumRule)
	fed := make(chan struct{})
	go func() {
		defer close(fed)
		for i := 0; i < events; i += 10 {
			n.Feed("in", nodetest.Numbered(i, i+10)...)
		}
	}()
	for i := 0; !async.IsClosed(fed); i++ {
		testkit.Must(t, n.Rewrite(strings.Replace(summed, "1h", fmt.Sprint(1+i/2, "ms"), 1)))
	}
	n.Stop()
	total := 0
	for _, payload := range n.Capture("out").Payloads() {
		var count int
		_, err := fmt.Sscanf(payload, "sum %d", &count)
		testkit.Must(t, err)
		total += count
	}
	wantEqual(t, []int{total}, events)
}

func TestARuleThatHoldsEventsIsRefusedAfterTheJournal(t *testing.T) {
	err := nodetest.New(t, strings.Replace(summed, `format = "message"`, `pipeline = ["p"]`, 1), sumRule).Start()
	if !strings.Contains(fmt.Sprint(err), "put it in the route") {
		t.Errorf("got %v", err)
	}
}

func TestARulesClientIsOpenExactlyWhileTheRuleIsInUse(t *testing.T) {
	var open, opened atomic.Int32
	client := filter.DeclareRule("client", "", func(o *struct {
		Server string `key:"server"`
	}, _ filter.RuleEnv,
	) (filter.Rule, error) {
		return filter.Rule{
			Open: func() error {
				if o.Server == "bad" {
					return errors.New("no such server")
				}
				open.Add(1)
				opened.Add(1)
				return nil
			},
			Close: func() { open.Add(-1) },
			Apply: func(*filter.Run, event.Event) filter.Outcome { return filter.Unchanged },
		}, nil
	})
	topology := func(rules string) string {
		return "inputs.in.type = 'feed'\noutputs.out.type = 'capture'\nroutes.main.path = 'in => p => out'\npipelines.p.rules = [" + rules + "]"
	}
	const first, second = "{ type = 'client', server = 'a' },", "{ type = 'client', server = 'b' },"
	n := nodetest.Start(t, topology(first), client)
	testkit.Must(t, n.Rewrite(topology("{ type = 'add', fields = { a = 1 } },"+first)))
	wantEqual(t, []int32{open.Load(), opened.Load()}, 1, 1)

	if err := n.Rewrite(topology(first + second + "{ type = 'client', server = 'bad' }")); !strings.Contains(fmt.Sprint(err), "no such server") {
		t.Errorf("got %v", err)
	}
	wantEqual(t, []int32{open.Load()}, 1)
	n.Feed("in", `{"n":1}`)
	wantEqual(t, n.Await("out", 1), `{"n":1,"a":1}`)

	testkit.Must(t, n.Rewrite(topology(second)))
	n.Stop()
	wantEqual(t, []int32{open.Load(), opened.Load()}, 0, 3)
}

func TestAnEmbeddedNodeTakesAnotherTopologyAsBytes(t *testing.T) {
	n := nodetest.Start(t, "not read", func(c *nodes.Config) { c.Topology = []byte(oneRoute) })
	tagged := "pipelines.tag.rules = [{ type = 'add', fields = { a = 1 } }]\n" + strings.Replace(oneRoute, "in => out", "in => tag => out", 1)
	testkit.Must(t, n.Apply([]byte(tagged)))
	if n.Apply([]byte("broken")) == nil {
		t.Error("a broken topology was applied")
	}
	testkit.Must(t, n.Reload())
	n.Feed("in", `{"n":1}`)
	wantEqual(t, n.Await("out", 1), `{"n":1,"a":1}`)
}
