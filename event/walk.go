package event

// A Leaf is a key or a plain value at some depth of an Object or Array.
type Leaf struct {
	Item
	Start int // where Item.JSON begins
	Depth int // 1 for what stands directly in the Object or Array
	IsKey bool
}

// End returns the index after the leaf.
func (l Leaf) End() int { return l.Start + len(l.JSON) }

// A Walker goes once through an Object's or Array's bytes, however they nest.
type Walker struct {
	s         scanner
	at, depth int
}

// Walk returns a Walker at the start of an Object's or Array's bytes.
func Walk(nested []byte) Walker { return Walker{s: scanner{text: nested}} }

// Next returns the next key or plain value, if there is one.
func (w *Walker) Next() (Leaf, bool) {
	for ; uint(w.at) < uint(len(w.s.text)); w.at++ {
		switch w.s.text[w.at] {
		case '{', '[':
			w.depth++
		case '}', ']':
			w.depth--
		case ',', ':':
		default:
			return w.take()
		}
	}
	return Leaf{}, false
}

// Value returns, whole, the value of the key that Next just gave, and passes it.
func (w *Walker) Value() Leaf {
	w.at++
	value, _ := w.take()
	return value
}

func (w *Walker) take() (Leaf, bool) {
	start := w.at
	end, kind := w.s.pass(start)
	w.at = end
	if end < 0 {
		return Leaf{}, false
	}
	return Leaf{Item{kind, w.s.text[start:end]}, start, w.depth, w.s.at(end, ':')}, true
}
