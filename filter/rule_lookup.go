package filter

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
)

type lookupOptions struct {
	File      option.Path `key:"file" required:"true" help:"A CSV file in UTF-8 whose first row names the columns."`
	Key       fieldName   `key:"key" required:"true" help:"The field whose value is looked up."`
	Column    string      `key:"column" help:"The column to look it up in: by default the one named like key, else the first."`
	Separator string      `key:"separator" default:"," help:"The character between the file's cells."`
}

// A lookupTable holds each row under its key. The key's own cell is emptied,
// and an empty cell sets nothing.
type lookupTable struct {
	columns []event.Ref
	rows    map[string][]string
}

func newLookup(o *lookupOptions, env RuleEnv) (r Rule, _ error) {
	if utf8.RuneCountInString(o.Separator) != 1 {
		return r, option.At("separator", errors.New(`must be one character, such as ";" or "\t"`))
	}
	data, err := env.ReadText(string(o.File))
	if err != nil {
		return r, option.At("file", err)
	}
	table, err := o.read(data)
	if err != nil {
		return r, err
	}
	key, writer := o.Key.ref(), event.NewWriter(table.columns...)
	r.Writes, r.revealsNothing = table.columns, true
	r.Apply = func(run *Run, e event.Event) Outcome {
		kind, value, _ := key.Get(e)
		if kind == event.Null {
			return Unchanged
		}
		did := Unchanged
		run.values = run.values[:0]
		for _, cell := range table.rows[string(value)] {
			v := event.Absent
			if cell != "" {
				v, did = run.batch.PutString(cell), Changed
			}
			run.values = append(run.values, v)
		}
		if did == Changed {
			writer.Add(e, run.values)
		}
		return did
	}
	return r, nil
}

func (o lookupOptions) read(data []byte) (lookupTable, error) {
	reader := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(data, []byte("\uFEFF"))))
	reader.Comma, _ = utf8.DecodeRuneInString(o.Separator)
	reader.FieldsPerRecord, reader.TrimLeadingSpace = -1, strings.TrimSpace(o.Separator) != ""
	table := lookupTable{rows: map[string][]string{}}
	at := option.Node{File: string(o.File), Line: 1}
	var header []string
	var keyColumn int
	for {
		row, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			at.Line, err = bad.StartLine, bad.Err
		}
		if err != nil {
			return table, at.Errorf("not valid CSV with `separator = %q`: %v", o.Separator, err)
		}
		at.Line, _ = reader.FieldPos(0)
		switch cells := trimCells(row); {
		case len(cells) == 0:
		case header == nil:
			header = cells
			keyColumn, err = o.findKey(header)
		case len(cells) > len(header) || len(row) < len(header):
			err = fmt.Errorf("this row has %d cells, but the first row names %d columns", len(row), len(header))
		default:
			err = table.add(row[:len(header)], keyColumn)
		}
		if err != nil {
			return table, at.Locate(err)
		}
	}
	if header == nil {
		return table, at.Errorf("the file is empty; its first row must name the columns")
	}
	for _, name := range header {
		table.columns = append(table.columns, event.NewRef(name).Exact())
	}
	return table, nil
}

// trimCells trims each cell in place, and returns the row up to its last filled one.
func trimCells(row []string) []string {
	filled := 0
	for i := range row {
		row[i] = strings.TrimSpace(row[i])
		if row[i] != "" {
			filled = i + 1
		}
	}
	return row[:filled]
}

func (o lookupOptions) findKey(header []string) (int, error) {
	if len(header) < 2 {
		return 0, fmt.Errorf("the first row must name two or more columns, with %q between them; remove any title above it, or set `separator`", o.Separator)
	}
	for i, name := range header {
		if strings.Contains(name, "\r") {
			return 0, errors.New("the lines end in CR alone; save the file with LF or CRLF")
		}
		if name == "" || slices.Index(header, name) != i {
			return 0, fmt.Errorf("column %d needs a name of its own in the first row", i+1)
		}
	}
	column := slices.IndexFunc(header, func(name string) bool { return strings.EqualFold(name, o.Column) })
	if column < 0 {
		wanted := fieldName(cmp.Or(o.Column, string(o.Key))).ref().Path()
		column = slices.IndexFunc(header, func(name string) bool { return strings.EqualFold(event.NewRef(name).Path(), wanted) })
	}
	if column < 0 && o.Column != "" {
		return 0, fmt.Errorf("there is no column `%s`; %s", o.Column, option.Suggest(o.Column, header))
	}
	return max(column, 0), nil
}

func (t lookupTable) add(row []string, keyColumn int) error {
	key := row[keyColumn]
	row[keyColumn] = ""
	switch earlier, repeated := t.rows[key]; {
	case key == "":
		return fmt.Errorf("this row has nothing in column %d, which holds the keys", keyColumn+1)
	case repeated && !slices.Equal(earlier, row):
		return errors.New("an earlier row has the same key and other values; keep one of them")
	}
	t.rows[key] = row
	return nil
}
