package filter

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm/runtime"

	"github.com/skidway/skidway/component/timestamp"
	"github.com/skidway/skidway/filter/parse"
)

// The functions that programs are rewritten to call.
const (
	arithmeticName = "$arithmetic"
	requiredName   = "$required"
	dateName       = "$date"
	eventTimeName  = "$eventTime"
	sliceName      = "$slice"
)

// urlDecodeName is the one function that expr-lang lacks and users may call.
const urlDecodeName = "urldecode"

var ownFunctions = map[string]func(...any) (any, error){
	arithmeticName: arithmetic,
	requiredName:   required,
	dateName:       func(args ...any) (any, error) { return readDate(args[0], time.UTC) },
	eventTimeName:  func(args ...any) (any, error) { return readDate(args[0], nil) },
	sliceName:      slice,
	"$indexOf":     position(strings.Index),
	"$lastIndexOf": position(strings.LastIndex),
	"$lower":       eachText("lower", strings.ToLower),
	"$upper":       eachText("upper", strings.ToUpper),
	"$trim":        eachText("trim", strings.TrimSpace),
	urlDecodeName:  eachText(urlDecodeName, func(text string) string { return string(parse.AppendPercentDecoded(nil, []byte(text), false)) }),
	"$int":         toInt,
	"$sum":         sum,
	"$string":      toString,
	"$toJSON":      toJSON,
	"$fromJSON":    fromJSON,
}

// replacedBuiltins have an own function, named with a $, for this many arguments.
var replacedBuiltins = map[string]int{"date": 1, "indexOf": 2, "lastIndexOf": 2, "lower": 1, "upper": 1, "trim": 1, "int": 1, "sum": 1, "string": 1, "toJSON": 1, "fromJSON": 1}

func call(name string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: arguments}
}

// errMissing ends a program that needs a value which the event lacks. The rule
// then does nothing, as any rule does whose field is missing.
var errMissing = errors.New("a field is missing")

func required(args ...any) (any, error) {
	if args[0] == nil {
		return nil, errMissing
	}
	return args[0], nil
}

// The operators and functions that have a meaning for nil.
var (
	nilOperators = []string{"??", "==", "!=", "in", "contains", "startsWith", "endsWith", "matches"}
	nilFunctions = []string{"type", "toJSON", "get"}
	// These functions may give nil.
	pickers = []string{"get", "first", "last", "find", "findLast", "findIndex", "findLastIndex", "fromJSON"}
)

// requireOperands guards each operand of node that may be nil and must not be. The
// guard runs only if the operand does, so a program can still test for nil first.
func requireOperands(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.UnaryNode:
		require(&n.Node)
	case *ast.BinaryNode:
		if !slices.Contains(nilOperators, n.Operator) {
			require(&n.Left)
			require(&n.Right)
		}
	case *ast.ConditionalNode:
		require(&n.Cond)
	case *ast.SliceNode:
		require(&n.Node)
		require(&n.From)
		require(&n.To)
	case *ast.MemberNode:
		require(&n.Property)
		if !n.Optional {
			require(&n.Node)
		}
	case *ast.CallNode:
		for i := range n.Arguments {
			require(&n.Arguments[i])
		}
	case *ast.BuiltinNode:
		for i := 0; i < len(n.Arguments) && !slices.Contains(nilFunctions, n.Name); i++ {
			require(&n.Arguments[i])
		}
	}
}

func require(operand *ast.Node) {
	if mayBeMissing(*operand) {
		ast.Patch(operand, call(requiredName, *operand))
	}
}

func mayBeMissing(operand ast.Node) bool {
	switch n := operand.(type) {
	case *ast.IdentifierNode, *ast.ChainNode, *ast.ConditionalNode:
		return true
	case *ast.MemberNode:
		// One odd element of a list is a failure to report, and no missing field.
		return ast.Find(n, func(inner ast.Node) bool { _, is := inner.(*ast.PointerNode); return is }) == nil
	case *ast.BinaryNode:
		return n.Operator == "??"
	case *ast.BuiltinNode:
		return slices.Contains(pickers, n.Name)
	}
	return false
}

// useOwnFunctions makes whole numbers fail where they would silently wrap, date
// read every spelling that the rest of Skidway reads, and positions count characters.
func useOwnFunctions(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.BinaryNode:
		if operations[n.Operator].plain != nil {
			ast.Patch(node, call(arithmeticName, &ast.StringNode{Value: n.Operator}, n.Left, n.Right))
		}
	case *ast.BuiltinNode:
		if n.Name == "sum" && len(n.Arguments) == 2 { // the sum of what a predicate makes of each element
			n.Arguments = []ast.Node{&ast.BuiltinNode{Name: "map", Arguments: n.Arguments}}
		}
		if count, replaced := replacedBuiltins[n.Name]; replaced && len(n.Arguments) == count {
			ast.Patch(node, call("$"+n.Name, n.Arguments...))
		}
	case *ast.SliceNode:
		from, to := cmp.Or[ast.Node](n.From, &ast.IntegerNode{}), cmp.Or[ast.Node](n.To, &ast.IntegerNode{Value: math.MaxInt})
		ast.Patch(node, call(sliceName, n.Node, from, to))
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

var errTooLarge = errors.New("the result does not fit in 64 bits")

func arithmetic(args ...any) (any, error) {
	operation := operations[args[0].(string)]
	a, aIsWhole := args[1].(int)
	b, bIsWhole := args[2].(int)
	if aIsWhole && bIsWhole && !operation.exact(new(big.Int), big.NewInt(int64(a)), big.NewInt(int64(b))).IsInt64() {
		return nil, errTooLarge
	}
	return operation.plain(args[1], args[2]), nil
}

// readDate returns the time that value spells. One without an offset is in zone,
// or the machine's if that is nil.
func readDate(value any, zone *time.Location) (any, error) {
	var text string
	switch v := value.(type) {
	case time.Time:
		return v, nil
	case int:
		text = strconv.Itoa(v)
	case float64:
		text = strconv.FormatFloat(v, 'f', -1, 64)
	case string:
		if at, err := time.Parse(time.RFC3339, v); err == nil { // which keeps its offset
			return at, nil
		}
		text = v
	}
	reader := timestamp.Common(timestamp.NewClock(zone))
	if utc, ok := reader.Append(nil, []byte(text)); ok {
		return time.Parse(time.RFC3339, string(utc))
	}
	return callBuiltin("date", text)
}

// sum adds the elements of a list as + would.
func sum(args ...any) (total any, err error) {
	list := reflect.ValueOf(args[0])
	if list.Kind() != reflect.Slice {
		return callBuiltin("sum", args[0])
	}
	total = 0
	for i := 0; i < list.Len() && err == nil; i++ {
		total, err = arithmetic("+", total, list.Index(i).Interface())
	}
	return total, err
}
