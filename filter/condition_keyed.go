package filter

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"github.com/skidway/skidway/component/timestamp"
	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/match"
)

// A valueTest tests one value that is neither a list nor an object.
type valueTest func(kind event.Kind, text []byte) bool

func keyedPredicate(key, value string) (predicate, error) {
	if key == idKey {
		return idPredicate(value)
	}
	field := wellknown.NewField(key)
	if value == "*" {
		return func(e event.Event) bool {
			_, _, exists := field.Ref.Get(e)
			return exists
		}, nil
	}
	if match, err := exactPredicate(field.Ref, value); match != nil || err != nil {
		return match, err
	}
	if test := wellknown.SeverityTest(value); test != nil && field.IsSeverity() {
		return test, nil
	}
	test, err := parseValueTest(value)
	if err == nil && isEventTime(field.Ref) {
		test = timeTest(value, test)
	}
	return func(e event.Event) bool {
		kind, text, exists := field.Get(e)
		if kind == event.Array {
			return anyElement(text, test)
		}
		return exists && kind != event.Object && test(kind, text)
	}, err
}

// idKey stands for the event's id in a condition, as it does in a template.
const idKey = "@id"

// idPredicate refuses a value that is no id, since it would silently match nothing.
func idPredicate(value string) (predicate, error) {
	text, _ := unquote(value)
	id, ok := event.ParseID([]byte(text))
	if !ok {
		return nil, errors.New("an event's id is 32 hexadecimal digits; for a field, write id or @@id")
	}
	return func(e event.Event) bool { return e.ID() == id }, nil
}

func isEventTime(field event.Ref) bool { return field.Path() == event.Timestamp.String() }

// timeTest returns the test of @timestamp. If value is a time, alone or after an
// operator, the two are compared as times, however either is spelt.
func timeTest(value string, otherwise valueTest) valueTest {
	bound, holds := value, func(order int) bool { return order == 0 }
	if strings.IndexAny(value, "<>") == 0 {
		bound, holds = cutOperator(value)
	}
	bound, _ = unquote(bound)
	if limit, ok := parseInstant([]byte(bound)); ok {
		return comparesWith(limit, holds)
	}
	return otherwise
}

func anyElement(list []byte, test valueTest) bool {
	for item := range event.Elements(list) {
		if item.Kind < event.Object && test(item.Kind, item.Text()) {
			return true
		}
	}
	return false
}

func parseValueTest(value string) (valueTest, error) {
	if literal, quoted := unquote(value); quoted {
		return func(_ event.Kind, text []byte) bool { return string(text) == literal }, nil
	}
	if block, err := netip.ParsePrefix(value); err == nil {
		return inBlock(block), nil
	}
	address, bits, _ := strings.Cut(value, "/")
	if _, err := netip.ParseAddr(address); err == nil && event.IsNumber([]byte(bits)) {
		return nil, errors.New("this address block has too many bits")
	}
	switch value[:min(1, len(value))] {
	case "~":
		return matchesRegex(value[1:])
	case "<", ">":
		return comparison(value)
	case "=", "!":
		return nil, errors.New("write field:value or NOT field:value, or put the value in quotes")
	case "'", "“", `"`:
		return nil, errors.New(`put the whole value in straight double quotes: "..."`)
	}
	return matchesGlob(splitGlob(value))
}

func matchesGlob(parts []string) (valueTest, error) {
	literal := []byte(parts[0])
	number, isNumber := parseDecimal(literal)
	switch {
	case len(parts) == 1:
		return func(kind event.Kind, text []byte) bool {
			if kind == event.Number && isNumber {
				value, _ := parseDecimal(text)
				return value.compare(number) == 0
			}
			return bytes.Equal(text, literal)
		}, nil
	case len(parts) == 3 && parts[1] == "*" && parts[2] == "":
		return func(_ event.Kind, text []byte) bool { return bytes.HasPrefix(text, literal) }, nil
	case len(parts) == 5 && parts[0]+parts[4] == "" && parts[1]+parts[3] == "**":
		literal = []byte(parts[2])
		return func(_ event.Kind, text []byte) bool { return bytes.Contains(text, literal) }, nil
	}
	return matchesRegex("(?s)^" + globRegex(parts, ".") + "$")
}

// globRegex returns the regular expression for a split glob, whose wildcards
// stand for characters of class.
func globRegex(parts []string, class string) string {
	var expr strings.Builder
	for i, part := range parts {
		if i%2 == 0 {
			expr.WriteString(regexp.QuoteMeta(part))
		} else {
			expr.WriteString(class + strings.TrimPrefix(part, "?"))
		}
	}
	return expr.String()
}

func matchesRegex(expr string) (valueTest, error) {
	if quotedSize(expr) == len(expr) {
		expr = expr[1 : len(expr)-1] // its backslashes are the expression's own
	}
	if expr == "" {
		return nil, errors.New(`a regular expression must follow the ~, as in ~"^GET "`)
	}
	re, err := match.Compile(expr)
	return func(_ event.Kind, text []byte) bool { return re.Match(text) }, err
}

func inBlock(block netip.Prefix) valueTest {
	return func(_ event.Kind, text []byte) bool {
		address, _ := parseAddressAsWritten(text)
		return block.Contains(address) || block.Contains(address.Unmap())
	}
}

// cutOperator takes <, <=, > or >= off value. holds tells if a comparison's result meets it.
func cutOperator(value string) (bound string, holds func(order int) bool) {
	wanted := 1
	if value[0] == '<' {
		wanted = -1
	}
	bound, orEqual := strings.CutPrefix(value[1:], "=")
	bound, _ = unquote(strings.TrimSpace(bound))
	return bound, func(order int) bool { return order == wanted || orEqual && order == 0 }
}

// comparison compiles an operator and a number or a time.
func comparison(value string) (valueTest, error) {
	bound, holds := cutOperator(value)
	if limit, ok := parseDecimal([]byte(bound)); ok {
		return func(_ event.Kind, text []byte) bool {
			number, ok := parseDecimal(text)
			return ok && holds(number.compare(limit))
		}, nil
	}
	if limit, ok := parseInstant([]byte(bound)); ok {
		return comparesWith(limit, holds), nil
	}
	return nil, fmt.Errorf("a number, or a time such as 2025-06-15T12:00:00Z, must follow `%c`, with no space", value[0])
}

func comparesWith(limit time.Time, holds func(order int) bool) valueTest {
	return func(_ event.Kind, text []byte) bool {
		at, ok := parseInstant(text)
		return ok && holds(at.Compare(limit))
	}
}

// parseInstant reads a time in any common spelling, or a date as its first instant in UTC.
func parseInstant(text []byte) (time.Time, bool) {
	if len(text) == len(time.DateOnly) && text[len("2006")] == '-' {
		at, err := time.Parse(time.DateOnly, string(text))
		return at, err == nil
	}
	return timestamp.Parse(text)
}

// parseAddress reads an IP address, with a port or not. One of IPv4 in IPv6's form
// becomes one of IPv4.
func parseAddress(text []byte) (netip.Addr, bool) {
	address, ok := parseAddressAsWritten(text)
	return address.Unmap(), ok
}

func parseAddressAsWritten(text []byte) (netip.Addr, bool) {
	const longestAddress = 80
	if len(text) > longestAddress {
		return netip.Addr{}, false
	}
	address, err := netip.ParseAddr(string(text))
	if err != nil {
		withPort, _ := netip.ParseAddrPort(string(text))
		address = withPort.Addr()
	}
	return address.WithZone(""), address.IsValid()
}
