package logstash

import (
	"fmt"
	"slices"
)

// An external filter cannot stand inside a pipeline. So a list of rules that has one
// among them, at any depth, is cut into several steps. The branch that an event has
// taken is then kept in a scratch field, which the later steps test.

func hasExternal(rule *table) bool {
	return rule.external || slices.ContainsFunc(slices.Concat(rule.tables("cases"), rule.tables("rules"), rule.tables("on_success")), hasExternal)
}

// A stepList is the steps of one of Logstash's pipelines.
type stepList struct {
	c     *converter
	base  string
	names []string
	rules []*table // of the pipeline that is being filled
}

// steps adds pipelines and external filters that run the rules, and returns their names.
func (c *converter) steps(base string, all []*table) []string {
	s := &stepList{c: c, base: base}
	s.add(query{}, all)
	if c.usesScratch {
		s.rules, c.usesScratch = append(s.rules, newRule("remove", "fields", []string{scratchField})), false
	}
	s.endPipeline()
	return s.names
}

func (s *stepList) add(guard query, all []*table) {
	for len(all) > 0 {
		plain := slices.IndexFunc(all, hasExternal)
		if plain < 0 {
			s.rules = append(s.rules, when(guard.text, all...)...)
			return
		}
		s.rules = append(s.rules, when(guard.text, all[:plain]...)...)
		s.addWithExternal(guard, all[plain])
		all = all[plain+1:]
	}
}

func (s *stepList) addWithExternal(guard query, rule *table) {
	if rule.external {
		if own := rule.text("condition"); own != "" {
			guard = join("AND", guard, query{own, "OR"}) // in parentheses, whatever it is
		}
		// The comments just above it would otherwise end the pipeline before.
		for len(s.rules) > 0 && s.rules[len(s.rules)-1].isComment() {
			rule.comments, s.rules = slices.Concat(s.rules[len(s.rules)-1].comments, rule.comments), s.rules[:len(s.rules)-1]
		}
		s.endPipeline()
		name := string(rule.get("command").(program))
		s.names = append(s.names, s.c.add("filters", name[:len(name)-len(".rb")], rule.with("condition", guard.text)))
		return
	}
	taken, owners, key := s.c.scratch("branch"), rule.tables("cases"), "rules"
	if owners == nil {
		owners, key = rules(rule), "on_success"
	}
	bodies := make([][]*table, len(owners))
	for i, owner := range owners {
		if slices.ContainsFunc(owner.tables(key), hasExternal) {
			bodies[i] = owner.tables(key)
			owner.set(key, rules(newRule("add", "fields", newTable(taken, i+1))))
		}
	}
	s.rules = append(s.rules, when(guard.text, rule)...)
	for i, body := range bodies {
		s.add(test(taken, fmt.Sprint(i+1)), body)
	}
}

func (s *stepList) endPipeline() {
	if len(s.rules) == 0 {
		return
	}
	pipeline := new(table)
	if slices.ContainsFunc(s.rules, func(rule *table) bool { return rule.get("condition") != nil && rule.text("type") != "filter" }) {
		pipeline.with("match", "all")
	}
	pipeline.with("rules", s.rules)
	name := s.c.findEqual("pipelines", pipeline)
	if name == "" {
		name = s.c.add("pipelines", s.c.componentName(s.base), pipeline)
	}
	s.names, s.rules = append(s.names, name), nil
}
