package filter

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
)

type lookupOptions struct {
	File      option.Path  `key:"file" help:"A table in UTF-8: CSV whose first row names the columns, or JSON or YAML with a value or fields for each key."`
	Table     *option.Node `key:"table" help:"In place of file: a value or fields for each key."`
	Key       fieldName    `key:"key" help:"The field whose value is looked up."`
	Field     fieldName    `key:"field" help:"Another name for key."`
	Target    fieldName    `key:"target" help:"The field to put the value, or the row's fields, under; by default they join the event's."`
	Default   *option.Node `key:"default" help:"The value or fields for a key that the table lacks."`
	Column    string       `key:"column" help:"The CSV column to look it up in: by default the one named like key, else the first."`
	Separator string       `key:"separator" default:"," help:"The character between a CSV file's cells."`
	Header    bool         `key:"header" default:"true" help:"Whether a CSV file has a first row of names. Without one, each row is a key and a value."`
}

func newLookup(o *lookupOptions, env RuleEnv) (r Rule, _ error) {
	if (o.Key == "") == (o.Field == "") {
		return r, errors.New("a lookup rule needs `key` or `field`, the field whose value is looked up")
	}
	o.Key = cmp.Or(o.Key, o.Field)
	table, err := o.read(env)
	if err != nil {
		return r, err
	}
	fallback := table.defaultRow(o.Default)
	r.Writes, err = table.fields(o.Target)
	if err != nil {
		return r, err
	}
	key, writer, absent := o.Key.ref(), event.NewWriter(r.Writes...), slices.Repeat([]event.Value{event.Absent}, len(r.Writes))
	r.revealsNothing = true
	r.Apply = func(run *Run, e event.Event) Outcome {
		kind, value, exists := key.Get(e)
		if !exists || kind == event.Null {
			return Unchanged
		}
		row, found := table.find(value)
		if !found {
			row = fallback
		}
		if len(row) == 0 {
			return Unchanged
		}
		run.values = append(run.values[:0], absent...)
		for _, cell := range row {
			run.values[cell.column] = run.batch.PutString(cell.text).As(cell.kind)
		}
		writer.Add(e, run.values)
		return Changed
	}
	return r, nil
}

func (o lookupOptions) read(env RuleEnv) (*lookupTable, error) {
	switch {
	case (o.File == "") == (o.Table == nil):
		return nil, errors.New("a lookup rule takes either `file` or `table`")
	case utf8.RuneCountInString(o.Separator) != 1:
		return nil, option.At("separator", errors.New(`must be one character, such as ";" or "\t"`))
	case o.Table != nil && o.Table.Kind != option.Table:
		return nil, option.At("table", errors.New(`must be a table, such as { 404 = "Not Found" }`))
	case o.Table != nil:
		table := newLookupTable()
		return table, option.At("table", table.addJSON(o.Table.AppendJSON(nil), o))
	}
	data, err := env.ReadText(string(o.File))
	if err != nil {
		return nil, option.At("file", err)
	}
	switch strings.ToLower(filepath.Ext(string(o.File))) {
	case ".json":
		return o.readJSON(data)
	case ".yaml", ".yml":
		return o.readYAML(data)
	}
	return o.readCSV(data)
}
