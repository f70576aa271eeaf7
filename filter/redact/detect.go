package redact

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// detectors are the values of `detect` but email, for which text is marked.
var detectors = map[string][]finder{
	"card":         {{findCards, fewestCardDigits, mayHoldCard}},
	"ip":           {{findIPv4, len("1.1.1.1"), mayHoldIPv4}, {findIPv6, len("::1"), mayHoldIPv6}},
	"jwt":          {{findTokens, shortestToken, holding("eyJ")}},
	"bearer":       {{findBearers, len("bearer x"), func(text []byte) bool { return bearer.next(text, 0) >= 0 }}},
	"url_password": {{findURLPasswords, len("://:x@"), holding("://")}},
}

func holding(part string) func([]byte) bool {
	wanted := []byte(part)
	return func(text []byte) bool { return contains(text, wanted) }
}

var (
	mailboxChar = classOf(letterChars + digitChars + "._%+-'")
	labelChar   = classOf(letterChars + digitChars + "-")
)

func inClassOrLetter(c *class, r rune) bool {
	if r < utf8.RuneSelf {
		return c[r]
	}
	return unicode.IsLetter(r) || unicode.IsMark(r)
}

func findEmails(found []span, text []byte) []span {
	for at := 0; ; at++ {
		size := bytes.IndexByte(text[at:], '@')
		if size < 0 {
			return found
		}
		at += size
		mailbox := text[len(bytes.TrimRightFunc(text[:at], func(r rune) bool { return inClassOrLetter(mailboxChar, r) })):at]
		mailbox = bytes.TrimLeft(mailbox, ".'")
		if end := domainEnd(text, at+1); len(mailbox) > 0 && end > 0 {
			found = append(found, span{start: at - len(mailbox), end: end})
		}
	}
}

// domainEnd returns the end of the last label, after the first, that could be
// a top-level domain; or -1.
func domainEnd(text []byte, i int) int {
	end := -1
	for first := true; ; first = false {
		rest := bytes.TrimLeftFunc(text[i:], func(r rune) bool { return inClassOrLetter(labelChar, r) })
		label := bytes.TrimRight(text[i:len(text)-len(rest)], "-")
		if !first && len(label) >= 2 && !digit[label[0]] {
			end = i + len(label)
		}
		if len(label) == 0 || !has(rest, 0, ".") {
			return end
		}
		i = len(text) - len(rest) + 1
	}
}

const shortestToken = 16

var tokenChar = classOf(letterChars + digitChars + "_-.=")

// findTokens finds JSON Web Tokens, whose first part is `{"` in base64. One cut
// short by the end of the text counts.
func findTokens(found []span, text []byte) []span {
	for end := 0; ; {
		size := bytes.Index(text[end:], []byte("eyJ"))
		if size < 0 {
			return found
		}
		start := end + size
		end = tokenChar.skip(text, start)
		token := bytes.TrimRight(text[start:end], ".")
		if len(token) >= shortestToken && (bytes.IndexByte(token, '.') > 0 || end == len(text)) {
			found = append(found, span{start: start, end: start + len(token)})
		}
	}
}

var (
	bearer        = newSearch([]byte("bearer"))
	bearerGap     = classOf(" \t+")
	beforeHeader  = classOf(":=\"'[")
	endsBearer    = classOf(spaceChars + "\"'`\\,;&)]}<>")
	endsAuthority = classOf(spaceChars + "\"<>")
	endsUser      = classOf(spaceChars + "\"<>:/?#[")
	endsHost      = classOf(spaceChars + "\"<>/?#,")
)

func findBearers(found []span, text []byte) []span {
	end := 0
	bearer.each(text, func(_, word int) {
		gap := word + len("bearer")
		start := bearerGap.skip(text, gap)
		if start == gap || start < end {
			return
		}
		if quote.at(text, start) {
			start++
		}
		end = endsBearer.seek(text, start)
		before := bytes.TrimRight(text[:word], " ")
		isHeader := len(before) == 0 || beforeHeader.at(before, len(before)-1)
		// "invalid bearer token" is prose.
		if token := bytes.TrimRight(text[start:end], ".:"); isHeader || len(token) >= shortestToken || lowerCase.skip(token, 0) < len(token) {
			found = append(found, span{start: start, end: start + len(token)})
		}
	})
	return found
}

// findURLPasswords allows for a password whose / or @ nobody escaped.
func findURLPasswords(found []span, text []byte) []span {
	for i := 0; ; {
		size := bytes.Index(text[i:], []byte("://"))
		if size < 0 {
			return found
		}
		if i = endsUser.seek(text, i+size+len("://")); !has(text, i, ":") || has(text, i, "://") {
			continue
		}
		start := i + 1
		if i = digit.skip(text, start); i > start && (i == len(text) || endsHost[text[i]]) { // a port
			continue
		}
		for i < len(text) && text[i] != '@' && !endsAuthority[text[i]] {
			i++
		}
		if has(text, i, "@") {
			i += bytes.LastIndexByte(text[i:endsHost.seek(text, i)], '@')
			found = append(found, span{start: start, end: i})
		} else if i == len(text) && !digit.at(text, start) && bytes.IndexByte(text[start:], '/') < 0 { // cut short
			found = append(found, span{start: start, end: i})
		}
	}
}
