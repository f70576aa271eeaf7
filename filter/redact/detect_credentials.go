package redact

import (
	"bytes"
	"encoding/base64"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// This file finds the credentials that have a shape of their own, and need no name.

const shortestToken = 16

var tokenChar = classOf(letterChars + digitChars + "_-.=")

// findTokens finds JSON Web Tokens, whose first part is `{"` in base64. One cut
// short by the end of the text counts.
func findTokens(found []span, text []byte) []span {
	opening := []byte("eyJ")
	var end int
	for start := indexOf(text, 0, opening); start >= 0; start = indexOf(text, end, opening) {
		end = tokenChar.skip(text, start)
		token := bytes.TrimRight(text[start:end], ".")
		if len(token) >= shortestToken && (bytes.IndexByte(token, '.') > 0 || end == len(text) && !isCursor(text, start)) {
			found = append(found, span{start: start, end: start + len(token)})
		}
	}
	return found
}

// isCursor reports whether what starts at i marks a page of results, which is often JSON in base64 too.
func isCursor(text []byte, i int) bool {
	before := bytes.ToLower(text[max(0, i-len("page_token=")):i])
	return bytes.Contains(before, []byte("cursor")) || bytes.Contains(before, []byte("page"))
}

// A scheme is a word that comes before an HTTP credential.
type scheme struct {
	word   []byte
	search func() *search
	// accepts judges the word after it. It stands where a header's value would if isHeader.
	accepts func(credential []byte, isHeader bool) bool
}

func newScheme(word string, accepts func([]byte, bool) bool) scheme {
	return scheme{[]byte(word), searchFor(word), accepts}
}

var (
	bearer = newScheme("bearer", func(credential []byte, isHeader bool) bool {
		// "invalid bearer token" is prose.
		return !isPlaceholder(credential) && bytes.IndexByte(credential, '{') < 0 && (isHeader || len(credential) >= shortestToken || wordlikeShare(credential) < len(credential) || digit.seek(credential, 0) < len(credential))
	})
	basic = newScheme("basic", func(credential []byte, _ bool) bool {
		var room [lookAround]byte
		n, err := base64.RawStdEncoding.Decode(room[:], bytes.TrimRight(credential[:min(len(credential), lookAround)], "="))
		return err == nil && bytes.IndexByte(room[:n], ':') > 0 && utf8.Valid(room[:n]) && !bytes.ContainsFunc(room[:n], unicode.IsControl)
	})
	schemeGap    = classOf(" \t+")
	beforeHeader = classOf(":=\"'[")
	endsBearer   = classOf(spaceChars + "\"'`\\,;&)]}<>")
)

func (s scheme) mayBeIn(text []byte) bool { return s.search().next(text, 0) >= 0 }

func (s scheme) find(found []span, text []byte) []span {
	search, end := s.search(), 0
	for at := search.next(text, 0); at >= 0; at = search.next(text, max(end, at+1)) {
		gap := letter.skip(text[:min(len(text), at+len(s.word))], at)
		word, start := gap-len(s.word), schemeGap.skip(text, gap)
		if word < 0 || start == gap || !bytes.EqualFold(text[word:gap], s.word) {
			continue
		}
		if quote.at(text, start) {
			start++
		}
		end = endsBearer.seek(text, start)
		credential := bytes.TrimRight(text[start:end], ".:")
		before := bytes.TrimRight(text[max(0, word-lookAround):word], " ")
		isHeader := (len(before) == 0 || beforeHeader.at(before, len(before)-1)) && (!isWord(credential) || !blank.at(text, end)) && !statusWords(credential)
		isParameter := bytes.IndexByte(bytes.TrimRight(credential, "="), '=') > 0 || has(text, end-1, `="`) && isWord(credential[:len(credential)-1]) // realm="api"
		if len(credential) > 0 && !isParameter && s.accepts(credential, isHeader) {
			found = append(found, span{start: start, end: start + len(credential)})
		}
	}
	return found
}

var (
	endsURL  = classOf(spaceChars + "\"")
	endsUser = classOf(spaceChars + "\"<>:/?#[")
	endsHost = classOf(spaceChars + "\"'<>/?#,;)]")
	hostChar = classOf(letterChars + digitChars + "-.")
)

// findURLPasswords allows for a password in which nobody escaped a /, an @ or a
// space: it runs to the last @ of the URL.
func findURLPasswords(found []span, text []byte) []span {
	afterScheme := []byte("://")
	for i := indexOf(text, 0, afterScheme); i >= 0; i = indexOf(text, i, afterScheme) {
		user := i + len(afterScheme)
		i = endsUser.seek(text, user)
		if at := bytes.IndexByte(text[user:i], '@'); at > 0 && isRandom(text[user:user+min(at, lookAround)]) { // a token in the user's place
			found = append(found, span{start: user, end: user + at})
		}
		if !has(text, i, ":") || has(text, i, "://") {
			continue
		}
		start := i + 1
		i = digit.skip(text, start)
		if i > start && i-start <= len("65535") && (i == len(text) || endsHost[text[i]] && text[i] != '#' || text[i] == ':' || text[i] == '.' && !alphanumeric.at(text, i+1)) { // a port
			continue
		}
		end := urlEnd(text, start)
		at := bytes.LastIndexByte(text[start:end], '@')
		if at < 0 && !digit.at(text, start) {
			at = spacedPasswordSize(text[start:min(len(text), start+lookAround/4)])
		}
		i = max(start, end-len("://"))
		switch {
		case at >= 0 && !isPlaceholder(text[start:start+at]):
			found = append(found, span{start: start, end: start + at})
		case at < 0 && end == len(text) && !digit.at(text, start) && bytes.IndexByte(text[start:], '/') < 0 && !isPlaceholder(text[start:]): // cut short
			found = append(found, span{start: start, end: end})
		}
	}
	return found
}

// urlEnd returns where the URL that goes on at i ends, or the next one's :// does.
func urlEnd(text []byte, i int) int {
	for ; i < len(text) && !endsURL[text[i]]; i++ {
		if has(text, i, "://") {
			return i + len("://")
		}
	}
	return i
}

// spacedPasswordSize returns where an @ stands before a host and a port or path, or -1.
func spacedPasswordSize(text []byte) int {
	at := bytes.IndexByte(text, '@')
	if end := hostChar.skip(text, at+1); at < 0 || bytes.ContainsAny(text[:at], "/\n") || !has(text, end, "/") && (!has(text, end, ":") || !digit.at(text, end+1)) {
		return -1
	}
	return at
}

var endsLogin = classOf(spaceChars + "\"'`")

// findLogins finds the password in a connection string that is no URL: Go's
// app:password@tcp(db), Oracle's scott/password@db and user:password@host:port.
func findLogins(found []span, text []byte) []span {
	for first, end := indexByte(text, 0, '@'), 0; first >= 0; first = indexByte(text, end, '@') {
		start := first
		for start > end && !endsLogin[text[start-1]] {
			start--
		}
		end = endsLogin.seek(text, first)
		word := text[start:end]
		at := bytes.LastIndexByte(word, '@')
		host := hostChar.skip(word, at+1)
		mark, user := byte(':'), 0
		switch oracle := bytes.Index(word[:at], []byte("jdbc:oracle:")); {
		case bytes.Contains(word[:at], []byte("://")):
			continue
		case oracle >= 0:
			mark, user = '/', oracle
		case has(word, at, "@tcp(") || has(word, at, "@unix(") || has(word, at, "@(") || has(word, at, "@/"):
		case host > at+1 && has(word, host, ":") && digit.at(word, host+1) && !has(word, at, "@sha") && !bytes.Contains(word[:at], []byte("sip")):
		case looksLikePassword(word[max(0, at-lookAround, bytes.LastIndexAny(word[:at], ":/")+1):at]) && host > at+1 && !has(word, at, "@sha") && !bytes.HasPrefix(word, []byte("mailto:")):
		default:
			continue
		}
		if i := bytes.IndexByte(word[user:at], mark); i > 0 && !isPlaceholder(word[user+i+1:at]) {
			found = append(found, span{start: start + user + i + 1, end: start + at})
		}
	}
	return found
}

var privateKey = []byte("PRIVATE KEY")

// findPrivateKeys finds keys in PEM, from BEGIN to END. A key whose lines come
// as separate events is known by their length.
func findPrivateKeys(found []span, text []byte) []span {
	const pemLine, sshLine = 64, 70
	if (len(text) == pemLine || len(text) == sshLine) && pemChar.skip(text, 0) == len(text) && count(text, upperCase) >= 8 && count(text, lowerCase) >= 8 && !isSlug(text) {
		return append(found, span{end: len(text)})
	}
	var i int
	for at := indexOf(text, 0, privateKey); at >= 0; at = indexOf(text, i, privateKey) {
		from := max(i, at-len("-----BEGIN SSH2 ENCRYPTED "))
		begin := bytes.LastIndex(text[from:at], []byte("BEGIN "))
		i = at + len(privateKey)
		if begin < 0 {
			continue
		}
		start := len(bytes.TrimRight(text[:from+begin], "-"))
		size := bytes.Index(text[i:], privateKey)
		if size < 0 || !bytes.Contains(text[i:i+size], []byte("-END ")) {
			if body := pemGap.skip(text, i); size < 0 && (pemChar.skip(text, body)-body >= shortestToken || has(text, body, "Proc-Type") || has(text, body, "BLOCK") || body == len(text) && start == 0) {
				return append(found, span{start: start, end: len(text)}) // cut short
			} else if size < 0 || pemChar.skip(text, body)-body < shortestToken {
				continue
			}
		}
		i += size + len(privateKey)
		if has(text, i, " BLOCK") {
			i += len(" BLOCK")
		}
		i = dashes.skip(text, i)
		found = append(found, span{start: start, end: i})
	}
	return found
}

var (
	pemChar = classOf(letterChars + digitChars + "+/=")
	dashes  = classOf("-")
	pemGap  = classOf(spaceChars + "-")
)

// issuedPrefixes begin the tokens that well-known services issue, and private keys in base64.
var issuedPrefixes = sync.OnceValue(func() (byFirst *[256][]string) {
	byFirst = new([256][]string)
	for prefix := range strings.FieldsSeq(`ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glrt- gldt- glptt- glsa_ glc_ xoxb- xoxp- xoxa- xoxr- xoxs- xoxe xapp-
		sk_live_ sk_test_ rk_live_ rk_test_ whsec_ sk- gsk_ xai- hf_ r8_ pplx- AKIA ASIA AIza ya29. GOCSPX- npm_ pypi- rubygems_ dckr_pat_ hvs. hvb. hvr. SG. xkeysib-
		dop_v1_ doo_v1_ shpat_ shpss_ shpca_ sq0atp- sq0csp- dapi dp.pt. dp.st. lin_api_ ntn_ ATATT ATBB PMAK- NRAK- sntrys_ sntryu_ sbp_ pscale_ tskey- pul- squ_ sqp_
		AGE-SECRET-KEY- AKCp cmVmdGtu EAAC EAAG fo1_ figd_ nfp_ HRKU- LS0tLS1CRUdJTiBSU0EgUFJJVkFURS LS0tLS1CRUdJTiBQUklWQVRF LS0tLS1CRUdJTiBFQyBQUklWQVRF b3BlbnNzaC1rZXkt`) {
		byFirst[prefix[0]] = append(byFirst[prefix[0]], prefix)
	}
	return byFirst
})

var issuedChar = classOf(letterChars + digitChars + "_-.")

// findIssuedTokens finds long random words that start with a known prefix, or
// that stand in the address of a webhook.
func findIssuedTokens(found []span, text []byte) []span {
	const shortest = 20
	prefixes := issuedPrefixes()
	for i := shortest - 1; i < len(text); i += shortest {
		if !issuedChar[text[i]] {
			continue
		}
		start := issuedChar.skipBack(text, i)
		i = issuedChar.skip(text, i)
		if i-start < shortest {
			continue
		}
		word := bytes.TrimRight(text[start:i], ".")
		if isIssued(word, prefixes[text[start]]) {
			if has(text, i, "/") && !bytes.ContainsAny(word, "_-") || has(text, i, "+") || has(text, i, "=") {
				i = pemChar.skip(text, i)
				word = text[start:i]
			}
			found = append(found, span{start: start, end: start + len(word)})
			if next := betweenNear.skip(text, i); has(word, 0, "AKIA") && pemChar.skip(text, next) == next+40 { // the secret of an AWS key
				found = append(found, span{start: next, end: next + 40})
			}
		} else if key := webhookKey(text, start); key >= 0 && isRandom(word[:min(len(word), lookAround)]) {
			found = append(found, span{start: key, end: start + len(word)})
		}
	}
	return found
}

func isIssued(word []byte, prefixes []string) bool {
	for _, prefix := range prefixes {
		if has(word, 0, prefix) {
			rest := word[len(prefix):min(len(word), lookAround)]
			return len(rest) >= 12 && (wordlikeShare(rest)+12 <= len(rest) || upperCase[prefix[0]] && count(rest, lowerCase) == 0 && len(rest) == 16)
		}
	}
	return false
}

var webhookPaths = []string{"hooks.slack.com/", "/api/webhooks/", "/IncomingWebhook/", "api.telegram.org/bot", "hooks.zapier.com/"}

// webhookKey returns where the key begins, if the word at i is in a URL whose
// path is its only key, and otherwise -1. The ids before the word are part of it.
func webhookKey(text []byte, i int) int {
	if !has(text, i-1, "/") && !has(text, i-1, ":") {
		return -1
	}
	url := text[max(0, i-lookAround/2):i]
	url = url[bytes.LastIndexByte(url, ' ')+1:]
	for _, path := range webhookPaths {
		if at := bytes.LastIndex(url, []byte(path)); at >= 0 {
			return i - len(url) + at + len(path)
		}
	}
	return -1
}

var (
	hashKinds = wordSet(`1 2 2a 2b 2y 5 6 7 8 9 y apr1 argon2i argon2d argon2id scrypt pbkdf2 pbkdf2-sha256 pbkdf2-sha512`)
	hashChar  = classOf(letterChars + digitChars + "$./+=,")
)

// findPasswordHashes finds hashes in the form of crypt(3): $2b$12$...
func findPasswordHashes(found []span, text []byte) []span {
	var i int
	for start := indexByte(text, 0, '$'); start >= 0; start = indexByte(text, i, '$') {
		i = labelChar.skip(text, start+1)
		if has(text, i, "$") && hashKinds(text[start+1:i]) {
			i = hashChar.skip(text, i)
			if i-start >= 24 && count(text[start:i], letter) >= 10 {
				found = append(found, span{start: start, end: start + len(bytes.TrimRight(text[start:i], ","))})
			}
		}
	}
	return found
}
