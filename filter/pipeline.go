package filter

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/parse"
)

// Env is what a pipeline needs from the node that runs it.
type Env struct {
	// Name tells this pipeline from every other that an event may pass. The ids
	// of route copies and the verdicts of sample rules depend on it. Without
	// one, the line on which the pipeline stands is used.
	Name    string
	Parsers *parse.Library
	Report  *observe.Reporter
	// Rules are the types that rules may have; nil means RuleTypes.
	Rules []RuleType
}

// PipelineOptions are the keys of a [pipelines.NAME] table.
type PipelineOptions struct {
	Rules     []*option.Node `key:"rules" help:"The rules, in order."`
	RulesFile option.Path    `key:"rules_file" help:"A JSON file with one rule or a list of them, instead of rules."`
	Match     string         `key:"match" default:"first" oneof:"first,all" help:"Whether the first rule whose condition matches is the last to run, or all run."`
	Workers   int            `key:"workers" default:"1" min:"1" max:"256" help:"The most threads that share one batch. Order is kept."`
}

// A Pipeline is a compiled list of rules. It is safe for concurrent use.
type Pipeline struct {
	env        Env
	rules      []*pipelineRule
	named      map[string]bool
	redactions []*pipelineRule // the redact rules among them
	streams    []string
	files      []string
	workers    int
	persistent []*pipelineRule // those that are kept over reloads
	stateful   bool            // some rule must see the events in order
	remembers  bool            // some rule calls Run.Redacted
	hasBlocks  bool            // some rule has others inside it
	// nestedWrites counts the rules that write inside an object.
	nestedWrites int
	runs         sync.Pool
}

// NewPipeline compiles a [pipelines.NAME] table whose variables are filled in,
// and reads the files that it names. It returns every problem, located.
func NewPipeline(table *option.Node, env Env) (*Pipeline, error) {
	var options PipelineOptions
	errs := []error{option.Decode(table, &options)}
	env.Name = cmp.Or(env.Name, fmt.Sprint("line ", table.Line))
	env.Report = cmp.Or(env.Report, observe.Discard())
	if env.Rules == nil {
		env.Rules = RuleTypes
	}
	p := &Pipeline{env: env, workers: options.Workers, named: map[string]bool{}}
	if options.RulesFile != "" {
		if len(options.Rules) > 0 {
			errs = append(errs, option.At("rules_file", errors.New("cannot stand beside `rules`; keep one of them")))
		}
		rules, err := p.readRules(string(options.RulesFile))
		options.Rules, errs = append(options.Rules, rules...), append(errs, err)
	}
	errs = append(errs, p.addRules(options.Rules, nil, "", options.Match == "all"))
	if err := table.Locate(errors.Join(errs...)); err != nil {
		return nil, err
	}
	for _, r := range p.rules {
		r.link()
		p.hasBlocks, p.remembers = p.hasBlocks || r.blocks != nil, p.remembers || r.Remembers
		if slices.ContainsFunc(r.Writes, func(field event.Ref) bool { return len(field.Parts()) > 1 }) {
			p.nestedWrites++
		}
		redactsAbove := p.Redacts() && p.redactions[0].index < r.index
		redactsBelow := p.Redacts() && p.redactions[len(p.redactions)-1].index > r.index
		r.guarded = redactsBelow && (r.edits() || r.redactor != nil) || redactsAbove && r.reveals()
		if r.persistent != nil {
			p.persistent = append(p.persistent, r)
		}
	}
	return p, nil
}

func (p *Pipeline) readRules(path string) ([]*option.Node, error) {
	data, err := RuleEnv{pipeline: p}.ReadText(path)
	if err != nil {
		return nil, option.At("rules_file", err)
	}
	root, err := option.ParseJSON(path, data)
	if err != nil {
		return nil, err
	}
	root, files, err := root.Expand()
	p.files = append(p.files, files...)
	return root.AsList(), err
}

// Redacts reports whether the pipeline has a redact rule.
func (p *Pipeline) Redacts() bool { return len(p.redactions) > 0 }

// Remembers reports whether the pipeline needs to know its Place's later pipelines.
func (p *Pipeline) Remembers() bool { return p.remembers }

// Streams returns the streams that the pipeline's route rules name.
func (p *Pipeline) Streams() []string { return slices.Clone(p.streams) }

// Files returns the files that the pipeline read, to be watched.
func (p *Pipeline) Files() []string { return slices.Compact(slices.Sorted(slices.Values(p.files))) }

// MaySet is false only if no rule could create the field.
func (p *Pipeline) MaySet(field event.Name) bool {
	return slices.ContainsFunc(p.rules, func(r *pipelineRule) bool { return r.maySet(field) })
}

// MayTake reports whether some rule removes or renames the field.
func (p *Pipeline) MayTake(field event.Ref) bool {
	return slices.ContainsFunc(p.rules, func(r *pipelineRule) bool { return r.takes != nil && r.takes(field) })
}

// HasECS reports whether the pipeline has an ecs rule.
func (p *Pipeline) HasECS() bool {
	return slices.ContainsFunc(p.rules, func(r *pipelineRule) bool { return r.kind == "ecs" })
}

// A RuleCount is what one rule has done so far, in events.
type RuleCount struct {
	Name    string `json:"name"` // the rule's name, or TYPE#position
	Type    string `json:"type"`
	Matched int64  `json:"matched"` // it reached the rule and met its condition, if any
	Changed int64  `json:"changed"`
	Dropped int64  `json:"dropped"`
	Moved   int64  `json:"moved"`
	Failed  int64  `json:"failed"`
}

// Counts returns each rule's counters, in the rules' order. Those that stand inside
// other rules come last.
func (p *Pipeline) Counts() []RuleCount {
	var top, inner []RuleCount
	for _, r := range p.rules {
		count := RuleCount{
			Name: r.name, Type: r.kind, Matched: r.counts[matched].Load(), Changed: r.counts[Changed].Load(),
			Dropped: r.counts[Dropped].Load(), Moved: r.counts[moved].Load(), Failed: r.counts[failed].Load(),
		}
		if r.within == nil {
			top = append(top, count)
		} else {
			inner = append(inner, count)
		}
	}
	return append(top, inner...)
}

// RedactsEveryEvent reports whether the pipeline has a redact rule that no condition limits.
func (p *Pipeline) RedactsEveryEvent() bool {
	return slices.ContainsFunc(p.redactions, func(r *pipelineRule) bool { return r.condition == nil && r.within == nil })
}

// RedactRules returns the pipeline's redact rules as JSON.
func (p *Pipeline) RedactRules() (all []string) {
	for _, r := range p.redactions {
		all = append(all, string(r.table.AppendJSON(nil)))
	}
	return all
}
