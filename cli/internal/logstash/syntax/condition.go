package syntax

import "regexp"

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
