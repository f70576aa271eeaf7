package redact

import (
	"unicode"
	"unicode/utf8"
)

// A class is a set of bytes.
type class [256]bool

func classOf(members string) *class {
	var c class
	for i := range len(members) {
		c[members[i]] = true
	}
	return &c
}

const (
	digitChars  = "0123456789"
	lowerChars  = "abcdefghijklmnopqrstuvwxyz"
	letterChars = lowerChars + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	hexChars    = digitChars + "abcdefABCDEF"
	spaceChars  = " \t\r\n"
)

var (
	digit        = classOf(digitChars)
	hexDigit     = classOf(hexChars)
	lowerCase    = classOf(lowerChars)
	letter       = classOf(letterChars)
	alphanumeric = classOf(letterChars + digitChars)
	wordChar     = classOf(letterChars + digitChars + "_")
	nameChar     = classOf(letterChars + digitChars + "_-.")
	blank        = classOf(" \t")
	space        = classOf(spaceChars)
	quote        = classOf("\"'`")
)

// at reports whether text has a byte at i, and it is in c.
func (c *class) at(text []byte, i int) bool { return uint(i) < uint(len(text)) && c[text[i]] }

// skip returns the first index from i on whose byte is not in c.
func (c *class) skip(text []byte, i int) int {
	for i < len(text) && c[text[i]] {
		i++
	}
	return i
}

// seek returns the first index from i on whose byte is in c, or len(text).
func (c *class) seek(text []byte, i int) int {
	for i < len(text) && !c[text[i]] {
		i++
	}
	return i
}

// has reports whether want stands in text at i.
func has(text []byte, i int, want string) bool {
	return i >= 0 && i+len(want) <= len(text) && string(text[i:i+len(want)]) == want
}

// appendLower appends text in lower case, with every character where it was.
func appendLower(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if lower := unicode.ToLower(unicode.ToUpper(r)); utf8.RuneLen(lower) == size {
			dst = utf8.AppendRune(dst, lower)
		} else {
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst
}
