package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skidway/skidway/cli/internal/rewrite"
	"github.com/skidway/skidway/cli/internal/trial"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/nodes/config"
)

// This file has a preview read pasted lines as the node's own input would.

// An inputView is an input whose events reach a pipeline.
type inputView struct {
	Name   string `json:"name"`
	Parser string `json:"parser"`
}

func (s *source) inputViews(vars variables) (views []inputView) {
	for _, name := range s.Inputs.Keys {
		if s.feeds(name, s.pipeline) {
			options, _ := s.inputOptions(name) // the preview reports a mistake
			views = append(views, inputView{name, vars.hide(strings.Join(options.Parser, ", "))})
		}
	}
	return views
}

// feeds reports whether the pipeline stands in an input, or in a route or output after it.
func (t topology) feeds(input, pipeline string) bool {
	runs := func(table *option.Node) bool {
		return slices.ContainsFunc(table.Get("pipeline").AsList(), func(step *option.Node) bool { return step.Text == pipeline })
	}
	return runs(t.Inputs.Get(input)) || slices.ContainsFunc(t.AllRoutes, func(r *config.Route) bool {
		return slices.Contains(r.Inputs, input) &&
			(slices.Contains(r.Steps, pipeline) || slices.ContainsFunc(r.Outputs, func(name string) bool { return runs(t.Outputs.Get(name)) }))
	})
}

// inputOptions returns the options by which an input makes an event of a line.
func (t topology) inputOptions(name string) (options config.InputOptions, _ error) {
	table := t.Inputs.Get(name)
	if table == nil {
		return options, nil
	}
	others := rewrite.Without(table, "parser", "fields", "store_full_message", "max_event_size", "timezone")
	own := cloneNode(rewrite.Without(table, others.Keys...))
	putStandIns(own.Get("fields"))
	filled, _, err := own.Expand()
	if err == nil {
		err = option.Decode(filled, &options)
	}
	if err != nil || len(options.Parser) > 0 {
		return options, err
	}
	kind, err := t.InputType(table)
	options.Parser = []string{cmp.Or(kind.Parser, "text")}
	if kind.Relays && kind.Parser == "" { // it receives events, which a user would paste as JSON
		options.Parser = trial.DefaultParsers
	}
	return options, err
}

// sampleOptions returns how a preview reads its samples.
func (t topology) sampleOptions(r draftRequest) (config.InputOptions, error) {
	options, err := t.inputOptions(r.Input)
	if len(r.Parser) > 0 {
		options.Parser = r.Parser
	}
	if r.Live && len(options.Parser) > 0 {
		// Live events are JSON that has the input's fields already. The container
		// parser works only as the first.
		others := slices.DeleteFunc(slices.Clone(options.Parser), func(name string) bool { return name == "json" || name == "container" })
		return config.InputOptions{Parser: append([]string{"json"}, others...), Timezone: options.Timezone}, err
	}
	return options, err
}
