package filter

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/redact"
)

type ecsOptions struct {
	Except []fieldName `key:"except" help:"Top-level fields that keep their names."`
}

// An ecsRule works out every change from the event as it came, and then makes
// them in one write. It never replaces a value: a field whose ECS name is taken
// stays as it is.
type ecsRule struct {
	groups []ecsMoves
	// targets are the ECS fields, each once. A run has a value for each.
	targets []event.Ref
	writer  *event.Writer
	absent  []event.Value // for each
	// The positions in targets of the fields that are worked out, not moved.
	level, severityCode, host, service, filePath, peer int
}

type ecsMoves struct {
	all, oneOf []event.Name
	moves      []ecsMove
}

type ecsMove struct {
	from event.Name
	to   int // in targets
	form ecsForm
}

var (
	facilityField   = event.NameOf("facility")
	resourceService = event.NewRef("resource.service.name")
)

func newECS(o *ecsOptions, _ RuleEnv) (r Rule, _ error) {
	x, except := &ecsRule{}, refs(o.Except)
	labels := ecsGroup{}
	for _, name := range ecsObjects {
		labels.names = append(labels.names, ecsName{name, "labels." + name, asText})
	}
	for _, group := range append(slices.Clip(ecsGroups), labels) {
		compiled := ecsMoves{all: namesOf(group.all), oneOf: namesOf(group.oneOf)}
		for _, name := range group.names {
			if !slices.ContainsFunc(except, event.RefOf(name.from).Overlaps) {
				compiled.moves = append(compiled.moves, ecsMove{event.NameOf(name.from), x.target(name.to), name.form})
			}
		}
		x.groups = append(x.groups, compiled)
	}
	x.level, x.severityCode = x.target("log.level"), x.target("log.syslog.severity.code")
	x.host, x.service = x.target("host.name"), x.target("service.name")
	x.filePath, x.peer = x.target("log.file.path"), x.target("log.source.address")
	x.writer, x.absent = event.NewWriter(x.targets...), slices.Repeat([]event.Value{event.Absent}, len(x.targets))
	r.Writes, r.renames, r.Apply = x.targets, x.renames, x.apply
	return r, nil
}

func namesOf(texts []string) (names []event.Name) {
	for _, text := range texts {
		names = append(names, event.NameOf(text))
	}
	return names
}

func (x *ecsRule) target(name string) int {
	at := slices.IndexFunc(x.targets, func(field event.Ref) bool { return field.String() == name })
	if at < 0 {
		at, x.targets = len(x.targets), append(x.targets, event.NewRef(name))
	}
	return at
}

// renames returns the ECS names of what a redact rule hides under our own.
func (x *ecsRule) renames(hidden *redact.Rule) (names []string) {
	add := func(from event.Ref, to int) { names = append(names, hiddenAfterRename(hidden, from, x.targets[to])...) }
	for _, group := range x.groups {
		for _, move := range group.moves {
			add(event.RefOf(move.from.String()), move.to)
		}
	}
	for _, to := range []int{x.host, x.filePath, x.peer} {
		add(event.RefOf("@source"), to)
	}
	add(resourceService, x.service)
	return names
}

func (g *ecsMoves) isFor(e event.Event) bool {
	has := func(name event.Name) bool { _, ok := e.Get(name); return ok }
	lacks := func(name event.Name) bool { return !has(name) }
	return !slices.ContainsFunc(g.all, lacks) && (g.oneOf == nil || slices.ContainsFunc(g.oneOf, has))
}

func (x *ecsRule) apply(run *Run, e event.Event) Outcome {
	run.values, run.keys = append(run.values[:0], x.absent...), run.keys[:0]
	for i := range x.groups {
		if group := &x.groups[i]; group.isFor(e) {
			for _, move := range group.moves {
				x.plan(run, e, move)
			}
		}
	}
	x.derive(run, e)
	if !slices.ContainsFunc(run.values, func(v event.Value) bool { return v != event.Absent }) {
		return Unchanged
	}
	for _, key := range run.keys {
		e.DeleteAt(e.IndexOf(key))
	}
	x.writer.Set(e, run.values)
	return Changed
}

// plan notes a move, unless its field has been moved or its target is taken.
func (x *ecsRule) plan(run *Run, e event.Event, move ecsMove) {
	v, exists := e.Get(move.from)
	if !exists || slices.Contains(run.keys, run.batch.Key(move.from)) {
		return
	}
	if formed, fits := move.form(e, v); fits && x.isFree(run, e, move.to) {
		run.values[move.to], run.keys = formed, append(run.keys, run.batch.Key(move.from))
	}
}

func (x *ecsRule) isFree(run *Run, e event.Event, target int) bool {
	if run.values[target] != event.Absent {
		return false
	}
	_, _, taken := x.targets[target].Get(e)
	return !taken
}

// isBlocked reports whether a value that stays, as `except` asks, stands where the
// target's object would.
func (x *ecsRule) isBlocked(run *Run, e event.Event, target int) bool {
	holder := x.targets[target].Name()
	v, exists := e.Get(holder)
	return exists && v.Kind != event.Object && !slices.Contains(run.keys, run.batch.Key(holder))
}

// derive fills in the fields that the event states in some other way. Those that
// they come from stay.
func (x *ecsRule) derive(run *Run, e event.Event) {
	b := run.batch
	offer := func(target int, text []byte) {
		if len(text) > 0 && x.isFree(run, e, target) && !x.isBlocked(run, e, target) {
			run.values[target] = b.Put(event.String, text)
		}
	}
	severity := wellknown.SeverityOf(e)
	offer(x.level, severity.Name())
	if _, isSyslog := e.Get(facilityField); isSyslog && severity != 0 && x.isFree(run, e, x.severityCode) {
		run.values[x.severityCode] = b.Commit(event.Number, strconv.AppendInt(b.Arena(), int64(severity.Syslog()), 10))
	}
	offer(x.host, wellknown.Host(e))
	if kind, service, _ := resourceService.Get(e); kind == event.String {
		offer(x.service, service)
	}
	switch scheme, place, _ := bytes.Cut(e.Text(event.Source), []byte("://")); string(scheme) {
	case "file":
		if slash := bytes.IndexByte(place, '/'); slash >= 0 {
			offer(x.host, place[:slash])
			offer(x.filePath, place[slash:])
		}
	case "tcp", "tls", "udp", "http", "https":
		offer(x.peer, place)
	}
}
