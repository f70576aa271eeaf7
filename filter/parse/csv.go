package parse

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
)

type csvOptions struct {
	Columns   []string `key:"columns" required:"true" help:"The field for each column, in order. An empty name skips a column."`
	Header    []string `key:"header" help:"The titles in the header row, if they are not the names in columns. An input skips that row."`
	Separator string   `key:"separator" default:"," help:"What stands between columns."`
	Ragged    bool     `key:"ragged" help:"Also take rows with fewer or more cells. Those past the last column are called column7 and so on."`
	SkipEmpty bool     `key:"skip_empty" help:"Make no field of an empty cell."`
}

func (o *csvOptions) build(c clock) (component.Parser, error) {
	p := &csv{separator: o.Separator, ragged: o.Ragged, skipEmpty: o.SkipEmpty, times: commonTimes(c)}
	if o.Separator == `\t` { // in TOML's single quotes
		p.separator = "\t"
	}
	if o.Separator == "" || strings.Contains(o.Separator, `"`) {
		return nil, option.At("separator", errors.New("must not be empty or hold a quote"))
	}
	p.titles = titlesOf(o.Columns)
	if len(o.Header) > 0 {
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
	columns           []event.Name
	titles            []string
	separator         string
	ragged, skipEmpty bool
	// spaced says that a space follows each separator in this file's header, so the
	// one before a cell is no part of it.
	spaced bool
	times  TimeReader
}

func (p *csv) Parse(e event.Event, text event.Value) bool {
	var r record
	r.open(e, text)
	i := 0
	for n := 0; n < len(p.columns) || p.ragged; n++ {
		if n > 0 && p.ragged && i == len(r.text) {
			break
		}
		if n > 0 {
			if !has(r.text, i, p.separator) {
				return r.reject()
			}
			i += len(p.separator)
			if p.spaced {
				i = p.skipPadding(r.text, i)
			}
		}
		var v event.Value
		v, i = p.cell(&r, i)
		if i < 0 {
			return r.reject()
		}
		switch {
		case v.Len == 0 && p.skipEmpty:
		case n >= len(p.columns):
			e.Append(r.batch.KeyOf(strconv.AppendInt([]byte("column"), int64(n+1), 10)), v)
		case p.columns[n] != skippedColumn:
			r.addColumn(p.columns[n], v, &p.times)
		}
	}
	if i < len(r.text) {
		return r.reject()
	}
	unread := p.hasUnreadTime(&r)
	r.acceptAsLists()
	if unread {
		e.Tag(wellknown.TagTimeFailure)
	}
	return true
}

// hasUnreadTime reports whether the time's column gave no time, so that the time of
// arrival will stand in for it.
func (p *csv) hasUnreadTime(r *record) bool {
	if !slices.Contains(p.columns, event.Timestamp) {
		return false
	}
	key := r.batch.Key(event.Timestamp)
	return !slices.ContainsFunc(r.event.Fields()[r.had:], func(f event.Field) bool { return f.Key == key })
}

// cell returns the value at i and its end, or -1.
func (p *csv) cell(r *record, i int) (event.Value, int) {
	content, quoted, end := p.cellAt(r.text, i)
	text := r.bytes(content)
	if !quoted || bytes.IndexByte(text, '"') < 0 {
		return r.slice(content), end
	}
	arena := r.batch.Arena()
	for quote := bytes.IndexByte(text, '"'); quote >= 0; quote = bytes.IndexByte(text, '"') {
		arena, text = append(arena, text[:quote+1]...), text[quote+2:]
	}
	return r.batch.Commit(event.String, append(arena, text...)), end
}

// cellAt returns what the cell at i holds, and the cell's end or -1. Spaces may
// stand around a quoted cell, whose own quotes are still doubled in content.
func (p *csv) cellAt(row []byte, i int) (content span, quoted bool, end int) {
	if open := p.skipPadding(row, i); at(row, open, '"') {
		closing := until(row, open+1, '"')
		for at(row, closing+1, '"') {
			closing = until(row, closing+2, '"')
		}
		end = p.skipPadding(row, closing+1)
		if end == len(row) || has(row, end, p.separator) {
			return span{open + 1, closing}, true, end
		}
		// After a space, a quote that does not enclose the cell is only text. If it
		// never closes, the row was cut.
		if open == i || closing == len(row) {
			return span{}, false, -1
		}
	}
	cell, _, _ := bytes.Cut(row[i:], []byte(p.separator))
	return span{i, i + len(cell)}, false, i + len(cell)
}

func (p *csv) skipPadding(row []byte, i int) int {
	for i < len(row) && blanks[row[i]] && !has(row, i, p.separator) {
		i++
	}
	return i
}
