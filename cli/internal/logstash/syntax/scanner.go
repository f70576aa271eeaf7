package syntax

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/skidway/skidway/component/option"
)

// maxDepth is how deep blocks, values and conditions may nest.
const maxDepth = 100

// A scanner moves through a text. After a failure it is at the end, so every loop stops.
type scanner struct {
	Position
	rest     string
	depth    int
	comments []string // since they were last taken
	err      error
}

func (s *scanner) failAt(at Position, format string, args ...any) {
	if s.err == nil {
		s.err, s.rest = option.Problem{File: at.File, Line: at.Line, Text: fmt.Sprintf(format, args...)}, ""
	}
}

// expected quotes no more than a word, since a string may be a password.
func (s *scanner) expected(what string) {
	s.skip()
	found := "the end of the file"
	if word := wordPattern.FindString(s.rest); word != "" {
		found = fmt.Sprintf("`%.40s`", word)
	} else if c, _ := utf8.DecodeRuneInString(s.rest); strings.ContainsRune("“”‘’", c) {
		found = fmt.Sprintf("the typographic quote %c", c)
	} else if s.rest != "" {
		found = fmt.Sprintf("%q", c)
	}
	s.failAt(s.Position, "expected %s, not %s", what, found)
}

func (s *scanner) advance(n int) string {
	text := s.rest[:n]
	s.rest, s.Line = s.rest[n:], s.Line+strings.Count(text, "\n")
	return text
}

// skip passes blanks and comments, and returns where the next token stands.
func (s *scanner) skip() Position {
	for {
		s.advance(len(s.rest) - len(strings.TrimLeft(s.rest, " \t\n")))
		if !strings.HasPrefix(s.rest, "#") {
			return s.Position
		}
		line, _, _ := strings.Cut(s.rest, "\n")
		s.comments = append(s.comments, strings.TrimRight(s.advance(len(line))[1:], " \t"))
	}
}

func (s *scanner) takeComments() (comments []string) {
	comments, s.comments = s.comments, nil
	return comments
}

func (s *scanner) sees(token string) bool {
	s.skip()
	return strings.HasPrefix(s.rest, token)
}

func (s *scanner) accept(token string) bool {
	if !s.sees(token) {
		return false
	}
	s.advance(len(token))
	return true
}

func (s *scanner) require(token, purpose string) {
	if !s.accept(token) {
		s.expected("`" + token + "` " + purpose)
	}
}

var (
	wordPattern   = regexp.MustCompile(`^[\w-]+`)
	numberPattern = regexp.MustCompile(`^-?\d+(\.\d*)?`)
)

func (s *scanner) match(pattern *regexp.Regexp) string {
	s.skip()
	return s.advance(len(pattern.FindString(s.rest)))
}

func (s *scanner) acceptWord(word string) bool {
	return s.sees(word) && wordPattern.FindString(s.rest) == word && s.accept(word)
}

// closes accepts the token that ends a block, and also returns true if there is none.
func (s *scanner) closes(token string, opened Position) bool {
	if s.accept(token) {
		return true
	}
	if s.rest == "" {
		s.failAt(opened, "what opens here has no closing `%s`", token)
	}
	return s.err != nil
}

// delimited returns the text between the next character and its next use with no
// backslash before it.
func (s *scanner) delimited() string {
	opened := s.skip()
	for i := 1; i < len(s.rest); i++ {
		if s.rest[i] == s.rest[0] && s.rest[i-1] != '\\' {
			return s.advance(i + 1)[1:i]
		}
	}
	s.failAt(opened, "the %c that opens here is never closed", s.rest[0])
	return ""
}

// nest is called at the start of whatever may hold its own kind. Call its result at the end.
func (s *scanner) nest() func() {
	s.depth++
	if s.depth > maxDepth {
		s.failAt(s.Position, "nested more than %d deep", maxDepth)
	}
	return func() { s.depth-- }
}
