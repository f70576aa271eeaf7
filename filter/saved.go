package filter

import (
	"strings"
	"sync/atomic"

	"github.com/skidway/skidway/event"
)

// This file joins a DurableState to the node, which stores what it saves.

// Saved is what one rule has saved in one pass.
type Saved struct {
	// Rule is for Recover to find the rule by.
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
	r.noteSaved(rule, Saved{rule.savedAs, version, whole, false})
	r.noteSaved(rule, Saved{rule.savedAs, version, r.changes, true})
	r.changes = nil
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
	from := p.ruleSavedAs(rule)
	if from == nil {
		return nil, nil
	}
	b := event.NewBatch()
	return b, p.runIn(pass, place, b, func(run *Run) {
		run.emitting = saved.Retain()
		run.followDue(from)
	})
}

// savedName tells a rule by its options, its type and its name, any of which may have
// changed by the time that what it saved is recovered.
func (r *pipelineRule) savedName() []string {
	return []string{event.HashID([]byte(r.persistent.fingerprint)).String(), r.kind, r.name}
}

// ruleSavedAs returns the rule with a State that is most like the one that saved, or nil.
func (p *Pipeline) ruleSavedAs(text string) (best *pipelineRule) {
	saved, bestScore := append(strings.SplitN(text, " ", 3), "", ""), 0
	for _, r := range p.persistent {
		score := 0
		for i, weight := range []int{4, 1, 2} {
			if r.NewState != nil && r.savedName()[i] == saved[i] {
				score += weight
			}
		}
		if score > bestScore {
			best, bestScore = r, score
		}
	}
	return best
}
