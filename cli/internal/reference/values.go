package reference

import (
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/skidway/skidway/broker"
	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/component/multiline"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/filter"
)

// A value is what may stand after a key, as the manual and the schema say it.
type value struct {
	label  string
	schema object
}

type object = map[string]any

func ref(name string) object      { return object{"$ref": "#/definitions/" + name} }
func anyOf(schemas ...any) object { return object{"anyOf": schemas} }

// orVariable also takes a string that is filled in when the node starts.
func orVariable(schema object) object { return anyOf(schema, ref("variable")) }

var (
	anyString = object{"type": "string"}
	anyScalar = object{"type": []string{"string", "number"}}
)

// commonValues are the schemas that many keys refer to.
var commonValues = object{
	"variable": object{"type": "string", "pattern": `\$\{.+\}`},
	"duration": orVariable(object{
		"type": []string{"string", "integer"}, "minimum": 0, "maximum": 0,
		"pattern": `^(0|([0-9.]+(ns|us|µs|ms|s|m|h|d))+)$`,
	}),
	"size": orVariable(object{
		"type": []string{"string", "number"}, "minimum": 0,
		"pattern": `^[0-9]+(\.[0-9]+)? *(([KMGTkmgt][Ii]?)?[Bb])?$`,
	}),
}

// selfReading describes the types that read themselves. They go by name, as
// some cannot be imported.
var selfReading = map[string]value{
	"appender.Path":       {"template", anyString},
	"filter.fieldName":    {"field", anyScalar},
	"filter.fieldPattern": {"field", anyScalar},
	"format.Template":     {"template", anyString},
	"option.Constants":    {"table", object{"type": "object"}},
	"option.Path":         {"path", anyString},
	"option.Size":         {"size", ref("size")},
	"timestamp.Zone":      {"time zone", anyString},
	"socket.Mode":         {"string", anyString},
	"tail.Encoding":       {"string", anyString},
	"tail.Pattern":        {"path pattern", anyString},
	"transport.Address":   {"address", anyString},
	"transport.Network":   {"network", anyString},
}

// valueOf follows what option.Decode does with a field of type t.
func (r *Reference) valueOf(spec option.Spec, t reflect.Type) value {
	if known, ok := selfReading[t.String()]; ok {
		return known
	}
	switch t {
	case reflect.TypeFor[time.Duration]():
		return value{"duration", ref("duration")}
	case reflect.TypeFor[option.Node]():
		if spec.Key == "rules" || spec.Key == "on_success" {
			return value{"[rule](#rules)", ref("rules")}
		}
		if spec.Key == "fleet" { // it is read later, with the variables of one node
			return r.table("fleet", "", reflect.TypeFor[fleet.Options]())
		}
		return value{"any", object{}}
	case reflect.TypeFor[broker.Curve]():
		return r.table("broker_curve", spec.Help, t)
	case reflect.TypeFor[broker.Names]():
		return r.table("broker_allow", spec.Help, t)
	case reflect.TypeFor[filter.Condition]():
		tree := r.table("condition", "A condition as a tree, in place of a query.", reflect.TypeFor[filter.ConditionTree]())
		return value{"query or " + tree.label, anyOf(anyString, tree.schema)}
	case reflect.TypeFor[multiline.Rule]():
		long := r.table("multiline", "Which lines belong to one record.", reflect.TypeFor[multiline.Table]())
		for _, k := range find(r.nested, "multiline").keys {
			if k.Key == "preset" {
				return value{"preset or " + long.label, anyOf(k.schema, long.schema)}
			}
		}
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[option.Unmarshaler]()) {
		r.problems = append(r.problems, fmt.Errorf("the option `%s` is a %s; add that to selfReading", spec.Key, t))
		return value{}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return r.valueOf(spec, t.Elem())
	case reflect.Slice:
		item := r.valueOf(spec, t.Elem())
		list := object{"type": "array", "items": item.schema}
		if spec.Required {
			list["minItems"] = 1
		}
		return value{"list: " + item.label, anyOf(item.schema, list)}
	case reflect.Map:
		item := r.valueOf(spec, t.Elem())
		return value{"table: " + item.label, object{"type": "object", "additionalProperties": item.schema}}
	case reflect.Struct:
		return r.table(spec.Key, "", t)
	}
	return scalarValue(spec, t.Kind())
}

func scalarValue(spec option.Spec, kind reflect.Kind) value {
	switch {
	case len(spec.OneOf) > 0:
		return value{"string", orVariable(object{"enum": spec.OneOf})}
	case kind == reflect.String:
		return value{"string", anyScalar}
	case kind == reflect.Bool:
		return value{"boolean", orVariable(object{"type": "boolean"})}
	}
	name := "integer"
	if kind == reflect.Float64 {
		name = "number"
	}
	number := object{"type": name}
	for keyword, limit := range map[string]string{"minimum": spec.Min, "maximum": spec.Max} {
		if limit != "" {
			number[keyword] = json.Number(limit)
		}
	}
	return value{name, orVariable(number)}
}

// table describes a nested table once, however many keys take it.
func (r *Reference) table(name, help string, t reflect.Type) value {
	if s := find(r.nested, name); s == nil {
		s = &section{name: name, help: help, declared: t}
		r.nested = append(r.nested, s) // first, since a condition holds conditions
		s.keys = r.keys(reflect.New(t).Interface())
	} else if s.declared != t {
		r.problems = append(r.problems, fmt.Errorf("two different tables are called `%s`", name))
	}
	return value{"[table](#" + name + ")", ref(name)}
}
