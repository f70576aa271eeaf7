// Package filter holds conditions, rules and the pipelines made of them.
// docs/pipelines.md describes all three as users see them.
package filter

import (
	"errors"
	"fmt"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
)

// A Condition is a compiled test of an event. The zero value matches all.
type Condition struct {
	match predicate
	needs []queryTerm // that every match meets
}

type predicate func(event.Event) bool

// Match reports whether e meets the condition. It only reads, and is safe for
// concurrent use.
func (c *Condition) Match(e event.Event) bool { return c == nil || c.match == nil || c.match(e) }

// UnmarshalOption reads a query string, or the same as a tree.
func (c *Condition) UnmarshalOption(n *option.Node) error {
	switch n.Kind {
	case option.Text:
		parsed, err := ParseCondition(n.Text)
		if err != nil {
			return fmt.Errorf("has a mistake at %w", err)
		}
		*c = *parsed
		return nil
	case option.Table:
		var tree ConditionTree
		err := option.Decode(n, &tree)
		if err == nil {
			c.match, err = tree.compile()
		}
		return n.Locate(err)
	}
	return errors.New(`must be a query such as "level:error", or a table with a kind`)
}

// ConditionTree is a condition written as a table.
type ConditionTree struct {
	Kind  string      `key:"kind" required:"true" oneof:"and,or,not,word,keyed" help:"What the condition tests."`
	Terms []Condition `key:"terms" help:"The conditions that and, or and not combine."`
	Key   string      `key:"key" help:"The field that keyed tests."`
	Value *string     `key:"value" help:"The word or phrase; for keyed, what follows the colon in a query."`
}

func (t ConditionTree) compile() (predicate, error) {
	hasTerms, hasKey, hasValue := len(t.Terms) > 0, t.Key != "", t.Value != nil
	switch t.Kind {
	case "word":
		if !hasValue || hasKey || hasTerms {
			return nil, errors.New("a `word` condition takes `value` and nothing else")
		}
		match, err := wordPredicate(*t.Value, true)
		return match, option.At("value", err)
	case "keyed":
		if !hasValue || !hasKey || hasTerms {
			return nil, errors.New("a `keyed` condition takes `key` and `value`, and nothing else")
		}
		match, err := keyedPredicate(t.Key, *t.Value)
		return match, option.At("value", err)
	}
	if !hasTerms || hasKey || hasValue {
		return nil, fmt.Errorf("`%s` takes one or more `terms` and nothing else", t.Kind)
	}
	terms := make([]predicate, len(t.Terms))
	for i, term := range t.Terms {
		terms[i] = term.match
	}
	switch t.Kind {
	case "and":
		return allOf(terms), nil
	case "or":
		return anyOf(terms), nil
	}
	return not(anyOf(terms)), nil
}

func allOf(terms []predicate) predicate { return combine(terms, false) }
func anyOf(terms []predicate) predicate { return combine(terms, true) }

// combine gives decisive as soon as one term does.
func combine(terms []predicate, decisive bool) predicate {
	if len(terms) == 1 {
		return terms[0]
	}
	return func(e event.Event) bool {
		for _, term := range terms {
			if term(e) == decisive {
				return decisive
			}
		}
		return !decisive
	}
}

func not(term predicate) predicate { return func(e event.Event) bool { return !term(e) } }
