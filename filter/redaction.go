package filter

import (
	"errors"
	"slices"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/redact"
)

// This file keeps the order of rules from causing a leak. Package redact does
// the hiding itself.

func newRedact(o *redact.Options, env RuleEnv) (r Rule, err error) {
	p := env.pipeline
	r.redactor, err = redact.New(*o)
	if err != nil {
		return r, err
	}
	// A secret stays one under the name that a rule above gives it.
	for _, above := range p.rules {
		if above.renames != nil {
			for _, alias := range above.renames(r.redactor) {
				err = errors.Join(err, r.redactor.AddName(alias))
			}
		}
	}
	place := len(p.redactions)
	p.redactions = append(p.redactions, env.self)
	r.Apply = func(run *Run, e event.Event) Outcome { return changedIf(run.hiders[place].hide(e)) }
	return r, err
}

// A hider is a redact rule's state in one run.
type hider struct {
	*redact.Worker
	rule    *pipelineRule
	applied bool // to the present event
}

func (h *hider) hide(e event.Event) bool {
	h.applied = true
	return h.Hide(e)
}

// isFor reports whether the rule has already been applied to e, or would be.
func (h *hider) isFor(r *Run, e event.Event) bool { return h.applied || r.isFor(h.rule, e) }

// forget readies the redact rules for another event.
func (r *Run) forget() {
	clear(r.taken)
	if r.made != nil {
		clear(r.made)
	}
	for i := range r.hiders {
		r.hiders[i].Forget()
		r.hiders[i].applied = false
	}
}

// applyGuarded applies a rule that could defeat the pipeline's redact rules:
// by removing or replacing the field that tells one below what to hide
// elsewhere, or by bringing out what one above could not see.
func (r *Run) applyGuarded(rule *pipelineRule, e event.Event) Outcome {
	r.before = r.before[:0]
	if !rule.notesLosses {
		r.before = append(r.before, e.Fields()...)
	}
	did := rule.Apply(r, e)
	if did != Changed {
		return did
	}
	if rule.reveals() {
		r.hideAgain(rule, e)
	}
	for i := 0; i < len(r.hiders) && len(r.before) > 0; i++ {
		if h := &r.hiders[i]; h.rule.index > rule.index {
			h.LearnLost(r.before, e)
		}
	}
	return did
}

// hideAgain applies the redact rules above a rule to what that rule has made.
func (r *Run) hideAgain(rule *pipelineRule, e event.Event) {
	for i := range r.hiders {
		if h := &r.hiders[i]; h.rule.index < rule.index && h.isFor(r, e) {
			h.hide(e)
		}
	}
}

// Redact applies only the redact rules, uncounted, to events that leave a route
// before these pipelines. It errs on the side of hiding: conditions are ignored,
// and it hides too what would come to light only once other rules had run.
func Redact(b *event.Batch, pipelines ...*Pipeline) {
	redactAhead(b, departure{}, pipelines, redact.History{})
}

// A departure is the point in a pipeline at which events leave it. The zero value
// is its start.
type departure struct {
	next int // the index of the first rule that they have not met
	// source, if not nil, is the run whose present event the only one is a copy of.
	source *Run
}

// redactAhead is Redact for events that leave the first of the pipelines midway.
func redactAhead(b *event.Batch, from departure, pipelines []*Pipeline, history redact.History) {
	later := b // the events as they would reach the next pipeline
	for i, p := range pipelines {
		if p.redactsFrom(from.next) {
			p.redact(b, later, from, history)
		}
		if slices.ContainsFunc(p.rules[from.next:], (*pipelineRule).edits) && slices.ContainsFunc(pipelines[i+1:], (*Pipeline).Redacts) {
			edited := p.edited(later, from, history)
			defer edited.Release()
			later = edited
		}
		from = departure{}
	}
}

func (p *Pipeline) redactsFrom(next int) bool {
	return p.Redacts() && p.redactions[len(p.redactions)-1].index >= next
}

func (p *Pipeline) redact(b, later *event.Batch, from departure, history redact.History) {
	r := p.begin(b, history)
	for i, e := range b.All() {
		r.inherit(from.source)
		for i := range r.hiders {
			h := &r.hiders[i]
			h.applied = h.applied || h.rule.index >= from.next
		}
		r.hideAhead(e, later.At(i), from.next)
	}
	r.end()
}

// edited returns a copy of b as the rules would change it, with no event dropped.
func (p *Pipeline) edited(b *event.Batch, from departure, history redact.History) *event.Batch {
	r := p.begin(event.NewBatch(), history)
	defer r.end()
	for _, e := range b.All() {
		r.inherit(from.source)
		r.applyFrom(r.batch.AddCopy(e), from.next)
	}
	return r.batch
}

// Redacted returns the present event as it may be remembered: with all that the
// redact rules ahead of it would hide, in this pipeline and in later ones, hidden.
// The result is only to be read, and is valid until the next call.
func (r *Run) Redacted(e event.Event) event.Event { return r.redacted(e, nil) }

func (r *Run) isRedactedAfter(rule *pipelineRule) bool {
	return r.pipeline.redactsFrom(rule.index+1) || slices.ContainsFunc(r.place.Later, (*Pipeline).Redacts)
}

func (r *Run) pipelinesAhead() []*Pipeline { return append([]*Pipeline{r.pipeline}, r.place.Later...) }

// hideCopy redacts sent, the copy of e that a route rule of source made.
func (r *Run) hideCopy(source *Run, route *pipelineRule, e, sent event.Event) {
	r.inherit(source)
	for i := range r.hiders {
		h := &r.hiders[i]
		h.applied = h.applied || h.rule.index > route.index && h.isFor(r, e)
	}
	r.hideAhead(sent, sent, route.index+1)
}

// inherit gives r's redact rules what source's have learnt of the present event.
// With a nil source they know nothing.
func (r *Run) inherit(source *Run) {
	r.forget()
	if source == nil {
		return
	}
	copy(r.taken, source.taken)
	for i, from := range source.hiders {
		r.hiders[i].Inherit(from.Worker)
		r.hiders[i].applied = from.applied
	}
}

// hideAhead redacts e, which leaves the pipeline before the rule at next. later is
// e as it would have reached that rule. The remaining rules may bring a secret to
// light, as by parsing it out of message, so a copy of later goes through them, and
// what is hidden in the copy is then hidden in e.
func (r *Run) hideAhead(e, later event.Event, next int) {
	triedOut := later != e || len(r.hiders) > 1 || slices.ContainsFunc(r.pipeline.rules[next:], (*pipelineRule).edits)
	if triedOut {
		r.tryOut(later, next)
	}
	for i := range r.hiders {
		if h := &r.hiders[i]; triedOut && r.dryRun.hiders[i].applied {
			h.Adopt(r.dryRun.hiders[i].Worker, e)
		}
	}
	for i := range r.hiders {
		if h := &r.hiders[i]; triedOut && r.dryRun.hiders[i].applied || h.applied && h.rule.index >= next {
			h.hide(e)
		}
	}
}

// tryOut takes a copy of e through the rules from next on, in r.dryRun.
func (r *Run) tryOut(e event.Event, next int) {
	if r.dryRun == nil {
		r.dryRun = r.pipeline.begin(event.NewBatch(), redact.History{})
	}
	r.dryRun.inherit(r)
	r.dryRun.applyFrom(r.dryRun.batch.AddCopy(e), next)
}

// applyFrom applies the rules from next on that redact or edit, and counts nothing.
// It leaves out those that would remember e or make events of it.
func (r *Run) applyFrom(e event.Event, next int) {
	at := cursor{claimed: unclaimed}
	for _, rule := range r.pipeline.rules[next:] {
		did := passedBy
		if rule.redactor != nil {
			if h := &r.hiders[slices.Index(r.pipeline.redactions, rule)]; h.isFor(r, e) {
				did = r.applyGuarded(rule, e)
			}
		} else if rule.edits() && rule.persistent == nil && !rule.Stateful && !rule.Emits && rule.index < at.claimed && r.isFor(rule, e) {
			did, at = r.applyGuarded(rule, e), at.after(rule)
		} else if rule.cases != nil || rule.persistent != nil || rule.Emits {
			did = Changed // its blocks may yet be entered
		}
		if rule.blocks != nil && r.reaches(rule, e) {
			r.enter(rule, e, did)
		}
	}
}

// redacted also applies the redact rules of the pipelines in beyond.
func (r *Run) redacted(e event.Event, beyond []*Pipeline) event.Event {
	if !r.isRedactedAfter(r.current) && beyond == nil {
		return e
	}
	if r.copies == nil {
		r.copies = event.NewBatch()
	}
	r.copies.Reset()
	r.copies.AddCopy(e)
	redactAhead(r.copies, departure{r.current.index + 1, r}, append(r.pipelinesAhead(), beyond...), redact.History{Given: r.pass.hashes(), Made: r.made})
	return r.copies.At(0)
}
