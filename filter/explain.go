package filter

import (
	"fmt"

	"github.com/skidway/skidway/event"
)

// A Step is what one rule did with one event.
type Step struct {
	Rule    string `json:"rule"`
	Type    string `json:"type"`
	Outcome string `json:"outcome"`         // in words
	Event   string `json:"event,omitempty"` // the event's JSON after the rule, if that changed it
}

// Explain is Run with a trace for each event of b. A trace shows an event as
// it was at each rule, so above a redact rule it shows what that hides.
func (p *Pipeline) Explain(b *event.Batch) (*event.Batch, []Diverted, [][]Step) {
	trace := &tracer{steps: make([][]Step, b.Len())}
	for _, e := range b.All() {
		trace.last = append(trace.last, e.String())
	}
	return b, p.runAlone(b, nil, trace), trace.steps
}

type tracer struct {
	steps   [][]Step
	last    []string // each event's JSON at its last step
	claimer string
}

func (t *tracer) record(r *run, rule *rule, did outcome, e event.Event) {
	i := e.Index()
	if rule.index == 0 {
		t.claimer = ""
	}
	step := Step{Rule: rule.name, Type: rule.kind}
	if now := e.String(); now != t.last[i] {
		step.Event, t.last[i] = now, now
	}
	step.Outcome = [outcomes]string{
		unchanged: "changed nothing",
		changed:   "changed it",
		copied:    "copied it to stream " + rule.stream,
		moved:     "moved it to stream " + rule.stream,
		failed:    fmt.Sprintf("failed, and tagged it %s: %s", rule.failureTag, r.reason),
		dropped:   "dropped it",
		passedBy:  "condition did not match",
		skipped:   "skipped: claimed by " + t.claimer,
	}[did]
	if did == unchanged && rule.drops != nil {
		step.Outcome = "kept it"
	}
	if rule.claims && did <= failed && t.claimer == "" {
		t.claimer = rule.name
		step.Outcome += ", and claimed it"
	}
	t.steps[i] = append(t.steps[i], step)
}
