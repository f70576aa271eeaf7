// Package option reads settings into the structs that declare them, and says
// on which line each mistake is.
//
// An option is a struct field with tags:
//
//	Framing string `key:"framing" default:"line" oneof:"line,octet" help:"How records end."`
//
// Also known are required:"true", and min and max for numbers, sizes and
// durations. A default is written as a user would write the string.
package option

import "slices"

// MaxKeys is the most keys that one table may have. Each is compared with those
// before it.
const MaxKeys = 10_000

// A Kind is the shape of a Node.
type Kind uint8

// The shapes.
const (
	Text Kind = iota
	Number
	Bool
	List
	Table
)

// A Node is a value in a settings file, and where it stands.
type Node struct {
	File string
	Line int
	Kind Kind
	// Text is a string's value, a number as JSON, or "true" or "false".
	Text string
	// Items holds a list's elements, or a table's values in the order of Keys.
	Items []*Node
	Keys  []string

	written string    // Text before its variables were filled in
	filled  []filling // what they were filled in with
}

// Get returns a table's value for key, or nil. A nil Node has no keys.
func (n *Node) Get(key string) *Node {
	if n == nil {
		return nil
	}
	if i := slices.Index(n.Keys, key); i >= 0 {
		return n.Items[i]
	}
	return nil
}

// AsList returns a list's elements. Any other value is a list of one.
func (n *Node) AsList() []*Node {
	switch {
	case n == nil:
		return nil
	case n.Kind == List:
		return n.Items
	}
	return []*Node{n}
}

func (n *Node) add(key string, value *Node) *Node {
	n.Keys, n.Items = append(n.Keys, key), append(n.Items, value)
	return value
}
