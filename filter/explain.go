package filter

import (
	"fmt"
	"strings"

	"github.com/skidway/skidway/event"
)

// A Step is what one rule did with one event.
type Step struct {
	Rule    string `json:"rule"`
	Type    string `json:"type"`
	Outcome string `json:"outcome"`         // in words
	Event   string `json:"event,omitempty"` // the event's JSON after the rule, if that Changed it
}

// Explain is Run with a trace for each event of b. A trace shows an event as
// it was at each rule, so above a redact rule it shows what that hides.
func (p *Pipeline) Explain(b *event.Batch) (*event.Batch, []Diverted, [][]Step) {
	var pass Pass
	defer pass.End()
	defer pass.Keep()
	trace := new(tracer)
	diverted := p.runIn(&pass, Place{}, b, func(r *Run) {
		r.trace = trace
		r.all()
	})
	return b, diverted, trace.steps
}

type tracer struct {
	steps   [][]Step
	last    string // the present event's JSON at its last step
	claimer string
}

func (t *tracer) start(e event.Event) {
	t.steps, t.last, t.claimer = append(t.steps, nil), e.String(), ""
}

func (t *tracer) record(r *Run, rule *pipelineRule, did Outcome, e event.Event) {
	i := len(t.steps) - 1
	step := Step{Rule: rule.name, Type: rule.kind}
	if now := e.String(); now != t.last {
		step.Event, t.last = now, now
	}
	step.Outcome = [outcomes]string{
		Unchanged: "changed nothing",
		Changed:   "changed it",
		copied:    "copied it to stream " + rule.stream,
		moved:     "moved it to stream " + rule.stream,
		failed:    fmt.Sprintf("failed, and tagged it %s: %s", strings.Join(rule.failureTags, ", "), r.reason),
		Dropped:   "dropped it",
		passedBy:  "condition did not match",
		skipped:   "skipped: claimed by " + t.claimer,
	}[did]
	switch {
	case did == Unchanged && rule.onlyDrops():
		step.Outcome = "kept it"
	case did == Unchanged && rule.metric != nil:
		step.Outcome = "counted it"
	case did == Unchanged && rule.cases != nil:
		step.Outcome = r.taken[rule.index].String()
	case did == Dropped && rule.NewState != nil:
		step.Outcome = "took it into a summary"
	case did == failed && len(rule.failureTags) == 0:
		step.Outcome = "failed: " + r.reason
	}
	if rule.claims && did <= failed && did != Dropped && t.claimer == "" {
		t.claimer = rule.name
		step.Outcome += ", and claimed it"
	}
	t.steps[i] = append(t.steps[i], step)
}
