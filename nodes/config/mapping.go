package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/skidway/skidway/event"
)

// An index takes a field as text or as an object, whichever comes first, and then
// refuses the other. This file finds the inputs that would send it both.

// clashingFields are text from some types of input or parser, and objects from
// Beats. An ecs rule makes objects of those marked so.
var clashingFields = []struct {
	name      string
	textFrom  []string
	ecsObject bool
}{
	{"host", []string{"syslog", "gelf", "cef"}, true},
	{"agent", []string{"access"}, false},
}

// mappingClashes notes each index that would get a field in both forms.
func (p *Plan) mappingClashes() (notes []error) {
	for _, field := range clashingFields {
		ref := event.NewRef(field.name)
		keeps := func(s *Step) bool { return s.Pipeline == nil || !s.Pipeline.MayTake(ref) }
		keepsText := func(s *Step) bool { return keeps(s) && (s.Pipeline == nil || !s.Pipeline.HasECS()) }
		// By index: an output that sends text there, and an input of each form.
		senders, text, object := map[string]*Output{}, map[string]string{}, map[string]string{}
		for _, name := range slices.Sorted(maps.Keys(p.Inputs)) {
			in := p.Inputs[name]
			isText := slices.ContainsFunc(p.sourceTypes(in), func(t string) bool { return slices.Contains(field.textFrom, t) })
			if !isText && in.Type != "lumberjack" {
				continue
			}
			unchanged := p.indexersOf(name, keepsText)
			for _, out := range p.indexersOf(name, keeps) {
				switch index := out.sharedIndex(); {
				case isText && slices.Contains(unchanged, out):
					senders[index], text[index] = cmp.Or(senders[index], out), cmp.Or(text[index], name)
				case !isText || field.ecsObject:
					object[index] = cmp.Or(object[index], name)
				}
			}
		}
		for _, index := range slices.Sorted(maps.Keys(senders)) {
			if out := senders[index]; index != "" && object[index] != "" {
				notes = append(notes, out.table.Errorf("the index of `%s` would get `%s` as text from `%s` and as an object from `%s`, and one kind would become dead letters; "+
					"put a rule { type = \"ecs\" } on the way from `%[3]s`", out.Name, field.name, text[index], object[index]))
			}
		}
	}
	return notes
}

// sourceTypes returns the type of an input and those of its parsers.
func (p *Plan) sourceTypes(in *Input) []string {
	types := []string{in.Type}
	for _, name := range in.Parser {
		types = append(types, cmp.Or(textOf(p.File.Parsers.Get(name).Get("type")), name))
	}
	return types
}

// indexersOf returns the opensearch outputs that an input's events reach through
// steps that pass, also by way of the file's other nodes.
func (p *Plan) indexersOf(input string, passes func(*Step) bool) (found []*Output) {
	t := p.newTrace(passes)
	t.sent = func(out *Output) {
		if out.Type == "opensearch" {
			found = append(found, out)
		}
		for _, next := range p.receiversOf(out) {
			t.input(next)
		}
	}
	t.input(input)
	return found
}

// receiversOf returns the inputs that seem to take what an output sends to another
// node. Nodes call one machine by different names, so only ports are compared.
func (p *Plan) receiversOf(out *Output) (names []string) {
	var ports []string
	for _, to := range out.Destinations {
		ports = append(ports, cmp.Or(to.Port, to.Path))
	}
	isReached := func(port Port) bool { return slices.Contains(ports, cmp.Or(port.Port, port.Path)) }
	for _, name := range slices.Sorted(maps.Keys(p.Brokers)) {
		if _, frontend, backend := p.File.BrokerPorts(name); isReached(frontend) {
			ports = append(ports, cmp.Or(backend.Port, backend.Path))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Inputs)) {
		if in := p.Inputs[name]; in.relays && in.Type == out.Type && slices.ContainsFunc(in.Ports, isReached) {
			names = append(names, name)
		}
	}
	return names
}

// sharedIndex returns a text that is the same for outputs that write to one index.
// It is empty if a field other than the time chooses the index, since that may
// well keep the inputs apart.
func (out *Output) sharedIndex() string {
	index := textOf(out.table.Get("index"))
	if strings.Count(index, "{") > strings.Count(index, "{@timestamp") || len(out.Destinations) == 0 {
		return ""
	}
	return out.Destinations[0].Target() + " " + index
}
