package redact

import (
	"bytes"
	"strings"
)

// ibanSizes gives the length of each country's account numbers.
const ibanSizes = "AD24 AE23 AL28 AT20 AZ28 BA20 BE16 BG22 BH22 BI27 BR29 BY28 CH21 CR22 CY28 CZ24 DE22 DJ27 DK18 DO28 EE20 EG29 ES24 FI18 FK18 FO18 FR27 " +
	"GB22 GE22 GI23 GL18 GR27 GT28 HN28 HR21 HU28 IE22 IL23 IQ23 IS26 IT27 JO30 KW30 KZ20 LB28 LC32 LI21 LT20 LU20 LV21 LY25 MC27 MD24 ME22 MK19 MN20 MR27 " +
	"MT31 MU30 NI28 NL18 NO15 OM23 PK24 PL28 PS29 PT25 QA29 RO24 RS22 RU33 SA24 SC31 SD18 SE24 SI19 SK24 SM27 SO23 ST25 SV28 TL23 TN24 TR26 UA29 VA22 VG24 XK20 YE30 "

const shortestIBAN = 15

// findIBANs finds account numbers that have their country's length and the right checksum.
func findIBANs(found []span, text []byte) []span {
	for i := digit.seek(text, 2); i+shortestIBAN-2 <= len(text); i = digit.seek(text, alphanumeric.skip(text, i)) {
		if start := i - 2; letter[text[start]] && letter[text[i-1]] && digit[text[i+1]] && (!alphanumeric.at(text, start-1) || has(text, start-4, "IBAN")) {
			if end := ibanEnd(text, start); end > 0 {
				found = append(found, span{start: start, end: end})
			}
		}
	}
	return found
}

func ibanEnd(text []byte, start int) int {
	country := [2]byte{text[start] &^ 0x20, text[start+1] &^ 0x20}
	entry := strings.Index(ibanSizes, string(country[:]))
	if entry < 0 {
		return -1
	}
	size, i, rest := int(ibanSizes[entry+2]-'0')*10+int(ibanSizes[entry+3]-'0'), start+4, 0
	take := func(c byte) {
		if digit[c] {
			rest = (rest*10 + int(c-'0')) % 97
		} else {
			rest = (rest*100 + int(c|0x20-'a') + 10) % 97
		}
	}
	for n := 4; n < size; n, i = n+1, i+1 {
		if cardSeparator.at(text, i) {
			i++
		} else if has(text, i, "\u00a0") {
			i += len("\u00a0")
		}
		if !alphanumeric.at(text, i) {
			return -1
		}
		take(text[i])
	}
	for _, c := range text[start : start+4] {
		take(c)
	}
	if rest != 1 || alphanumeric.at(text, i) {
		return -1
	}
	return i
}

var (
	phoneChar = classOf(digitChars + "+-.()/ \"'[")
	phoneGap  = classOf("-.()/ \xc2\xa0")
)

const fewestPhoneDigits, mostPhoneDigits = 8, 15

// findPhones finds numbers in international form, and North American ones in
// their usual groups. Other national forms look like any number, and need a name.
func findPhones(found []span, text []byte) []span {
	for i := digit.seek(text, 0); i+fewestPhoneDigits <= len(text); {
		start, end := i, -1
		if has(text, i-1, "+") && !alphanumeric.at(text, i-2) && (!has(text, i-2, "/") || !digit.at(text, i-3)) {
			start, end = i-1, internationalEnd(text, i)
		} else if digit.at(text, i+2) && !digit.at(text, i+3) {
			start, end = northAmerican(text, i)
		}
		if end > 0 {
			found = append(found, span{start: start, end: end})
		}
		i = digit.seek(text, max(end, alphanumeric.skip(text, i)))
	}
	return found
}

// internationalEnd returns the end of the number whose country code is at start, or -1.
func internationalEnd(text []byte, start int) int {
	first := digit.skip(text, start) - start
	digits, groups, end := 0, 0, start
	for i := start; digit.at(text, i); i = phoneGap.skip(text[:min(len(text), end+3)], end) {
		next := digit.skip(text, i)
		if digits+next-i > mostPhoneDigits || digits >= fewestPhoneDigits && (letter.at(text, next) || has(text, next, ":")) {
			break
		}
		digits, groups, end = digits+next-i, groups+1, next
	}
	switch {
	case text[start] == '0', digits < fewestPhoneDigits, alphanumeric.at(text, end),
		groups == 1 && digits < 10,                                                    // an amount
		groups == 2 && has(text, start+first, ".") && digits < 11,                     // a decimal
		first == 4 && (text[start] <= '2' && digits < 11 || has(text, start+2, "00")), // a date, or a time zone
		(text[start] == '1' || text[start] == '7') && (digits < 11 || groups == 1 && digits > 11):
		return -1
	}
	return end
}

// northAmerican reads (202) 555-0143, 202-555-0143 or 202.555.0143, whose area code is at i.
func northAmerican(text []byte, i int) (start, end int) {
	start, exchange := i, i+4
	switch {
	case has(text, i-1, "(") && has(text, i+3, ")"):
		start--
		if has(text, exchange, " ") {
			exchange++
		}
	case !has(text, i+3, "-") && !has(text, i+3, ".") || !has(text, exchange+3, string(text[i+3])):
		return 0, -1
	case has(text, i-2, "1-") && !nameChar.at(text, i-3):
		start -= 2
	}
	end = exchange + 8
	if end > len(text) || digit.skip(text, exchange) != exchange+3 || !phoneGap[text[exchange+3]] || digit.skip(text, exchange+4) != end ||
		text[i] < '2' || text[exchange] < '2' || nameChar.at(text, start-1) || wordChar.at(text, end) || nameChar.at(text, end) && alphanumeric.at(text, end+1) {
		return 0, -1
	}
	return start, end
}

var (
	mailboxChar = classOf(letterChars + digitChars + "._%+-'")
	labelChar   = classOf(letterChars + digitChars + "-")
	// notDomains end the names of systemd's units and of files, and are no top-level domains.
	notDomains = wordSet(`service socket timer mount automount slice scope path device swap target png jpg jpeg gif svg webp avif ico bmp pdf
		js mjs ts css json html xml yaml yml txt log conf tgz gz tar jar war exe dll tmp bak lock go rb php journal`)
)

func findEmails(found []span, text []byte) []span {
	for at := indexByte(text, 0, '@'); at >= 0; at = indexByte(text, at+1, '@') {
		mailbox := text[len(bytes.TrimRightFunc(text[:at], func(r rune) bool { return inClassOrLetter(mailboxChar, r) })):at]
		mailbox = bytes.TrimLeft(mailbox, ".'")
		isSSH := string(mailbox) == "git" || bytes.IndexByte(mailbox, '-') > 0 && (has(text, at, "@openssh.com") || has(text, at, "@libssh.org")) // a remote, or a cipher
		if end := domainEnd(text, at+1); len(mailbox) > 0 && end > 0 && !isSSH {
			found = append(found, span{start: at - len(mailbox), end: end})
		}
	}
	return found
}

// domainEnd returns the end of the last label, after the first, that could be
// a top-level domain; or -1.
func domainEnd(text []byte, i int) int {
	end, isVersion := -1, isVersionAt(text, i)
	for first := true; !isVersion; first = false {
		rest := bytes.TrimLeftFunc(text[i:], func(r rune) bool { return inClassOrLetter(labelChar, r) })
		label := bytes.TrimRight(text[i:len(text)-len(rest)], "-")
		if !first && len(label) >= 2 && !digit[label[0]] && !digit[label[1]] && !notDomains(label) {
			end = i + len(label)
		}
		if len(label) == 0 || !has(rest, 0, ".") {
			break
		}
		i = len(text) - len(rest) + 1
	}
	return end
}

// isVersionAt reports whether text goes on as it does after the @ of lib@v1.2.0-rc.final.
func isVersionAt(text []byte, i int) bool {
	if has(text, i, "v") {
		i++
	}
	dot := digit.skip(text, i)
	return dot > i && has(text, dot, ".") && digit.at(text, dot+1) && has(text, digit.skip(text, dot+1), ".")
}

func inClassOrLetter(c *class, r rune) bool {
	if r < 0x80 {
		return c[r]
	}
	return scriptOf(r) != noScript
}
