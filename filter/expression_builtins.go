package filter

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/vm/runtime"

	"github.com/skidway/skidway/event"
)

// These replace the conversions of expr-lang that silently change a value.

func callBuiltin(name string, value any) (any, error) {
	function := builtin.Builtins[builtin.Index[name]]
	switch {
	case function.Fast != nil:
		return function.Fast(value), nil
	case function.Safe != nil:
		result, _, err := function.Safe(math.MaxUint, value)
		return result, err
	}
	return function.Func(value)
}

// toInt fails where a fraction is too large, and would wrap.
func toInt(args ...any) (any, error) {
	if f, isFraction := args[0].(float64); isFraction && !(math.Abs(f) < 1<<63) {
		return nil, errTooLarge
	}
	return callBuiltin("int", args[0])
}

// toString writes fractions, lists and objects as JSON does, and not as Go does.
func toString(args ...any) (any, error) {
	switch args[0].(type) {
	case float64, []any, map[string]any, map[any]any, map[any][]any:
		text, err := spellings{}.encode(args[0])
		return strings.TrimSuffix(string(text), "\n"), err
	}
	return callBuiltin("string", args[0])
}

// toJSON takes the objects that merge, fromPairs and groupBy make too.
func toJSON(args ...any) (any, error) { return callBuiltin("toJSON", spellings{}.restore(args[0])) }

// fromJSON keeps whole numbers whole, so that a long id is not rounded.
func fromJSON(args ...any) (any, error) {
	b := event.NewBatch()
	defer b.Release()
	text, isText := args[0].(string)
	value, isJSON := b.ParseJSONValue(b.PutString(text))
	if !isText || !isJSON {
		return nil, fmt.Errorf("fromJSON was given a %T that is no JSON", args[0])
	}
	return spellings{}.read(value.Kind, b.Bytes(value)), nil
}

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

// eachText makes a function that changes a text, or each text in a list.
func eachText(name string, change func(string) string) func(...any) (any, error) {
	return func(args ...any) (any, error) {
		if len(args) != 1 {
			return nil, fmt.Errorf("%s takes one value", name)
		}
		switch value := args[0].(type) {
		case string:
			return change(value), nil
		case []string:
			return mapTexts(value, change), nil
		case []any:
			return mapTexts(value, change), nil
		}
		return nil, fmt.Errorf("%s was given a %T, which is no text", name, args[0])
	}
}

func mapTexts[T any](list []T, change func(string) string) []any {
	changed := make([]any, len(list))
	for i, element := range list {
		changed[i] = element
		if text, isText := changed[i].(string); isText {
			changed[i] = change(text)
		}
	}
	return changed
}
