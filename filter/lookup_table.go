package filter

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
)

// A lookupTable holds rows by key. A key that is an address block also finds every
// address in it.
type lookupTable struct {
	// columns are the names of the fields. A plain value's name is empty.
	columns []string
	rows    map[string]lookupRow
	blocks  map[netip.Prefix]lookupRow
	// lengths are those of the blocks, the longest first.
	lengths []int
}

// A lookupRow has only the cells that hold something.
type lookupRow []lookupCell

type lookupCell struct {
	column int
	kind   event.Kind
	text   string
}

// mostColumns refuses a table whose rows each have names of their own.
const mostColumns = 1000

func newLookupTable() *lookupTable {
	return &lookupTable{rows: map[string]lookupRow{}, blocks: map[netip.Prefix]lookupRow{}}
}

// column returns the position of a column, adding it if need be.
func (t *lookupTable) column(name string) int {
	at := slices.Index(t.columns, name)
	if at < 0 {
		at, t.columns = len(t.columns), append(t.columns, name)
	}
	return at
}

func (t *lookupTable) add(key string, row lookupRow) error {
	if earlier, repeated := t.rows[key]; repeated && !slices.Equal(earlier, row) {
		return errors.New("an earlier row has the same key and other values; keep one of them")
	}
	if len(t.columns) > mostColumns {
		return fmt.Errorf("the rows have more than %d different fields", mostColumns)
	}
	t.rows[key] = row
	if !strings.Contains(key, "/") {
		return nil
	}
	if block, err := netip.ParsePrefix(key); err == nil {
		t.blocks[block.Masked()] = row
		if at, known := slices.BinarySearchFunc(t.lengths, block.Bits(), func(a, b int) int { return b - a }); !known {
			t.lengths = slices.Insert(t.lengths, at, block.Bits())
		}
	}
	return nil
}

// find returns the row with this very key, or else that of the smallest block around it.
func (t *lookupTable) find(key []byte) (row lookupRow, found bool) {
	row, found = t.rows[string(key)]
	if found || len(t.blocks) == 0 {
		return row, found
	}
	address, isAddress := parseAddress(key)
	for i := 0; isAddress && !found && i < len(t.lengths); i++ {
		block, _ := address.Prefix(t.lengths[i]) // too long a one gives no block
		row, found = t.blocks[block]
	}
	return row, found
}

// rowOf makes a row of an object's members, or of any other value by itself.
func (t *lookupTable) rowOf(value event.Item) (row lookupRow) {
	switch value.Kind {
	case event.Null:
	case event.Object:
		for name, member := range event.Members(value.JSON) {
			if member.Kind != event.Null && len(t.columns) <= mostColumns {
				row = append(row, lookupCell{t.column(string(name)), member.Kind, string(member.Text())})
			}
		}
	default:
		row = lookupRow{{t.column(""), value.Kind, string(value.Text())}}
	}
	return row
}

// defaultRow returns the row for other keys. Where the rows are fields, a plain value
// stands for each of them.
func (t *lookupTable) defaultRow(value *option.Node) (row lookupRow) {
	if value == nil {
		return nil
	}
	for item := range event.Elements(append(value.AppendJSON([]byte{'['}), ']')) {
		if item.Kind == event.Object || len(t.columns) == 0 || slices.Contains(t.columns, "") {
			return t.rowOf(item)
		}
		for column := range t.columns {
			row = append(row, lookupCell{column, item.Kind, string(item.Text())})
		}
	}
	return row
}

// fields returns the field for each column.
func (t *lookupTable) fields(target fieldName) ([]event.Ref, error) {
	fields := []event.Ref{}
	for _, name := range t.columns {
		switch {
		case target == "" && name == "":
			return nil, errors.New("the table has plain values, so the rule needs a `target` for them")
		case target == "":
			fields = append(fields, event.NewRef(name).Exact())
		case name == "":
			fields = append(fields, target.ref())
		default:
			fields = append(fields, event.RefOf(slices.Concat(target.ref().Parts(), event.NewRef(name).Exact().Parts())...))
		}
	}
	return fields, nil
}
