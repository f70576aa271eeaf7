package console

import (
	"reflect"
	"slices"
	"time"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/filter"
)

// A form is how the page asks for one type of rule.
type form struct {
	Type   string  `json:"type"`
	Help   string  `json:"help"`
	Fields []field `json:"fields"`
}

type field struct {
	Key      string   `json:"key"`
	Help     string   `json:"help"`
	Widget   string   `json:"widget"`
	Default  string   `json:"default"`
	Choices  []string `json:"choices,omitempty"`
	Required bool     `json:"required"`

	secret bool
	// steers is set if the value says how a rule works, and is itself never
	// written into an event.
	steers bool
}

func formOf(t filter.RuleType) form {
	f := form{Type: t.Name, Help: t.Help}
	for _, spec := range append(option.Specs(reflect.TypeOf(t.Options()).Elem()), option.Specs(reflect.TypeFor[filter.RuleOptions]())...) {
		if spec.Key != "type" {
			f.Fields = append(f.Fields, newField(spec))
		}
	}
	return f
}

func newField(spec option.Spec) field {
	f := field{Key: spec.Key, Help: spec.Help, Widget: "text", Default: spec.Default, Choices: spec.OneOf, Required: spec.Required}
	switch t := spec.Type; {
	case t == reflect.TypeFor[option.Secret]():
		f.Widget, f.secret = "secret", true
	case t == reflect.TypeFor[time.Duration]() || t == reflect.TypeFor[option.Path]():
		f.steers = true
	case spec.Key == "cases" || spec.Key == "on_success":
		f.Widget, f.steers = spec.Key, true // the rules inside them say so for themselves
	case t == reflect.TypeFor[option.Constants]() || t.Kind() == reflect.Map || spec.Key == "table":
		f.Widget = "table"
	case t == reflect.TypeFor[*option.Node]():
		f.Widget = "any"
	case t.Kind() == reflect.Slice && len(spec.OneOf) > 0:
		f.Widget, f.steers = "choices", true
	case t == reflect.TypeFor[[]float64]():
		f.Widget, f.steers = "numbers", true
	case t.Kind() == reflect.Slice || t == reflect.TypeFor[*[]string]():
		f.Widget = "list"
		if holdsNames(spec.Key, t.Elem()) {
			f.Widget = "names"
		}
	case len(spec.OneOf) > 0:
		f.Widget, f.steers = "choice", true
	case t.Kind() == reflect.Bool:
		f.Widget, f.steers = "bool", true
	case t.Kind() == reflect.Int || t.Kind() == reflect.Float64:
		f.Widget, f.steers = "number", true
	case holdsNames(spec.Key, t):
		f.Widget = "name"
	}
	return f
}

// holdsNames reports whether values of this key and type are names. Those are
// trimmed and split at commas, which would ruin a pattern or a time format.
func holdsNames(key string, t reflect.Type) bool {
	return slices.Contains([]string{"fieldName", "fieldPattern"}, t.Name()) ||
		slices.Contains([]string{"name", "stream", "field", "fields", "except", "parser", "tags", "tag_on_failure"}, key)
}

// fieldOf returns the declaration of one of a rule's keys, or the zero field.
func (t topology) fieldOf(rule *option.Node, key string) field {
	kind, err := option.TypeOf(rule, "rule", t.Catalog.AllRules(), func(t filter.RuleType) string { return t.Name })
	if err != nil {
		return field{}
	}
	for _, f := range formOf(kind).Fields {
		if f.Key == key {
			return f
		}
	}
	return field{}
}
