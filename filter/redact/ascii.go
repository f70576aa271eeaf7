package redact

import "bytes"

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
	upperChars  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	letterChars = lowerChars + upperChars
	hexChars    = digitChars + "abcdefABCDEF"
	spaceChars  = " \t\r\n"
)

var (
	digit        = classOf(digitChars)
	hexDigit     = classOf(hexChars)
	lowerCase    = classOf(lowerChars)
	upperCase    = classOf(upperChars)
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

// skipBack returns where the bytes just before i that are in c begin.
func (c *class) skipBack(text []byte, i int) int {
	for c.at(text, i-1) {
		i--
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

// indexByte returns the first index of c from i on, or -1. It is just small enough to be inlined.
func indexByte(text []byte, i int, c byte) (at int) {
	at = bytes.IndexByte(text[i:], c)
	if at >= 0 {
		at += i
	}
	return at
}

// indexOf is indexByte for several bytes in a row.
func indexOf(text []byte, i int, want []byte) (at int) {
	at = bytes.Index(text[i:], want)
	if at >= 0 {
		at += i
	}
	return at
}

// has reports whether want stands in text at i.
func has(text []byte, i int, want string) bool {
	return i >= 0 && i+len(want) <= len(text) && string(text[i:i+len(want)]) == want
}

// trimEnd returns text without the bytes at its end that are in c.
func (c *class) trimEnd(text []byte) []byte { return text[:c.skipBack(text, len(text))] }
