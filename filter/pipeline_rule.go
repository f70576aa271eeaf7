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

	OnSuccess    []*option.Node `key:"on_success" help:"Rules to run, all of them, on the events that this one has changed."`
	Required     bool           `key:"required" help:"Count it as a failure when the rule changes nothing, as when its field is missing."`
	TagOnFailure *[]string      `key:"tag_on_failure" help:"The tags for an event that the rule fails on, in place of the usual one; [] for none."`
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
	required    bool
	failureTags []string
	// expectsFailures is set if the user has said what a failure is to do.
	expectsFailures bool

	// A pipeline lists each rule before those that stand inside it (blocks.go).
	blocks   []*block
	within   *block // nil at the top of the pipeline
	position string // "2", or "2.1.3" for the third rule in its first block
	end      int    // the index after the rules inside it
	next     int    // the index of the rule that runs after it and those

	// guarded marks a rule that could defeat a redact rule; see applyGuarded.
	guarded bool
	// persistent is set for a rule that is kept over reloads.
	persistent *persistentRule
	savedAs    string // its Saved.Rule
	counts     [outcomes]atomic.Int64
}

// addRules adds a list of rules. Each one's position is prefix and its number.
func (p *Pipeline) addRules(tables []*option.Node, within *block, prefix string, matchAll bool) error {
	var errs []error
	for i, table := range tables {
		r := &pipelineRule{index: len(p.rules), table: table, within: within, position: fmt.Sprint(prefix, i+1)}
		errs = append(errs, table.Locate(p.addRule(r, matchAll)))
	}
	return errors.Join(errs...)
}

func (p *Pipeline) addRule(r *pipelineRule, matchAll bool) error {
	table := r.table
	kind, err := option.TypeOf(table, "rule", p.env.Rules, func(t RuleType) string { return t.Name })
	if err != nil {
		return err
	}
	var shared RuleOptions
	options, filesAbove := kind.Options(), len(p.files)
	err = option.Decode(table, &shared, options)
	r.kind, r.dropCounter, r.required = shared.Type, "dropped_"+shared.Type, shared.Required
	r.name = cmp.Or(shared.Name, r.kind+"#"+r.position)
	if shared.Condition != nil {
		r.condition, r.needs = shared.Condition.match, shared.Condition.needs
	}
	if err == nil {
		r.Rule, err = kind.build(options, RuleEnv{ID: p.env.Name + "\x00" + r.name, Report: p.env.Report, pipeline: p, self: r})
	}
	r.claims = r.condition != nil && !shared.Continue && !matchAll && !r.neverClaims
	r.failureTags = []string{cmp.Or(r.failureTag, TagRuleFailure)}
	if shared.TagOnFailure != nil {
		r.failureTags, r.expectsFailures = *shared.TagOnFailure, true
	}
	if err == nil && r.ReadOnly && (r.required || len(shared.OnSuccess) > 0) {
		err = fmt.Errorf("a %s rule changes no event, so it takes neither `required` nor `on_success`", r.kind)
	}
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
	return errors.Join(err, p.addBlocks(r, shared.OnSuccess))
}

// edits reports whether the rule changes events, other than by redacting them.
func (r *pipelineRule) edits() bool { return !r.ReadOnly && r.redactor == nil }

// onlyDrops reports whether all that the rule does is to keep or drop events.
func (r *pipelineRule) onlyDrops() bool {
	return r.ReadOnly && r.stream == "" && r.cases == nil && r.metric == nil
}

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
