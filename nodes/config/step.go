package config

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/skidway/skidway/broker"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/filter/external"
	"github.com/skidway/skidway/journal"
)

// A Step is a planned pipeline or external filter.
type Step struct {
	Name        string
	Fingerprint string
	Report      *observe.Reporter
	// Uses is how many places it stands in.
	Uses int
	// One of Pipeline and Filter is set.
	Pipeline *filter.Pipeline
	Filter   *external.Filter
	// DeadLetters is where a filter's failures go, and OtherDeadLetters the
	// directories where they may have gone under another choice of node.
	DeadLetters      journal.Options
	OtherDeadLetters []string
}

// Ticks reports whether the step is a pipeline that needs Ticks.
func (s *Step) Ticks() bool { return s.Pipeline != nil && s.Pipeline.Ticks() }

// OpenSteps readies the plan's steps to run in the place of those of previous. It
// takes over whatever has not changed, with its connections and state. If it fails,
// it leaves nothing else open.
func (p *Plan) OpenSteps(previous *Plan) error {
	opened := &Plan{Steps: map[string]*Step{}}
	for name, s := range p.Steps {
		if err := s.open(previous.step(name)); err != nil {
			opened.CloseFilters(previous)
			opened.ClosePipelines(previous)
			return fmt.Errorf("%s %s: %w", p.File.KindOf(name), name, err)
		}
		opened.Steps[name] = s
	}
	return nil
}

// step returns an empty Step if the plan has none of this name.
func (p *Plan) step(name string) *Step { return cmp.Or(p.Steps[name], new(Step)) }

func (s *Step) open(previous *Step) error {
	switch {
	case previous.Name != "" && previous.Fingerprint == s.Fingerprint && (previous.Filter == nil) == (s.Filter == nil):
		s.Pipeline, s.Filter = previous.Pipeline, previous.Filter
		return nil
	case s.Filter != nil:
		return s.Filter.Open()
	}
	return s.Pipeline.Open(previous.Pipeline)
}

// CloseFilters closes the external filters that the plan does not share with other.
func (p *Plan) CloseFilters(other *Plan) {
	for name, s := range p.Steps {
		if s.Filter != nil && s.Filter != other.step(name).Filter {
			s.Filter.Close()
		}
	}
}

// ClosePipelines closes the rules that the plan does not share with other.
func (p *Plan) ClosePipelines(other *Plan) {
	for name, s := range p.Steps {
		if s.Pipeline != nil {
			s.Pipeline.Close(other.step(name).Pipeline)
		}
	}
}

// DeadLetterOptions are the keys that filters and outputs have for what fails.
type DeadLetterOptions struct {
	DeadLetters struct {
		MaxSize option.Size `key:"max_size" default:"1GiB" min:"4MiB" help:"The most disk that dead letters take. When it is reached, their source pauses."`
	} `key:"dead_letters" help:"Where events that fail for good are kept."`
}

func (p *planner) deadLetters(name string, o DeadLetterOptions) journal.Options {
	return journal.Options{
		Dir: p.dataPath(DeadLettersDir, name), MaxSize: int64(o.DeadLetters.MaxSize), WhenFull: journal.Block,
		Report: p.env.Reporter("dead_letters", name),
	}
}

// steps plans the steps that an input's or output's `pipeline` names, and
// returns those that exist.
func (p *planner) steps(at *option.Node, names []string) (found []string) {
	for _, name := range names {
		if p.expect(at, name, "pipeline", "filter") {
			found = append(found, p.step(name).Name)
		}
	}
	return found
}

func (p *planner) step(name string) *Step {
	if s := p.plan.Steps[name]; s != nil {
		s.Uses++
		return s
	}
	kind, written := "pipeline", p.Pipelines.Get(name)
	if written == nil {
		kind, written = "filter", p.Filters.Get(name)
	}
	s := &Step{Name: name, Uses: 1, Report: p.env.Reporter(kind, name)}
	p.plan.Steps[name] = s
	if table := p.filled(written); table != nil && kind == "pipeline" {
		p.pipeline(s, table)
	} else if table != nil {
		p.filter(s, table)
	}
	return s
}

func (p *planner) pipeline(s *Step, table *option.Node) {
	parsers := p.NewParsers()
	pipeline, err := filter.NewPipeline(table, filter.Env{Name: s.Name, Parsers: parsers, Rules: p.Catalog.AllRules(), Report: s.Report})
	p.note(table.Locate(err))
	s.Fingerprint = fingerprint(table) + p.usedParsers(parsers)
	if err != nil {
		_, files := OutlineRules(table) // saving one may be the cure
		p.read = append(p.read, files...)
		return
	}
	s.Pipeline = pipeline
	s.Fingerprint += p.usedFiles(pipeline.Files())
}

func (p *planner) filter(s *Step, table *option.Node) {
	var options external.Options
	var dead DeadLetterOptions
	if !p.decode(table, &options, &dead) {
		return
	}
	s.Fingerprint, s.DeadLetters = fingerprint(table, "dead_letters"), p.deadLetters(s.Name, dead)
	s.DeadLetters.Dir, s.OtherDeadLetters = p.dirOfNode(s.DeadLetters.Dir)
	for _, address := range options.Address {
		if len(options.Command) == 0 {
			break
		}
		if other, taken := p.commands[address.Target()]; taken {
			p.note(table.Errorf("`%s` and `%s` would start their commands on the same address; give each its own `address`", other, s.Name))
		}
		p.commands[address.Target()] = s.Name
	}
	dir, err := filepath.Abs(filepath.Dir(table.File))
	if err == nil {
		s.Filter, err = external.New(&options, dir, s.Report)
	}
	if err == nil {
		s.Filter.SpareDir = string(p.plan.DataDir)
	}
	p.note(table.Locate(err))
}

// A Broker is a planned broker.
type Broker struct {
	Name, Topology, Fingerprint string
	Report                      *observe.Reporter
	Options                     *broker.Options
	// New builds the broker. It can be called again, to start afresh.
	New func() (*broker.Broker, error)
}

func (p *planner) broker(name string) {
	table := p.filled(p.Brokers.Get(name))
	var options broker.Options
	if table == nil || !p.decode(table, &options) {
		return
	}
	if options.Topology == broker.Fleet && options.StateFile == "" {
		options.StateFile = option.Path(p.dataPath(FleetDir, name))
	}
	b := &Broker{Name: name, Options: &options, Topology: options.Topology, Fingerprint: fingerprint(table), Report: p.env.Reporter("broker", name)}
	b.New = func() (*broker.Broker, error) { return broker.New(&options, b.Report) }
	_, err := b.New()
	p.note(table.Locate(err))
	p.plan.Brokers[name] = b
}

// pipelines returns those of the named steps that are pipelines, in that order.
func (p *Plan) pipelines(names []string) (pipelines []*filter.Pipeline) {
	for _, name := range names {
		if pipeline := p.Steps[name].Pipeline; pipeline != nil {
			pipelines = append(pipelines, pipeline)
		}
	}
	return pipelines
}

func (p *Plan) allPipelines() []*filter.Pipeline {
	return p.pipelines(slices.Sorted(maps.Keys(p.Steps)))
}
