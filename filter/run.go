package filter

import (
	"math"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/redact"
)

// A Run is one goroutine's work on one batch. A rule may use it only during the
// call that it is passed to.
type Run struct {
	pipeline   *Pipeline
	batch      *event.Batch
	pass       *Pass
	place      Place
	current    *pipelineRule // the rule that is running
	now        time.Time
	tally      [][outcomes]int64 // by rule
	streamRuns []*Run            // by stream: the run over what was sent there
	hiders     []hider           // by redact rule
	// dryRun tries out the rules that a diverted event will not meet.
	dryRun     *Run
	trace      *tracer
	reason     string // why the last rule failed, for the trace
	undo, kept []deferredCall
	// taken says, by rule, which of its blocks the present event has entered.
	taken []choice
	// made holds the hashes that redact rules have put in the present event, if a
	// rule remembers events. copies is where Redacted works.
	made   redact.Hashes
	copies *event.Batch
	// changes is for SavedChanges.
	changes *event.Batch

	emitting *event.Batch // what the rule that is running has emitted; nil if nothing
	twins    int          // or how many events it has added to the batch itself
	emitted  []emission   // for the present event
	added    int          // how many events have been emitted in all
	// staying has the indexes of the events that have come through, in order.
	staying []int

	// Room for rules to work in.
	before []event.Field // the fields that the last rule may have taken away
	values []event.Value
	keys   []event.Key
	marked []bool // by key; all false between events
	text   []byte
	parts  partIDs
}

// An emission is what one call of a rule emitted.
type emission struct {
	first, end int // the events' indexes in the batch
	rule       *pipelineRule
	from       cursor
}

// A cursor is how far an event has come through the rules.
type cursor struct {
	next int // the index of its next rule
	// claimed is the index from which a claim has rules skipped, or unclaimed.
	claimed int
}

const unclaimed = math.MaxInt

// after returns the cursor of an event that has met the rule's condition.
func (c cursor) after(rule *pipelineRule) cursor {
	if rule.claims {
		c.claimed = min(c.claimed, rule.end)
	}
	return c
}

// Fail returns the outcome of a rule that could not do its job. The event goes on,
// tagged. The reason is shown only by `try --explain` and the console.
func (r *Run) Fail(reason string) Outcome {
	r.reason = reason
	return failed
}

// Emit returns a batch for a rule to add its own events to. They follow the
// present event through the rules below, and get a @timestamp if they have none.
func (r *Run) Emit() *event.Batch {
	if !r.current.Emits {
		panic("filter: a rule that calls Emit must set Rule.Emits")
	}
	if r.emitting == nil {
		r.emitting = event.NewBatch()
	}
	return r.emitting
}

// Undo has f called if this batch is not stored after all, as when a reload comes
// between. The batch is then run again, so f takes back what the rule remembers
// of it. Such functions are called latest first.
func (r *Run) Undo(f func()) { r.undo = append(r.undo, deferredCall{call: func(uint64) { f() }}) }

// Keep has f called once this batch is sure to be stored.
func (r *Run) Keep(f func()) { r.kept = append(r.kept, deferredCall{call: func(uint64) { f() }}) }

// A deferredCall has an argument so that a rule need not make a closure for each event.
type deferredCall struct {
	call func(uint64)
	key  uint64
}

// Now returns the time for a rule with state to go by. It is the same for a whole batch.
func (r *Run) Now() time.Time { return r.now }

// begin takes a run from the pool, to work on b.
func (p *Pipeline) begin(b *event.Batch, history redact.History) *Run {
	r, ok := p.runs.Get().(*Run)
	if !ok {
		r = &Run{pipeline: p, tally: make([][outcomes]int64, len(p.rules)), streamRuns: make([]*Run, len(p.streams))}
		if p.hasBlocks {
			r.taken = make([]choice, len(p.rules))
		}
		for _, rule := range p.redactions {
			r.hiders = append(r.hiders, hider{Worker: rule.redactor.NewWorker(), rule: rule})
		}
	}
	r.batch = b
	for _, h := range r.hiders {
		h.Begin(b)
		h.History = history
	}
	return r
}

// end returns the run to the pool, and returns what it diverted.
func (r *Run) end() (diverted []Diverted) {
	for i, streamRun := range r.streamRuns {
		if streamRun != nil {
			diverted = append(diverted, Diverted{r.pipeline.streams[i], streamRun.batch})
			streamRun.end()
		}
	}
	if r.dryRun != nil {
		r.dryRun.batch.Release()
		r.dryRun.end()
	}
	if r.copies != nil {
		r.copies.Release()
	}
	clear(r.kept)
	r.pass, r.place, r.kept, r.made, r.copies = nil, Place{}, r.kept[:0], nil, nil
	clear(r.streamRuns)
	clear(r.tally)
	clear(r.undo)
	r.batch, r.trace, r.dryRun, r.undo, r.added = nil, nil, nil, r.undo[:0], 0
	r.pipeline.runs.Put(r)
	return diverted
}

// all takes the batch's events through the rules.
func (r *Run) all() {
	for i := range r.batch.Len() {
		e := r.batch.At(i)
		r.forget()
		if r.trace != nil {
			r.trace.start(e)
		}
		r.through(e, cursor{0, unclaimed})
		if len(r.emitted) > 0 {
			r.followEmitted(0, e.Origin())
		}
	}
}

// through takes e through the rest of the rules, and notes it if it stays in the batch.
func (r *Run) through(e event.Event, at cursor) {
	for rules := r.pipeline.rules; at.next < len(rules); {
		rule := rules[at.next]
		did, tally := passedBy, &r.tally[at.next]
		switch {
		case at.next >= at.claimed && rule.redactor == nil:
			did = skipped
		case rule.condition == nil || rule.condition(e):
			tally[matched]++
			r.current = rule
			if rule.guarded {
				did = r.applyGuarded(rule, e)
			} else {
				did = rule.Apply(r, e)
			}
			if did == Unchanged && rule.required {
				did = r.Fail("it changed nothing")
			}
			at = at.after(rule)
		case rule.dropsOthers:
			did = Dropped
		}
		at.next = rule.next
		if rule.blocks != nil {
			at.next = r.enter(rule, e, did)
		}
		if rule.Emits {
			r.noteEmitted(rule, at)
		}
		tally[did]++
		if did == failed {
			for _, tag := range rule.failureTags {
				e.Tag(tag)
			}
		}
		if r.trace != nil {
			r.trace.record(r, rule, did, e)
		}
		if did == Dropped || did == moved {
			return
		}
	}
	r.staying = append(r.staying, e.Index())
}

// noteEmitted puts what a rule has just emitted at the end of the batch.
func (r *Run) noteEmitted(rule *pipelineRule, from cursor) {
	first := r.batch.Len() - r.twins
	if r.emitting != nil {
		for _, e := range r.emitting.All() {
			r.batch.AddCopy(e)
		}
		r.emitting.Release()
	}
	if first < r.batch.Len() {
		r.emitted = append(r.emitted, emission{first, r.batch.Len(), rule, from})
	}
	r.emitting, r.twins = nil, 0
}

// followEmitted takes the events of the emissions from start on through the rules below
// their own. The redact rules still know the secrets of the event that caused them.
func (r *Run) followEmitted(start, origin int) {
	end, trace := len(r.emitted), r.trace
	r.trace = nil
	for _, made := range r.emitted[start:] {
		for i := made.first; i < made.end; i++ {
			e := r.batch.At(i)
			e.SetOrigin(origin)
			if _, timed := e.Get(event.Timestamp); !timed && !made.rule.emitsCopies {
				e.Set(event.Timestamp, r.batch.PutString(time.Now().UTC().Format(component.TimeLayout)))
			}
			if made.rule.NewState == nil {
				r.hideAgain(made.rule, e)
			} else { // what a State holds was redacted as it came
				r.pass.resume(e)
			}
			r.through(e, made.from)
			r.followEmitted(end, origin)
		}
		r.added += made.end - made.first
	}
	r.emitted, r.trace = r.emitted[:start], trace
}

// followDue is followEmitted for what a State has emitted by itself. No event caused those,
// so what the redact rules learn from one says nothing about the next.
func (r *Run) followDue(rule *pipelineRule) {
	due := r.emitting
	if due == nil {
		return
	}
	defer due.Release()
	r.emitting = nil
	for _, e := range due.All() {
		r.forget()
		i := r.batch.AddCopy(e).Index()
		r.emitted = append(r.emitted, emission{i, i + 1, rule, cursor{rule.next, unclaimed}.after(rule)})
		r.followEmitted(0, 0)
	}
}

// count adds a run's tally to the shared counters.
func (p *Pipeline) count(tallies [][outcomes]int64) {
	for i, rule := range p.rules {
		tally, report := &tallies[i], p.env.Report
		for did, n := range tally {
			if n > 0 {
				rule.counts[did].Add(n)
			}
		}
		if tally[Dropped] > 0 {
			report.Counter(rule.dropCounter).Add(tally[Dropped])
		}
		if tally[failed] > 0 {
			report.Counter("rule_failures").Add(tally[failed])
		}
		if tally[failed] > 0 && !rule.expectsFailures {
			report.Warn("a rule failed on some events, which go on unchanged", "rule", rule.name, "tag", rule.failureTags[0])
		}
	}
}
