package logstash

import (
	"reflect"
	"slices"
)

// A table is a rule, a component or a value of the topology. A value in it is a string,
// an int, a bool, a []string, a *table, a []*table, a literal or a program.
//
// Strings still have Logstash's variables, which become Skidway's as they are written.
type table struct {
	comments []string
	keys     []string
	values   []any
	// external is set for an external filter that stands among rules (steps.go).
	external bool
}

// A literal is TOML, and a program the name of one of the Result's Programs.
type (
	literal string
	program string
)

// newTable takes keys and values in turn, and leaves out the keys whose values are zero.
func newTable(pairs ...any) *table { return new(table).with(pairs...) }

func newRule(kind string, pairs ...any) *table { return newTable("type", kind).with(pairs...) }

func (t *table) with(pairs ...any) *table {
	for pair := range slices.Chunk(pairs, 2) {
		if inner, isTable := pair[1].(*table); pair[1] != nil && !reflect.ValueOf(pair[1]).IsZero() && (!isTable || len(inner.keys) > 0) {
			t.set(pair[0].(string), pair[1])
		}
	}
	return t
}

// set also takes a zero value.
func (t *table) set(key string, value any) *table {
	if i := slices.Index(t.keys, key); i >= 0 {
		t.values[i] = value
	} else {
		t.keys, t.values = append(t.keys, key), append(t.values, value)
	}
	return t
}

func (t *table) get(key string) any {
	if i := slices.Index(t.keys, key); i >= 0 {
		return t.values[i]
	}
	return nil
}

func (t *table) text(key string) string {
	text, _ := t.get(key).(string)
	return text
}

func (t *table) tables(key string) []*table {
	tables, _ := t.get(key).([]*table)
	return tables
}

// isComment reports whether t stands in a list only for its comments.
func (t *table) isComment() bool { return len(t.keys) == 0 && len(t.comments) > 0 }

func rules(each ...*table) []*table { return each }

// withComments puts comments above the first rule.
func withComments(comments []string, all []*table) []*table {
	if len(comments) == 0 {
		return all
	}
	return append(rules(&table{comments: comments}), all...)
}

// when returns the rules, for only the events that meet a condition.
func when(condition string, body ...*table) []*table {
	real := slices.DeleteFunc(slices.Clone(body), (*table).isComment)
	if condition == "" || len(real) == 0 {
		return body
	}
	if only := real[0]; len(real) == 1 && only.text("type") != "switch" && only.get("condition") == nil {
		at := min(1, slices.Index(only.keys, "type")+1)
		only.keys, only.values = slices.Insert(only.keys, at, "condition"), slices.Insert(only.values, at, any(condition))
		return body
	}
	return rules(newSwitch(newCase(condition, body)))
}

func newSwitch(cases ...*table) *table { return newRule("switch", "cases", cases) }

func newCase(condition string, body []*table) *table {
	return newTable("condition", condition).set("rules", body)
}

// setFlag returns a rule that makes a field true.
func setFlag(field string) *table { return newRule("add", "fields", newTable(field, true)) }

func addTags(tags ...string) []*table {
	if len(tags) == 0 {
		return nil
	}
	return rules(newRule("add", "fields", newTable("tags", tags)))
}

// noTags as tag_on_failure has a rule fail quietly.
var noTags = []string{}
