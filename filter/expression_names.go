package filter

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
)

// This file makes the names in an expression mean what they mean in every rule.

// wholeEvent is the variable that stands for $env, which would otherwise show the
// variables that fields are bound to.
const wholeEvent = "$event"

// expressionToken finds the field names that expr-lang would refuse or misread, in
// its first group. It also matches what such a name must not be looked for in.
var expressionToken = lazyRegexp(
	`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|` + "`[^`]*`" + `|//.*|(?s:/\*.*?\*/)|(` +
		`\[[\pL_@][\pL\pN_@./-]*\](?:\[[\pL\pN_@./-]+\])+|\[@[\pL\pN_@./-]+\]|` + // [a][b]
		`@[\pL_][\pL\pN_]*(?:\.-?[\pL\pN_]+)*|` + // @a.b
		`[\pL_][\pL\pN_]*(?:\.[\pL\pN_]+)*\.-?[0-9]+(?:\.-?[\pL\pN_]+)*)|` + // a.0.b
		`[\pL\pN_$#]+`)

// quoteNames rewrites [a][b], @a and a.0.b as $env["..."].
func quoteNames(source string) string {
	var out strings.Builder
	done := 0
	for _, match := range expressionToken().FindAllStringSubmatchIndex(source, -1) {
		start, end := match[2], match[3]
		if start < 0 || start > 0 && continuesValue(source[start-1], source[start]) {
			continue
		}
		out.WriteString(source[done:start] + "$env[" + strconv.Quote(source[start:end]) + "]")
		done = end
	}
	return out.String() + source[done:]
}

var valueEnd = lazyRegexp(`[\w\])#"'.]`)

// continuesValue reports whether next takes a member of what ends in previous.
func continuesValue(previous, next byte) bool {
	return previous == '.' || next == '[' && valueEnd().Match([]byte{previous})
}

// A binder finds the fields that a program reads. It joins a.b and a["b"] into
// one name, so that a literal key "a.b" is found as well.
type binder struct {
	locals map[*ast.IdentifierNode]bool // the uses of what `let` declares
	fields map[*ast.IdentifierNode]event.Ref
	errs   []error
}

// bindFields gives each field that the program reads a variable of its own.
func (x *expression) bindFields(root *ast.Node) error {
	b := binder{locals: map[*ast.IdentifierNode]bool{}, fields: map[*ast.IdentifierNode]event.Ref{}}
	ast.Walk(root, visitor(b.findLocals))
	ast.Walk(root, visitor(b.findFields))
	_, x.only = b.fieldOf(*root)
	ast.Walk(root, visitor(b.compareTimes))
	ast.Walk(root, visitor(func(node *ast.Node) {
		name, _ := (*node).(*ast.IdentifierNode)
		if field, ok := b.fields[name]; ok {
			// A bare word finds what it finds in a template, so that `host` is a name
			// whichever protocol brought the event. Joined names have no Value.
			reading := wellknown.Field{Ref: field}
			if name.Value != "" || isEventTime(field) {
				reading = wellknown.NewField(field.String())
			}
			name.Value = fmt.Sprintf("$%s%q", name.Value, slices.Concat(field.Paths(), field.Parts()))
			if !slices.Contains(x.variables, name.Value) {
				x.fields, x.variables = append(x.fields, reading), append(x.variables, name.Value)
			}
		} else if name != nil && name.Value == "$env" {
			name.Value, x.whole = wholeEvent, true
		}
	}))
	return errors.Join(b.errs...)
}

func (b *binder) fieldOf(node ast.Node) (event.Ref, bool) {
	name, _ := node.(*ast.IdentifierNode)
	field, ok := b.fields[name]
	return field, ok
}

func (b *binder) findLocals(node *ast.Node) {
	if let, ok := (*node).(*ast.VariableDeclaratorNode); ok {
		ast.Walk(&let.Expr, visitor(func(inner *ast.Node) {
			if name, ok := (*inner).(*ast.IdentifierNode); ok && name.Value == let.Name {
				b.locals[name] = true
			}
		}))
	}
}

func (b *binder) findFields(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if !b.locals[n] && n.Value != "$env" {
			b.fields[n] = event.NewRef(n.Value)
		}
	case *ast.ChainNode:
		if _, ok := b.fieldOf(n.Node); ok {
			*node = n.Node
		}
	case *ast.MemberNode:
		if field, ok := b.member(n); ok {
			name := &ast.IdentifierNode{}
			b.fields[name] = field
			ast.Patch(node, name)
		}
	case *ast.CallNode:
		// The parser has made each call of a known function a BuiltinNode, and no
		// value in an event has methods.
		if field, ok := b.fieldOf(n.Callee); ok && field.Path() == urlDecodeName {
			delete(b.fields, n.Callee.(*ast.IdentifierNode))
		} else if ok {
			b.errs = append(b.errs, unknownFunction(field.Parts()))
		}
	}
}

// member returns the field that n names, if it takes a constant member of one.
func (b *binder) member(n *ast.MemberNode) (event.Ref, bool) {
	var key string
	switch property := n.Property.(type) {
	case *ast.StringNode:
		key = property.Value
	case *ast.IntegerNode:
		key = strconv.Itoa(property.Value)
	default:
		return event.Ref{}, false
	}
	if outer, ok := b.fieldOf(n.Node); ok {
		return outer.Member(key), true
	}
	if name, ok := n.Node.(*ast.IdentifierNode); ok && name.Value == "$env" {
		return event.NewRef(key), true
	}
	return event.Ref{}, false
}

func unknownFunction(parts []string) error {
	name := parts[len(parts)-1]
	switch {
	case len(parts) > 1:
		return fmt.Errorf("a field has no method `%s`; call a function on it, as in lower(%s)", name, strings.Join(parts[:len(parts)-1], "."))
	case functionsElsewhere[strings.ToLower(name)] != "":
		return fmt.Errorf("there is no function `%s`; write %s", name, functionsElsewhere[strings.ToLower(name)])
	}
	return fmt.Errorf("there is no function `%s`; %s", name, option.Suggest(name, slices.Sorted(slices.Values(append([]string{urlDecodeName}, builtin.Names...)))))
}

// functionsElsewhere gives the remedy for what other log tools call functions.
var functionsElsewhere = map[string]string{
	"lowercase": "lower(x)", "downcase": "lower(x)", "tolower": "lower(x)",
	"uppercase": "upper(x)", "upcase": "upper(x)", "toupper": "upper(x)",
	"length": "len(x)", "strlen": "len(x)", "strip": "trim(x)", "substring": "x[0:3]", "substr": "x[0:3]",
	"exists": "x != nil", "coalesce": "x ?? y", "gsub": "replace(x, old, new)",
	"sha256": "a `fingerprint` rule", "md5": "a `fingerprint` rule",
}

// compareTimes makes @timestamp the time that it is, in whatever spelling, where
// it is ordered against another value or given to date.
func (b *binder) compareTimes(node *ast.Node) {
	isTime := func(n ast.Node) bool {
		field, ok := b.fieldOf(n)
		return ok && isEventTime(field)
	}
	switch n := (*node).(type) {
	case *ast.BuiltinNode:
		if n.Name == "date" && len(n.Arguments) == 1 && isTime(n.Arguments[0]) {
			ast.Patch(node, call(eventTimeName, n.Arguments[0]))
		}
	case *ast.BinaryNode:
		if !slices.Contains([]string{"<", "<=", ">", ">="}, n.Operator) || !isTime(n.Left) && !isTime(n.Right) {
			return
		}
		for _, side := range []*ast.Node{&n.Left, &n.Right} {
			if isTime(*side) {
				ast.Patch(side, call(eventTimeName, *side))
			} else {
				ast.Patch(side, call(dateName, *side))
			}
		}
	}
}
