package config

import (
	"slices"

	"github.com/skidway/skidway/filter"
)

// OutputRedactions returns an output's own pipelines if any of them redacts, and
// otherwise nil. They run after the journal, so what is shown or kept of its
// events has to be given their redact rules separately.
func (p *Plan) OutputRedactions(name string) []*filter.Pipeline {
	out := p.Outputs[name]
	if out == nil || !slices.ContainsFunc(out.Pipeline, func(step string) bool { return p.Steps[step].redacts() }) {
		return nil
	}
	return p.pipelines(out.Pipeline)
}

// OutputRedactionsAfter returns the OutputRedactions of every output that events
// can reach from the input, step or route with this name.
func (p *Plan) OutputRedactionsAfter(name string) (pipelines []*filter.Pipeline) {
	t := p.newTrace(func(*Step) bool { return true })
	t.stored = func(out *Output) {
		for _, pipeline := range p.OutputRedactions(out.Name) {
			if !slices.Contains(pipelines, pipeline) {
				pipelines = append(pipelines, pipeline)
			}
		}
	}
	for _, in := range p.Inputs {
		if in.Name == name || slices.Contains(in.Pipeline, name) {
			t.input(in.Name)
		}
	}
	for _, r := range p.Routes {
		if r.Name == name || slices.Contains(r.Steps, name) {
			t.steps(r.Steps)
			t.outputs(r.Outputs)
		}
	}
	return pipelines
}

// ForgetRedactedLabels resets the metrics if the plan has a redact rule that previous
// lacks, since their labels may hold what that hides.
func (p *Plan) ForgetRedactedLabels(previous *Plan) {
	had := previous.redactRules()
	if !slices.ContainsFunc(p.redactRules(), func(rule string) bool { return !slices.Contains(had, rule) }) {
		return
	}
	for _, pipeline := range p.allPipelines() {
		pipeline.ResetMetrics()
	}
}

func (p *Plan) redactRules() (all []string) {
	for _, pipeline := range p.allPipelines() {
		all = append(all, pipeline.RedactRules()...)
	}
	return all
}
