package filter

import (
	"slices"
	"sync"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/redact"
)

// Diverted is what route rules sent to one stream.
type Diverted struct {
	Stream string
	Events *event.Batch
}

// leastShare is the fewest events that are worth another thread.
const leastShare = 64

// Run takes over b and returns the result, which is b changed in place, and
// what route rules sent to streams. Order, ids and origins are kept; a route
// rule's copy has an id derived from the event's.
func (p *Pipeline) Run(b *event.Batch) (*event.Batch, []Diverted) { return p.RunIn(nil, b) }

// RunIn is Run as part of a pass.
func (p *Pipeline) RunIn(pass *Pass, b *event.Batch) (*event.Batch, []Diverted) {
	// Which events a throttle lets through depends on their order.
	if threads := min(p.workers, b.Len()/leastShare); threads > 1 && !p.throttles {
		return b, p.runShared(b, pass, threads)
	}
	return b, p.runOneThread(b, pass)
}

// Each rule that writes inside an object leaves an old copy of it in the batch.
// With manyNestedWrites such rules, events go through in chunks of about
// chunkSize bytes, and only what is still in use is kept of each chunk.
const (
	manyNestedWrites = 8
	chunkSize        = 16 << 10
)

func (p *Pipeline) runOneThread(b *event.Batch, pass *Pass) (diverted []Diverted) {
	if p.nestedWrites < manyNestedWrites {
		return p.runAlone(b, pass, nil)
	}
	chunk, done := event.NewBatch(), event.NewBatch()
	defer chunk.Release()
	defer done.Release()
	for next := 0; next < b.Len(); chunk.Reset() {
		for ; next < b.Len() && chunk.Size() < chunkSize; next++ {
			chunk.AddCopy(b.At(next))
		}
		diverted = joinDiverted(diverted, p.runAlone(chunk, pass, nil))
		for _, e := range chunk.All() {
			done.AddCopy(e)
		}
	}
	b.Reset()
	b.AddAll(done)
	return diverted
}

// runAlone takes all of b through the rules on the calling goroutine.
func (p *Pipeline) runAlone(b *event.Batch, pass *Pass, trace *tracer) []Diverted {
	r := p.begin(b)
	r.trace = trace
	if pass != nil {
		r.withHistory(redact.History{Given: pass.hashed})
	}
	b.Keep(r.event)
	if pass == nil {
		p.count(r.tally)
	} else {
		tally := slices.Clone(r.tally)
		pass.note(func() { p.count(tally) }, r.admitted)
	}
	clear(r.tally)
	r.admitted = r.admitted[:0]
	return r.end()
}

// runShared gives each thread its own copy of a chunk of b, since a batch
// has one writer, and joins the results in order.
func (p *Pipeline) runShared(b *event.Batch, pass *Pass, threads int) []Diverted {
	shares, diverted := make([]*event.Batch, threads), make([][]Diverted, threads)
	var running sync.WaitGroup
	for t := range threads {
		running.Go(func() {
			shares[t] = event.NewBatch()
			for i := b.Len() * t / threads; i < b.Len()*(t+1)/threads; i++ {
				shares[t].AddCopy(b.At(i))
			}
			diverted[t] = p.runOneThread(shares[t], pass)
		})
	}
	running.Wait()
	b.Reset()
	for _, share := range shares {
		b.AddAll(share)
		share.Release()
	}
	return joinDiverted(nil, slices.Concat(diverted...))
}

// joinDiverted adds more to all, keeping one batch for each stream.
func joinDiverted(all, more []Diverted) []Diverted {
	for _, d := range more {
		if i := slices.IndexFunc(all, func(had Diverted) bool { return had.Stream == d.Stream }); i >= 0 {
			all[i].Events.AddAll(d.Events)
			d.Events.Release()
		} else {
			all = append(all, d)
		}
	}
	return all
}

// A run is one goroutine's pass over one batch.
type run struct {
	*Pipeline
	batch      *event.Batch
	tally      [][outcomes]int64 // by rule
	streamRuns []*run            // by stream: the run over what was sent there
	hiders     []hider           // by redact rule
	// dryRun tries out the rules that a diverted event will not meet.
	dryRun   *run
	trace    *tracer
	reason   string // why the last rule failed, for the trace
	admitted []admission

	// Room for rules to work in.
	before []event.Field // the fields that the last rule may have taken away
	values []event.Value
	keys   []event.Key
	marked []bool // by key; all false between events
	text   []byte
}

// begin takes a run from the pool, to work on b.
func (p *Pipeline) begin(b *event.Batch) *run {
	r, ok := p.runs.Get().(*run)
	if !ok {
		r = &run{Pipeline: p, tally: make([][outcomes]int64, len(p.rules)), streamRuns: make([]*run, len(p.streams))}
		for _, rule := range p.redactions {
			r.hiders = append(r.hiders, hider{Worker: rule.redactor.NewWorker(), rule: rule})
		}
	}
	r.batch = b
	for _, h := range r.hiders {
		h.Begin(b)
	}
	return r
}

// end returns the run to the pool, and returns what it diverted.
func (r *run) end() (diverted []Diverted) {
	for i, streamRun := range r.streamRuns {
		if streamRun != nil {
			diverted = append(diverted, Diverted{r.streams[i], streamRun.batch})
			streamRun.end()
		}
	}
	if r.dryRun != nil {
		r.dryRun.batch.Release()
		r.dryRun.end()
	}
	clear(r.streamRuns)
	r.batch, r.trace, r.dryRun = nil, nil, nil
	r.runs.Put(r)
	return diverted
}

// event takes e through the rules, and reports whether it stays in the batch.
func (r *run) event(e event.Event) bool {
	r.forget()
	claimed := false
	for i, rule := range r.rules {
		did := rule.otherwise
		switch {
		case claimed && rule.redactor == nil:
			did = skipped
		case rule.condition == nil || rule.condition(e):
			r.tally[i][matched]++
			if rule.guarded {
				did = r.applyGuarded(rule, e)
			} else {
				did = rule.apply(r, e)
			}
			claimed = claimed || rule.claims
		}
		r.tally[i][did]++
		if did == failed {
			e.Tag(rule.failureTag)
		}
		if r.trace != nil {
			r.trace.record(r, rule, did, e)
		}
		if did == dropped || did == moved {
			return false
		}
	}
	return true
}

// fail returns the outcome of a rule that failed, and keeps the reason for a trace.
func (r *run) fail(reason string) outcome {
	r.reason = reason
	return failed
}

// count adds a run's tally to the shared counters.
func (p *Pipeline) count(tallies [][outcomes]int64) {
	report := p.env.Report
	for i, rule := range p.rules {
		tally := &tallies[i]
		for did, n := range tally {
			if n > 0 {
				rule.counts[did].Add(n)
			}
		}
		if rule.drops != nil {
			rule.drops.Add(tally[dropped])
		}
		if tally[failed] > 0 {
			report.Counter("rule_failures").Add(tally[failed])
			report.Warn("a rule failed on some events, which go on unchanged", "rule", rule.name, "tag", rule.failureTag)
		}
	}
}
