package parse

import (
	"bytes"
	"slices"
	"strings"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/internal/cache"
)

// headed is a list of parsers with csv among them. It remembers the sources
// whose header row has the columns in another order, or spaces before them.
type headed struct {
	firstOf
	usual    component.Parser // firstOf, made an interface once
	bySource cache.Cache[component.Parser]
}

// mostSources is how many of the latest are sure to be remembered.
const mostSources = 1 << 14

func (h *headed) Header(source string, row []byte) (kind component.Header) {
	row = bytes.TrimPrefix(row, []byte(byteOrderMark))
	for i, p := range h.firstOf {
		table, ok := p.(*csv)
		if !ok {
			continue
		}
		if has(row, 0, "sep=") && string(row[len("sep="):]) == table.separator { // a hint for Excel
			return component.MatchingHeader
		}
		switch isHeader, moved := table.header(row); {
		case moved:
			reordered := table.reordered(row)
			h.remember(source, i, reordered)
			if reordered.columns == nil {
				return component.ForeignHeader
			}
			return component.MatchingHeader
		case isHeader && table.isSpaced(row):
			spaced := *table
			spaced.spaced = true
			h.remember(source, i, &spaced)
			return component.MatchingHeader
		case isHeader:
			h.bySource.Delete([]byte(source))
			return component.MatchingHeader
		case table.isForeign(row):
			kind = component.ForeignHeader
			// The rows under it must fail, rather than fill the wrong fields.
			strict := *h.For(source).(firstOf)[i].(*csv)
			strict.ragged = false
			if !table.agreesWithOrder(row, strict.columns) {
				strict.columns = nil
			}
			h.remember(source, i, &strict)
		}
	}
	return kind
}

// remember has a source read with p in the place of the parser at i.
func (h *headed) remember(source string, i int, p component.Parser) {
	h.bySource.Put([]byte(source), slices.Replace(slices.Clone(h.For(source).(firstOf)), i, i+1, p))
}

func (h *headed) For(source string) component.Parser {
	if p, known := h.bySource.Get([]byte(source)); known {
		return p
	}
	return h.usual
}

const aroundTitle = `" @`

// header tells a header row by its text, and not by its place, so that it is
// known in every file, stream and join of files alike.
func (p *csv) header(row []byte) (isHeader, reordered bool) {
	var named, moved, strangers, n int
	more := true
	for ; more && n < len(p.titles); n++ {
		var cell []byte
		cell, row, more = p.cutTitle(row)
		switch title := p.titles[n]; {
		case sameTitle(cell, title):
			named++
		case p.columnOf(cell) >= 0:
			moved++
		case title == "":
		case bytes.ContainsAny(cell, digitBytes):
			return false, false
		case p.columns[n] != event.Timestamp: // which files call time, date and much else
			strangers++
		}
		if strangers > 1 {
			return false, false
		}
	}
	if more || n < len(p.titles) {
		isHeader = p.ragged && named+moved > 1 && strangers == 0
		return isHeader, isHeader && moved > 0
	}
	// One stranger may be the time's title, moved too.
	reordered = moved > 0 && named+moved > 1 && (strangers == 0 || slices.Contains(p.columns, event.Timestamp))
	return reordered || moved == 0 && strangers == 0 && named > 0, reordered
}

// cutTitle takes the first cell off what may be a header row.
func (p *csv) cutTitle(row []byte) (title, rest []byte, more bool) {
	content, _, end := p.cellAt(row, 0)
	title = bytes.Trim(row[content.from:content.to], aroundTitle)
	if end < 0 || end == len(row) {
		return title, nil, false
	}
	return title, row[end+len(p.separator):], true
}

// isSpaced reports whether a header row has a space after each separator.
func (p *csv) isSpaced(row []byte) bool {
	count := bytes.Count(row, []byte(p.separator))
	return count > 0 && bytes.Count(row, []byte(p.separator+" ")) == count
}

func (p *csv) columnOf(cell []byte) int {
	return slices.IndexFunc(p.titles, func(title string) bool { return sameTitle(cell, title) })
}

// reordered returns p with its columns in a header row's order. If a column's
// place is in doubt it has none, and so parses nothing.
func (p *csv) reordered(row []byte) *csv {
	under := new(*p)
	under.columns, under.spaced = nil, p.isSpaced(row)
	var strangers []int
	for more := true; more && len(under.columns) < len(p.columns); {
		var cell []byte
		cell, row, more = p.cutTitle(row)
		if n := p.columnOf(cell); n >= 0 {
			under.columns = append(under.columns, p.columns[n])
		} else {
			strangers, under.columns = append(strangers, len(under.columns)), append(under.columns, skippedColumn)
		}
	}
	if len(strangers) == 1 && slices.Contains(p.columns, event.Timestamp) && !slices.Contains(under.columns, event.Timestamp) {
		under.columns[strangers[0]] = event.Timestamp
	}
	if slices.ContainsFunc(p.columns, func(name event.Name) bool { return name != skippedColumn && !slices.Contains(under.columns, name) }) {
		under.columns, under.ragged = nil, false
	}
	return under
}

// isForeign reports whether a row has no digit and names two of
// the columns: it is the header of a file in another layout.
func (p *csv) isForeign(row []byte) bool {
	if bytes.ContainsAny(row, digitBytes) {
		return false
	}
	named := 0
	for cell := range bytes.FieldsFuncSeq(row, func(r rune) bool { return strings.ContainsRune(",;|\t", r) }) {
		if p.columnOf(bytes.Trim(cell, aroundTitle)) >= 0 {
			named++
		}
	}
	return named > 1 && !p.isFullRow(row)
}

// agreesWithOrder reports whether each title in a row stands where order has its column.
func (p *csv) agreesWithOrder(row []byte, order []event.Name) bool {
	for _, column := range order {
		var cell []byte
		cell, row, _ = p.cutTitle(row)
		if n := p.columnOf(cell); n >= 0 && p.columns[n] != column {
			return false
		}
	}
	return true
}

// isFullRow reports whether a row has a cell for each column, and no cell is a title.
// Any titles within its cells are then only words.
func (p *csv) isFullRow(row []byte) bool {
	cells := 0
	for more := true; more; cells++ {
		var cell []byte
		cell, row, more = p.cutTitle(row)
		if p.columnOf(cell) >= 0 {
			return false
		}
	}
	return cells >= len(p.titles)
}

// sameTitle compares in any case, and lets a space or a dash stand for "_".
func sameTitle(cell []byte, title string) bool {
	if len(cell) != len(title) {
		return false
	}
	for i, c := range cell {
		t := title[i]
		if same := c == t || letters[c] && c^t == 'a'-'A' || t == '_' && (c == ' ' || c == '-'); !same {
			return false
		}
	}
	return title != ""
}

func titlesOf(names []string) (titles []string) {
	for _, name := range names {
		titles = append(titles, strings.Trim(name, " @"))
	}
	return titles
}
