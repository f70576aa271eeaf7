package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/journal"
)

// OutputOptions are the keys that every output takes.
type OutputOptions struct {
	Type          string           `key:"type" help:"The kind of output."`
	Pipeline      []string         `key:"pipeline" help:"Pipelines and filters to run after the journal, so that a fix applies to the backlog."`
	Format        string           `key:"format" help:"The payload: json, pretty, message, full_message, pipeline_output, template or passthrough. The default depends on the type."`
	Template      *format.Template `key:"template" help:"The payload of format = \"template\"."`
	IDField       string           `key:"id_field" help:"A field to write the event's id into."`
	Metadata      bool             `key:"metadata" help:"Send @metadata too. Lumberjack and Skidway peers always get it."`
	Pipelines     int              `key:"pipelines" default:"1" min:"0" max:"1024" help:"Most batches in the pipeline at once. 0 skips the pipeline."`
	Formatters    int              `key:"formatters" default:"1" min:"1" max:"1024" help:"Most batches being formatted at once."`
	Senders       int              `key:"senders" min:"1" max:"1024" help:"Most sends at once. The default is one for each destination, or 4 for a store that keeps no order."`
	SendBuffer    int              `key:"send_buffer" default:"65536" min:"1" help:"Most events read from the journal and not yet delivered."`
	BatchSize     int              `key:"batch_size" min:"1" help:"Most events in one send. The default depends on the type."`
	BatchInterval time.Duration    `key:"batch_interval" default:"0s" help:"Longest wait for more events to fill a send."`
	component.Timeouts
	Journal JournalOptions `key:"journal" help:"The queue on disk in front of the sender."`
	DeadLetterOptions
}

// JournalOptions is an output's `journal` table.
type JournalOptions struct {
	Dir           option.Path   `key:"dir" help:"Where it is kept. The default is stream_output/OUTPUT in the data directory."`
	MaxSize       option.Size   `key:"max_size" default:"5GiB" min:"4MiB" help:"The most disk that it takes."`
	WhenFull      string        `key:"when_full" default:"block" oneof:"block,drop_oldest,drop_newest" help:"Whether a full journal holds its inputs back, or discards events."`
	MaxAge        time.Duration `key:"max_age" help:"Purge older events, sent or not."`
	Retain        time.Duration `key:"retain" help:"Keep delivered events this long, space allowing, for search and replay."`
	FlushInterval time.Duration `key:"flush_interval" default:"0s" max:"1m" help:"Gather writes this long into one fsync. Acknowledgements wait for it."`
	SegmentSize   option.Size   `key:"segment_size" min:"64KiB" max:"1GiB" help:"The grain at which disk is freed. The default depends on max_size."`
	BufferSize    int           `key:"buffer_size" min:"1" help:"Most events waiting to be written."`
	Encoders      int           `key:"encoders" default:"2" min:"1" max:"1024" help:"Most batches of one input being compressed at once."`
}

// AddressOptions are the keys of an output that has addresses.
type AddressOptions struct {
	Address      []transport.Address  `key:"address" help:"Where to send. Several share the events."`
	Destinations []DestinationOptions `key:"destinations" help:"In place of address: destinations with groups and weights."`
	TLS          *transport.TLS       `key:"tls" help:"Certificates for tls:// and https:// addresses."`
}

// DestinationOptions is one of an output's `destinations`.
type DestinationOptions struct {
	Address     transport.Address `key:"address" required:"true" help:"Where to send."`
	Group       string            `key:"group" help:"The first group in the list that has a live member takes the traffic."`
	Weight      int               `key:"weight" default:"1" min:"1" max:"1000000" help:"Its share within its group."`
	TLS         *transport.TLS    `key:"tls" help:"Overrides the output's."`
	Compression string            `key:"compression" help:"Overrides the output's."`
}

// An Output is a planned output.
type Output struct {
	Name string
	OutputOptions
	// Fingerprint changes with anything that needs the sender restarted.
	Fingerprint string
	Report      *observe.Reporter
	// One of NewSender and NewStore is set. It can be called again, to start afresh.
	NewSender        func() (component.Sender, error)
	NewStore         func() (component.ObjectStore, error)
	Traits           component.Traits
	Destinations     []*component.Destination
	Queue, DeadQueue journal.Options
	Ports            []Port
	// Gathers is how long its settings have it keep events back.
	Gathers time.Duration

	table  *option.Node
	writer component.FileWriter
}

func (f *File) outputType(table *option.Node) (component.OutputType, error) {
	return option.TypeOf(table, "output", f.Catalog.Outputs, func(t component.OutputType) string { return t.Name })
}

// roleOf says whether an output with these options listens on its addresses.
func roleOf(options any) transport.Role {
	if o, ok := options.(interface{ Role() transport.Role }); ok {
		return o.Role()
	}
	return transport.Dialing
}

func (p *planner) output(name string) {
	if p.plan.Outputs[name] != nil {
		return
	}
	out := &Output{Name: name, Report: p.env.Reporter("output", name), table: p.filled(p.Outputs.Get(name))}
	p.plan.Outputs[name] = out
	if out.table == nil {
		return
	}
	kind, err := p.outputType(out.table)
	p.note(err)
	if err != nil {
		return
	}
	own, addresses := kind.Options(), AddressOptions{}
	targets := []any{&out.OutputOptions, own}
	if len(kind.Schemes) > 0 {
		targets = append(targets, &addresses)
	}
	decoded := p.decode(out.table, targets...)
	out.Pipeline = p.steps(out.table.Get("pipeline"), out.Pipeline)
	if out.Pipelines == 0 {
		out.Pipeline = nil
	}
	for _, step := range out.Pipeline {
		if p.plan.Steps[step].Ticks() { // its events would have no record in the journal
			p.note(out.table.Get("pipeline").Errorf("`%s` has a rule that holds events back, which works only before the journal; put it in the route", step))
		}
	}
	if !decoded {
		return
	}
	out.Ports, out.Gathers = p.Ports(name), out.BatchInterval
	out.IDField = cmp.Or(out.IDField, kind.IDField)
	out.Fingerprint = fingerprint(out.table, "pipeline", "journal", "dead_letters")
	out.Queue, out.DeadQueue = p.journal(out), p.deadLetters(name, out.DeadLetterOptions)
	err = out.settleFormat(kind)
	if len(kind.Schemes) > 0 {
		err = errors.Join(err, out.settleDestinations(addresses, roleOf(own), kind.Schemes), out.checkOverrides(own))
	}
	env := component.OutputEnv{Name: name, Report: out.Report, Format: out.Format, Metadata: out.Metadata, Destinations: out.Destinations, Timeouts: out.Timeouts, SendBuffer: out.SendBuffer, Stdout: p.env.Stdout}
	env.StateDir = p.dataPath(OutputsDir, name)
	if err == nil {
		err = out.build(kind, own, env)
	}
	p.note(out.table.Locate(err))
}

// build sets the constructor, and calls it once to check the options.
func (out *Output) build(kind component.OutputType, own any, env component.OutputEnv) error {
	if kind.NewStore != nil {
		out.NewStore = func() (component.ObjectStore, error) { return kind.NewStore(own, env) }
		out.Traits = component.Traits{Payloads: true, OneLine: true}
		store, err := out.NewStore()
		if err == nil {
			out.Gathers = store.Limits().Age
		}
		return err
	}
	out.NewSender = func() (component.Sender, error) { return kind.New(own, env) }
	sender, err := out.NewSender()
	if err == nil {
		out.Traits = sender.Traits()
		out.writer, _ = sender.(component.FileWriter)
	}
	return err
}

// NewFormatter returns what makes the output's payloads.
func (out *Output) NewFormatter() format.Formatter {
	return format.Options{Name: out.Format, Template: out.Template, OneLine: out.Traits.OneLine, Metadata: out.Metadata}.Formatter()
}

func (p *planner) journal(out *Output) journal.Options {
	o := out.Journal
	dir := filepath.Clean(cmp.Or(string(o.Dir), p.dataPath(JournalsDir, out.Name)))
	for _, other := range p.plan.Outputs {
		if other.Queue.Dir == dir {
			p.note(out.table.Errorf("`%s` has the same journal directory as `%s`; give each its own", out.Name, other.Name))
		}
	}
	return journal.Options{
		Dir: dir, Report: out.Report, MaxSize: int64(o.MaxSize), SegmentSize: int64(o.SegmentSize), WhenFull: journal.Policy(o.WhenFull),
		MaxAge: o.MaxAge, Retain: o.Retain, FlushInterval: o.FlushInterval, BufferSize: o.BufferSize,
	}
}

func (out *Output) settleFormat(kind component.OutputType) error {
	if out.Format == "" && out.Template != nil {
		out.Format = format.Templated
	}
	out.Format = cmp.Or(out.Format, kind.Formats[0])
	switch {
	case !slices.Contains(kind.Formats, out.Format):
		return option.At("format", fmt.Errorf("a %s output has no format %q; %s", kind.Name, out.Format, option.Suggest(out.Format, kind.Formats)))
	case out.Format == format.Templated && out.Template == nil:
		return option.At("format", errors.New("needs a `template`, such as \"{@timestamp} {message}\""))
	case out.Format != format.Templated && out.Template != nil:
		return option.At("template", errors.New("is used only with format = \"template\""))
	}
	return nil
}

// checkOverrides refuses a destination's compression where the type has none.
func (out *Output) checkOverrides(own any) error {
	compresses := slices.ContainsFunc(option.Specs(reflect.TypeOf(own).Elem()), func(s option.Spec) bool { return s.Key == "compression" })
	if !compresses && slices.ContainsFunc(out.Destinations, func(to *component.Destination) bool { return to.Compression != "" }) {
		return option.At("destinations", fmt.Errorf("a %s output has no `compression` to override", out.Type))
	}
	return nil
}

func (out *Output) settleDestinations(o AddressOptions, role transport.Role, schemes []string) error {
	key := "destinations"
	switch {
	case len(o.Address) > 0 && len(o.Destinations) > 0:
		return option.At(key, errors.New("takes the place of `address`; keep one of them"))
	case len(o.Destinations) == 0 && len(o.Address) == 0:
		return fmt.Errorf("`address` is missing. Where to send, as in \"%s://host:port\"", schemes[0])
	case len(o.Address) > 0:
		key = "address"
		for _, address := range o.Address {
			o.Destinations = append(o.Destinations, DestinationOptions{Address: address, Weight: 1})
		}
	}
	var errs []error
	sharedIsUsed := o.TLS == nil
	for _, d := range o.Destinations {
		if d.TLS == nil && d.Address.Secure() {
			d.TLS, sharedIsUsed = o.TLS, true
		}
		endpoints, err := transport.Endpoints(key, []transport.Address{d.Address}, d.TLS, role, schemes...)
		errs = append(errs, err)
		const probes = 4
		endpoints[0].ConnectTimeout, endpoints[0].Purpose = out.ConnectTimeout, transport.ToReceive
		endpoints[0].KeepAlive = net.KeepAliveConfig{
			Enable: true, Idle: max(out.KeepAliveInterval, time.Second), Interval: max(out.KeepAliveTimeout/probes, time.Second), Count: probes,
		}
		out.Destinations = append(out.Destinations, &component.Destination{Endpoint: endpoints[0], Compression: d.Compression, Group: d.Group, Weight: d.Weight})
	}
	if !sharedIsUsed {
		errs = append(errs, option.At("tls", errors.New("is set, but no address uses it; start one with tls:// or https://")))
	}
	return errors.Join(errs...)
}

// Archive builds by itself an output that can be read back, whether or not a route uses
// it. It also returns the output's id_field.
func (f *File) Archive(name string) (_ component.Archive, idField string, err error) {
	if f.Outputs.Get(name) == nil {
		return nil, "", AsError(fmt.Errorf("%s has no output `%s`; %s", f.Path, name, option.Suggest(name, f.Outputs.Keys)))
	}
	p := f.newPlanner(Env{})
	p.output(name)
	if err := AsError(p.problems...); err != nil {
		return nil, "", err
	}
	var built any
	out := p.plan.Outputs[name]
	if out.NewStore != nil {
		built, err = out.NewStore()
	} else {
		built, err = out.NewSender()
	}
	archive, ok := built.(component.Archive)
	switch {
	case err != nil:
	case !ok:
		err = out.table.Errorf("`%s` has the type %s, which cannot be read back; name an s3 or a file output", name, out.Type)
	case out.Format != format.JSON:
		err = out.table.Errorf("`%s` has the format %s, and only json can be read back; read its files with a file input", name, out.Format)
	}
	return archive, out.IDField, AsError(err)
}
