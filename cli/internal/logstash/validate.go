package logstash

import (
	"slices"

	"github.com/skidway/skidway/cli/internal/logstash/syntax"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/nodes/config"
)

// This file checks each converted part by itself, so that what `check` would refuse is
// reported at its place in the original.

// dependsOnMachine finds the mistakes that only say that a variable or a file is not here.
var dependsOnMachine = lazyRegexp(`variable \S+ is not set|no such file or directory|permission denied`)

// mistakeIn returns the first that `check` finds in a small topology, or "".
func (c *converter) mistakeIn(small *topology) string {
	file, err := config.Parse("topology.toml", []byte(small.text("")), c.Catalog)
	if err == nil {
		_, _, err = file.Check(config.Env{})
	}
	for _, problem := range option.Problems(err) {
		if !dependsOnMachine().MatchString(problem.Text) {
			return problem.Text
		}
	}
	return ""
}

// around returns a topology in which one member stands between stdin and stdout.
func around(section string, member *table) *topology {
	t := newTopology()
	t.add("inputs", "inputs", newRule("stdin"))
	t.add("pipelines", "pipelines", new(table))
	t.add("outputs", "outputs", newRule("stdout"))
	t.add("routes", "main", newTable("path", "inputs => pipelines => outputs"))
	t.add(section, section, member)
	return t
}

// validated returns a filter's rules, after a mark if they cannot work.
func (c *converter) validated(at syntax.Position, what string, made []*table) []*table {
	if slices.ContainsFunc(made, hasExternal) {
		return made
	}
	// A filter with no condition is valid only inside another rule.
	small := around("pipelines", newTable("rules", rules(newSwitch(newCase("", made)))))
	for _, rule := range made {
		if name := rule.text("parser"); c.sections["parsers"].get(name) != nil {
			small.add("parsers", name, c.sections["parsers"].get(name).(*table))
		}
	}
	if mistake := c.mistakeIn(small); mistake != "" {
		return append(rules(newTable(option.Unconverted, c.unconverted(at, what+": "+mistake))), made...)
	}
	return made
}

// finish marks an input or output that cannot work.
func (p *plugin) finish(section string, made *table) {
	p.refuseUnread()
	if len(p.problems) == 0 {
		if mistake := p.c.mistakeIn(around(section, made)); mistake != "" {
			p.refuse("%s", mistake)
		}
	}
	made.with(option.Unconverted, p.verdict())
}
