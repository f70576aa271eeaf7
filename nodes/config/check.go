package config

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/skidway/skidway/component/option"
)

// Check is Plan for a person about to deploy the file. With no env.Node it
// checks every node by itself, and components that nothing uses. It also
// returns what is allowed but looks unintended.
func (f *File) Check(env Env) (_ *Plan, doubts []option.Problem, _ error) {
	p := f.newPlanner(env)
	p.build()
	if env.Node != "" {
		if err := AsError(p.problems...); err != nil {
			return p.plan, nil, err
		}
		return p.plan, option.Problems(errors.Join(p.plan.surprises()...)), nil
	}
	for _, node := range f.Nodes.Keys {
		env.Node = node
		one := f.newPlanner(env)
		one.build()
		p.problems = append(p.problems, one.problems...)
	}
	p.note(f.NewParsers().Check())

	var notes []error
	spare := f.newPlanner(env)
	unused := func(section *option.Node, used func(string) bool, why string, check func(string)) {
		for i, name := range section.Keys {
			if !used(name) {
				notes = append(notes, section.Items[i].Errorf("`%s` is %s, so it will not run", name, why))
				check(name)
			}
		}
	}
	plan, step := p.plan, func(name string) { spare.step(name) }
	unused(f.Inputs, has(plan.Inputs), "in no running route", spare.input)
	unused(f.Pipelines, has(plan.Steps), "in no running route", step)
	unused(f.Filters, has(plan.Steps), "in no running route", step)
	unused(f.Outputs, has(plan.Outputs), "in no running route", spare.output)
	unused(f.Brokers, has(plan.Brokers), "in no node", spare.broker)
	unused(f.Routes, func(name string) bool {
		return slices.ContainsFunc(plan.Routes, func(r *Route) bool { return r.Name == name })
	}, "in no node", func(string) {})
	if err := AsError(append(p.problems, spare.problems...)...); err != nil {
		return plan, nil, err
	}
	return plan, option.Problems(errors.Join(slices.Concat(notes, plan.idleParts(), plan.surprises(), spare.plan.surprises())...)), nil
}

func has[V any](m map[string]V) func(string) bool {
	return func(name string) bool { _, ok := m[name]; return ok }
}

// surprises notes what will run, but is unlikely to do what was meant.
func (p *Plan) surprises() (notes []error) {
	for _, pipeline := range p.allPipelines() {
		notes = append(notes, pipeline.Warnings()...)
	}
	return append(notes, p.mappingClashes()...)
}

// idleParts notes streams that nothing feeds and pipelines that are skipped.
func (p *Plan) idleParts() (notes []error) {
	var fed []string
	for _, s := range p.Steps {
		fed = append(fed, s.streams()...)
	}
	for _, r := range p.Routes {
		for _, source := range r.Inputs {
			if strings.HasPrefix(source, StreamPrefix) && !slices.Contains(fed, source) {
				notes = append(notes, r.at.Errorf("no `route` rule sends events to `%s`", source))
			}
		}
	}
	for _, out := range p.Outputs {
		if out.Pipelines == 0 && out.table.Get("pipeline") != nil {
			notes = append(notes, out.table.Get("pipelines").Errorf("pipelines = 0 skips this output's `pipeline`"))
		}
	}
	return notes
}

// checkRules makes the checks that a pipeline cannot make by itself.
func (p *planner) checkRules() {
	checkAhead := func(steps []string, source string) {
		for i, name := range steps {
			if pipeline := p.plan.Steps[name].Pipeline; pipeline != nil && pipeline.NeedsCheckAhead() {
				p.note(pipeline.CheckAhead(p.plan.LaterPipelines(steps[i+1:], source), p.plan.OutputRedactionsAfter(name)))
			}
		}
	}
	for name, in := range p.plan.Inputs {
		checkAhead(in.Pipeline, name)
	}
	for _, route := range p.plan.Routes {
		checkAhead(route.Steps, "")
	}
	for _, out := range p.plan.Outputs {
		checkAhead(out.Pipeline, "")
	}
	p.checkMetricNames()
}

// checkMetricNames refuses two rules with one metric, which would fail every scrape.
func (p *planner) checkMetricNames() {
	owners := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(p.plan.Steps)) {
		if p.plan.Steps[name].Pipeline == nil {
			continue
		}
		for _, metric := range p.plan.Steps[name].Pipeline.Metrics() {
			for _, series := range metric.SeriesNames() {
				if owner := owners[series]; owner != "" {
					p.note(p.Pipelines.Get(name).Errorf("a rule of `%s` makes the metric `%s` too; give each its own name", owner, series))
				}
				owners[series] = name
			}
		}
	}
}
