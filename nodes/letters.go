package nodes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skidway/skidway/internal/option"
	"github.com/skidway/skidway/journal"
)

// A shelf is a journal of the output or filter with this name.
type shelf struct {
	name string
	*journal.Journal
}

// shelves returns the journals that s names, in order of name.
func (g *graph) shelves(s Selection) (all []shelf, _ error) {
	known, kind := slices.Sorted(maps.Keys(g.outputs)), "output"
	if s.Dead {
		known, kind = slices.Sorted(maps.Keys(g.dead)), "output or filter"
	}
	if s.Name != "" && !slices.Contains(known, s.Name) {
		return nil, SelectionError{fmt.Errorf("this node has no %s `%s`; %s", kind, s.Name, option.Suggest(s.Name, known))}
	}
	for _, name := range known {
		if s.Name != "" && name != s.Name {
			continue
		}
		if !s.Dead {
			all = append(all, shelf{name, g.outputs[name].journal})
			continue
		}
		journals, err := g.dead[name].existing()
		if err != nil {
			return nil, err
		}
		for _, j := range journals {
			all = append(all, shelf{name, j})
		}
	}
	return all, nil
}

// A Cause is the dead letters that one output or filter has for one reason.
type Cause struct {
	Name   string    `json:"name"`
	Reason string    `json:"reason"`
	Events int64     `json:"events"`
	Latest time.Time `json:"latest"`
}

// mostCauses bounds the reasons listed for one name; some quote the event.
const mostCauses = 20

// Causes counts by reason the dead letters of one name, or if that is empty of all.
func (n *Node) Causes(ctx context.Context, only string) (causes []Cause, err error) {
	shelves, err := n.graph.Load().shelves(Selection{Name: only, Dead: true})
	for _, shelf := range shelves {
		var own []Cause
		err = errors.Join(err, shelf.Scan(ctx, func(r journal.Record, _ bool) error {
			e := readEpitaph(r.Note)
			i := slices.IndexFunc(own, func(c Cause) bool { return c.Reason == e.Reason })
			if i < 0 && len(own) >= mostCauses {
				e.Reason, i = "other reasons", mostCauses
			} else if i < 0 {
				i = len(own)
			}
			if i == len(own) {
				own = append(own, Cause{Name: shelf.name, Reason: e.Reason})
			}
			own[i].Events, own[i].Latest = own[i].Events+int64(r.Count), r.Time
			return nil
		}))
		causes = append(causes, own...)
	}
	return causes, err
}
