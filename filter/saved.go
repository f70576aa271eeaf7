package filter

import (
	"slices"
	"sync/atomic"

	"github.com/skidway/skidway/event"
)

// This file joins a DurableState to the node, which stores what it saves.

// Saved is what one rule has saved in one pass.
type Saved struct {
	Rule string
	// Version orders the saves of one id. Passes may be stored in another order.
	Version uint64
	// Events have been through the redact rules ahead of the rule.
	Events *event.Batch
	// Changes says that they have only some fields, to be laid over a whole save.
	Changes bool
}

var lastVersion atomic.Uint64

// TakeSaved hands over what has been saved since the last call.
func (p *Pass) TakeSaved() (saved []Saved) {
	saved, p.saved = p.saved, nil
	return saved
}

// Unsaved returns the ids whose saved events are needed no more once the pass is synced.
func (p *Pass) Unsaved() []event.ID { return p.unsaved }

// Unsave says that the event which was saved with this id has now been emitted, or
// is not to be.
func (r *Run) Unsave(id event.ID) { r.pass.unsaved = append(r.pass.unsaved, id) }

func (r *Run) save(rule *pipelineRule) {
	whole, version := rule.persistent.save(r)
	changes := r.changes
	r.changes = nil
	r.noteSaved(rule, Saved{rule.name, version, whole, false})
	r.noteSaved(rule, Saved{rule.name, version, changes, true})
}

// SavedChanges returns a batch for use in Save. An event in it has only the fields that
// have changed since a pass that was kept saved the whole event with that id.
func (r *Run) SavedChanges() *event.Batch {
	if r.changes == nil {
		r.changes = event.NewBatch()
	}
	return r.changes
}

func (r *Run) noteSaved(rule *pipelineRule, saved Saved) {
	b := saved.Events
	if b == nil {
		return
	} else if b.Len() == 0 {
		b.Release()
		return
	}
	if r.isRedactedAfter(rule) {
		for _, e := range b.All() {
			r.pass.resume(e)
		}
		r.pass.suspend(b, departure{next: rule.index + 1}, r.pipelinesAhead())
	}
	r.pass.saved = append(r.pass.saved, saved)
}

// save returns what the state at the run's place has to save, or nil.
func (l *persistentRule) save(run *Run) (_ *event.Batch, version uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	state, isDurable := l.states[run.place.Name].(DurableState)
	if !isDurable {
		return nil, 0
	}
	b := event.NewBatch()
	state.Save(run, b)
	return b, lastVersion.Add(1)
}

// Recover is Tick for the events that a rule had saved before a crash. It only reads
// them. It returns nil if the pipeline no longer has such a rule.
func (p *Pipeline) Recover(pass *Pass, place Place, rule string, saved *event.Batch) (*event.Batch, []Diverted) {
	i := slices.IndexFunc(p.persistent, func(r *pipelineRule) bool { return r.name == rule && r.NewState != nil })
	if i < 0 {
		return nil, nil
	}
	b, from := event.NewBatch(), p.persistent[i]
	return b, p.runIn(pass, place, b, func(run *Run) {
		run.forget()
		run.Emit().AddAll(saved)
		run.noteEmitted(from, cursor{from.next, unclaimed}.after(from))
		run.followEmitted(0)
	})
}
