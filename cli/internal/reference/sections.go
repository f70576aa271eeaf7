// Package reference makes the option reference and the JSON Schema out of the
// structs that declare the options. No program imports it; its test writes both.
package reference

//go:generate go test -run TestGeneratedFilesAreCurrent -update

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/skidway/skidway/broker"
	"github.com/skidway/skidway/cli/internal/trial"
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/filter/external"
	"github.com/skidway/skidway/nodes/config"
)

// A Reference describes everything that a topology file may hold.
type Reference struct {
	top      *section
	sections []*section
	// nested are the tables that stand as the value of some key, such as tls.
	nested   []*section
	problems []error
}

// A section is one kind of table.
type section struct {
	name, title, help string
	// header is how a file begins such a table.
	header string
	// page is the part of the manual that explains it.
	page string
	keys []key
	// types are the values of `type`, if it has that key.
	types []variant
	// declared is the struct of a nested table.
	declared reflect.Type
}

// A variant is one value of a section's `type`, and the keys that it adds.
type variant struct {
	name, help string
	keys       []key
}

// A key is one option.
type key struct {
	option.Spec
	value
}

// Describe gathers the declarations. It fails on an option that has no help, or
// whose kind of value it does not know.
func Describe(catalog config.Catalog) (*Reference, error) {
	r := new(Reference)
	r.top = &section{title: "The top of the file", page: "topology.md", keys: r.keys(config.Settings{})}
	inputs := &section{name: "inputs", title: "Inputs", page: "inputs.md", keys: r.keys(config.InputOptions{})}
	for _, t := range catalog.Inputs {
		help := fmt.Sprintf("%s The default `parser` is `%s`.", t.Help, cmp.Or(t.Parser, "text"))
		inputs.types = append(inputs.types, variant{t.Name, help, r.keys(t.Options())})
	}
	parsers := &section{name: "parsers", title: "Parsers", page: "parsers.md"}
	for _, t := range catalog.AllParsers() {
		parsers.types = append(parsers.types, variant{t.Name, t.Help, r.keys(t.Options())})
	}
	rules := &section{
		name: "rules", title: "Rules", header: "[[pipelines.NAME.rules]]", help: "One step of a pipeline.",
		page: "pipelines.md", keys: r.keys(filter.RuleOptions{}),
	}
	for _, t := range catalog.AllRules() {
		rules.types = append(rules.types, variant{t.Name, t.Help, r.keys(t.Options())})
	}
	r.sections = []*section{
		inputs,
		parsers,
		{name: "pipelines", title: "Pipelines", page: "pipelines.md", keys: r.keys(filter.PipelineOptions{})},
		rules,
		{name: "filters", title: "Filters", page: "external-filters.md", keys: r.keys(external.Options{}, config.DeadLetterOptions{})},
		r.outputs(catalog.Outputs),
		{name: "routes", title: "Routes", page: "topology.md", keys: r.keys(config.RouteOptions{})},
		{name: "brokers", title: "Brokers", page: "zeromq.md", keys: r.keys(broker.Options{})},
		{name: "nodes", title: "Nodes", page: "topology.md", keys: r.keys(config.NodeOptions{})},
		{name: "tests", title: "Tests", header: "[[tests]]", page: "getting-started.md", keys: r.keys(trial.TestOptions{})},
	}
	for _, spec := range fileSections() {
		if s := find(r.sections, spec.Key); s != nil {
			s.help, s.header = spec.Help, cmp.Or(s.header, "["+s.name+".NAME]")
		} else {
			r.problems = append(r.problems, fmt.Errorf("the section `%s` is not described", spec.Key))
		}
	}
	return r, errors.Join(r.problems...)
}

func fileSections() []option.Spec { return option.Specs(reflect.TypeFor[config.Sections]()) }

func find(sections []*section, name string) *section {
	if i := slices.IndexFunc(sections, func(s *section) bool { return s.name == name }); i >= 0 {
		return sections[i]
	}
	return nil
}

func (r *Reference) outputs(types []component.OutputType) *section {
	s := &section{name: "outputs", title: "Outputs", page: "outputs.md", keys: r.keys(config.OutputOptions{})}
	// Each type takes formats of its own.
	i := slices.IndexFunc(s.keys, func(k key) bool { return k.Key == "format" })
	format := s.keys[i].Spec
	s.keys = slices.Delete(s.keys, i, i+1)
	for _, t := range types {
		var keys []key
		if len(t.Schemes) > 0 {
			keys = r.keys(config.AddressOptions{})
			keys[0].Help += " It starts with " + choices(t.Schemes, "`%s://`") + "."
		}
		format.Help, format.Default, format.OneOf = "The payload.", t.Formats[0], t.Formats
		s.types = append(s.types, variant{t.Name, t.Help, slices.Concat(keys, r.keys(t.Options()), []key{r.key(format)})})
	}
	return s
}

// keys returns the options of structs or pointers to them, but for `type`.
func (r *Reference) keys(structs ...any) (keys []key) {
	for _, s := range structs {
		for _, spec := range option.Specs(reflect.Indirect(reflect.ValueOf(s)).Type()) {
			if spec.Key != "type" {
				keys = append(keys, r.key(spec))
			}
		}
	}
	return keys
}

func (r *Reference) key(spec option.Spec) key {
	if !strings.HasSuffix(spec.Help, ".") {
		r.problems = append(r.problems, fmt.Errorf("the option `%s` needs a help sentence", spec.Key))
	}
	return key{spec, r.valueOf(spec, spec.Type)}
}

// choices returns "a, b or c", each in the given format.
func choices(names []string, format string) string {
	var words []string
	for _, name := range names {
		words = append(words, fmt.Sprintf(format, name))
	}
	return english.WordSeries(words, "or")
}
