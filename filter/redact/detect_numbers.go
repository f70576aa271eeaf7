package redact

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"net/netip"
)

const (
	fewestCardDigits = 13
	mostCardDigits   = 19
)

var (
	cardChar      = classOf(digitChars + " -+")
	cardSeparator = classOf(" -+") // + is a space in a query string
)

// findCards finds payment card numbers, in one piece or in groups. Any 13
// bytes hold one of the 8-byte words that start 6 apart, so it looks closer
// only where such a word has nothing but digits and punctuation.
func findCards(found []span, text []byte) []span {
	for i := nextCardWord(text, cardStride-1); i >= 0; {
		start, end := i, cardChar.skip(text, i)
		for cardChar.at(text, start-1) {
			start--
		}
		for end-start >= fewestCardDigits {
			if last := cardEnd(text, start); last > 0 {
				found, start = append(found, span{start: start, end: last}), last
			}
			start = cardSeparator.skip(text, digit.skip(text, start))
		}
		i = nextCardWord(text, end+cardStride-1)
	}
	return found
}

const cardStride = fewestCardDigits - 8 + 1

func nextCardWord(text []byte, i int) int {
	for ; i <= len(text)-8; i += cardStride {
		if isCardWord(text[i : i+8 : i+8]) {
			return i
		}
	}
	return -1
}

func isCardWord(eight []byte) bool {
	const ones = 0x0101010101010101
	word := binary.LittleEndian.Uint64(eight)
	notPunctuation := word&(0xE0*ones) ^ 0x20*ones
	// These are the dots, slashes and colons of addresses and times.
	pastNine := (word&(0x0F*ones) + 6*ones) & (word | word<<3&(word<<2)) & (0x10 * ones)
	return notPunctuation|pastNine == 0
}

// mayHoldCard reports whether a long text has 13 digits and separators in a row.
// Those would hold one of the pairs of bytes that start 12 apart, and 6 more
// bytes on one side of it. Few pairs fit, and they are picked without a branch.
func mayHoldCard(text []byte) bool {
	const stride, reach = fewestCardDigits - 1, 6
	for first := stride - 1; first+1 < len(text); first += 64 * stride {
		var pairs uint64
		for i, n := first, 0; n < 64 && i+1 < len(text); i, n = i+stride, n+1 {
			pairs |= uint64(cardBit[text[i]]&cardBit[text[i+1]]) << n
		}
		for ; pairs != 0; pairs &= pairs - 1 {
			at := first + stride*bits.TrailingZeros64(pairs)
			if !isCardWord(text[at-reach:]) && (at+8 > len(text) || !isCardWord(text[at:])) {
				continue
			}
			start := at
			for cardChar.at(text, start-1) {
				start--
			}
			if cardChar.skip(text, at)-start >= fewestCardDigits {
				return true
			}
		}
	}
	return false
}

var cardBit = func() (table [256]uint8) {
	for c, is := range cardChar {
		if is {
			table[c] = 1
		}
	}
	return table
}()

// cardEnd returns the end of the longest card number at start, or -1.
func cardEnd(text []byte, start int) int {
	isFraction := has(text, start-1, ".") && digit.at(text, start-2)
	if isFraction || inHexadecimal(text, start-1, -1) {
		return -1
	}
	var room [mostCardDigits]byte
	digits, best := room[:0], -1
	for i := start; ; i++ {
		group := text[i:digit.skip(text, i)]
		if len(group) == 0 || len(digits)+len(group) > mostCardDigits {
			return best
		}
		digits, i = append(digits, group...), i+len(group)
		if isCardNumber(digits) && !inHexadecimal(text, i, 1) {
			best = i
		}
		if len(group) < 4 || len(group) > 6 || !cardSeparator.at(text, i) {
			return best
		}
	}
}

// inHexadecimal reports whether the word that goes on at i, in the direction of
// step, is hexadecimal: digits inside a trace id or a hash are no card number.
func inHexadecimal(text []byte, i, step int) bool {
	const enough = 8
	n := 0
	for ; n < enough && hexDigit.at(text, i); i += step {
		n++
	}
	return n == enough || n > 0 && !letter.at(text, i)
}

// isCardNumber checks the issuer's range, the length, and the Luhn digit.
func isCardNumber(digits []byte) bool {
	n := len(digits)
	if n < fewestCardDigits {
		return false
	}
	switch digits[0] {
	case '2':
		if n < 16 || digits[1] < '2' || digits[1] > '7' {
			return false
		}
	case '3', '4', '5', '6':
	default:
		return false
	}
	sum := 0
	for i, c := range digits {
		d := int(c - '0')
		if (n-i)%2 == 0 {
			d = 2*d%10 + d/5
		}
		sum += d
	}
	return sum%10 == 0
}

func findAddresses(found []span, text []byte) []span { return findIPv6(findIPv4(found, text), text) }

func findIPv4(found []span, text []byte) []span {
	for start := digit.seek(text, 0); start < len(text); {
		end := ipv4End(text, start)
		// As in v1.2.3.4 and Chrome/120.0.0.0.
		isVersion := has(text, start-1, "v") && !letter.at(text, start-2) ||
			has(text, start-1, "/") && letter.at(text, start-2) && has(text, end-len(".0.0.0"), ".0.0.0")
		if end > 0 && !isVersion {
			found = append(found, span{start: start, end: end})
		}
		start = digit.seek(text, max(end, digit.skip(text, start)))
	}
	return found
}

func ipv4End(text []byte, i int) int {
	for part := 1; ; part++ {
		end := digit.skip(text, i)
		switch size := end - i; {
		case size == 0 || size > 3 || size == 3 && string(text[i:end]) > "255":
			return -1
		case part == 4:
			return end
		case !has(text, end, "."):
			return -1
		}
		i = end + 1
	}
}

var ipv6Char = classOf(hexChars + ":.")

func findIPv6(found []span, text []byte) []span {
	for end := 0; ; {
		size := bytes.IndexByte(text[end:], ':')
		if size < 0 {
			return found
		}
		colon := end + size
		start := colon
		for hexDigit.at(text, start-1) {
			start--
		}
		end = ipv6Char.skip(text, colon)
		if wordChar.at(text, start-1) || colon-start > 4 || start == colon && !has(text, colon, "::") {
			start = colon + 1 // a label, as in src:2001:db8::1
		}
		run := bytes.TrimRight(text[start:end], ".")
		if !isIPv6(run) || wordChar.at(text, start+len(run)) { // perhaps a port or a word follows
			run = run[:max(0, bytes.LastIndexAny(run, ":."))]
		}
		if isIPv6(run) {
			found = append(found, span{start: start, end: start + len(run)})
		}
	}
}

func isIPv6(text []byte) bool {
	const longest, fewestColons = 45, 6
	if len(text) > longest || digit.seek(text, 0) == len(text) ||
		!bytes.Contains(text, []byte("::")) && bytes.Count(text, []byte(":")) < fewestColons {
		return false
	}
	_, err := netip.ParseAddr(string(text))
	return err == nil
}
