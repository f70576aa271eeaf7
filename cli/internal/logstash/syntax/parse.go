package syntax

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Parse reads a configuration that begins at a position. Its error is an option.Problem.
// The comments between sections go to the next section, and the last to the last.
func Parse(at Position, text string) (sections []Section, _ error) {
	s := &scanner{Position: at, rest: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\uFEFF"))}
	for line := range strings.Lines(s.rest) {
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			s.failAt(at, "the file is not UTF-8; save it as UTF-8")
		}
		at.Line++
	}
	for s.skip(); s.rest != ""; s.skip() {
		section := Section{Position: s.Position, Kind: wordPattern.FindString(s.rest)}
		if !slices.Contains([]string{"input", "filter", "output"}, section.Kind) {
			s.expected("`input`, `filter` or `output`")
		}
		s.accept(section.Kind)
		section.Body = s.block("after `" + section.Kind + "`")
		sections = append(sections, section)
	}
	if last := len(sections) - 1; last >= 0 && len(s.comments) > 0 {
		sections[last].Body = append(sections[last].Body, Statement{Comments: s.takeComments()})
	}
	return sections, s.err
}

func (s *scanner) block(purpose string) (body []Statement) {
	defer s.nest()()
	opened := s.skip()
	s.require("{", purpose)
	for !s.closes("}", opened) {
		body = append(body, s.statement())
	}
	if len(s.comments) > 0 {
		body = append(body, Statement{Comments: s.takeComments()})
	}
	return body
}

func (s *scanner) statement() (st Statement) {
	at := s.skip()
	if !s.acceptWord("if") {
		if s.acceptWord("else") {
			s.failAt(at, "this `else` follows no `if`")
		}
		st.Plugin = &Plugin{Position: at, Name: s.name("a plugin, `if` or `}`")}
		st.Plugin.Settings = s.settings(st.Plugin.Name)
		st.Comments = s.takeComments()
		return st
	}
	st.Comments = s.takeComments()
	for branch := (Branch{Position: at, Condition: s.condition()}); ; {
		branch.Body = s.block("after the condition")
		st.Branches = append(st.Branches, branch)
		at = s.skip()
		isJoined := branch.Condition != nil && s.acceptWord("elseif")
		if branch.Condition == nil || !isJoined && !s.acceptWord("else") {
			return st
		}
		branch = Branch{Position: at, Comments: s.takeComments()}
		if isJoined || s.acceptWord("if") {
			branch.Condition = s.condition()
		}
	}
}

func (s *scanner) seesString() bool { return s.sees(`"`) || s.sees("'") }

var keyPattern = regexp.MustCompile(`^[\w.-]+`)

func (s *scanner) name(what string) string {
	if s.seesString() {
		return s.delimited()
	}
	name := s.match(keyPattern)
	if name == "" {
		s.expected(what)
	}
	return name
}

func (s *scanner) settings(plugin string) []Pair {
	opened := s.skip()
	s.require("{", "after `"+plugin+"`")
	return s.pairs(opened)
}

func (s *scanner) pairs(opened Position) (pairs []Pair) {
	for !s.closes("}", opened) {
		if s.sees(",") {
			s.failAt(s.Position, "only blanks stand between settings; remove the comma")
		}
		key := s.name("a setting or `}`")
		s.require("=>", "after the name")
		pairs = append(pairs, Pair{key, s.value()})
	}
	return pairs
}

func (s *scanner) value() Value {
	defer s.nest()()
	v := Value{Position: s.skip()}
	switch number := numberPattern.FindString(s.rest); {
	case s.seesString():
		v.Text = s.delimited()
	case s.accept("{"):
		v.Kind, v.Pairs = Hash, s.pairs(v.Position)
	case s.accept("["):
		v.Kind = List
		for !s.closes("]", v.Position) {
			v.Items = append(v.Items, s.value())
			if !s.sees("]") && s.rest != "" {
				s.require(",", "or `]` in the list")
			}
		}
	case number != "" && len(number) >= len(wordPattern.FindString(s.rest)):
		v.Kind, v.Text = Number, s.advance(len(number))
	default:
		v.Text = s.match(wordPattern)
		if v.Text == "" {
			s.expected("a value")
		} else if s.sees("{") {
			v.Kind, v.Pairs = Nested, s.settings(v.Text)
		}
	}
	return v
}

var (
	// As in Logstash, ["a"] is a field and only ["a", "b"] a list.
	fieldPattern      = regexp.MustCompile(`^(\[[^\[\],]+\])+`)
	comparisonPattern = regexp.MustCompile(`^(==|!=|<=|>=|=~|!~|<|>|in\b|not\s+in\b)`)
)

func (s *scanner) condition() *Expression {
	return s.joined("or", "xor", func() *Expression { return s.joined("and", "nand", s.term) })
}

// joined reads terms with operators of one precedence between them.
func (s *scanner) joined(usual, rare string, term func() *Expression) *Expression {
	defer func(depth int) { s.depth = depth }(s.depth)
	for left := term(); ; {
		operator := usual
		if s.acceptWord(rare) {
			operator = rare
		} else if !s.acceptWord(usual) {
			return left
		}
		if left.Operator != operator || operator == rare {
			left = &Expression{Position: left.Position, Operator: operator, Terms: []*Expression{left}}
			s.nest()
		}
		left.Terms = append(left.Terms, term())
	}
}

func (s *scanner) term() *Expression {
	defer s.nest()()
	x := &Expression{Position: s.skip()}
	switch {
	case s.accept("!"):
		x.Operator, x.Terms = "!", []*Expression{s.term()}
	case s.accept("("):
		x = s.condition()
		s.require(")", "or an operator")
	default:
		x.Left = s.operand()
		x.Operator = s.match(comparisonPattern)
		if len(x.Operator) > len("in") {
			x.Operator = "not in"
		}
		if x.Operator != "" {
			x.Right = s.operand()
		}
	}
	return x
}

func (s *scanner) operand() Value {
	v := Value{Position: s.skip()}
	switch {
	case fieldPattern.MatchString(s.rest):
		v.Kind, v.Text = Field, s.match(fieldPattern)
	case s.sees("/"):
		v.Kind, v.Text = Regex, s.delimited()
	case s.seesString() || s.sees("[") || numberPattern.MatchString(s.rest):
		return s.value()
	default:
		s.expected("a [field], a text in quotes or a number")
	}
	return v
}
