package logstash

import (
	"maps"
	"slices"
	"strings"

	"github.com/skidway/skidway/cli/internal/logstash/syntax"
	"github.com/skidway/skidway/component/option"
)

// This file joins the parts of one of Logstash's pipelines.

// A branch is the outputs that get the same events.
type branch struct {
	rules   []*table // that pick those
	outputs []string
}

func (c *converter) convert(s *source) {
	c.source = s
	c.settleECS()
	id := c.componentName(s.id) // kept for the first pipeline of rules
	inputs := c.inputs(s.body("input"))
	c.inputNames = inputs
	delete(c.taken, "-"+id)
	steps := c.steps(id, c.filters(s.body("filter")))
	c.taken["-"+id] = true
	branches := c.outputs(s.body("output"), query{}, nil)
	if len(branches) == 0 {
		c.note(s.Position, "`%s` has no output, so its events go to stdout; add the outputs that you want", s.id)
		branches = []*branch{{outputs: []string{c.add("outputs", c.componentName("stdout"), newRule("stdout"))}}}
	}
	// With several routes, the filters stand before them, so as to run once for each event.
	if len(branches) > 1 {
		for _, name := range inputs {
			in := c.sections["inputs"].get(name).(*table)
			own, _ := in.get("pipeline").([]string)
			in.with("pipeline", slices.Concat(own, steps))
		}
		steps = nil
	}
	for _, b := range branches {
		name := id
		if len(branches) > 1 {
			name = b.outputs[0]
		}
		path := slices.Concat([]string{strings.Join(inputs, ", ")}, steps, c.steps("for "+b.outputs[0], b.rules), []string{strings.Join(b.outputs, ", ")})
		c.add("routes", name, newTable("path", strings.Join(path, " => ")))
	}
}

// addComments puts comments that end a section with the last of its members.
func (c *converter) addComments(section string, comments []string) {
	if members := c.sections[section].values; len(members) > 0 {
		last := members[len(members)-1].(*table)
		last.comments = append(last.comments, comments...)
	}
}

func (c *converter) inputs(body []syntax.Statement) (names []string) {
	var comments []string
	for _, statement := range body {
		comments = append(comments, statement.Comments...)
		if statement.Plugin != nil {
			names, comments = append(names, c.input(statement.Plugin, comments)...), nil
		} else if statement.Branches != nil {
			why := c.unconverted(statement.Branches[0].Position, "an input section can have no conditions; correct the original")
			names = append(names, c.add("inputs", c.componentName("input"), newTable(option.Unconverted, why)))
		}
	}
	if len(names) == 0 {
		c.note(c.source.Position, "`%s` has no input, so it reads stdin; add the inputs that you want", c.source.id)
		names = []string{c.add("inputs", c.componentName("stdin"), newRule("stdin", "parser", []string{"json", "text"}))}
	}
	c.addComments("inputs", comments)
	return names
}

// outputs converts statements that an event reaches if it meets guard, which needs the rules in before.
func (c *converter) outputs(body []syntax.Statement, guard query, before []*table, comments ...string) (all []*branch) {
	pick := before
	if guard.text != "" {
		pick = append(slices.Clip(before), newRule("filter", "action", "keep", "condition", guard.text))
	}
	shared := &branch{rules: pick}
	for _, statement := range body {
		comments = append(comments, statement.Comments...)
		if statement.Branches != nil {
			all, comments = append(all, c.outputBranches(statement.Branches, guard, before, comments)...), nil
		}
		if statement.Plugin == nil {
			continue
		}
		for _, out := range c.output(statement.Plugin, comments) {
			comments = nil
			if out.before != nil {
				all = append(all, &branch{slices.Concat(pick, out.before), []string{out.name}})
				continue
			}
			if shared.outputs == nil {
				all = append(all, shared)
			}
			shared.outputs = append(shared.outputs, out.name)
		}
	}
	c.addComments("outputs", comments)
	return all
}

func (c *converter) outputBranches(branches []syntax.Branch, guard query, before []*table, comments []string) (all []*branch) {
	tests := conditions{c, slices.Clip(before)}
	for _, b := range branches {
		var own query
		if b.Condition != nil {
			own = tests.convert(b.Condition)
		}
		needed := slices.Clip(tests.before)
		for _, made := range c.outputs(b.Body, join("AND", guard, own), needed, append(comments, b.Comments...)...) {
			if len(needed) > 0 {
				made.rules = append(slices.Clip(made.rules), newRule("remove", "fields", []string{scratchField}))
			}
			all = append(all, made)
		}
		guard, comments, c.usesScratch = join("AND", guard, not(own)), nil, false
	}
	return all
}

// noteLooseAddresses notes each link between pipelines of which only one end was imported.
func (c *converter) noteLooseAddresses() {
	for _, address := range slices.Sorted(maps.Keys(c.senders)) {
		if _, found := c.receivers[address]; !found {
			c.note(c.senders[address], "no pipeline here takes the events for `%s`, so they wait; import the pipelines.yml that has both", address)
		}
	}
	for _, address := range slices.Sorted(maps.Keys(c.receivers)) {
		if _, found := c.senders[address]; !found {
			c.note(c.receivers[address], "no pipeline here sends to `%s`; import the pipelines.yml that has both", address)
		}
	}
}
