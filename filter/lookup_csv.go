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

// This file reads a lookup table from CSV.

func (o lookupOptions) readCSV(data []byte) (*lookupTable, error) {
	reader := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(data, []byte("\uFEFF"))))
	reader.Comma, _ = utf8.DecodeRuneInString(o.Separator)
	reader.FieldsPerRecord, reader.TrimLeadingSpace = -1, strings.TrimSpace(o.Separator) != ""
	table := newLookupTable()
	at := option.Node{File: string(o.File), Line: 1}
	var header []string
	var keyColumn int
	if !o.Header {
		header = []string{"key", "value"}
	}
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
			err = table.addCSV(header, row[:len(header)], keyColumn, o.Header)
		}
		if err != nil {
			return table, at.Locate(err)
		}
	}
	if header == nil {
		return table, at.Errorf("the file is empty; its first row must name the columns")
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

func (t *lookupTable) addCSV(header, cells []string, keyColumn int, named bool) error {
	if cells[keyColumn] == "" {
		return fmt.Errorf("this row has nothing in column %d, which holds the keys", keyColumn+1)
	}
	var row lookupRow
	for i, cell := range cells {
		name := header[i]
		if !named {
			name = ""
		}
		if i != keyColumn && cell != "" {
			row = append(row, lookupCell{t.column(name), event.String, cell})
		}
	}
	return t.add(cells[keyColumn], row)
}
