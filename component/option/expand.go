package option

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Hiding a shorter value would garble messages and protect nothing.
const leastHidden = 4

// A filling is a variable's value, which may be a credential.
type filling struct{ value, reference string }

func (n *Node) fillings(all []filling) []filling {
	for _, item := range n.Items {
		all = item.fillings(all)
	}
	return append(all, n.filled...)
}

// Hide puts references back where text quotes the values of n's variables.
func (n *Node) Hide(text string) string {
	all := n.fillings(nil)
	slices.SortFunc(all, func(a, b filling) int { return len(b.value) - len(a.value) })
	var pairs []string
	for _, f := range all {
		quoted := strconv.Quote(f.value)
		pairs = append(pairs, quoted[1:len(quoted)-1], f.reference, f.value, f.reference)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// Expand returns a copy of n with ${VAR}, ${VAR:-default} and ${file:PATH}
// filled in in every string, and the paths of the files that it read.
func (n *Node) Expand() (_ *Node, files []string, _ error) {
	filled := *n
	if n.Kind == Text && strings.Contains(n.Text, "${") {
		text, err := filled.expandText(&files)
		filled.Text, filled.written = text, n.Text
		return &filled, files, n.Locate(err)
	}
	var errs []error
	filled.Items = make([]*Node, len(n.Items))
	for i, item := range n.Items {
		item, read, err := item.Expand()
		filled.Items[i], files, errs = item, append(files, read...), append(errs, err)
	}
	return &filled, files, errors.Join(errs...)
}

func (n *Node) expandText(files *[]string) (string, error) {
	var out strings.Builder
	for rest := n.Text; ; {
		before, after, found := strings.Cut(rest, "${")
		if literal, ok := strings.CutSuffix(before, "$"); ok && found {
			out.WriteString(literal + "${")
			rest = after
			continue
		}
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		variable, after, closed := strings.Cut(after, "}")
		if !closed {
			return "", errors.New("`${` has no closing `}`; write `$${` for the text itself")
		}
		value, err := n.variable(variable, files)
		if err != nil {
			return "", err
		}
		if name, fallback, _ := strings.Cut(variable, ":-"); len(value) >= leastHidden && value != fallback {
			n.filled = append(slices.Clip(n.filled), filling{value, "${" + name + "}"})
		}
		out.WriteString(value)
		rest = after
	}
}

func (n *Node) variable(text string, files *[]string) (string, error) {
	if path, ok := strings.CutPrefix(text, "file:"); ok {
		path = n.resolve(path)
		*files = append(*files, path)
		data, err := os.ReadFile(path)
		return strings.TrimRight(strings.TrimPrefix(string(data), string(byteOrderMark)), "\r\n"), err
	}
	name, fallback, hasFallback := strings.Cut(text, ":-")
	switch value, set := os.LookupEnv(name); {
	case value == "" && hasFallback:
		return fallback, nil
	case set:
		return value, nil
	}
	return "", fmt.Errorf("variable %s is not set; set it, give a default with ${%[1]s:-default}, or write `$${` for the text itself", name)
}

// resolve returns path as an absolute one, starting at n's file.
func (n *Node) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	dir, _ := filepath.Abs(filepath.Dir(n.File))
	return filepath.Join(dir, path)
}
