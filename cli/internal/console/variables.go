package console

import (
	"cmp"
	"errors"
	"os"
	"regexp"
	"strings"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/config"
)

// reference matches a variable, with its name and default, or an escaped `${`.
var reference = regexp.MustCompile(`\$\$\{|\$\{([^}]*?)(?::-([^}]*))?\}`)

// variables holds, filled in, each variable whose value must not reach the browser.
type variables struct{ filled *option.Node }

func noVariables() variables { return variables{new(option.Node)} }

// variables returns the variables that the topology file uses, as far as it can be read.
func (c *Console) variables() variables {
	v := noVariables()
	data, _ := os.ReadFile(c.config.Path)
	if root, err := option.ParseTOML(c.config.Path, data); err == nil {
		v.add(root)
	}
	if file, err := config.Parse(c.config.Path, data, c.config.Catalog); err == nil && len(file.Include) > 0 {
		for _, section := range []*option.Node{file.Inputs, file.Parsers, file.Pipelines, file.Filters, file.Outputs, file.Brokers} {
			v.add(section)
		}
	}
	return v
}

func (v variables) add(n *option.Node) {
	for _, item := range n.Items {
		v.add(item)
	}
	for _, parts := range reference.FindAllStringSubmatch(n.Text, -1) {
		// One by one, since an unset one ends the filling of its string.
		if value, _, err := (&option.Node{File: n.File, Text: "${" + parts[1] + "}"}).Expand(); err == nil {
			v.filled.Items = append(v.filled.Items, value)
		}
	}
}

func (v variables) hide(text string) string { return v.filled.Hide(text) }

func (v variables) hideIn(err error) error {
	if err == nil || errors.Is(err, errChanged) || errors.Is(err, admin.ErrBadRequest) { // the last quotes only the request
		return err
	}
	return errors.New(v.hide(err.Error()))
}

func (v variables) hideInCauses(bySubject map[string]string) map[string]string {
	hidden := map[string]string{}
	for subject, cause := range bySubject {
		hidden[v.hide(subject)] = v.hide(cause)
	}
	return hidden
}

func (v variables) hideInStatus(s *nodes.Status) {
	hideInHealth := func(h *nodes.Health) {
		h.Troubles, h.Missing = v.hideInCauses(h.Troubles), v.hideInCauses(h.Missing)
		h.LastFailure.Text, h.LastRefusal.Text = v.hide(h.LastFailure.Text), v.hide(h.LastRefusal.Text)
		h.LastGap.Where, h.LastGap.Cause = v.hide(h.LastGap.Where), v.hide(h.LastGap.Cause)
	}
	s.Reloads.Error = v.hide(s.Reloads.Error)
	hideInHealth(&s.Fleet)
	for i, f := range s.Findings {
		s.Findings[i].Summary = v.hide(f.Summary)
		for j, cause := range f.Causes {
			f.Causes[j] = v.hide(cause)
		}
		if f.Kind == "certificate" { // whose name is its path
			s.Findings[i].Name = v.hide(f.Name)
		}
	}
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
func (t topology) withStandIns(rule *option.Node) *option.Node {
	result := cloneNode(rule)
	for _, r := range filter.AllRules([]*option.Node{result}) {
		for i, key := range r.Keys {
			if !t.fieldOf(r, key).steers {
				putStandIns(r.Items[i])
			}
		}
		for _, c := range r.Get("cases").AsList() {
			putStandIns(c.Get("condition"))
		}
	}
	return result
}

func putStandIns(n *option.Node) {
	if n == nil {
		return
	}
	text := reference.ReplaceAllStringFunc(n.Text, func(text string) string {
		if parts := reference.FindStringSubmatch(text); text != "$${" {
			return cmp.Or(parts[2], "$"+parts[1])
		}
		return "${"
	})
	if text != n.Text {
		n.Text = strings.ReplaceAll(text, "${", "$${") // so that nothing is left to fill in
	}
	for _, item := range n.Items {
		putStandIns(item)
	}
}

func cloneNode(n *option.Node) *option.Node {
	result := *n
	result.Items = nil
	for _, item := range n.Items {
		result.Items = append(result.Items, cloneNode(item))
	}
	return &result
}
