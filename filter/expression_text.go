package filter

import (
	"fmt"
	"unicode/utf8"

	"github.com/expr-lang/expr/vm/runtime"
)

// Positions in text count characters, as len does. expr-lang's count bytes, and
// so would cut a character in two.

// slice is x[from:to].
func slice(args ...any) (any, error) {
	text, isText := args[0].(string)
	if !isText {
		return runtime.Slice(args[0], args[1], args[2]), nil
	}
	return runtime.Slice(text, offsetOf(text, runtime.ToInt(args[1])), offsetOf(text, runtime.ToInt(args[2]))), nil
}

// offsetOf returns where a character begins. A negative position counts from the end.
func offsetOf(text string, position int) int {
	if position < 0 {
		position += utf8.RuneCountInString(text)
	}
	for offset := range text {
		if position <= 0 {
			return offset
		}
		position--
	}
	return len(text)
}

// position makes a function of a search that gives an offset, or -1.
func position(search func(text, part string) int) func(...any) (any, error) {
	return func(args ...any) (any, error) {
		text, isText := args[0].(string)
		part, partIsText := args[1].(string)
		if !isText || !partIsText {
			return nil, fmt.Errorf("cannot look for a %T in a %T", args[1], args[0])
		}
		offset := search(text, part)
		if offset < 0 {
			return offset, nil
		}
		return utf8.RuneCountInString(text[:offset]), nil
	}
}
