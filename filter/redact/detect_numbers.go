package redact

import (
	"bytes"
	"math/bits"
	"net/netip"
	"slices"

	"github.com/skidway/skidway/event/swar"
)

const (
	fewestCardDigits = 13
	usualCardDigits  = 16
	mostCardDigits   = 19
)

var (
	cardChar      = classOf(digitChars + " -+")
	cardSeparator = classOf(" -+") // + is a space in a query string
)

// findCards finds payment card numbers, in one piece or in groups.
func findCards(found []span, text []byte) []span {
	for start, end := nextCardRun(text, 0); start >= 0; start, end = nextCardRun(text, end) {
		for end-start >= fewestCardDigits {
			if last := cardEnd(text, start); last > 0 {
				// Of long random ids, one in a hundred has an issuer's prefix and passes the Luhn check.
				isLikeID := last-start > usualCardDigits && digit.skip(text, start) == last
				found, start = append(found, span{start: start, end: last, doubtful: isLikeID}), last
			}
			start = cardSeparator.skip(text, digit.skip(text, start))
		}
	}
	return found
}

func mayHoldCard(text []byte) bool {
	start, _ := nextCardRun(text, 0)
	return start >= 0
}

// nextCardRun returns the first 13 or more digits and separators in a row, or
// -1. Those hold one of the pairs of bytes that start 12 apart, and 6 more bytes
// on one side of it. Few pairs fit, and they are picked without a branch.
func nextCardRun(text []byte, from int) (start, end int) {
	const stride, reach = fewestCardDigits - 1, 6
	for first := from + stride - 1; first+1 < len(text); first += 64 * stride {
		var pairs uint64
		for i, n := first, 0; n < 64 && i+1 < len(text); i, n = i+stride, n+1 {
			pairs |= uint64(cardBit[text[i]]&cardBit[text[i+1]]) << n
		}
		for ; pairs != 0; pairs &= pairs - 1 {
			at := first + stride*bits.TrailingZeros64(pairs)
			if !isCardWord(text[at-reach:]) && (at+8 > len(text) || !isCardWord(text[at:])) {
				continue
			}
			start, end = cardChar.skipBack(text, at), cardChar.skip(text, at)
			if end-start >= fewestCardDigits {
				return start, end
			}
		}
	}
	return -1, -1
}

var cardBit = func() (table [256]uint8) {
	for c, is := range cardChar {
		if is {
			table[c] = 1
		}
	}
	return table
}()

func isCardWord(eight []byte) bool {
	const ones = swar.Ones
	word := swar.Load(eight)
	notPunctuation := word&(0xE0*ones) ^ 0x20*ones
	// These are the dots, slashes and colons of addresses and times.
	pastNine := (word&(0x0F*ones) + 6*ones) & (word | word<<3&(word<<2)) & (0x10 * ones)
	return notPunctuation|pastNine == 0
}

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

var cardWords = wordSet(`card cards cardnumber creditcard cc ccn ccnum pan visa maestro unionpay discover jcb credit debit paid pay charged`)

// speaksOfCards reports whether a field's key, or the end of the text before a
// number, has a word that makes the number a card's.
func speaksOfCards(key, before []byte) bool {
	const reach = 32
	var f folded
	f.add(key[max(0, len(key)-reach):])
	f.add(before[max(0, len(before)-reach):])
	for ; len(f.text) > 0; f.truncate(f.edgeBefore(len(f.text), wordEdge)) {
		if lastWordIs(&f, cardWords) {
			return true
		}
	}
	return false
}

// An issuer has a range of the first four digits, and a bit for each length in use.
type issuer struct {
	first, last string
	sizes       uint32
}

var issuers = []issuer{
	{"4000", "4999", 1<<13 | 1<<16 | 1<<19}, // Visa
	{"5100", "5599", 1 << 16},               // Mastercard
	{"2221", "2720", 1 << 16},
	{"3400", "3499", 1 << 15}, // American Express
	{"3700", "3799", 1 << 15},
	{"3000", "3059", 1<<14 | longSizes}, // Diners Club
	{"3600", "3699", 1<<14 | longSizes},
	{"3800", "3999", 1<<14 | longSizes},
	{"3528", "3589", longSizes}, // JCB
	{"2200", "2205", longSizes}, // Mir
	{"6011", "6011", longSizes}, // Discover
	{"6440", "6599", longSizes},
	{"6200", "6299", longSizes}, // UnionPay
	{"8100", "8171", 1 << 16},
	{"5018", "5020", anySize}, // Maestro and Dankort
	{"5038", "5038", anySize},
	{"5893", "5893", anySize},
	{"6304", "6304", anySize},
	{"6759", "6767", anySize},
	{"5060", "5099", 1<<16 | 1<<19}, // Verve, Elo and RuPay
	{"6000", "6099", 1 << 16},
	{"6360", "6399", 1 << 16},
	{"9792", "9792", 1 << 16}, // Troy
}

const (
	longSizes = 1<<16 | 1<<17 | 1<<18 | 1<<19
	anySize   = 1<<13 | 1<<14 | 1<<15 | longSizes
)

func hasIssuer(digits []byte) bool {
	return slices.ContainsFunc(issuers, func(i issuer) bool {
		return i.sizes>>len(digits)&1 != 0 && string(digits[:4]) >= i.first && string(digits[:4]) <= i.last
	})
}

// isCardNumber checks the issuer's range, the length, and the Luhn digit.
func isCardNumber(digits []byte) bool {
	n := len(digits)
	if n < fewestCardDigits || !hasIssuer(digits) {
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

// nextIPv4 returns the first thing from i on that is written like an address.
func nextIPv4(text []byte, i int) (start, end int) {
	for dot := indexByte(text, i, '.'); dot >= 0; dot = indexByte(text, i, '.') {
		start = digit.skipBack(text, dot)
		end = ipv4End(text, start)
		if end > 0 && start >= i {
			return start, end
		}
		i = dot + 1
	}
	return -1, -1
}

// mayHoldIPv4 looks for the middle of one: the text may run on into digits.
func mayHoldIPv4(text []byte) bool {
	for dot := indexByte(text, 0, '.'); dot >= 0; dot = indexByte(text, dot+1, '.') {
		if digit.at(text, dot+1) && has(text, digit.skip(text, dot+1), ".") {
			return true
		}
	}
	return false
}

func findIPv4(found []span, text []byte) []span {
	for start, end := nextIPv4(text, 0); start >= 0; start, end = nextIPv4(text, end) {
		// A fifth number is a port, as tcpdump writes it. More make an object identifier.
		run, more := end, 0
		for ; has(text, run, ".") && digit.at(text, run+1); more++ {
			run = digit.skip(text, run+1)
		}
		if more > 1 || more > 0 && has(text, start, "1.3.6.") || followsNumber(text, start) {
			end = run
		} else if !isVersion(text, start, end) {
			found = append(found, span{start: start, end: end})
		}
	}
	return found
}

var (
	dottedChar   = classOf(digitChars + ".")
	versionWords = wordSet(`v ver version versions release build firmware kernel oid section`)
	versionGap   = classOf(" =:\"'(")
)

// followsNumber reports whether what starts at i is the tail of a longer dotted number.
func followsNumber(text []byte, i int) bool {
	before := dottedChar.trimEnd(text[max(0, i-lookAround):i])
	return has(text, i-1, ".") && digit.at(text, i-2) && bytes.Count(text[max(0, i-lookAround)+len(before):i], []byte(".")) > 1
}

// isVersion is true of v1.2.3.4, Version=4.0.0.0 and Chrome/120.0.0.0.
func isVersion(text []byte, start, end int) bool {
	before := versionGap.trimEnd(text[max(0, start-lookAround):start])
	word := before[len(letter.trimEnd(before)):]
	return versionWords(word) || bytes.HasSuffix(word, []byte("Version")) ||
		has(text, start-1, "/") && letter.at(text, start-2) && (has(text, end-len(".0.0.0"), ".0.0.0") && !has(text, end, ":") || isProduct(before[:len(before)-1]))
}

// isProduct reports whether text ends in a word of its own with a capital, as in a User-Agent.
func isProduct(text []byte) bool {
	start := len(letter.trimEnd(text))
	return upperCase.at(text, start) && lowerCase.at(text, start+1) && has(text, start-1, " ") && bytes.Contains(text, []byte("Mozilla/"))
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
	var end int
	for colon := indexByte(text, 0, ':'); colon >= 0; colon = indexByte(text, end, ':') {
		start := hexDigit.skipBack(text, colon)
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
	return found
}

// mayHoldIPv6 looks for two colons together, or six with only groups between.
func mayHoldIPv6(text []byte) bool {
	const fewestColons, longestGroup = 6, 4
	for colons := 0; colons < fewestColons; colons++ {
		size := bytes.IndexByte(text, ':')
		switch {
		case size < 0:
			return false
		case size == 0 && colons > 0:
			return true
		case size > longestGroup:
			colons = 0
		}
		text = text[size+1:]
	}
	return true
}

func isIPv6(text []byte) bool {
	const longest = 45
	if len(text) > longest || !mayHoldIPv6(text) || digit.seek(text, 0) == len(text) {
		return false
	}
	_, err := netip.ParseAddr(string(text))
	return err == nil
}
