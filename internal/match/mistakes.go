package match

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// This file refuses what is valid in an expression, but was meant as something
// else and would silently never match.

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
