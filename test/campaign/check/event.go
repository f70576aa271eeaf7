package check

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"
)

const (
	// Secret is planted in some events, in a field that a rule redacts.
	Secret = "hunter2-planted"
	// Mark comes before an event's number, wherever its text is.
	Mark = "campaign event #"
	// FilterMark is the member that the external filter adds.
	FilterMark = `,"seen":true`

	opening  = `{"@timestamp":"2026-01-02T03:04:05Z","@source":"test","message":"` + Mark
	idMember = `,"id":"`
)

var padding = strings.Repeat("the quick brown fox jumps over the lazy dog ", 1000)

// scramble is SplitMix64. Everything about an event follows from its number, so
// nothing that was sent needs keeping.
func scramble(n int) uint64 {
	z := uint64(n+1) * 0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

func filtered(n int) bool { return scramble(n)%1009 == 0 }

// AppendLine appends event n as a source sends it.
func AppendLine(dst []byte, n int) []byte { return append(appendMembers(dst, n, Secret), "}\n"...) }

// appendDelivered appends event n as it must arrive, up to its id.
func appendDelivered(dst []byte, n int) []byte {
	dst = appendMembers(dst, n, "[REDACTED]")
	if filtered(n) {
		dst = append(dst, FilterMark...)
	}
	return dst
}

func appendMembers(dst []byte, n int, password string) []byte {
	noise := scramble(n)
	dst = append(strconv.AppendInt(append(dst, opening...), int64(n), 10), ' ')
	var raw [4]byte
	binary.BigEndian.PutUint32(raw[:], uint32(noise>>32))
	length := noise % 23
	if noise%50021 == 0 {
		length = noise % uint64(len(padding))
	}
	dst = append(append(hex.AppendEncode(dst, raw[:]), padding[:length]...), '"')
	if noise%17 == 0 {
		dst = append(append(append(dst, `,"password":"`...), password...), '"')
	}
	if filtered(n) {
		dst = append(dst, `,"ask":true`...)
	}
	return dst
}

// Numbers returns the number of each event whose text is in b.
func Numbers(b []byte) (numbers []int) {
	for _, rest := range bytes.Split(b, []byte(Mark))[1:] {
		if n, ok := leadingNumber(rest); ok {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// numberOf returns the number of the event that a line claims to be.
func numberOf(line []byte) (n int, ok bool) {
	return leadingNumber(line[min(len(opening), len(line)):])
}

func leadingNumber(b []byte) (n int, ok bool) {
	for i, c := range b[:min(len(b), 15)] {
		if c < '0' || c > '9' {
			return n, i > 0
		}
		n = n*10 + int(c-'0')
	}
	return 0, false
}

// fingerprint folds the id that ends a line into 64 bits, never 0. Ids that
// count up keep doing so, which makes them quick to sort.
func fingerprint(tail []byte) (uint64, bool) {
	tail, opens := bytes.CutPrefix(tail, []byte(idMember))
	digits, closes := bytes.CutSuffix(tail, []byte(`"}`))
	var id [16]byte
	if !opens || !closes || len(digits) != 2*len(id) {
		return 0, false
	}
	_, err := hex.Decode(id[:], digits)
	return max(scramble(int(binary.BigEndian.Uint64(id[:])))+binary.BigEndian.Uint64(id[8:]), 1), err == nil
}
