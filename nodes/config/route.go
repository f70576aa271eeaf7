package config

import (
	"slices"
	"strings"

	"github.com/skidway/skidway/component/option"
)

// StreamPrefix marks a route's input as a stream that route rules feed.
const StreamPrefix = "stream:"

// RouteOptions is a table under [routes].
type RouteOptions struct {
	Path     string `key:"path" required:"true" help:"Inputs, steps and outputs, as in \"a, b => scrub => c, d\"."`
	Priority int    `key:"priority" default:"10" min:"1" max:"100" help:"Who is served when routes compete for an output; lower first."`
}

// A Route is inputs => steps => outputs.
type Route struct {
	Name                   string
	Inputs, Steps, Outputs []string
	Priority               int

	at *option.Node
}

// Source names the events that the route takes from one of its inputs. A journal
// keeps each source's events in order, even over a change of the route's priority.
func (r *Route) Source(input string) string { return input + " => " + r.Name }

// readRoute returns the route with only the names that exist.
func (f *File) readRoute(name string, table *option.Node) *Route {
	var o RouteOptions
	f.note(option.Decode(table, &o))
	r := &Route{Name: name, Priority: o.Priority, at: table.Get("path")}
	if r.at == nil {
		return nil
	}
	parts := strings.Split(o.Path, "=>")
	if len(parts) < 2 {
		f.note(r.at.Errorf("`path` needs inputs and outputs with `=>` between them, as in \"web => scrub => archive\""))
		return nil
	}
	r.Inputs = f.readNames(r.at, parts[0], "input")
	for _, part := range parts[1 : len(parts)-1] {
		if strings.Contains(part, ",") {
			f.note(r.at.Errorf("steps run one after another; join `%s` with `=>`, or give each a route", strings.TrimSpace(part)))
		}
		r.Steps = append(r.Steps, f.readNames(r.at, part, "pipeline", "filter")...)
	}
	r.Outputs = f.readNames(r.at, parts[len(parts)-1], "output")
	return r
}

func (f *File) readNames(at *option.Node, list string, kinds ...string) (names []string) {
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		stream, isStream := strings.CutPrefix(name, StreamPrefix)
		switch {
		case name == "":
			f.note(at.Errorf("`path` has a gap where the name of %s belongs", article(kinds)))
		case slices.Contains(names, name):
			f.note(at.Errorf("`%s` is named twice, which would double its events", name))
		case isStream && kinds[0] != "input":
			f.note(at.Errorf("a stream can only begin a route; send events to `%s` with a `route` rule", stream))
		case isStream || f.expect(at, name, kinds...):
			names = append(names, name)
		}
	}
	return names
}

// expect reports whether name is a component of one of these kinds.
func (f *File) expect(at *option.Node, name string, kinds ...string) bool {
	sections := map[string]*option.Node{"input": f.Inputs, "pipeline": f.Pipelines, "filter": f.Filters, "output": f.Outputs}
	var known []string
	for _, kind := range kinds {
		if sections[kind].Get(name) != nil {
			return true
		}
		known = append(known, sections[kind].Keys...)
	}
	if kind := f.KindOf(name); kind != "" {
		f.note(at.Errorf("`%s` is %s, but stands where %s belongs", name, article([]string{kind}), article(kinds)))
	} else {
		f.note(at.Errorf("there is no %s `%s`; %s", strings.Join(kinds, " or "), name, option.Suggest(name, known)))
	}
	return false
}

func article(kinds []string) string {
	if text := strings.Join(kinds, " or "); text[0] != 'i' && text[0] != 'o' {
		return "a " + text
	}
	return "an " + kinds[0]
}
