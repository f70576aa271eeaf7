package top

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/mattn/go-runewidth"
	"github.com/skidway/skidway/component/diagnosis"
	"github.com/skidway/skidway/internal/logging"
)

// A tone is how text looks. The later, the more alarming.
type tone int

const (
	plain tone = iota
	faint
	strong
	header
	good
	warning
	bad
)

// A warning is orange, since yellow cannot be read on a light background.
var toneCodes = [...]string{faint: "2", strong: "1", header: "7", good: "32", warning: "1;38;5;172", bad: "1;31"}

type cell struct {
	text string
	tone tone
}

// A page gathers lines that are no wider than it.
type page struct {
	width  int
	colour bool
	lines  []string
}

func (p *page) line(cells ...cell) {
	var line strings.Builder
	room := p.width
	for _, c := range cells {
		text := runewidth.Truncate(logging.Printable(c.text), room, "")
		room -= runewidth.StringWidth(text)
		if p.colour && c.tone != plain {
			text = "\x1b[" + toneCodes[c.tone] + "m" + text + "\x1b[m"
		}
		line.WriteString(text)
	}
	p.lines = append(p.lines, strings.TrimRight(line.String(), " "))
}

// paragraph wraps body, so that no part of a cause is hidden.
func (p *page) paragraph(lead, body cell) {
	room := max(p.width-len(lead.text), 10)
	for rest := logging.Printable(body.text); rest != ""; lead.text = strings.Repeat(" ", len(lead.text)) {
		part := runewidth.Truncate(rest, room, "")
		if space := strings.LastIndexByte(part, ' '); len(part) < len(rest) && space > 0 {
			part = part[:space]
		}
		p.line(lead, cell{part, body.tone})
		rest = strings.TrimLeft(rest[len(part):], " ")
	}
}

type column struct {
	right, optional bool
	index, width    int
}

type table struct {
	columns []column
	rows    [][]cell // the headings first
}

const (
	gap = 2
	// Columns start this wide, so that they keep still as figures change.
	nameWidth, figureWidth = 10, 6
)

// newTable takes headings. One that starts with > is aligned right, and one
// that ends with ? is left out where there is no room.
func newTable(headings ...string) table {
	t := table{rows: [][]cell{nil}}
	for i, heading := range headings {
		heading, right := strings.CutPrefix(heading, ">")
		heading, optional := strings.CutSuffix(heading, "?")
		t.columns, t.rows[0] = append(t.columns, column{right, optional, i, max(len(heading), figureWidth)}), append(t.rows[0], cell{heading, header})
	}
	t.columns[0].width = nameWidth
	return t
}

// add takes a row, which may be short.
func (t *table) add(cells ...cell) {
	for i, c := range cells {
		t.columns[i].width = max(t.columns[i].width, runewidth.StringWidth(c.text))
	}
	t.rows = append(t.rows, append(cells, make([]cell, len(t.columns)-len(cells))...))
}

// fit drops optional columns from the right, and then shortens the names.
func (t table) fit(width int) []column {
	columns, excess := slices.Clone(t.columns), -gap-width
	for _, c := range columns {
		excess += c.width + gap
	}
	for i, c := range slices.Backward(t.columns) {
		if c.optional && excess > 0 {
			columns, excess = slices.Delete(columns, i, i+1), excess-c.width-gap
		}
	}
	columns[0].width = max(columns[0].width-max(excess, 0), nameWidth)
	return columns
}

func (p *page) table(t table) {
	if len(t.rows) == 1 {
		return
	}
	p.line()
	columns := t.fit(p.width)
	for i, row := range t.rows {
		var cells []cell
		for _, col := range columns {
			c := row[col.index]
			c.text = runewidth.Truncate(c.text, col.width, "~")
			if col.right {
				c.text = runewidth.FillLeft(c.text, col.width)
			}
			c.text = runewidth.FillRight(c.text, col.width+gap)
			cells = append(cells, c)
		}
		if i == 0 {
			cells = append(cells, cell{strings.Repeat(" ", p.width), header})
		}
		p.line(cells...)
	}
}

var severityTones = map[diagnosis.Severity]tone{diagnosis.Note: faint, diagnosis.Warning: warning, diagnosis.Critical: bad}

// stateOf takes a finding without a severity for none at all.
func stateOf(f diagnosis.Finding) cell {
	if f.Severity == "" {
		return cell{"ok", good}
	}
	return cell{f.State, severityTones[f.Severity]}
}

// gone is the one finding that is left when nothing answers.
func gone(summary string, cause error) []diagnosis.Finding {
	return []diagnosis.Finding{{State: "GONE", Severity: diagnosis.Critical, Summary: summary, Causes: []string{cause.Error()}}}
}

// findings writes the verdict, and then each finding with its causes.
func (p *page) findings(all []diagnosis.Finding, title, details string) {
	verdict := cell{"all is well", good}
	if problems := len(slices.DeleteFunc(slices.Clone(all), func(f diagnosis.Finding) bool { return !f.IsProblem() })); problems > 0 {
		verdict = cell{fmt.Sprint(problems, " ", english.PluralWord(problems, "problem", "")), stateOf(all[0]).tone}
	}
	p.line(verdict, cell{"   " + title, strong}, cell{"   " + details, faint})
	if len(all) > 0 {
		p.line()
	}
	for _, f := range all {
		p.paragraph(cell{fmt.Sprintf("%-6s ", f.State), stateOf(f).tone}, cell{f.Summary, strong})
		for _, cause := range f.Causes {
			p.paragraph(cell{text: "       "}, cell{text: cause})
		}
	}
}
