package parse

import (
	"bytes"
	"slices"
	"strings"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/component"
)

// Header tells a header row by its text, and not by its place, so that it is
// known in every file, stream and join of files alike.
func (p *csv) Header(row []byte) component.Header {
	row = bytes.TrimPrefix(row, []byte(byteOrderMark))
	var named, moved, strangers int
	for n, title := range p.titles {
		cell, rest, more := bytes.Cut(row, []byte(p.separator))
		if more != (n < len(p.titles)-1) {
			return component.NoHeader
		}
		row, cell = rest, bytes.Trim(cell, `" @`)
		names := func(title string) bool { return title != "" && sameTitle(cell, title) }
		switch {
		case names(title):
			named++
		case slices.ContainsFunc(p.titles, names):
			moved++
		case title == "":
		case bytes.ContainsAny(cell, digitBytes):
			return component.NoHeader
		case p.columns[n] != event.Timestamp: // which files call time, date and much else
			strangers++
		}
		if strangers > 1 {
			return component.NoHeader
		}
	}
	switch {
	case moved == 0 && strangers == 0 && named > 0:
		return component.MatchingHeader
	// One stranger may be the time's title, moved too.
	case moved > 0 && named+moved > 1 && (strangers == 0 || slices.Contains(p.columns, event.Timestamp)):
		return component.MisorderedHeader
	}
	return component.NoHeader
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
	return true
}

func titlesOf(names []string) (titles []string) {
	for _, name := range names {
		titles = append(titles, strings.Trim(name, " @"))
	}
	return titles
}

// Header is that of the first parser that knows the row for one.
func (parsers firstOf) Header(row []byte) component.Header {
	for _, p := range parsers {
		if headed, ok := p.(component.HeadedParser); ok {
			if h := headed.Header(row); h != component.NoHeader {
				return h
			}
		}
	}
	return component.NoHeader
}
