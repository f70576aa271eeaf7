package filter

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
)

// A fieldName is a setting that refers to one field.
type fieldName string

// UnmarshalOption refuses what would silently never match. A list or table has no text, and so is refused too.
func (f *fieldName) UnmarshalOption(n *option.Node) error {
	*f = fieldName(n.Text)
	return checkOneName(n.Text)
}

func (f fieldName) ref() event.Ref { return event.NewRef(string(f)) }

// A fieldPattern is a fieldName in which * stands for any text.
type fieldPattern string

// UnmarshalOption refuses what would silently never match. A list or table has no text, and so is refused too.
func (f *fieldPattern) UnmarshalOption(n *option.Node) error {
	*f = fieldPattern(n.Text)
	return checkName(n.Text)
}

func refs[S ~string](names []S) []event.Ref {
	all := make([]event.Ref, len(names))
	for i, name := range names {
		all[i] = event.NewRef(string(name))
	}
	return all
}

var errNotOneName = errors.New(`must name one field, such as "user.id", with no braces or wildcards`)

func checkOneName(name string) error {
	if strings.Contains(name, "*") {
		return errNotOneName
	}
	return checkName(name)
}

// checkName refuses a name that is plainly something else. Between brackets
// anything goes, so every key can still be named.
func checkName(name string) error {
	switch {
	case strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]") && strings.Count(name, "[") == strings.Count(name, "][")+1:
		return nil
	case name == "" || name[0] == '{' || strings.Contains(name, "%{"):
		return errNotOneName
	case strings.Contains(name, ","):
		var each []string
		for one := range strings.SplitSeq(name, ",") {
			each = append(each, fmt.Sprintf("%q", strings.TrimSpace(one)))
		}
		return fmt.Errorf("has %q as one name; write [%s] for several, or \"[%s]\" for a key with a comma in it", name, strings.Join(each, ", "), name)
	case strings.TrimSpace(name) != name:
		return fmt.Errorf("has a space at an end of %q; remove it, or write \"[%s]\" for a key that has one", name, name)
	case name[0] == '[':
		return fmt.Errorf(`has %q, which is no field's name; write "[a][b]" or "a.b", and a list of names without quotes round it`, name)
	}
	return nil
}

// lazyRegexp compiles expr at its first use, so that starting costs nothing.
func lazyRegexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
