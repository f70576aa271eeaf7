package event

import "slices"

// Lines of text seldom repeat whole, but their first words, such as a host or a
// level, often do, and so does what follows those. So a key's distinct values may
// be cut into pieces, with a column for each.
const (
	mostPieces = 16
	// leastToCut is the fewest values that repay the extra columns.
	leastToCut = 64
	// sampleSize is how many values the choice is made from.
	sampleSize = 256
	// choiceCost is what it costs to say which value comes next, counted in bytes
	// of text before compression.
	choiceCost = 16
)

// pieces writes the distinct values of a key, which lie in text.
func (w *columnWriter) pieces(text []byte) {
	count := 1
	if len(w.distinct) >= leastToCut {
		count = bestPieces(text, w.distinct[:min(len(w.distinct), sampleSize)])
	}
	w.body = append(w.body, byte(count))
	if count == 1 {
		w.values(text)
		return
	}
	c := cutter{text, slices.Clone(w.distinct)}
	for _, v := range c.rests {
		w.repeated += int(v.Len) // a reader has to join it
	}
	for range count - 1 {
		w.column(text, len(c.rests), c.word)
	}
	w.column(text, len(c.rests), c.rest)
}

// bestPieces returns the number of pieces in which the values seem smallest.
func bestPieces(text []byte, values []Value) int {
	var trial columnWriter
	cost := func(value func(i int) Value) (bytes int) {
		trial.body = trial.body[:0]
		changes := trial.references(text, len(values), value)
		for _, v := range trial.distinct {
			bytes += int(v.Len)
		}
		return bytes + changes*choiceCost
	}
	c := cutter{text, slices.Clone(values)}
	// The estimate is rough, so a small gain is no reason to cut.
	best, least, words := 1, cost(c.rest)*9/10, 0
	for count := 2; count <= mostPieces && words < least; count++ {
		words += cost(c.word)
		if total := words + cost(c.rest); total < least {
			best, least = count, total
		}
	}
	return best
}

// A cutter takes words off the front of some values.
type cutter struct {
	text  []byte
	rests []Value
}

func (c cutter) rest(i int) Value { return c.rests[i] }

// word cuts off the next word of value i, with the spaces after it. What is in
// quotes is one word.
func (c cutter) word(i int) Value {
	rest := &c.rests[i]
	data, size, quoted := c.text[rest.Off:rest.Off+rest.Len], 0, false
	for ; size < len(data) && (quoted || data[size] != ' '); size++ {
		if data[size] == '"' {
			quoted = !quoted
		}
	}
	for size < len(data) && data[size] == ' ' {
		size++
	}
	word := rest.Slice(0, size)
	*rest = rest.Slice(size, len(data))
	return word
}
