package filter

import (
	"bytes"
	"cmp"
)

// A decimal is a number still in its digits, so that none is lost to rounding.
type decimal struct {
	negative        bool
	whole, fraction []byte // whole has no leading zeros
	exponent        int
}

// parseDecimal reads a JSON number, allowing a plus and leading zeros too.
func parseDecimal(text []byte) (d decimal, ok bool) {
	d.negative, text = cutSign(text)
	d.whole, text = cutDigits(text)
	if len(text) > 0 && text[0] == '.' {
		d.fraction, text = cutDigits(text[1:])
	}
	ok = len(d.whole)+len(d.fraction) > 0
	for len(d.whole) > 0 && d.whole[0] == '0' {
		d.whole = d.whole[1:]
	}
	if len(text) > 0 && (text[0] == 'e' || text[0] == 'E') {
		const largest = 1 << 40
		negative, rest := cutSign(text[1:])
		var digits []byte
		digits, text = cutDigits(rest)
		for _, c := range digits {
			d.exponent = min(10*d.exponent+int(c-'0'), largest)
		}
		ok = ok && len(digits) > 0
		if negative {
			d.exponent = -d.exponent
		}
	}
	return d, ok && len(text) == 0
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}

// normal returns d without leading zeros, as sign × 0.DIGITS × 10^exponent.
func (d decimal) normal() (_ decimal, sign int) {
	if len(d.whole) == 0 {
		digits := bytes.TrimLeft(d.fraction, "0")
		d.fraction, d.exponent = digits, d.exponent-(len(d.fraction)-len(digits))
	}
	d.exponent += len(d.whole)
	switch {
	case d.digits() == 0:
		return decimal{}, 0
	case d.negative:
		return d, -1
	}
	return d, 1
}

func (d *decimal) digits() int { return len(d.whole) + len(d.fraction) }

func (d *decimal) digit(i int) byte {
	switch {
	case i < len(d.whole):
		return d.whole[i]
	case i < d.digits():
		return d.fraction[i-len(d.whole)]
	}
	return '0'
}

func (d decimal) compare(other decimal) int {
	a, sign := d.normal()
	b, otherSign := other.normal()
	if sign != otherSign {
		return cmp.Compare(sign, otherSign)
	}
	order := cmp.Compare(a.exponent, b.exponent)
	for i := 0; order == 0 && i < max(a.digits(), b.digits()); i++ {
		order = cmp.Compare(a.digit(i), b.digit(i))
	}
	return sign * order
}

// appendInteger appends d as a JSON integer, if it is a whole number.
func (d decimal) appendInteger(dst []byte) ([]byte, bool) {
	const mostZerosAdded = 40
	d, sign := d.normal()
	if sign == 0 {
		return append(dst, '0'), true
	}
	if d.exponent < 1 || d.exponent > d.digits()+mostZerosAdded {
		return dst, false
	}
	if sign < 0 {
		dst = append(dst, '-')
	}
	for i := range max(d.exponent, d.digits()) {
		if i < d.exponent {
			dst = append(dst, d.digit(i))
		} else if d.digit(i) != '0' {
			return dst, false
		}
	}
	return dst, true
}
