package filter

import (
	"errors"
	"fmt"
	"slices"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
)

// This file lets rules stand inside other rules: in the cases of a switch, and in
// on_success. The pipeline keeps all rules in one list, in the order in which they
// are written, and an event jumps over the blocks that it does not enter. So "above"
// and "below" mean the same for every rule, which redaction relies on.

type switchOptions struct {
	Cases []switchCase `key:"cases" required:"true" help:"Each has a condition and rules. The first that matches runs all its rules, and one with no condition matches any event."`
}

type switchCase struct {
	Condition *Condition     `key:"condition" help:"Which events the case is for; without it, all the rest."`
	Rules     []*option.Node `key:"rules" help:"The rules, all of which run."`
}

func newSwitch(o *switchOptions, _ RuleEnv) (r Rule, _ error) {
	if i := slices.IndexFunc(o.Cases, func(c switchCase) bool { return c.Condition == nil }); i >= 0 && i < len(o.Cases)-1 {
		return r, option.At("cases", fmt.Errorf("case %d has no condition, so those after it never match; put it last", i+1))
	}
	r.cases, r.ReadOnly, r.neverClaims = o.Cases, true, true
	r.Apply = func(*Run, event.Event) Outcome { return Unchanged }
	return r, nil
}

// A block is the rules of one case, or of an on_success.
type block struct {
	owner      *pipelineRule
	condition  *Condition // of a case
	first, end int        // the indexes of its rules
}

func (p *Pipeline) addBlocks(owner *pipelineRule, onSuccess []*option.Node) error {
	cases := owner.cases
	if cases == nil && len(onSuccess) > 0 {
		cases = []switchCase{{Rules: onSuccess}}
	}
	var errs []error
	for i, c := range cases {
		b := &block{owner: owner, condition: c.Condition, first: len(p.rules)}
		errs = append(errs, p.addRules(c.Rules, b, fmt.Sprintf("%s.%d.", owner.position, i+1), true))
		b.end, owner.blocks = len(p.rules), append(owner.blocks, b)
	}
	owner.end = len(p.rules)
	return errors.Join(errs...)
}

// link sets next. The rule around this one has been linked.
func (r *pipelineRule) link() {
	r.next = r.end
	if r.within != nil && r.end == r.within.end {
		r.next = r.within.owner.next
	}
}

// A choice is which of a rule's blocks an event has entered, counting from 1.
type choice int32

const (
	undecided choice = 0
	noBlock   choice = -1
)

func (c choice) String() string {
	if c == noBlock {
		return "no case matched"
	}
	return fmt.Sprint("took case ", int(c))
}

// choose returns the block that is for e, once the rule has done this with it. A
// switch chooses below a claim too, for the sake of the redact rules in its cases.
func (r *pipelineRule) choose(e event.Event, did Outcome) choice {
	switch {
	case r.cases == nil && did == Changed:
		return 1
	case r.cases == nil || did == passedBy || did != Unchanged && r.condition != nil && !r.condition(e):
		return noBlock
	}
	for i, b := range r.blocks {
		if b.condition.Match(e) {
			return choice(i + 1)
		}
	}
	return noBlock
}

// enter returns the index of the rule that e meets after this one.
func (r *Run) enter(rule *pipelineRule, e event.Event, did Outcome) int {
	chosen := rule.choose(e, did)
	r.taken[rule.index] = chosen
	if chosen == noBlock || rule.blocks[chosen-1].first == rule.blocks[chosen-1].end {
		return rule.next
	}
	return rule.blocks[chosen-1].first
}

// reaches reports whether e has entered the blocks around a rule, or would as it is now.
func (r *Run) reaches(rule *pipelineRule, e event.Event) bool {
	if rule.within == nil {
		return true
	}
	owner := rule.within.owner
	if !r.reaches(owner, e) {
		return false
	}
	chosen := r.taken[owner.index]
	if chosen == undecided {
		chosen = owner.choose(e, Changed)
	}
	return chosen != noBlock && owner.blocks[chosen-1] == rule.within
}

// isFor reports whether e reaches the rule and meets its condition.
func (r *Run) isFor(rule *pipelineRule, e event.Event) bool {
	return r.reaches(rule, e) && (rule.condition == nil || rule.condition(e))
}

// AllRules returns the rules as they are written, each followed by those inside it.
func AllRules(rules []*option.Node) (all []*option.Node) {
	for _, rule := range rules {
		all = append(append(all, rule), AllRules(rule.Get("on_success").AsList())...)
		for _, c := range rule.Get("cases").AsList() {
			all = append(all, AllRules(c.Get("rules").AsList())...)
		}
	}
	return all
}
