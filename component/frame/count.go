package frame

// MaxCount is the largest length believed. A larger number is a line's text,
// so that one bad frame cannot swallow the rest of a stream.
const MaxCount = 64 << 20

// longestHead is the most bytes needed to judge a length.
const longestHead = len("67108864 <191>")

// A count is what the start of a record says about its length.
type count struct {
	kind countKind
	// prefix is the size of the digits and space; end is that of the whole frame.
	prefix, end int
}

type countKind uint8

const (
	undecided countKind = iota
	absent
	certain
	// likely is a number with no PRI after it, from a sender that counts. It is
	// a length only if it leads, within the line, to the next one or to a pause.
	likely
)

// ExpectCounts tells a Syslog splitter that the stream should be counted from
// its first message, as over TLS.
func (s *Splitter) ExpectCounts() { s.counted = true }

func (s *Splitter) readCount() {
	head := s.chunk
	if s.seen > 0 {
		var joined [2 * longestHead]byte
		head = append(append(joined[:0], s.held...), head[:min(len(head), longestHead)]...)
	}
	s.count = parseCount(head)
	if s.count.kind != certain || !s.nulls {
		return
	}
	// In syslog a line may start with a number too.
	switch size := priSize(head[s.count.prefix:min(len(head), s.count.end)]); {
	case size > 0:
	case size == 0 && len(head) < s.count.end:
		s.count.kind = undecided
	case s.counted:
		s.count.kind = likely
	default:
		s.count.kind = absent
	}
}

func parseCount(head []byte) count {
	length := 0
	for i, c := range head {
		if c == ' ' && i > 0 {
			return count{certain, i + 1, i + 1 + length}
		}
		length = 10*length + int(c-'0')
		if !isDigit(c) || length == 0 || length > MaxCount {
			return count{kind: absent}
		}
	}
	return count{kind: undecided}
}

// priSize returns the size of the <PRI> that starts text: 0 if text is too
// short to tell, and -1 if there is none.
func priSize(text []byte) int {
	for i, c := range text {
		switch {
		case c == '>' && i > 1:
			return i + 1
		case i == 0 && c != '<', i > 0 && !isDigit(c), i > 3:
			return -1
		}
	}
	return 0
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
