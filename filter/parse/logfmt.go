package parse

import "github.com/skidway/skidway/event"

// logfmt reads key=value pairs. A key on its own is true.
type logfmt struct{}

func (logfmt) Parse(e event.Event, text event.Value) bool {
	var r record
	r.open(e, text)
	r.skipByteOrderMark()
	pairs, flags, startsWithPair := 0, 0, false
	reader := pairReader{text: r.text, separator: blanks}
	for i := blanks.skip(r.text, 0); i < len(r.text); {
		p, next, ok := reader.next(i)
		if !ok {
			return r.reject()
		}
		key := r.batch.KeyOf(r.bytes(p.key))
		if p.isFlag {
			e.Append(key, r.batch.Const(trueText).As(event.Bool))
			flags++
		} else {
			e.Append(key, r.pairValue(p))
			startsWithPair = startsWithPair || flags == 0
			pairs++
		}
		// Prose is turned away before its every word becomes a key of the batch.
		i = next
		if !startsWithPair && flags > mostLeadingFlags {
			return r.reject()
		}
	}
	if !startsWithPair && pairs <= flags {
		return r.reject()
	}
	return r.acceptAsLists()
}

const mostLeadingFlags = 1
