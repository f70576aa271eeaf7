package wellknown

import (
	"strings"

	"github.com/skidway/skidway/event"
)

// SeverityTest compiles what follows "severity:" in a condition, if that is the
// name of a severity, alone or after <, <=, > or >=. The test goes by meaning:
// "error" is also met by "ERR" and by GELF's level 3. Otherwise it returns nil.
func SeverityTest(value string) func(event.Event) bool {
	name := strings.TrimLeft(value, "<>=")
	bound := SeverityNamed([]byte(name))
	lowest, highest := Trace, Emergency
	switch value[:len(value)-len(name)] {
	case "":
		lowest, highest = bound, bound
	case ">=":
		lowest = bound
	case ">":
		lowest = bound + 1
	case "<=":
		highest = bound
	case "<":
		highest = bound - 1
	default:
		return nil
	}
	if bound == 0 {
		return nil
	}
	return func(e event.Event) bool {
		s := SeverityOf(e)
		return lowest <= s && s <= highest
	}
}
