package filter

import (
	"math"
	"strconv"

	"github.com/skidway/skidway/event"
)

// This file works out the fields of a summary.

// A column is one field of a summary.
type column struct {
	target, source event.Ref
	function       function
	failure        string
}

type function int

const (
	countOf function = iota
	sumOf
	minOf
	maxOf
	firstOf
	lastOf
	listOf
)

var functionNames = []string{"count", "sum", "min", "max", "first", "last", "list"}

// accepts is false if the event has a value that the column's function cannot take.
func (c *column) accepts(e event.Event) bool {
	if c.function != sumOf && c.function != minOf && c.function != maxOf {
		return true
	}
	kind, text, exists := c.source.Get(e)
	if !exists || kind == event.Null {
		return true
	}
	if _, isNumber := parseDecimal(text); isNumber || c.function == sumOf {
		_, err := strconv.ParseFloat(string(text), 64)
		return isNumber && err == nil
	}
	_, isTime := parseInstant(text)
	return isTime
}

// A heldValue is a copy of a value, and the hashes that redact rules have put in it.
type heldValue struct {
	kind         event.Kind
	text, hashes []byte
}

// hold replaces the value, and returns by how many bytes it has grown.
func (v *heldValue) hold(run *Run, kind event.Kind, text []byte) int {
	before := v.size()
	v.kind, v.text = kind, append(v.text[:0], text...)
	v.hashes = appendHashes(v.hashes[:0], text, run.made, run.pass.hashed)
	return v.size() - before
}

func (v *heldValue) size() int { return len(v.text) + len(v.hashes) }

// totals is what the columns have made of some events.
type totals struct {
	events int64
	cells  []cell // by column
}

type cell struct {
	isSet bool
	// A sum is whole plus fraction, so that whole numbers stay exact.
	whole    int64
	fraction float64
	// A list's text is its elements, each followed by a comma.
	heldValue
}

// reset empties t, and keeps the room of short values.
func (t *totals) reset() {
	const mostKept = 256
	t.events = 0
	for i := range t.cells {
		text := t.cells[i].text
		t.cells[i] = cell{}
		if cap(text) <= mostKept {
			t.cells[i].text = text[:0]
		}
	}
}

func (t *totals) size() (size int) {
	for i := range t.cells {
		size += t.cells[i].size()
	}
	return size
}

// add adds an event that every column accepts, and returns by how many bytes t has grown.
func (t *totals) add(run *Run, columns []column, e event.Event) (grown int) {
	if t.cells == nil {
		t.cells = make([]cell, len(columns))
	}
	t.events++
	for i := range columns {
		c, own := &columns[i], &t.cells[i]
		if c.function == countOf {
			continue
		}
		kind, text, exists := c.source.Get(e)
		switch {
		case !exists || kind == event.Null:
			continue
		case c.function == sumOf:
			own.addNumber(text)
		case c.function == listOf:
			grown -= own.size()
			own.text = append(event.AppendJSONValue(own.text, kind, text), ',')
			own.hashes = appendHashes(own.hashes, text, run.made, run.pass.hashed)
			grown += own.size()
		case own.givesWayTo(c.function, text):
			grown += own.hold(run, kind, text)
		}
		own.isSet = true
	}
	return grown
}

// givesWayTo reports whether a later value replaces the cell's.
func (c *cell) givesWayTo(f function, later []byte) bool {
	if !c.isSet || f == lastOf || f == firstOf {
		return !c.isSet || f == lastOf
	}
	order, _ := compareValues(later, c.text)
	return order < 0 && f == minOf || order > 0 && f == maxOf
}

func (c *cell) addNumber(text []byte) {
	if whole, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		c.addWhole(whole)
		return
	}
	fraction, _ := strconv.ParseFloat(string(text), 64) // accepts has checked it
	c.addFraction(fraction)
}

// addFraction stops short of infinity, since one of each sign would add up to no number.
func (c *cell) addFraction(n float64) {
	c.fraction = max(-math.MaxFloat64, min(c.fraction+n, math.MaxFloat64))
}

func (c *cell) addWhole(n int64) {
	if sum := c.whole + n; (sum > c.whole) == (n > 0) {
		c.whole = sum
	} else { // it would wrap
		c.fraction += float64(n)
	}
}

// merge adds the totals of later events, which it only reads.
func (t *totals) merge(columns []column, later *totals) {
	if t.cells == nil {
		t.cells = make([]cell, len(columns))
	}
	t.events += later.events
	for i := range later.cells {
		own, other := &t.cells[i], &later.cells[i]
		switch f := columns[i].function; {
		case !other.isSet:
			continue
		case f == sumOf:
			own.addWhole(other.whole)
			own.addFraction(other.fraction)
		case f == listOf:
			own.text, own.hashes = append(own.text, other.text...), append(own.hashes, other.hashes...)
		case own.givesWayTo(f, other.text):
			own.kind, own.text, own.hashes = other.kind, append(reused(own.text, other.text), other.text...), other.hashes
		}
		own.isSet = true
	}
}

// reused returns old emptied, unless it has far more room than the next value needs.
func reused(old, next []byte) []byte {
	if cap(old) > 2*len(next) {
		return nil
	}
	return old[:0]
}

// write sets the columns' fields in e, and appends their hashes.
func (t *totals) write(e event.Event, columns []column, hashes []byte) []byte {
	b := e.Batch()
	for i := range columns {
		c, own := &columns[i], &t.cells[i]
		hashes = append(hashes, own.hashes...)
		switch {
		case c.function == countOf:
			c.target.Set(e, b.Commit(event.Number, strconv.AppendInt(b.Arena(), t.events, 10)))
		case c.function == sumOf:
			c.target.Set(e, own.putSum(b))
		case c.function == listOf:
			c.target.Set(e, b.Commit(event.Array, event.CloseJSON(append(append(b.Arena(), '['), own.text...), ']')))
		case own.isSet:
			c.target.Set(e, b.Put(own.kind, own.text))
		}
	}
	return hashes
}

func (c *cell) putSum(b *event.Batch) event.Value {
	if c.fraction == 0 {
		return b.Commit(event.Number, strconv.AppendInt(b.Arena(), c.whole, 10))
	}
	// The digits past 15 are only the error of adding binary fractions.
	const soundDigits = 15
	const largest = 1.79769313486231e308
	sum := max(-largest, min(float64(c.whole)+c.fraction, largest))
	return b.Commit(event.Number, strconv.AppendFloat(b.Arena(), sum, 'g', soundDigits, 64))
}
