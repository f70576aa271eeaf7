package redact

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// A sense is what a name says about its value. A name that the user listed
// settles the matter. One that `detect` knows also occurs in harmless text, so
// the less it says, the more the value must look like a secret.
type sense uint8

const (
	harmless    sense = iota
	hint              // only that a password may be among the next words: login, connect
	phoneNumber       // if it has the digits of one
	generated         // if it looks random: key, session
	maybe             // if it looks like no word: auth
	code              // if it has a few digits: pin, otp
	token             // unless it is a placeholder, a report, a small number or a path
	password          // unless it is a placeholder or a report
	always
)

// covers reports whether a value that was assigned to the name is a secret.
func (s sense) covers(value []byte) bool {
	if s == always || s <= hint {
		return s == always
	}
	value = value[:min(len(value), lookAround)]
	if isPlaceholder(value) || s.isReport(value) {
		return false
	}
	word := value[:space.seek(value, 0)]
	switch s {
	case phoneNumber:
		return count(value[:phoneChar.skip(value, 0)], digit) >= 7
	case generated:
		return isGenerated(word) || looksLikePassword(word) && hasSign(word)
	case maybe:
		return isUnwordlike(word) || isScheme(word) && len(word) < len(value) && !startsPair(value, len(word)+1)
	case code:
		return len(value) >= 3 && (digit.seek(word, 0) < len(word) || len(word) >= 6 && !isWord(word))
	case token:
		return (len(word) >= 6 || !isQuantity(word)) && !isPath(word)
	}
	return true
}

// suggests is covers for a word that merely stands after the name.
func (s sense) suggests(word []byte) bool {
	switch s {
	case password, always:
		isPhrase := bytes.Count(word, []byte("-")) >= 2 && !isQuantity(word)
		isNumber := len(word) >= 6 && digit.skip(word, 0) == len(word)
		return !isPlaceholder(word) && !isPath(word) && (isUnwordlike(word) || s == password && (isPhrase || isNumber))
	case token, maybe:
		return s.covers(word) && (isRandom(word) || len(word) >= 8 && isUnwordlike(word) && !isSlug(word))
	case code:
		return len(word) >= 4 && (digit.skip(word, 0) == len(word) || isUnwordlike(word))
	}
	return s.covers(word)
}

func count(text []byte, c *class) (n int) {
	for _, b := range text {
		if c[b] {
			n++
		}
	}
	return n
}

var (
	placeholders = wordSet(`true false null nil none yes no on off undefined n/a na empty unset set redacted filtered hidden masked removed omitted
		scrubbed sensitive protected %s %v %q %d string str`)
	maskChar     = classOf("*xX.#?-_•…")
	variableChar = classOf(upperChars + digitChars + "_")
	wrapper      = classOf("<>[](){}*\"' ")
	phraseChar   = classOf(letterChars + " _-.")
)

// isPlaceholder reports whether value only stands for a secret, or for the lack of one.
func isPlaceholder(value []byte) bool {
	start := wrapper.skip(value, 0)
	inner := wrapper.trimEnd(value[start:])
	switch last := len(value) - 1; {
	case maskChar.skip(inner, 0) == len(inner) && (len(inner) > 2 || !letter.at(inner, 0)), placeholders(inner):
		return true
	case value[0] == '$' && (variableChar.skip(value, 1) == len(value) && (len(value) <= 3 || !digit[value[1]] && count(value, digit) <= 1)):
		return true
	case has(value, 0, "${") && (value[last] == '}' || has(value, 0, "${{")), has(value, 0, "{{") && (last == 1 || value[last] == '}'), has(value, 0, "$(") && letter.at(value, 2):
		return true
	case value[0] == '<' && value[last] == '>' && isWord(wordAt(inner, 0)) && bytes.Count(inner, []byte(" ")) > 1:
		return true
	}
	if scheme := wordAt(value, 0); len(scheme) < len(value) && isScheme(scheme) { // Bearer {token}
		return isPlaceholder(value[len(scheme)+1:])
	}
	if value[0] == ':' || value[0] == '{' && value[len(value)-1] == '}' { // :token and {token}
		return isTemplateName(bytes.Trim(value, ":{}"))
	}
	return (value[0] == '<' || value[0] == '(') && closer[value[len(value)-1]] && !quote.at(value, 1) && phraseChar.skip(inner, 0) == len(inner) || isCode(value)
}

// isTemplateName reports whether a parameter with this name would take a credential.
func isTemplateName(name []byte) bool {
	return identifierChar.skip(name, 0) == len(name) && slices.ContainsFunc([]string{"token", "pass", "secret", "key", "pwd", "jwt"}, func(word string) bool {
		return bytes.Contains(name, []byte(word))
	})
}

var (
	identifierChar = classOf(letterChars + "_.:$->")
	// codeWords are types, and the objects from which programs read a secret.
	codeWords = wordSet(`varchar nvarchar char varbinary text bytea getenv env environ getpass input self this req request config settings process os params args`)
)

// isCode reports whether value is a type or an expression, as in a statement or
// in the source lines of a stack trace: varchar(64), os.getenv("KEY"), self.token.
func isCode(value []byte) bool {
	end := identifierChar.skip(value, 0)
	first := bytes.TrimPrefix(value[:end], []byte("$"))
	first = first[:letter.skip(first, 0)]
	isCall := has(value, end, "(") || has(value, end, "[")
	if !isCall && end < len(value) && !space[value[end]] {
		return false
	}
	return codeWords(first) && (isCall || has(value, len(first), ".")) || isCall && end > len(first)+1 && lowerCase.at(value, 0) && isSlug(value[:end])
}

var (
	// statusWords say what became of a secret.
	statusWords = wordSet(`ok valid invalid expired expires expiring missing required optional present absent provided failed failure fail error errors success
		successful successfully succeeded denied granted allowed refused rejected accepted revoked enabled disabled changed updated unchanged created deleted
		rotated refreshed renewed issued verified loaded found incorrect wrong mismatch malformed unknown unauthorized forbidden unavailable unable unexpected
		unsupported timeout timed pending skipped blank too not no cannot can't couldn't could must should does doesn't permission connection context dial
		authentication exceeded already attempt attempts passed configured stored cached done sent eof include omit same-origin anonymous mandatory`)
	qualityWords = wordSet(`weak strong correct secure insecure stale unused active inactive compromised needed shorter longer ready available necessary short long good bad
		different identical due old`)
	// connectives carry a sentence on.
	connectives = wordSet(`a an the and or but for from to in on at by of as with without via using into is was are were has have had will then when while
		because since after before that which if instead option flag argument`)
)

// isReport reports whether value is a few words about a secret, such as "has
// expired". A password may be a phrase itself, so there half the words must tell.
func (s sense) isReport(value []byte) bool {
	const looked = 4
	value = value[wrapper.skip(value, 0):]
	if first := wordAt(value, 0); (has(first, 0, "Test") || has(first, 0, "test_")) && len(first) < len(value) && isSlug(first) { // --- PASS: TestLogin (0.1s)
		return true
	}
	words, statuses, qualities, joining := 0, 0, 0, 0
	for i := 0; words < looked && i < len(value); words++ {
		end := space.seek(value, i)
		word := trailing.trimEnd(bytes.TrimSuffix(value[i:end], []byte(":")))
		if statusWords(word) {
			statuses++
		} else if qualityWords(word) {
			qualities++
		} else if connectives(word) {
			joining++
		} else if !isWord(word) {
			break
		}
		i = space.skip(value, end)
	}
	telling := statuses + qualities + joining
	return statuses > 0 && (s != password || 2*telling >= words) || qualities > 0 && telling == words
}

// isWord reports whether text is letters only, cased as words and identifiers are.
func isWord(text []byte) bool {
	capitals := 0
	for i, c := range text {
		if !letter[c] && c < utf8.RuneSelf {
			return false
		}
		if i > 0 && upperCase[c] && !upperCase[text[i-1]] {
			capitals++
		}
		if lowerCase[c] && c != 's' && upperCase.at(text, i-1) && upperCase.at(text, i-2) && !lowerCase.at(text, i+1) {
			return false
		}
	}
	return len(text) > 0 && capitals*5 <= len(text)
}

var (
	joiner       = classOf("-_./:,=' ")
	quantityChar = classOf(digitChars + ".,:/-+%TZ")
	units        = wordSet(`ns us ms s m h d y b k kb mb gb kib mib gib bit bits bytes sec min days x st nd rd th`)
	// technicalTerms mix letters and digits, as secrets do.
	technicalTerms = wordSet(`md5 sha1 sha2 sha224 sha256 sha384 sha512 base32 base64 utf8 oauth1 oauth2 saml2 pbkdf2 argon2 argon2i argon2id x509 k8s s3 ec2
		ed25519 rsa2048 rsa4096 aes128 aes256 hs256 hs512 rs256 rs512 es256 ssh2 ipv4 ipv6 http2 ntlmv2 krb5 i18n 2fa v1 v2 v3 v4 auth0 fido2 pkcs8 pkcs12
		log4j slf4j win32 win64 int32 int64 tlsv1 sslv3 amd64 arm64 utf8mb4 jdbc4 sqlite3 psycopg2 boto3 urllib3 pop3 h2c`)
)

// isQuantity reports whether word is a number, a date or an amount such as 15ms.
func isQuantity(word []byte) bool {
	end := quantityChar.skip(word, 0)
	return digit.seek(word, 0) < end && (end == len(word) || units(word[end:]))
}

// wordlikeShare returns how many of text's bytes are words and numbers, or what joins them.
func wordlikeShare(text []byte) (n int) {
	for i := 0; i < len(text); i++ {
		end := joiner.seek(text, i)
		if piece := text[i:end]; isWord(piece) || isQuantity(piece) || technicalTerms(piece) {
			n += len(piece)
		}
		i = end
		if end < len(text) {
			n++
		}
	}
	return n
}

// isUnwordlike reports whether word mixes letters, digits or signs as no word, name or number does.
func isUnwordlike(word []byte) bool {
	return len(word) >= 6 && wordlikeShare(word) < len(word) && !isQuantity(word) && !bytes.Contains(word, []byte("://"))
}

// isSlug reports whether word is mostly words, as the names of resources are: db-creds-x7k2p.
func isSlug(word []byte) bool { return wordlikeShare(word)*2 > len(word) }

var (
	base64Char = classOf(letterChars + digitChars + "+/_-")
	uuidShape  = []byte("00000000-0000-0000-0000-000000000000")
)

// isRandom reports whether most of word is a long run that only a generator would write.
func isRandom(word []byte) bool {
	const shortest = 16
	word = wrapper.trimEnd(word[wrapper.skip(word, 0):])
	if len(word) < shortest || isSlug(word) || len(word) == len(uuidShape) && bytes.Count(word, []byte("-")) == 4 {
		return false
	}
	for i := 0; i < len(word); i++ {
		end := base64Char.skip(word, i)
		if run := word[i:end]; len(run) >= shortest && len(run)*3 > len(word) && !isSlug(run) {
			return true
		}
		i = end
	}
	return false
}

// isGenerated is isRandom, but false of short hexadecimal ids and of names that end in a hash.
func isGenerated(word []byte) bool {
	const shortestHex = 24
	first := joiner.seek(word, 0)
	isName := has(word, 0, "SHA256:") || first >= 2 && first < len(word) && isWord(word[:first]) && (isWord(word[first+1:joiner.seek(word, first+1)]) || word[first] == ':' || word[first] == '/')
	return isRandom(word) && !isPath(word) && !isName && (len(word) >= shortestHex || hexDigit.skip(word, len("0x")) < len(word))
}

var (
	sign       = classOf("!@#$%^&*~?")
	inCodeOnly = classOf("()[]{}<>\\|;")
)

func hasSign(word []byte) bool { return sign.seek(word, 1) < len(word) }

// looksLikePassword reports whether word is what a password policy asks for: long,
// in both cases, with digits or signs, and no identifier, address or path.
func looksLikePassword(word []byte) bool {
	if len(word) < 8 || isSlug(word) || inCodeOnly.seek(word, 0) < len(word) || bytes.Contains(word, []byte("://")) || has(word, 0, "$") || has(word, 0, "SHA256:") {
		return false
	}
	if at := bytes.IndexByte(word, '@'); at >= 0 && (bytes.IndexByte(word[at:], '.') > 0 || len(word)-at > 6 && hexDigit.skip(word, at+1) == len(word)) {
		return false
	}
	kinds := min(1, count(word, upperCase)) + min(1, count(word, lowerCase))
	if hasSign(word[:len(word)-1]) || hasSign(word) && digit.seek(word, 0) < len(word) {
		kinds++
	}
	for i := digit.seek(word, 0); i < len(word); i = digit.seek(word, i) {
		start := i
		i = digit.skip(word, i)
		if !endsTechnicalTerm(word[:min(len(word), i+1)], start, i) {
			return kinds >= 2
		}
	}
	return kinds >= 3
}

// endsTechnicalTerm reports whether the digits word[start:end] are those of a term, as in OAuth2Client.
func endsTechnicalTerm(word []byte, start, end int) bool {
	for i := max(0, start-6); i < start; i++ {
		if end-i > 2 && (technicalTerms(word[i:end]) || technicalTerms(word[i:])) {
			return true
		}
	}
	return false
}

// isPath reports whether word names a file or a resource.
func isPath(word []byte) bool {
	starts := has(word, 0, "/") || has(word, 0, "./") || has(word, 0, "~/") || has(word, 1, `:\`) || has(word, 0, "arn:")
	return starts && isSlug(word) || bytes.Count(word, []byte("/"))+min(1, bytes.Count(word, []byte("-"))) >= 2 && wordlikeShare(word) == len(word)
}

// isScheme reports whether word names a kind of HTTP credential.
var isScheme = wordSet(`bearer basic digest token negotiate ntlm oauth apikey splunk aws4-hmac-sha256 api-key key sharedkey ssws dpop jwt hawk signature bot`)
