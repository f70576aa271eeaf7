package filter

import (
	"bytes"
	"errors"
	"strings"

	"github.com/skidway/skidway/event"
)

// This file has the tests of a field's value as it stands, with its type: against
// a JSON constant, or against another field.

// An operand is what a field is compared with.
type operand func(event.Event) (event.Kind, []byte, bool)

// exactPredicate compiles =*, =X, =*X*, and an ordering against {field}. It returns
// nil for a value of any other form.
func exactPredicate(field event.Ref, value string) (predicate, error) {
	if value == "=*" {
		return func(e event.Event) bool {
			kind, text, exists := field.Get(e)
			return exists && kind != event.Null && (kind != event.Bool || text[0] == 't')
		}, nil
	}
	text, isEquality := strings.CutPrefix(value, "=")
	relation := areEqual
	switch {
	case isEquality && len(text) > 2 && text[0] == '*' && text[len(text)-1] == '*':
		text, relation = text[1:len(text)-1], holdsPart
	case isEquality:
	case strings.IndexAny(value, "<>") == 0 && strings.HasPrefix(strings.TrimPrefix(value[1:], "="), "{"):
		var holds func(int) bool
		text, holds = cutOperator(value)
		relation = func(_ event.Kind, a []byte, _ event.Kind, b []byte) bool {
			order, comparable := compareValues(a, b)
			return comparable && holds(order)
		}
	default:
		return nil, nil
	}
	other, err := parseOperand(text)
	return func(e event.Event) bool {
		kind, own, exists := field.Get(e)
		otherKind, theirs, otherExists := other(e)
		return exists && otherExists && relation(kind, own, otherKind, theirs)
	}, err
}

func parseOperand(text string) (operand, error) {
	if len(text) > 2 && text[0] == '{' && text[len(text)-1] == '}' {
		name := text[1 : len(text)-1]
		return event.NewRef(name).Get, checkOneName(name)
	}
	kind := event.Number
	switch literal, quoted := unquote(text); {
	case quoted:
		kind, text = event.String, literal
	case text == "true" || text == "false":
		kind = event.Bool
	case text == "null":
		kind = event.Null
	case !event.IsNumber([]byte(text)):
		return nil, errors.New(`write field:value or NOT field:value; after := comes "text", a number, true, false, null or {another_field}`)
	}
	constant := []byte(text)
	return func(event.Event) (event.Kind, []byte, bool) { return kind, constant, true }, nil
}

func areEqual(kind event.Kind, a []byte, otherKind event.Kind, b []byte) bool {
	if kind == event.Number && otherKind == event.Number {
		order, _ := compareValues(a, b)
		return order == 0
	}
	return kind == otherKind && bytes.Equal(a, b)
}

// holdsPart reports whether part is in a text, or is an element of a list.
func holdsPart(kind event.Kind, whole []byte, partKind event.Kind, part []byte) bool {
	if kind == event.Array {
		return anyElement(whole, func(kind event.Kind, text []byte) bool { return areEqual(kind, text, partKind, part) })
	}
	return kind == event.String && partKind == event.String && bytes.Contains(whole, part)
}

// compareValues orders two numbers, or else two times.
func compareValues(a, b []byte) (order int, comparable bool) {
	if x, isNumber := parseDecimal(a); isNumber {
		if y, isNumber := parseDecimal(b); isNumber {
			return x.compare(y), true
		}
	}
	x, isTime := parseInstant(a)
	y, isTimeToo := parseInstant(b)
	return x.Compare(y), isTime && isTimeToo
}
