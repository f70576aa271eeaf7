package option

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A Problem is one mistake in a settings file. Its text gives cause and remedy.
type Problem struct {
	File string
	Line int
	Text string
}

func (p Problem) Error() string {
	if p.File == "" {
		return p.Text
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Text)
}

// Errorf returns a Problem on n's line. It quotes none of n's variables' values.
func (n *Node) Errorf(format string, args ...any) error {
	return Problem{n.File, n.Line, n.Hide(fmt.Sprintf(format, args...))}
}

type keyError struct {
	key string
	err error
}

func (e keyError) Error() string { return fmt.Sprintf("`%s`: %v", e.key, e.err) }
func (e keyError) Unwrap() error { return e.err }

// At blames err, if there is one, on a key (dotted if nested) of the table
// being built from. Constructors use it, and join several with errors.Join.
func At(key string, err error) error {
	if err == nil {
		return nil
	}
	return keyError{key, err}
}

// Locate turns each error joined in err into a Problem: on the line of the key
// it was blamed on, else on n's.
func (n *Node) Locate(err error) error {
	var all []error
	for _, err := range flatten(err) {
		if _, located := errors.AsType[Problem](err); located {
			all = append(all, err)
			continue
		}
		at := n
		if blamed, ok := errors.AsType[keyError](err); ok {
			for key := range strings.SplitSeq(blamed.key, ".") {
				at = cmp.Or(at.Get(key), at)
			}
		}
		all = append(all, at.Errorf("%v", err))
	}
	return errors.Join(all...)
}

// Problems returns the problems joined in err, each once, in file order.
func Problems(err error) []Problem {
	var all []Problem
	for _, err := range flatten(err) {
		p, ok := errors.AsType[Problem](err)
		if !ok {
			p.Text = err.Error()
		}
		all = append(all, p)
	}
	slices.SortFunc(all, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Text, b.Text))
	})
	return slices.Compact(all)
}

func flatten(err error) (all []error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			all = append(all, flatten(err)...)
		}
	} else if err != nil {
		all = append(all, err)
	}
	return all
}

// Suggest returns the remedy for a name that is not among the known ones:
// "did you mean `x`?", or else the choices.
func Suggest(name string, known []string) string {
	const mostListed = 40
	if len(known) == 0 {
		return "none is defined"
	}
	if len(name) < 200 {
		distance := func(to string) int { return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(to)) }
		best := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
		if distance(best) <= min(3, (len(best)+2)/3) {
			return "did you mean `" + best + "`?"
		}
	}
	return "choose from `" + strings.Join(known[:min(len(known), mostListed)], "`, `") + "`"
}
