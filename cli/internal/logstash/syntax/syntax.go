// Package syntax parses Logstash's configuration language into a tree, with its comments.
package syntax

// A Position is where something stands.
type Position struct {
	File string
	Line int
}

// A Section is one input, filter or output block.
type Section struct {
	Position
	Kind string
	Body []Statement
}

// A Statement is a plugin or an if with its elses. One with neither has only the
// comments that end a block.
type Statement struct {
	// Comments stand above it, or anywhere inside a plugin. Each is without its #.
	Comments []string
	Plugin   *Plugin
	Branches []Branch
}

// A Branch is an if, an else if, or with no Condition an else.
type Branch struct {
	Position
	Comments  []string
	Condition *Expression
	Body      []Statement
}

// A Plugin is a name and its settings, among which a name may repeat.
type Plugin struct {
	Position
	Name     string
	Settings []Pair
}

// A Pair is a plugin's setting, or an entry of a hash.
type Pair struct {
	Key   string
	Value Value
}

// A Kind is the shape of a Value.
type Kind int

// The shapes. A bare word is Text. Field and Regex stand only in conditions.
const (
	Text Kind = iota
	Number
	List
	Hash
	// Nested is a plugin that is the value of a setting, as a codec is.
	Nested
	Field
	Regex
)

// A Value is what a setting is given, or an operand of a condition.
type Value struct {
	Position
	Kind Kind
	// Text is as written between the quotes or slashes, with its backslashes. That of a
	// Nested is the plugin's name.
	Text  string
	Items []Value
	Pairs []Pair
}

// An Expression is a condition, or a part of one.
type Expression struct {
	Position
	// Operator is "and", "or", "xor", "nand" or "!" with Terms. It is a comparison such
	// as "==" or "not in" with Left and Right, and empty with only Left.
	Operator    string
	Terms       []*Expression
	Left, Right Value
}
