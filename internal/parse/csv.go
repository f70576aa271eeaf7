package parse

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/option"
	"github.com/skidway/skidway/nodes/component"
)

type csvOptions struct {
	Columns   []string `key:"columns" required:"true" help:"The field for each column, in order. An empty name skips a column."`
	Header    []string `key:"header" help:"The titles in the header row, if they are not the names in columns. An input skips that row."`
	Separator string   `key:"separator" default:"," help:"What stands between columns."`
}

func (o *csvOptions) build(c clock) (component.Parser, error) {
	p := &csv{separator: o.Separator, times: commonTimes(c)}
	if o.Separator == `\t` { // in TOML's single quotes
		p.separator = "\t"
	}
	if o.Separator == "" || strings.Contains(o.Separator, `"`) {
		return nil, option.At("separator", errors.New("must not be empty or hold a quote"))
	}
	if p.titles = titlesOf(o.Columns); len(o.Header) > 0 {
		p.titles = titlesOf(o.Header)
	}
	if len(p.titles) != len(o.Columns) {
		return nil, option.At("header", fmt.Errorf("must have a title for each of the %d `columns`", len(o.Columns)))
	}
	for i, name := range o.Columns {
		if name != "" && slices.Contains(o.Columns[:i], name) {
			return nil, option.At("columns", fmt.Errorf("`%s` is there twice; rename one, or skip it with an empty name", name))
		}
		p.columns = append(p.columns, event.NameOf(name))
	}
	return p, nil
}

var skippedColumn = event.NameOf("")

// csv reads one row, quoted as in RFC 4180, with just the expected columns.
type csv struct {
	columns   []event.Name
	titles    []string
	separator string
	times     TimeReader
}

func (p *csv) Parse(e event.Event, text event.Value) bool {
	var r record
	r.open(e, text)
	r.skipByteOrderMark()
	i := 0
	for n, name := range p.columns {
		if n > 0 {
			if !has(r.text, i, p.separator) {
				return r.reject()
			}
			i += len(p.separator)
		}
		var v event.Value
		if v, i = p.cell(&r, i); i < 0 {
			return r.reject()
		}
		if name != skippedColumn {
			r.addCapture(capture{name: name}, v, &p.times)
		}
	}
	if i < len(r.text) {
		return r.reject()
	}
	return r.acceptRepeats()
}

// cell returns the value at i and its end, or -1.
func (p *csv) cell(r *record, i int) (event.Value, int) {
	if !at(r.text, i, '"') {
		cell, _, _ := bytes.Cut(r.text[i:], []byte(p.separator))
		return r.value.Slice(i, i+len(cell)), i + len(cell)
	}
	from := i + 1
	end := until(r.text, from, '"')
	v := r.value.Slice(from, end)
	if at(r.text, end+1, '"') {
		arena := r.batch.Arena()
		for ; at(r.text, end+1, '"'); end = until(r.text, from, '"') {
			arena, from = append(arena, r.text[from:end+1]...), end+2
		}
		v = r.batch.Commit(event.String, append(arena, r.text[from:end]...))
	}
	if end == len(r.text) {
		return v, -1
	}
	return v, end + 1
}
