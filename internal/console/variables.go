package console

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/skidway/skidway/internal/admin"
	"github.com/skidway/skidway/internal/option"
	"github.com/skidway/skidway/nodes"
)

// reference matches a variable, with its name and default, or an escaped `${`.
var reference = regexp.MustCompile(`\$\$\{|\$\{([^}]*?)(?::-([^}]*))?\}`)

// Hiding a shorter value would garble messages and protect nothing.
const leastHidden = 4

// variables maps each value that must not reach the browser to its reference.
type variables map[string]string

// variables returns those of the topology file, as far as it can be read.
func (c *Console) variables() variables {
	v := variables{}
	data, _ := os.ReadFile(c.config.Path)
	if root, err := option.ParseTOML(c.config.Path, data); err == nil {
		v.add(root)
	}
	return v
}

func (v variables) add(n *option.Node) {
	for _, item := range n.Items {
		v.add(item)
	}
	for _, parts := range reference.FindAllStringSubmatch(n.Text, -1) {
		if parts[1] == "" {
			continue
		}
		name := "${" + parts[1] + "}"
		if value, _, err := (&option.Node{File: n.File, Text: name}).Expand(); err == nil && len(value.Text) >= leastHidden {
			quoted := strconv.Quote(value.Text)
			v[value.Text], v[quoted[1:len(quoted)-1]] = name, name
		}
	}
}

// hide puts references back where a message quotes their values.
func (v variables) hide(text string) string {
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Keys(v), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, value, v[value])
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (v variables) hideIn(err error) error {
	if err == nil || errors.Is(err, admin.ErrBadRequest) { // which quotes only the request
		return err
	}
	return errors.New(v.hide(err.Error()))
}

func (v variables) hideInStatus(s *nodes.Status) {
	hideInHealth := func(h *nodes.Health) {
		troubles := map[string]string{}
		for subject, cause := range h.Troubles {
			troubles[v.hide(subject)] = v.hide(cause)
		}
		h.Troubles, h.LastFailure.Text = troubles, v.hide(h.LastFailure.Text)
	}
	s.Reloads.Error = v.hide(s.Reloads.Error)
	for i := range s.Inputs {
		hideInHealth(&s.Inputs[i].Health)
	}
	for i := range s.Steps {
		hideInHealth(&s.Steps[i].Health)
	}
	for i := range s.Brokers {
		hideInHealth(&s.Brokers[i])
	}
	for i, out := range s.Outputs {
		hideInHealth(&s.Outputs[i].Health)
		for j, d := range out.Destinations {
			out.Destinations[j].Name = v.hide(d.Name)
		}
	}
	for i, o := range s.Orphans {
		s.Orphans[i].Dir = v.hide(o.Dir)
	}
}

// withStandIns returns a copy of a rule in which each variable whose value
// could end up in an event is its default, or else $NAME.
func withStandIns(rule *option.Node) *option.Node {
	result := *rule
	result.Items = slices.Clone(rule.Items)
	for i, key := range rule.Keys {
		if !fieldOf(rule, key).steers {
			result.Items[i] = standIn(rule.Items[i])
		}
	}
	return &result
}

func standIn(n *option.Node) *option.Node {
	result := *n
	text := reference.ReplaceAllStringFunc(n.Text, func(text string) string {
		if parts := reference.FindStringSubmatch(text); text != "$${" {
			return cmp.Or(parts[2], "$"+parts[1])
		}
		return "${"
	})
	if text != n.Text {
		result.Text = strings.ReplaceAll(text, "${", "$${") // so that nothing is left to fill in
	}
	result.Items = nil
	for _, item := range n.Items {
		result.Items = append(result.Items, standIn(item))
	}
	return &result
}
