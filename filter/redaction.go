package filter

import (
	"errors"
	"slices"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/redact"
)

// This file keeps the order of rules from causing a leak. Package redact does
// the hiding itself.

type redactOptions struct{ redact.Options }

func (o redactOptions) compile(p *Pipeline, r *rule) (err error) {
	r.redactor, err = redact.New(o.Options)
	if err != nil {
		return err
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
	p.redactions = append(p.redactions, r)
	r.apply = func(run *run, e event.Event) outcome { return changedIf(run.hiders[place].hide(e)) }
	return err
}

// A hider is a redact rule's state in one run.
type hider struct {
	*redact.Worker
	rule    *rule
	applied bool // to the present event
}

func (h *hider) hide(e event.Event) bool {
	h.applied = true
	return h.Hide(e)
}

// isFor reports whether the rule has already been applied to e, or would be.
func (h *hider) isFor(e event.Event) bool {
	return h.applied || h.rule.condition == nil || h.rule.condition(e)
}

func (r *run) withHistory(history redact.History) *run {
	for _, h := range r.hiders {
		h.History = history
	}
	return r
}

// forget readies the redact rules for another event.
func (r *run) forget() {
	for i := range r.hiders {
		r.hiders[i].Forget()
		r.hiders[i].applied = false
	}
}

// applyGuarded applies a rule that could defeat the pipeline's redact rules:
// by removing or replacing the field that tells one below what to hide
// elsewhere, or by bringing out what one above could not see.
func (r *run) applyGuarded(rule *rule, e event.Event) outcome {
	r.before = r.before[:0]
	if !rule.notesLosses {
		r.before = append(r.before, e.Fields()...)
	}
	did := rule.apply(r, e)
	for i := 0; i < len(r.hiders) && did == changed; i++ {
		if h := &r.hiders[i]; h.rule.index > rule.index && len(r.before) > 0 {
			h.LearnLost(r.before, e)
		} else if h.rule.index < rule.index && rule.reveals && h.isFor(e) {
			h.hide(e)
		}
	}
	return did
}

// Redact applies only the redact rules, uncounted, to events that leave a route
// before these pipelines. It errs on the side of hiding: conditions are ignored,
// and it hides too what would come to light only once other rules had run.
func Redact(b *event.Batch, pipelines ...*Pipeline) { redactAhead(b, pipelines, redact.History{}) }

func redactAhead(b *event.Batch, pipelines []*Pipeline, history redact.History) {
	later := b // the events as they would reach the next pipeline
	for i, p := range pipelines {
		if p.Redacts() {
			p.redact(b, later, history)
		}
		if slices.ContainsFunc(p.rules, (*rule).edits) && slices.ContainsFunc(pipelines[i+1:], (*Pipeline).Redacts) {
			edited := p.edited(later, history)
			defer edited.Release()
			later = edited
		}
	}
}

func (p *Pipeline) redact(b, later *event.Batch, history redact.History) {
	r := p.begin(b).withHistory(history)
	for i, e := range b.All() {
		r.forget()
		for i := range r.hiders {
			r.hiders[i].applied = true
		}
		r.hideAhead(e, later.At(i), 0)
	}
	r.end()
}

// edited returns a copy of b as the rules would change it, with no event dropped.
func (p *Pipeline) edited(b *event.Batch, history redact.History) *event.Batch {
	r := p.begin(event.NewBatch()).withHistory(history)
	defer r.end()
	for _, e := range b.All() {
		r.forget()
		r.applyFrom(r.batch.AddCopy(e), 0)
	}
	return r.batch
}

// hideCopy redacts sent, the copy of e that a route rule of source made.
func (r *run) hideCopy(source *run, route *rule, e, sent event.Event) {
	r.inherit(source)
	for i := range r.hiders {
		h := &r.hiders[i]
		h.applied = h.applied || h.rule.index > route.index && h.isFor(e)
	}
	r.hideAhead(sent, sent, route.index+1)
}

// inherit gives r's redact rules what source's have learnt of the present event.
func (r *run) inherit(source *run) {
	r.forget()
	for i, from := range source.hiders {
		r.hiders[i].Inherit(from.Worker)
		r.hiders[i].applied = from.applied
	}
}

// hideAhead redacts e, which leaves the pipeline before the rule at next. later is
// e as it would have reached that rule. The remaining rules may bring a secret to
// light, as by parsing it out of message, so a copy of later goes through them, and
// what is hidden in the copy is then hidden in e.
func (r *run) hideAhead(e, later event.Event, next int) {
	triedOut := later != e || len(r.hiders) > 1 || slices.ContainsFunc(r.rules[next:], (*rule).edits)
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
func (r *run) tryOut(e event.Event, next int) {
	if r.dryRun == nil {
		r.dryRun = r.begin(event.NewBatch())
	}
	r.dryRun.inherit(r)
	r.dryRun.applyFrom(r.dryRun.batch.AddCopy(e), next)
}

// applyFrom applies the rules from next on that redact or edit, and counts nothing.
func (r *run) applyFrom(e event.Event, next int) {
	claimed := false
	for _, rule := range r.rules[next:] {
		if rule.redactor != nil {
			if h := &r.hiders[slices.Index(r.redactions, rule)]; h.isFor(e) {
				r.applyGuarded(rule, e)
			}
		} else if rule.edits() && !claimed && (rule.condition == nil || rule.condition(e)) {
			r.applyGuarded(rule, e)
			claimed = rule.claims
		}
	}
}
