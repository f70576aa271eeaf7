package filter

import (
	"errors"
	"slices"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/redact"
)

// This file checks rules against the redact rules that come after them.

// NeedsCheckAhead reports whether CheckAhead could find anything.
func (p *Pipeline) NeedsCheckAhead() bool {
	return slices.ContainsFunc(p.rules, func(r *pipelineRule) bool { return r.hashesOpenly != nil || r.readsRedacted != nil })
}

// CheckAhead refuses the rules that the redact rules below them, or in the later
// pipelines, would make unsafe or useless. Those of outputs come after the journal.
func (p *Pipeline) CheckAhead(later, outputs []*Pipeline) error {
	var errs []error
	for _, r := range p.rules {
		for _, field := range r.hashesOpenly {
			if all := slices.Concat(later, outputs); p.searchesAfter(r, field, all) || p.hidesAfter(r, field, all) {
				errs = append(errs, r.table.Errorf("`%s` hashes `%s`, which a later redact rule may hide, and a short value can be found from its hash; "+
					"give the rule a `key`, such as \"${FINGERPRINT_KEY}\"", r.name, field))
			}
		}
		for _, field := range r.readsRedacted {
			if p.hidesAfter(r, field, later) {
				errs = append(errs, r.table.Errorf("`%s` needs the number in `%s`, which a later redact rule hides from it; copy that to another field first", r.name, field))
			}
		}
	}
	return errors.Join(errs...)
}

// searchesAfter reports whether a later redact rule looks for secrets inside the field.
func (p *Pipeline) searchesAfter(r *pipelineRule, field event.Ref, later []*Pipeline) bool {
	isText := field.Name() == event.Message || field.Name() == event.FullMessage // in which names are found too
	for _, ahead := range append([]*Pipeline{p}, later...) {
		for _, rule := range ahead.redactions {
			if (ahead != p || rule.index > r.index) && (isText || rule.table.Get("detect") != nil || rule.table.Get("patterns") != nil) {
				return true
			}
		}
	}
	return false
}

// hidesAfter reports whether a later redact rule hides the field, under any name that the
// rules between give it.
func (p *Pipeline) hidesAfter(r *pipelineRule, field event.Ref, later []*Pipeline) bool {
	const probe = "probe-of-a-field"
	b := event.NewBatch()
	defer b.Release()
	e := b.Add(event.ID{})
	field.Set(e, b.PutString(probe))
	redactAhead(b, departure{next: r.index + 1}, append([]*Pipeline{p}, later...), redact.History{})
	_, left, _ := field.Get(e)
	return string(left) != probe
}
