package option

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/skidway/skidway/event"
)

var (
	byteOrderMark  = []byte("\uFEFF")
	errTooManyKeys = fmt.Errorf("a table has more than %d keys; for so many values use a `lookup` file", MaxKeys)
)

// ParseTOML reads a TOML settings file.
func ParseTOML(file string, data []byte) (*Node, error) {
	// A string of several lines means the same however the file's lines end.
	data = bytes.ReplaceAll(bytes.TrimPrefix(data, byteOrderMark), []byte("\r\n"), []byte("\n"))
	root := &Node{File: file, Line: 1, Kind: Table}
	if !utf8.Valid(data) {
		return nil, root.Errorf("the file is not UTF-8; save it as UTF-8")
	}
	r := tomlReader{file: file, lines: lineStarts(data)}
	var parser unstable.Parser
	parser.Reset(data)
	for table := root; r.err == nil && parser.NextExpression(); {
		switch expr := parser.Expression(); expr.Kind {
		case unstable.KeyValue:
			r.keyValue(table, expr, 0)
		case unstable.Table:
			table = r.descend(root, expr)
		case unstable.ArrayTable:
			list := r.descend(root, expr)
			table = r.here(Table)
			list.Kind, list.Items = List, append(list.Items, table)
		}
	}
	if r.err != nil { // a limit, past which the decoder would take too long
		return nil, r.err
	}
	// The decoder knows all of TOML's rules; only the parser knows the lines.
	if err := toml.Unmarshal(data, new(map[string]any)); err != nil {
		cause := strings.TrimPrefix(err.Error(), "toml: ")
		if at, ok := errors.AsType[*toml.DecodeError](err); ok {
			var column int
			root.Line, column = at.Position()
			cause = cmp.Or(lookalike(data, root.Line, column), cause)
		}
		return nil, root.Errorf("not valid TOML: %s", cause)
	}
	return root, parser.Error()
}

// lookalike names the character at a place, if it is one that pasting from a web
// page leaves. The decoder would name only its first byte.
func lookalike(data []byte, line, column int) string {
	for range line - 1 {
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	switch c, _ := utf8.DecodeRune(data[min(max(column-1, 0), len(data)):]); {
	case c < utf8.RuneSelf || c == utf8.RuneError:
		return ""
	case unicode.In(c, unicode.Zs, unicode.Cf):
		return fmt.Sprintf("column %d has the invisible character %U; type a plain space instead", column, c)
	case unicode.Is(unicode.Quotation_Mark, c):
		return fmt.Sprintf("%c is a typographic quote; type a plain \" instead", c)
	default:
		return fmt.Sprintf("%c can stand only between quotes", c)
	}
}

type tomlReader struct {
	file  string
	lines lines
	line  int
	err   error
}

func (r *tomlReader) here(kind Kind) *Node { return &Node{File: r.file, Line: r.line, Kind: kind} }

// descend returns the node that expr's dotted key names, making what is missing.
func (r *tomlReader) descend(n *Node, expr *unstable.Node) *Node {
	for keys := expr.Key(); r.err == nil && keys.Next(); {
		key := string(keys.Node().Data)
		r.line = r.lines.at(int(keys.Node().Raw.Offset))
		if n.Kind == List && len(n.Items) > 0 {
			n = n.Items[len(n.Items)-1]
		}
		if child := n.Get(key); child != nil {
			n = child
		} else if len(n.Keys) == MaxKeys {
			r.err = r.here(Table).Locate(errTooManyKeys)
		} else {
			n = n.add(key, r.here(Table))
		}
	}
	return n
}

func (r *tomlReader) keyValue(table *Node, expr *unstable.Node, depth int) {
	r.fill(r.descend(table, expr), expr.Value(), depth)
}

func (r *tomlReader) fill(n *Node, value *unstable.Node, depth int) {
	if depth >= event.MaxDepth {
		r.err = n.Errorf("nested more than %d deep", event.MaxDepth)
		return
	}
	n.Kind, n.Text = Text, string(value.Data)
	switch value.Kind {
	case unstable.InlineTable:
		n.Kind = Table
		for members := value.Children(); members.Next(); {
			r.keyValue(n, members.Node(), depth+1)
		}
	case unstable.Array:
		n.Kind = List
		for elements := value.Children(); elements.Next(); {
			if raw := elements.Node().Raw; raw.Length > 0 {
				r.line = r.lines.at(int(raw.Offset))
			}
			n.Items = append(n.Items, r.here(Text))
			r.fill(n.Items[len(n.Items)-1], elements.Node(), depth+1)
		}
	case unstable.Bool:
		n.Kind = Bool
	case unstable.Integer:
		i, _ := strconv.ParseInt(n.Text, 0, 64) // the decoder refuses a bad one
		n.Kind, n.Text = Number, strconv.FormatInt(i, 10)
	case unstable.Float:
		if text := strings.TrimPrefix(strings.ReplaceAll(n.Text, "_", ""), "+"); event.IsNumber([]byte(text)) {
			n.Kind, n.Text = Number, text // but inf and nan stay text
		}
	}
}

// lines holds the offset at which each line starts.
type lines []int

func lineStarts(data []byte) (starts lines) {
	at := 0
	for line := range bytes.Lines(data) {
		starts, at = append(starts, at), at+len(line)
	}
	return starts
}

func (l lines) at(offset int) int {
	line, _ := slices.BinarySearch(l, offset+1)
	return max(line, 1)
}

// quoted is the value as an error may show it: never a variable's content.
func (n *Node) quoted() string {
	switch {
	case n.written != "":
		return "the value of " + strconv.Quote(n.written)
	case n.Kind == Text:
		return strconv.Quote(n.Text)
	case n.Kind == List:
		return "a list"
	case n.Kind == Table:
		return "a table"
	}
	return n.Text
}
