package config

import (
	"cmp"
	"slices"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/parse"
)

// InputOptions are the keys that every input takes.
type InputOptions struct {
	Type             string           `key:"type" help:"The kind of input."`
	Parser           []string         `key:"parser" help:"How a record becomes fields. Several are tried in turn."`
	Pipeline         []string         `key:"pipeline" help:"Pipelines and filters to run before any route."`
	Fields           option.Constants `key:"fields" help:"Constants to set in every event."`
	IDField          string           `key:"id_field" help:"A field whose value gives the event its id, so that a store can drop repeats. No two events may share a value."`
	StoreFullMessage bool             `key:"store_full_message" default:"false" help:"Keep the record as received in full_message."`
	MaxEventSize     option.Size      `key:"max_event_size" default:"1MiB" min:"16" max:"16MiB" help:"A longer record is cut and tagged _truncated."`
	Timezone         parse.Zone       `key:"timezone" help:"The zone of times that name none. The default is this machine's."`
}

// An Input is a planned input.
type Input struct {
	Name string
	InputOptions
	// Fingerprint changes with anything that needs the input restarted.
	Fingerprint string
	Report      *observe.Reporter
	// New builds the input. It can be called again, to start afresh.
	New   func() (component.Input, error)
	Ports []Port
	// Fanout says that it subscribes, and so gets a copy of what others get too.
	Fanout bool
	// Outputs are those whose journals its events can reach.
	Outputs []string

	relays bool
	reader component.FileReader
}

// InputType returns the type that an input's table names.
func (f *File) InputType(table *option.Node) (component.InputType, error) {
	return option.TypeOf(table, "input", f.Catalog.Inputs, func(t component.InputType) string { return t.Name })
}

func (p *planner) input(name string) {
	if p.plan.Inputs[name] != nil {
		return
	}
	in := &Input{Name: name, Report: p.env.Reporter("input", name)}
	p.plan.Inputs[name] = in
	table := p.filled(p.Inputs.Get(name))
	if table == nil {
		return
	}
	kind, err := p.InputType(table)
	p.note(err)
	if err != nil {
		return
	}
	own := kind.Options()
	decoded := p.decode(table, &in.InputOptions, own)
	in.Pipeline, in.relays = p.steps(table.Get("pipeline"), in.Pipeline), kind.Relays
	if len(in.Parser) == 0 {
		in.Parser = []string{cmp.Or(kind.Parser, "text")}
	}
	parsers := p.NewParsers()
	records, err := in.Records(parsers, in.Report)
	in.Fingerprint = fingerprint(table, "pipeline") + p.usedParsers(parsers)
	p.note(table.Locate(option.At("parser", err)))
	if err != nil || !decoded {
		return
	}
	env := component.InputEnv{
		Name: name, Report: in.Report, Records: records, StateDir: p.dataPath(InputsDir, name), AllInputs: p.Inputs.Keys, Stdin: p.env.Stdin,
	}
	in.New = func() (component.Input, error) { return kind.New(own, env) }
	built, err := in.New()
	in.Ports, in.Fanout = p.Ports(name), textOf(table.Get("topology")) == "pubsub"
	in.reader, _ = built.(component.FileReader)
	p.note(table.Locate(err))
}

// Records returns how an input with these options makes events.
func (o *InputOptions) Records(parsers *parse.Library, report *observe.Reporter) (*component.Records, error) {
	r := &component.Records{
		Fields: o.Fields, StoreFullMessage: o.StoreFullMessage, MaxEventSize: int(o.MaxEventSize),
		Timezone: cmp.Or(o.Timezone.Location, time.Local), Report: report,
	}
	if o.IDField != "" {
		r.IDField = new(event.NewRef(o.IDField))
	}
	var err error
	r.Parser, err = parsers.Get(o.Parser, r.Timezone)
	if err != nil || o.Parser[0] != "container" {
		return r, err
	}
	rest := *r
	rest.Parser, err = parsers.Get(slices.Concat(o.Parser[1:], []string{"text"}), r.Timezone)
	r.AfterContainer = &rest
	return r, err
}
