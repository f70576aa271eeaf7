// Package match runs users' regular expressions. A Regexp's answers are package
// regexp's, but on log lines come many times faster and allocate nothing. A Ruby
// reads the dialect that grok patterns are written in.
package match

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Regexp is a compiled expression, safe for concurrent use.
type Regexp struct {
	// Groups has "" for the whole match, and then the names of the groups that capture.
	Groups   []string
	numbered bool
	matcher  *matcher
	required literals
	// standard takes the texts that the matcher gives up on.
	standard *regexp.Regexp
}

// Compile takes an expression in RE2 syntax. Its unnamed groups capture nothing.
func Compile(expr string) (*Regexp, error) { return compile(expr, false) }

// CompileNumbered is Compile with every group capturing, each at its number.
func CompileNumbered(expr string) (*Regexp, error) { return compile(expr, true) }

func compile(expr string, numbered bool) (*Regexp, error) {
	standard, err := regexp.Compile(expr)
	err = cmp.Or(err, refuseGrok(expr), refuseBackspace(expr))
	if err != nil {
		return nil, err
	}
	tree, _ := syntax.Parse(expr, syntax.Perl) // as regexp just did
	x := &Regexp{numbered: numbered, standard: standard, required: requiredText(tree)}
	marks := make([]mark, standard.NumSubexp()+1)
	for i, name := range standard.SubexpNames() {
		if x.captures(i) {
			marks[i].slot, x.Groups = len(x.Groups), append(x.Groups, name)
		}
	}
	x.matcher, err = newMatcher(tree, marks)
	return x, err
}

func (x *Regexp) captures(group int) bool {
	return group == 0 || x.numbered || x.standard.SubexpNames()[group] != ""
}

// named leaves out of regexp's result the groups that capture nothing.
func (x *Regexp) named(all []int) (bounds []int) {
	for i, bound := range all {
		if x.captures(i / 2) {
			bounds = append(bounds, bound)
		}
	}
	return bounds
}

// literals are texts that a match holds, in order.
type literals [][]byte

func (all literals) areIn(text []byte) bool {
	for _, literal := range all {
		i := bytes.Index(text, literal)
		if i < 0 {
			return false
		}
		text = text[i+len(literal):]
	}
	return true
}

// requiredText returns literals without which re cannot match.
func requiredText(re *syntax.Regexp) (required literals) {
	switch {
	case re.Op == syntax.OpLiteral && re.Flags&syntax.FoldCase == 0 && !slices.Contains(re.Rune, utf8.RuneError):
		return literals{[]byte(string(re.Rune))}
	case re.Op == syntax.OpConcat, re.Op == syntax.OpCapture, re.Op == syntax.OpPlus, re.Op == syntax.OpRepeat && re.Min > 0:
		for _, sub := range re.Sub {
			required = append(required, requiredText(sub)...)
		}
	}
	return required
}

// MayBeIn is false only if no part of text matches. It turns most other lines
// away at a small part of the cost of matching.
func (x *Regexp) MayBeIn(text []byte) bool { return x.required.areIn(text) }

// Match reports whether a part of text matches.
func (x *Regexp) Match(text []byte) bool {
	if !x.MayBeIn(text) {
		return false
	}
	found, left := x.matcher.find(text, 0, nil, workFor(text))
	return found || left < 0 && x.standard.Match(text)
}

// Find returns where each of Groups starts and ends in the first match, or -1
// for one that took no part. It uses room, if that is large enough.
func (x *Regexp) Find(room []int, text []byte) []int {
	if !x.MayBeIn(text) {
		return nil
	}
	bounds := slices.Grow(room[:0], 2*len(x.Groups))[:2*len(x.Groups)]
	if found, left := x.matcher.find(text, 0, bounds, workFor(text)); found {
		return bounds
	} else if left < 0 {
		return x.named(x.standard.FindSubmatchIndex(text))
	}
	return nil
}

// Each calls found with the place of a group in each match, or of the whole
// match where that group took no part. It returns false, perhaps after some
// calls, if finding them all would read a long text over and over.
func (x *Regexp) Each(text []byte, group int, found func(start, end int)) bool {
	bounds := slices.Grow(make([]int, 0, 8), 2*len(x.Groups))[:2*len(x.Groups)]
	return x.EachMatch(text, bounds, func() {
		if bounds[2*group] >= 0 {
			found(bounds[2*group], bounds[2*group+1])
		} else {
			found(bounds[0], bounds[1])
		}
	})
}

// EachMatch is Each for all the Groups. Before each call of report it fills
// bounds, which has two places for each group, as Find does.
func (x *Regexp) EachMatch(text []byte, bounds []int, report func()) bool {
	if !x.MayBeIn(text) {
		return true
	}
	from, work := 0, workFor(text)
	for from <= len(text) {
		var ok bool
		ok, work = x.matcher.find(text, from, bounds, work)
		if !ok {
			break
		}
		report()
		if bounds[0] < bounds[1] {
			from = bounds[1]
		} else {
			from = afterRune(text, bounds[1])
		}
	}
	if work >= 0 || x.rereads(text) {
		return work >= 0
	}
	for _, all := range x.standard.FindAllSubmatchIndex(text, -1) {
		if all[0] >= from {
			copy(bounds, x.named(all))
			report()
		}
	}
	return true
}

// rereads reports whether regexp would take more than linear time to find every
// match, as it does for `a.*z|a`.
func (x *Regexp) rereads(text []byte) bool {
	const shortText, mostPasses = 2 << 10, 16
	if len(text) <= shortText {
		return false
	}
	var rest bytes.Reader
	for at, budget := 0, mostPasses*len(text); at < len(text); {
		rest.Reset(text[at:])
		match := x.standard.FindReaderIndex(&rest)
		if match == nil {
			break
		}
		budget -= len(text) - at - rest.Len()
		if budget < 0 {
			return true
		}
		at += max(match[1], 1)
	}
	return false
}

// What is valid in an expression, but was meant as something else and would silently
// never match, is refused.

var grokReference = regexp.MustCompile(`%\{[A-Z][A-Z0-9_]+(?::[^{}]+)?\}`)

func refuseGrok(expr string) error {
	if reference := grokReference.FindString(expr); reference != "" {
		return fmt.Errorf("`%s` is grok's syntax, which only `grok` reads; spell it out, as in '^\\d{4}-\\d\\d-\\d\\d' for a date", reference)
	}
	return nil
}

func refuseBackspace(expr string) error {
	if strings.Contains(expr, "\b") {
		return errors.New(`between double quotes \b is a backspace, and no word boundary; use single quotes or \\b, or \x08 for a backspace`)
	}
	return nil
}
