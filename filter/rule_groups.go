package filter

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
)

// The rules in this file absorb events, and emit summaries of them (groups.go).

type windowOptions struct {
	Window  time.Duration `key:"window" default:"1m" min:"1ms" help:"How long a group stays open, from its first event."`
	MaxKeys int           `key:"max_keys" default:"50000" min:"1" help:"The most groups that are open at once."`
}

type dedupeOptions struct {
	Fields []fieldName `key:"fields" required:"true" help:"The fields that make two events equal. An event that lacks one passes."`
	windowOptions
}

func newDedupe(o *dedupeOptions, _ RuleEnv) (Rule, error) {
	when := baseFields[0]
	g := &grouping{by: refs(o.Fields), window: o.Window, maxKeys: o.MaxKeys, dedupes: true, columns: []column{
		{target: event.NewRef("repeated"), function: countOf},
		{target: when, source: when, function: lastOf},
	}}
	return g.rule(), nil
}

type aggregateOptions struct {
	By     []fieldName      `key:"by" help:"The fields whose values make a group. An event that lacks one passes."`
	Fields option.Constants `key:"fields" required:"true" help:"The summary's fields. Each is \"count\", or sum, min, max, first, last or list of a field, as in \"sum(bytes)\"."`
	End    *Condition       `key:"end" help:"Which events end their group before its window does."`
	windowOptions
}

func newAggregate(o *aggregateOptions, _ RuleEnv) (Rule, error) {
	g := &grouping{by: refs(o.By), window: o.Window, maxKeys: o.MaxKeys, end: o.End}
	var errs []error
	for _, leaf := range o.Fields.Leaves() {
		c, err := parseColumn(leaf.Field, string(leaf.Data))
		if slices.ContainsFunc(g.by, leaf.Field.Overlaps) {
			err = errors.New("is also in `by`; give it another name")
		}
		g.columns, errs = append(g.columns, c), append(errs, option.At("fields."+leaf.Field.String(), err))
	}
	r := g.rule()
	r.ReadOnly, r.revealsNothing, r.Writes = false, true, []event.Ref{}
	for _, c := range g.columns {
		r.Writes = append(r.Writes, c.target)
		if c.function == sumOf || c.function == minOf || c.function == maxOf {
			r.readsRedacted = append(r.readsRedacted, c.source)
		}
	}
	return r, errors.Join(errs...)
}

func parseColumn(target event.Ref, text string) (column, error) {
	name, source, _ := strings.Cut(strings.TrimSpace(text), "(")
	source = strings.TrimSpace(strings.TrimSuffix(source, ")"))
	c := column{target: target, function: function(slices.Index(functionNames, name)), failure: "`" + source + "` is no number"}
	switch {
	case c.function < 0:
		return c, fmt.Errorf("there is no function `%s`; %s", name, option.Suggest(name, functionNames))
	case c.function == countOf && source != "":
		return c, errors.New(`counts events, and takes no field; write "count"`)
	case c.function == countOf:
		return c, nil
	case source == "":
		return c, fmt.Errorf(`needs a field, as in "%s(bytes)"`, name)
	}
	c.source = event.NewRef(source)
	return c, checkOneName(source)
}
