package config

import (
	"maps"
	"slices"
)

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
