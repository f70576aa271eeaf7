package filter

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
)

// RuleOptions are the keys that every rule takes.
type RuleOptions struct {
	Type      string     `key:"type" required:"true" help:"What the rule does."`
	Name      string     `key:"name" help:"What counters and explanations call the rule."`
	Condition *Condition `key:"condition" help:"Which events the rule is for. It claims them: rules below are skipped, redact aside."`
	Continue  bool       `key:"continue" help:"Go on to the rules below even when the condition matches."`
}

// A pipelineRule is a Rule in its place in a pipeline.
type pipelineRule struct {
	Rule
	name, kind  string
	dropCounter string // the name under which its drops are counted
	index       int
	table       *option.Node // the rule as written
	condition   predicate    // nil for none
	needs       []queryTerm  // what an event must have to meet the condition
	claims      bool         // the rules below are skipped once the condition matches
	// guarded marks a rule that could defeat a redact rule; see applyGuarded.
	guarded bool
	// persistent is set for a rule that is kept over reloads.
	persistent *persistentRule
	counts     [outcomes]atomic.Int64
}

func (p *Pipeline) addRule(table *option.Node, matchAll bool) error {
	kind, err := option.TypeOf(table, "rule", p.env.Rules, func(t RuleType) string { return t.Name })
	if err != nil {
		return err
	}
	var shared RuleOptions
	options, filesAbove := kind.Options(), len(p.files)
	err = option.Decode(table, &shared, options)
	r := &pipelineRule{kind: shared.Type, dropCounter: "dropped_" + shared.Type, index: len(p.rules), table: table}
	r.name = cmp.Or(shared.Name, fmt.Sprintf("%s#%d", r.kind, r.index+1))
	if shared.Condition != nil {
		r.condition, r.needs = shared.Condition.match, shared.Condition.needs
	}
	if err == nil {
		r.Rule, err = kind.build(options, RuleEnv{ID: p.env.Name + "\x00" + r.name, Report: p.env.Report, pipeline: p, self: r})
	}
	r.claims = r.condition != nil && !shared.Continue && !matchAll && !r.neverClaims
	r.failureTag = cmp.Or(r.failureTag, TagRuleFailure)
	r.Stateful = r.Stateful || r.NewState != nil
	p.stateful = p.stateful || r.Stateful
	if r.NewState != nil || r.Open != nil {
		r.makePersistent(p.files[filesAbove:])
	}
	if r.mayChangeTime() {
		r.keepTime(nil)
	}
	if r.onlyDrops() {
		p.env.Report.Counter(r.dropCounter) // so that it shows while it is 0
	}
	if p.named[r.name] {
		err = errors.Join(err, option.At("name", fmt.Errorf("another rule of this pipeline is called `%s`", r.name)))
	}
	p.rules, p.named[r.name] = append(p.rules, r), true
	return err
}

// edits reports whether the rule changes events, other than by redacting them.
func (r *pipelineRule) edits() bool { return !r.ReadOnly && r.redactor == nil }

// onlyDrops reports whether all that the rule does is to keep or drop events.
func (r *pipelineRule) onlyDrops() bool { return r.ReadOnly && r.stream == "" }

// reveals reports whether the rule may make fields out of the event's own content.
func (r *pipelineRule) reveals() bool { return r.edits() && !r.revealsNothing }

// maySet is false only if the rule cannot create the field.
func (r *pipelineRule) maySet(name event.Name) bool {
	switch {
	case !r.edits():
		return false
	case name == event.Tags: // any rule may fail
		return true
	case r.sets != nil:
		return r.sets(name)
	}
	return r.Writes == nil || slices.ContainsFunc(r.Writes, func(field event.Ref) bool { return field.Touches(name) })
}

func anyField(event.Name) bool { return true }
func noField(event.Name) bool  { return false }

// mayChangeTime reports whether the rule may set or take away @timestamp, or the
// copy that @metadata holds once it is gone.
func (r *pipelineRule) mayChangeTime() bool {
	touches := func(field event.Ref) bool {
		return slices.ContainsFunc(r.Writes, field.Overlaps) || r.takes != nil && r.takes(field)
	}
	setsAny := r.Writes == nil && r.maySet(event.Timestamp)
	return !r.keepsTime && (setsAny || touches(event.NewRef("@timestamp")) || touches(event.NewRef("@metadata.*")))
}
