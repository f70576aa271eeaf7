package filter

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/redact"
)

// TagRuleFailure marks an event on which a rule other than parse failed.
const TagRuleFailure = "_rule_failure"

// RuleOptions are the keys that every rule takes.
type RuleOptions struct {
	Type      string     `key:"type" required:"true" help:"What the rule does."`
	Name      string     `key:"name" help:"What counters and explanations call the rule."`
	Condition *Condition `key:"condition" help:"Which events the rule is for. It claims them: rules below are skipped, redact aside."`
	Continue  bool       `key:"continue" help:"Go on to the rules below even when the condition matches."`
}

// A RuleType is one value of a rule's type.
type RuleType = struct {
	Name, Help string
	Options    func() any // a pointer to a new struct of its own options
}

// RuleTypes lists every type of rule.
var RuleTypes = []RuleType{
	declare[filterOptions]("filter", "Drops the events that match, or keeps only those."),
	declare[redactOptions]("redact", "Hides secrets and personal data."),
	declare[renameOptions]("rename", "Gives a field another name."),
	declare[stripPrefixOptions]("strip_prefix", "Takes a prefix off every field name that has it."),
	declare[addOptions]("add", "Adds constant fields."),
	declare[setOptions]("set", "Sets a field from a template or an expression."),
	declare[parseOptions]("parse", "Takes a field's text apart into fields."),
	declare[removeOptions]("remove", "Removes some fields, or all but some."),
	declare[convertOptions]("convert", "Changes the types of fields."),
	declare[timestampOptions]("timestamp", "Sets @timestamp from a field."),
	declare[ecsOptions]("ecs", "Gives Skidway's own field names their forms in the Elastic Common Schema."),
	declare[routeOptions]("route", "Copies or moves events to a stream."),
	declare[lookupOptions]("lookup", "Adds fields from the matching row of a CSV file."),
	declare[sampleOptions]("sample", "Keeps a share of the events."),
	declare[throttleOptions]("throttle", "Drops the events past a limit for each period."),
}

// A compiler is a rule type's options, which know how to fill in a rule.
type compiler interface {
	compile(p *Pipeline, r *rule) error
}

func declare[T compiler](name, help string) RuleType {
	return RuleType{name, help, func() any { return new(T) }}
}

// An outcome is what a rule did with an event.
type outcome uint8

const (
	unchanged outcome = iota
	changed
	copied
	failed
	dropped
	moved
	passedBy // the condition did not match
	skipped  // a rule above had claimed the event
	matched  // not an outcome, but counted beside them
	outcomes
)

// A rule is one compiled rule. Its type's compile method fills in apply, and the
// facts about the rule that warnings and redact rules need.
type rule struct {
	name, kind string
	index      int
	condition  predicate // nil for none
	claims     bool      // the rules below are skipped once the condition matches
	// table is the rule as written, and needs the terms that its condition needs.
	table *option.Node
	needs []queryTerm

	apply func(*run, event.Event) outcome
	// otherwise is the outcome for an event that does not meet the condition.
	otherwise outcome
	// sets is nil unless the rule edits events. It tells if it may create a field.
	sets func(event.Name) bool
	// writes names the fields that it sets. It is nil if only an event can tell.
	writes []event.Ref
	// copies names the fields whose text it copies into those, and leaves in place.
	copies []event.Ref
	// takes tells if it takes a field's value away. It is nil if it takes none.
	takes func(event.Ref) bool
	// reveals marks a rule that makes fields out of the event's own content.
	reveals bool
	// guarded marks a rule that could defeat a redact rule; see applyGuarded.
	guarded bool
	// notesLosses marks a rule that itself adds to run.before what it may replace.
	notesLosses bool
	// renames returns the names that the rule gives to what a redact rule hides.
	renames    func(*redact.Rule) []string
	redactor   *redact.Rule
	stream     string
	failureTag string

	counts [outcomes]atomic.Int64
	drops  *atomic.Int64 // the reporter's counter, for a rule that drops
}

func (r *rule) edits() bool { return r.sets != nil }

// setsOnly marks a rule that edits events and creates no fields but these.
func (r *rule) setsOnly(fields ...event.Ref) {
	r.writes = fields
	r.sets = func(name event.Name) bool {
		return slices.ContainsFunc(fields, func(field event.Ref) bool { return field.Touches(name) })
	}
}

func anyField(event.Name) bool { return true }
func noField(event.Name) bool  { return false }

func (p *Pipeline) addRule(table *option.Node, matchAll bool) error {
	kind, err := option.TypeOf(table, "rule", RuleTypes, func(t RuleType) string { return t.Name })
	if err != nil {
		return err
	}
	options := kind.Options().(compiler)
	var shared RuleOptions
	err = option.Decode(table, &shared, options)
	r := &rule{kind: shared.Type, index: len(p.rules), table: table, otherwise: passedBy, failureTag: TagRuleFailure}
	r.name = cmp.Or(shared.Name, fmt.Sprintf("%s#%d", r.kind, r.index+1))
	if shared.Condition != nil {
		r.condition, r.claims = shared.Condition.match, !shared.Continue && !matchAll
		r.needs = shared.Condition.needs
	}
	if err == nil {
		err = options.compile(p, r)
	}
	if err == nil && r.mayChangeTime() {
		r.keepTime(nil)
	}
	if p.named[r.name] {
		err = errors.Join(err, option.At("name", fmt.Errorf("another rule of this pipeline is called `%s`", r.name)))
	}
	p.rules, p.named[r.name] = append(p.rules, r), true
	return err
}

// mayChangeTime reports whether the rule may set or take away @timestamp, or the
// copy that @metadata holds once it is gone. The rules that read times see to that
// themselves.
func (r *rule) mayChangeTime() bool {
	switch r.kind {
	case "parse", "timestamp":
		return false
	case "strip_prefix": // it may make any name
		return true
	}
	return slices.ContainsFunc([]event.Ref{event.NewRef("@timestamp"), event.NewRef("@metadata.*")}, func(field event.Ref) bool {
		return slices.ContainsFunc(r.writes, field.Overlaps) || r.takes != nil && r.takes(field)
	})
}

// ruleID returns a text that no other rule has, and that is the same at every start.
func (p *Pipeline) ruleID(r *rule) string { return p.env.Name + "\x00" + r.name }

func changedIf(did bool) outcome {
	if did {
		return changed
	}
	return unchanged
}
