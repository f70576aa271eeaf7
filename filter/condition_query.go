package filter

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxNesting is how deep a query's parentheses and NOTs may go.
const maxNesting = 100

// ParseCondition compiles a query string. An error begins with the column.
func ParseCondition(query string) (*Condition, error) {
	p := queryParser{query: query}
	match := p.or("")
	if p.peek() != "" {
		p.fail(errors.New("this `)` closes nothing"))
	}
	if p.err != nil {
		return nil, p.err
	}
	return &Condition{match, p.needs}, nil
}

// A queryParser descends through a query. After a failure it sees no more
// tokens. The key that its methods take is the field inside `key:( ... )`.
type queryParser struct {
	query     string
	at, depth int
	err       error
	needs     []queryTerm
}

func (p *queryParser) fail(err error) {
	if p.err == nil && err != nil {
		p.err = fmt.Errorf("column %d: %w", utf8.RuneCountInString(p.query[:p.at])+1, err)
	}
}

// peek returns the next token: a parenthesis, or text up to one or to a space.
func (p *queryParser) peek() string {
	const spaces = " \t\r\n"
	rest := strings.TrimLeft(p.query[p.at:], spaces)
	p.at = len(p.query) - len(rest)
	if rest == "" || p.err != nil {
		return ""
	}
	for i := 0; i < len(rest); i++ {
		switch c := rest[i]; {
		case c == '\\':
			i++
		case c == '"':
			size := quotedSize(rest[i:])
			if size < 0 {
				p.at += i
				p.fail(errors.New("this quote is never closed"))
				return ""
			}
			i += size - 1
		case c == '(' || c == ')' || strings.IndexByte(spaces, c) >= 0:
			return rest[:max(i, 1)]
		}
	}
	return rest
}

func (p *queryParser) accept(token string) bool {
	found := p.peek() == token
	if found {
		p.at += len(token)
	}
	return found
}

func (p *queryParser) or(key string) predicate {
	before := len(p.needs)
	terms := []predicate{p.and(key)}
	for p.accept("OR") {
		terms = append(terms, p.and(key))
		p.needs = p.needs[:before]
	}
	return anyOf(terms)
}

func (p *queryParser) and(key string) predicate {
	terms := []predicate{p.term(key)}
	for next := p.peek(); next != "" && next != ")" && next != "OR"; next = p.peek() {
		p.accept("AND")
		terms = append(terms, p.term(key))
	}
	return allOf(terms)
}

func (p *queryParser) term(key string) predicate {
	p.depth++
	defer func() { p.depth-- }()
	token := p.peek()
	switch start := p.at; {
	case p.depth > maxNesting:
		p.fail(fmt.Errorf("nested more than %d deep", maxNesting))
		return nil
	case p.accept("NOT"):
		before := len(p.needs)
		inner := p.term(key)
		p.needs = p.needs[:before]
		return not(inner)
	case p.accept("("):
		inner := p.or(key)
		if !p.accept(")") {
			p.at = start
			p.fail(errors.New("this `(` is never closed"))
		}
		return inner
	}
	p.fail(misplaced(token, key != ""))
	if p.err != nil {
		return nil
	}
	if name, value, isKeyed := cutKey(token); isKeyed && key == "" {
		key = name
		if name == "" || strings.HasPrefix(value, "//") {
			p.fail(errors.New("put text that holds a `:` in quotes"))
		}
		if token[0] != '"' && slices.Contains(splitGlob(token[:len(token)-len(value)]), "*") {
			p.fail(errors.New("a condition's field takes no `*`; name an element, as in items.0.sku, or search every value with a bare word"))
		}
		p.at, token = p.at+len(token)-len(value), value
		if value == "" {
			if strings.HasPrefix(p.query[p.at:], "(") {
				return p.term(key)
			}
			p.fail(errors.New("a value must follow the `:`, with no space; `*` means any"))
		}
		if strings.HasPrefix(value, "[") && !strings.Contains(value, "]") {
			p.fail(fmt.Errorf("write a range as %s:(>=1 AND <=9)", key))
		}
	}
	match, err := termPredicate(key, token)
	p.fail(err)
	p.needs = append(p.needs, queryTerm{key, token})
	p.at += len(token)
	return match
}

func termPredicate(key, token string) (predicate, error) {
	if key != "" {
		return keyedPredicate(key, token)
	}
	return wordPredicate(unquote(token))
}

// misplaced refuses what other query languages would take for an operator.
// Searched for as a word, it would silently match the wrong events.
func misplaced(token string, isValue bool) error {
	switch strings.ToUpper(token) {
	case "":
		return errors.New("expected a word or field:value")
	case ")":
		return errors.New("expected a word or field:value before `)`")
	case "AND", "OR", "NOT":
		if token == strings.ToUpper(token) {
			return fmt.Errorf("expected a word or field:value before %s", token)
		}
		return fmt.Errorf("write %s in capitals, or in quotes for the word itself", strings.ToUpper(token))
	case "&&", "||", "&", "|":
		return errors.New("write AND or OR")
	case "=~", "!~":
		return errors.New(`match a regular expression as in path:~"^/api"`)
	}
	switch {
	case isValue:
	case token[0] == '!' || token[0] == '-' || token[0] == '+':
		return fmt.Errorf("write NOT to negate, or put text that begins with `%c` in quotes", token[0])
	case strings.HasPrefix(token, "'") || strings.HasPrefix(token, "“"):
		return errors.New(`put a phrase in straight double quotes: "..."`)
	default:
		if head, _, _ := strings.Cut(strings.Split(token, `"`)[0], ":"); head == "=" || head == "~" ||
			strings.ContainsAny(head, "<>") || strings.Contains(head, "==") || strings.Contains(head, "!=") {
			return errors.New("test a field as in level:error or status:>=500, or put the text in quotes")
		}
	}
	return nil
}

// cutKey splits key:value at the first colon that is neither quoted nor escaped.
func cutKey(token string) (key, value string, found bool) {
	if size := quotedSize(token); size > 0 {
		key, _ = unquote(token[:size])
		value, found = strings.CutPrefix(token[size:], ":")
		return key, value, found
	}
	for i := 0; i < len(token) && token[i] != '"'; i++ {
		switch token[i] {
		case '\\':
			i++
		case ':':
			return strings.Join(splitGlob(token[:i]), ""), token[i+1:], true
		}
	}
	return "", "", false
}

// quotedSize returns the size of the quoted text that text starts with, or -1.
func quotedSize(text string) int {
	for i := 1; i < len(text) && text[0] == '"'; i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return -1
}

var unescapeQuoted = strings.NewReplacer(`\"`, `"`, `\\`, `\`)

// unquote returns what text says, if it is one quoted string.
func unquote(text string) (string, bool) {
	if quotedSize(text) != len(text) {
		return text, false
	}
	return unescapeQuoted.Replace(text[1 : len(text)-1]), true
}

// splitGlob returns the literal stretches of glob, unescaped, with each
// wildcard between two of them. A backslash before an ordinary character
// stays, so that Windows paths can be written as they are.
func splitGlob(glob string) (parts []string) {
	var literal []byte
	for i := 0; i < len(glob); i++ {
		switch c := glob[i]; {
		case c == '\\' && i+1 < len(glob) && strings.IndexByte(`*?\"(): `, glob[i+1]) >= 0:
			i++
			literal = append(literal, glob[i])
		case c == '*' || c == '?':
			parts, literal = append(parts, string(literal), string(c)), nil
		default:
			literal = append(literal, c)
		}
	}
	return append(parts, string(literal))
}
