package logstash

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/skidway/skidway/cli/internal/logstash/syntax"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/filter"
)

// A query is a condition in Skidway's language.
type query struct {
	text string
	// operator is the loosest outside its parentheses: "OR", "AND", "NOT" or "".
	operator string
}

var always, never = query{text: "*"}, query{"NOT *", "NOT"}

func (q query) within(operator string) string {
	if q.operator != operator && (q.operator == "OR" || q.operator == "AND") {
		return "(" + q.text + ")"
	}
	return q.text
}

func not(q query) query {
	if q.operator == "NOT" {
		return query{text: strings.TrimPrefix(q.text, "NOT ")}
	}
	return query{"NOT " + q.within("NOT"), "NOT"}
}

// join leaves out empty queries.
func join(operator string, terms ...query) (joined query) {
	for _, term := range terms {
		if joined.text == "" {
			joined = term
		} else if term.text != "" {
			joined = query{joined.within(operator) + " " + operator + " " + term.within(operator), operator}
		}
	}
	return joined
}

var quoteEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func quoted(text string) string { return `"` + quoteEscaper.Replace(text) + `"` }

// test returns the query that a field, under Skidway's name, meets a test.
func test(name, value string) query {
	if strings.ContainsAny(name, " \t():\"*?\\'<>=!~") {
		name = quoted(name)
	}
	return query{text: name + ":" + value}
}

func exists(reference string) query { return test(field(reference), "*") }

// matching returns the test for an expression of RE2, in which backslashes are its own.
func matching(expr string) string {
	return `~"` + cmp.Or(bareQuote().ReplaceAllString(expr, `$1\"`), "^") + `"`
}

var bareQuote = lazyRegexp(`((?:\\[^"])*)\\?"`)

// A conditions converts those of one if and its elses.
type conditions struct {
	c *converter
	// before are the rules that have to run before the conditions are tested.
	before []*table
}

func (cs *conditions) convert(x *syntax.Expression) query {
	const longest = 1 << 20 // a chain of xor doubles with each
	q := cs.expression(x)
	if len(q.text) > longest {
		return cs.refuse(x, "the condition is too long")
	}
	return q
}

func (cs *conditions) refuse(x *syntax.Expression, why string) query {
	cs.before = append(cs.before, newTable(option.Unconverted, cs.c.unconverted(x.Position, why+"; write the `condition` by hand")))
	return never
}

func (cs *conditions) expression(x *syntax.Expression) query {
	var terms []query
	for _, term := range x.Terms {
		terms = append(terms, cs.convert(term))
	}
	switch x.Operator {
	case "and", "or":
		return join(strings.ToUpper(x.Operator), terms...)
	case "nand":
		return not(join("AND", terms...))
	case "xor":
		return join("AND", join("OR", terms...), not(join("AND", terms...)))
	case "!":
		return not(terms[0])
	}
	q := cs.comparison(x)
	if _, err := filter.ParseCondition(q.text); err != nil {
		return cs.refuse(x, fmt.Sprintf("the condition would be %s, which has a mistake at %v", q.text, err))
	}
	if x.Operator == "!=" || x.Operator == "!~" || x.Operator == "not in" {
		return not(q)
	}
	return q
}

// comparison leaves it to the caller to negate the result.
func (cs *conditions) comparison(x *syntax.Expression) query {
	left, right := x.Left, x.Right
	switch x.Operator {
	case "":
		if left.Kind != syntax.Field {
			return always
		}
		return test(field(left.Text), "=*")
	case "=~", "!~":
		return cs.regex(x)
	case "in", "not in":
		return cs.membership(x)
	}
	operator := strings.NewReplacer("==", "=", "!=", "=").Replace(x.Operator)
	if left.Kind != syntax.Field && right.Kind == syntax.Field {
		left, right, operator = right, left, strings.NewReplacer("<", ">", ">", "<").Replace(operator)
	}
	name := cs.asField(left)
	switch {
	case operator == "=" && right.Kind == syntax.List && len(right.Items) == 0:
		return join("AND", test(name, "*"), not(test(field(inside(left.Text, "0")), "*")), not(test(name, `~"^"`)))
	case right.Kind == syntax.List || right.Kind == syntax.Regex:
		return cs.refuse(x, "a field is compared with a whole list or a regular expression")
	case operator == "=" && right.Kind == syntax.Text && onlyField(right.Text) != "":
		cs.c.note(x.Position, "a test for a %%{name} that was left in a text now looks for the - that Skidway writes there")
		return test(name, `="-"`)
	}
	if operator != "=" {
		name = onlyItself(name, "severity")
	}
	return test(name, operator+cs.asOperand(right))
}

func (cs *conditions) membership(x *syntax.Expression) query {
	left, right := x.Left, x.Right
	switch {
	case right.Kind == syntax.Field && strings.ContainsAny(right.Text[1:2], `"'`):
		cs.c.note(x.Position, "Logstash takes the list %s for a field, so `in` never holds, and that is kept; write == if the value is meant", right.Text)
		return never
	case right.Kind == syntax.List && len(right.Items) == 0:
		return never
	case right.Kind == syntax.List:
		var values []string
		for _, item := range right.Items {
			values = append(values, "="+cs.asOperand(item))
		}
		return test(cs.asField(left), "("+strings.Join(values, " OR ")+")")
	case right.Text == "[tags]" && left.Kind == syntax.Text && !hasVariable(left.Text):
		return test("tags", cs.asOperand(left))
	}
	return test(cs.asField(right), "=*"+cs.asOperand(left)+"*")
}

func (cs *conditions) regex(x *syntax.Expression) query {
	name := onlyItself(cs.asField(x.Left), "host", "severity")
	if x.Right.Kind != syntax.Regex && x.Right.Kind != syntax.Text {
		return cs.refuse(x, "a regular expression must follow "+x.Operator)
	}
	written := cs.c.textOf(x.Right)
	if expr, ok := re2(written); ok && !hasVariable(written) {
		return test(name, matching(expr))
	}
	// Grok has all of Ruby's syntax.
	flag := cs.c.scratch("matches")
	cs.before = append(cs.before, cs.c.validated(x.Position, "the regular expression", rules(newRule("parse",
		"field", name, "grok", "(?-m:"+strings.ReplaceAll(written, "%{", `%\{`)+")", "target", flag, "tag_on_failure", noTags)))...)
	return test(flag, "*")
}

// asField returns the name of a field that has the value. A constant is put into one,
// which also keeps the value of a variable out of the query.
func (cs *conditions) asField(v syntax.Value) string {
	if v.Kind == syntax.Field {
		return field(v.Text)
	}
	name := cs.c.scratch("value")
	cs.before = append(cs.before, newRule("add", "fields", new(table).set(name, cs.c.valueOf(v))))
	return name
}

func (cs *conditions) asOperand(v syntax.Value) string {
	switch {
	case v.Kind == syntax.Number:
		return string(number(v.Text))
	case v.Kind == syntax.Text && !hasVariable(v.Text):
		return quoted(cs.c.textOf(v))
	}
	return "{" + cs.asField(v) + "}"
}

var leadingZeros = lazyRegexp(`^(-?)0+(\d)`)

func number(text string) literal {
	return literal(leadingZeros().ReplaceAllString(strings.TrimSuffix(text, "."), "$1$2"))
}

// valueOf converts a constant of any shape.
func (c *converter) valueOf(v syntax.Value) any {
	switch v.Kind {
	case syntax.Number:
		return number(v.Text)
	case syntax.Hash:
		t := new(table)
		for _, pair := range v.Pairs {
			t.set(pair.Key, c.valueOf(pair.Value))
		}
		return t
	case syntax.List:
		var parts []string
		for _, item := range v.Items {
			parts = append(parts, writer{topology: c.topology}.value(c.valueOf(item), ""))
		}
		return literal("[" + strings.Join(parts, ", ") + "]")
	}
	return c.textOf(v)
}
