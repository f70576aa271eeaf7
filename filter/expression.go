package filter

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/types"
	"github.com/expr-lang/expr/vm"
	"github.com/expr-lang/expr/vm/runtime"

	"github.com/skidway/skidway/event"
)

// An expression is a compiled expr-lang program whose variables are fields.
type expression struct {
	program *vm.Program
	fields  map[string]event.Ref
	// whole is set if the program reads $env, and so may read any field.
	whole bool
	// only is set if the program is one field, which is then copied as it is.
	only *event.Ref
}

func compileExpression(source string) (*expression, error) {
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, errors.New(firstLine(err))
	}
	x := &expression{fields: map[string]event.Ref{}}
	ast.Walk(&tree.Node, x)
	if name, ok := tree.Node.(*ast.IdentifierNode); ok && !x.whole {
		x.only = new(x.fields[name.Value])
	}
	// Declared, a field such as duration is not taken for the function.
	declared := types.Map{types.Extra: types.Any}
	for name := range x.fields {
		declared[name] = types.Any
	}
	x.program, err = expr.Compile(source, expr.Env(declared), expr.Patch(checkedArithmetic{}), expr.Function(arithmeticName, arithmetic))
	if err != nil {
		return nil, errors.New(firstLine(err))
	}
	return x, nil
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// Visit notes the fields that the program reads.
func (x *expression) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if n.Value == "$env" {
			x.whole = true
		} else {
			x.fields[n.Value] = event.NewRef(n.Value)
		}
	case *ast.VariableDeclaratorNode: // visited after its uses
		delete(x.fields, n.Name)
	case *ast.CallNode:
		if name, ok := n.Callee.(*ast.IdentifierNode); ok {
			delete(x.fields, name.Value)
		}
	}
}

const arithmeticName = "$arithmetic"

// checkedArithmetic makes whole numbers fail where they would silently wrap.
type checkedArithmetic struct{}

func (checkedArithmetic) Visit(node *ast.Node) {
	if n, ok := (*node).(*ast.BinaryNode); ok && operations[n.Operator].plain != nil {
		ast.Patch(node, &ast.CallNode{
			Callee:    &ast.IdentifierNode{Value: arithmeticName},
			Arguments: []ast.Node{&ast.StringNode{Value: n.Operator}, n.Left, n.Right},
		})
	}
}

var operations = map[string]struct {
	plain func(a, b any) any
	exact func(result, a, b *big.Int) *big.Int
}{
	"+": {runtime.Add, (*big.Int).Add},
	"-": {runtime.Subtract, (*big.Int).Sub},
	"*": {runtime.Multiply, (*big.Int).Mul},
}

func arithmetic(args ...any) (any, error) {
	operation := operations[args[0].(string)]
	a, aIsWhole := args[1].(int)
	b, bIsWhole := args[2].(int)
	if aIsWhole && bIsWhole && !operation.exact(new(big.Int), big.NewInt(int64(a)), big.NewInt(int64(b))).IsInt64() {
		return nil, errors.New("the result does not fit in 64 bits")
	}
	return operation.plain(args[1], args[2]), nil
}

// evaluate returns the program's result as a value of e's batch.
func (x *expression) evaluate(e event.Event) (event.Value, error) {
	b, null := e.Batch(), event.Value{Kind: event.Null}
	if x.only != nil {
		if v, ok := x.only.Value(e); ok {
			return v, nil
		}
		return null, nil
	}
	variables, written := make(map[string]any, len(x.fields)), spellings{}
	for name, field := range x.fields {
		if kind, text, ok := field.Get(e); ok {
			variables[name] = written.read(kind, text)
		}
	}
	for i := 0; x.whole && i < len(e.Fields()); i++ {
		f := e.Fields()[i]
		variables[string(b.KeyName(f.Key))] = written.read(f.Value.Kind, b.Bytes(f.Value))
	}
	result, err := expr.Run(x.program, variables)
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
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(written.restore(result)); err != nil {
		return null, err
	}
	v, ok := b.ParseJSONValue(b.Put(event.String, text.Bytes()))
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
		digits := string(text)
		if whole, err := strconv.Atoi(digits); err == nil {
			return whole
		}
		if f, _ := strconv.ParseFloat(digits, 64); strings.ContainsAny(digits, ".eE") && !math.IsInf(f, 0) {
			s[f] = json.Number(digits)
			return f
		}
		return json.Number(digits)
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

// restore returns a copy of a result with its fractions as the event wrote them.
func (s spellings) restore(result any) any {
	switch result := result.(type) {
	case float64:
		if digits, ok := s[result]; ok {
			return digits
		}
	case map[string]any:
		object := make(map[string]any, len(result))
		for name, member := range result {
			object[name] = s.restore(member)
		}
		return object
	case []any:
		list := make([]any, len(result))
		for i, element := range result {
			list[i] = s.restore(element)
		}
		return list
	}
	return result
}
