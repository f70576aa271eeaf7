package filter

import (
	"slices"
	"sync"
	"time"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/redact"
)

// This file divides a batch among runs, and joins their results.

// Diverted is what route rules sent to one stream.
type Diverted struct {
	Stream string
	Events *event.Batch
}

const (
	// leastShare is the fewest events that are worth another thread.
	leastShare = 64
	// Each rule that writes inside an object leaves an old copy of it in the batch.
	// With manyNestedWrites such rules, events go through in chunks of about
	// chunkSize bytes, and only what is still in use is kept of each chunk.
	manyNestedWrites = 8
	chunkSize        = 16 << 10
)

// A Place is where a pipeline stands.
type Place struct {
	// Name tells it from the pipeline's other places. Each has its own states.
	Name string
	// Later are the pipelines that its events go on to. Only a pipeline that
	// Remembers needs them.
	Later []*Pipeline
	// Outputs are those that redact the events after the journal. Only metrics need them.
	Outputs []*Pipeline
}

// Run is RunIn for a pass of its own, which it keeps. It returns b.
func (p *Pipeline) Run(b *event.Batch) (*event.Batch, []Diverted) {
	if len(p.persistent) == 0 {
		return b, p.RunIn(nil, Place{}, b)
	}
	var pass Pass
	defer pass.End()
	defer pass.Keep()
	return b, p.RunIn(&pass, Place{}, b)
}

// RunIn changes b in place, and returns what route rules sent to streams. Order,
// ids and origins are kept, and a route rule's copy has an id derived from the
// event's. A pipeline with no State and no client accepts a nil pass, which counts at once.
func (p *Pipeline) RunIn(pass *Pass, place Place, b *event.Batch) []Diverted {
	threads := min(p.workers, b.Len()/leastShare)
	if threads <= 1 || p.stateful { // a rule with state sees events in order
		return p.runInChunks(pass, place, b)
	}
	// A batch has one writer, so each thread gets a copy of its share.
	shares, diverted := make([]*event.Batch, threads), make([][]Diverted, threads)
	var running sync.WaitGroup
	for t := range threads {
		running.Go(func() {
			shares[t] = b.Slice(b.Len()*t/threads, b.Len()*(t+1)/threads)
			diverted[t] = p.runInChunks(pass, place, shares[t])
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

func (p *Pipeline) runInChunks(pass *Pass, place Place, b *event.Batch) (diverted []Diverted) {
	if p.nestedWrites < manyNestedWrites {
		return p.runIn(pass, place, b, (*Run).all)
	}
	chunk, done := event.NewBatch(), event.NewBatch()
	defer chunk.Release()
	defer done.Release()
	for next := 0; next < b.Len(); chunk.Reset() {
		for ; next < b.Len() && chunk.Size() < chunkSize; next++ {
			chunk.AddCopy(b.At(next))
		}
		diverted = joinDiverted(diverted, p.runIn(pass, place, chunk, (*Run).all))
		for _, e := range chunk.All() {
			done.AddCopy(e)
		}
	}
	b.Reset()
	b.AddAll(done)
	return diverted
}

// runIn does some work on b in one run, on the calling goroutine.
func (p *Pipeline) runIn(pass *Pass, place Place, b *event.Batch, work func(*Run)) []Diverted {
	now := time.Now()
	for _, rule := range p.persistent {
		if !pass.use(rule.persistent, now) {
			return nil
		}
	}
	var made redact.Hashes
	if p.remembers {
		made = redact.Hashes{}
	}
	if p.stateful && p.remembers && pass.hashed == nil { // for those in the events that a State emits
		pass.hashed = redact.Hashes{}
	}
	r := p.begin(b, redact.History{Given: pass.hashes(), Made: made})
	r.pass, r.place, r.now, r.made = pass, place, now, made
	work(r)
	b.Select(r.staying)
	r.staying = r.staying[:0]
	for _, rule := range p.persistent {
		r.save(rule)
	}
	if pass == nil {
		p.count(r.tally)
	} else {
		tally, kept := slices.Clone(r.tally), slices.Clone(r.kept)
		pass.note(func() {
			p.count(tally)
			for _, keep := range kept {
				keep.call(keep.key)
			}
		}, r.undo, r.added)
	}
	return r.end()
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
