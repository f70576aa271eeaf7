package filter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/checker"
	exprcompiler "github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/optimizer"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/types"
	"github.com/expr-lang/expr/vm"

	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
)

// An expression is a compiled expr-lang program whose variables are fields.
type expression struct {
	program *vm.Program
	// fields[i] is the field that the variable variables[i] holds.
	fields    []wellknown.Field
	variables []string
	// whole is set if the program reads $env, and so may read any field.
	whole bool
	// only is set if the program is one field, which is then copied as it is.
	only bool
}

// compileExpression takes the steps of expr.Compile one by one, because names must
// be bound to fields between parsing and checking.
func compileExpression(source string) (*expression, error) {
	tree, err := parser.Parse(quoteNames(source))
	if err != nil {
		return nil, errors.New(firstLine(err))
	}
	x := &expression{}
	if err := x.bindFields(&tree.Node); err != nil {
		return nil, err
	}
	declared := types.Map{wholeEvent: types.Any}
	for _, name := range x.variables {
		declared[name] = types.Any
	}
	ast.Walk(&tree.Node, visitor(requireOperands))
	ast.Walk(&tree.Node, visitor(useOwnFunctions))
	config := conf.CreateNew()
	expr.Env(declared)(config)
	for name, function := range ownFunctions {
		expr.Function(name, function)(config)
	}
	_, err = new(checker.Checker).PatchAndCheck(tree, config)
	if err == nil {
		err = optimizer.Optimize(&tree.Node, config)
	}
	if err == nil {
		x.program, err = exprcompiler.Compile(tree, config)
	}
	if err != nil {
		return nil, errors.New(firstLine(err))
	}
	return x, nil
}

// A visitor is called for each node of a program, children first.
type visitor func(*ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// evaluate returns the program's result as a value of e's batch.
func (x *expression) evaluate(e event.Event) (event.Value, error) {
	b, null := e.Batch(), event.Value{Kind: event.Null}
	if x.only {
		if v, ok := x.fields[0].Value(e); ok {
			return v, nil
		}
		if kind, text, ok := x.fields[0].Get(e); ok {
			return b.Put(kind, text), nil
		}
		return null, nil
	}
	variables, written := make(map[string]any, len(x.fields)), spellings{}
	for i := range x.fields {
		if kind, text, ok := x.fields[i].Get(e); ok {
			variables[x.variables[i]] = written.read(kind, text)
		}
	}
	if x.whole {
		all := make(map[string]any, len(e.Fields()))
		for _, f := range e.Fields() {
			all[string(b.KeyName(f.Key))] = written.read(f.Value.Kind, b.Bytes(f.Value))
		}
		variables[wholeEvent] = all
	}
	result, err := expr.Run(x.program, variables)
	if errors.Is(err, errMissing) {
		return null, nil
	}
	switch result := result.(type) {
	case nil:
		return null, err
	case string:
		return b.PutString(result), nil
	case time.Time:
		return b.PutString(result.UTC().Format(time.RFC3339Nano)), nil
	case time.Duration:
		return b.PutString(result.String()), nil
	}
	text, err := written.encode(result)
	if err != nil {
		return null, err
	}
	v, ok := b.ParseJSONValue(b.Put(event.String, text))
	if !ok {
		return null, errors.New("the result nests too deep")
	}
	return v, nil
}

// spellings holds the digits with which an event wrote each of its fractions,
// so that one that passes through a program keeps them.
type spellings map[float64]json.Number

// read returns a value as a program sees it. A number too large for it stays a
// json.Number, which passes through but fails in arithmetic.
func (s spellings) read(kind event.Kind, text []byte) any {
	switch kind {
	case event.String:
		return string(text)
	case event.Bool:
		return text[0] == 't'
	case event.Number:
		return s.readNumber(string(text))
	case event.Object:
		object := map[string]any{}
		for name, member := range event.Members(text) {
			object[string(name)] = s.read(member.Kind, member.Text())
		}
		return object
	case event.Array:
		list := []any{}
		for element := range event.Elements(text) {
			list = append(list, s.read(element.Kind, element.Text()))
		}
		return list
	}
	return nil
}

func (s spellings) readNumber(digits string) any {
	if whole, err := strconv.Atoi(digits); err == nil {
		return whole
	}
	if f, _ := strconv.ParseFloat(digits, 64); strings.ContainsAny(digits, ".eE") && !math.IsInf(f, 0) {
		s[f] = json.Number(digits)
		return f
	}
	return json.Number(digits)
}

// encode returns a result as a line of JSON.
func (s spellings) encode(result any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(s.restore(result))
	return text.Bytes(), err
}

// restore returns a copy of a result with its fractions as the event wrote them.
func (s spellings) restore(result any) any {
	switch result := result.(type) {
	case float64:
		if digits, ok := s[result]; ok {
			return digits
		}
	case map[string]any:
		return restoreObject(s, result)
	case map[any]any: // from merge and fromPairs
		return restoreObject(s, result)
	case map[any][]any: // from groupBy
		return restoreObject(s, result)
	case []any:
		list := make([]any, len(result))
		for i, element := range result {
			list[i] = s.restore(element)
		}
		return list
	}
	return result
}

// restoreObject also makes text of the keys, as JSON needs.
func restoreObject[K comparable, V any](s spellings, result map[K]V) map[string]any {
	object := make(map[string]any, len(result))
	for key, member := range result {
		name := "null"
		if any(key) != nil {
			name = fmt.Sprint(s.restore(key))
		}
		object[name] = s.restore(member)
	}
	return object
}
