package timestamp

func isDigit(c byte) bool   { return c-'0' <= 9 }
func isCapital(c byte) bool { return c-'A' < 26 }
func isLetter(c byte) bool  { return isCapital(c &^ 0x20) }
func isBlank(c byte) bool   { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

// at reports whether text has c at i.
func at(text []byte, i int, c byte) bool { return uint(i) < uint(len(text)) && text[i] == c }

// skip returns the index of the first byte from i on that is not in a class.
func skip(in func(byte) bool, text []byte, i int) int {
	for uint(i) < uint(len(text)) && in(text[i]) {
		i++
	}
	return i
}

// scanRun reads one or more bytes of a class.
func scanRun(in func(byte) bool, text []byte, i int) ([]byte, int) {
	if end := skip(in, text, i); end > i {
		return text[i:end], end
	}
	return nil, -1
}

// ScanNumber reads from fewest to most digits. Its end is -1 if there are too
// few, or if i is.
func ScanNumber(text []byte, i, fewest, most int) (n, end int) {
	for end = i; uint(end) < uint(len(text)) && end < i+most && isDigit(text[end]); end++ {
		n = n*10 + int(text[end]-'0')
	}
	if end < i+fewest {
		return 0, -1
	}
	return n, end
}
