package nodes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/journal"
)

// A shelf is a journal of the output or filter with this name.
type shelf struct {
	name, dir        string
	dead             bool
	*journal.Journal // nil for a stray, which is opened only while it is searched
}

// reaches reports whether s picks from the journal, or the dead letters, of name.
func (s Selection) reaches(name string, dead bool) bool {
	return (s.Name == "" || s.Name == name) && (dead == s.Dead || dead && s.AlsoDead())
}

// AlsoDead reports whether s picks from dead letters although Dead is not set.
// It takes a query, so that emptying the journals leaves the dead letters.
func (s Selection) AlsoDead() bool { return s.Everywhere && s.Name == "" && s.Query != "" }

// shelves returns the journals that s names: the plan's in order of name, and
// then strays.
func (n *Node) shelves(s Selection) (all []shelf, _ error) {
	g := n.graph.Load()
	known := slices.Sorted(maps.Keys(g.outputs))
	for _, name := range known {
		if j := g.outputs[name].journal; s.reaches(name, false) {
			all = append(all, shelf{name, j.Dir(), false, j})
		}
	}
	kind, withDead := "output", slices.Sorted(maps.Keys(g.dead))
	if s.Dead {
		kind, known = "output or filter", withDead
	}
	for _, name := range withDead {
		if !s.reaches(name, true) {
			continue
		}
		journals, err := g.dead[name].existing()
		if err != nil {
			return nil, err
		}
		for _, j := range journals {
			all = append(all, shelf{name, j.Dir(), true, j})
		}
	}
	if s.Everywhere {
		all = append(all, n.strayShelves(s, all)...)
	}
	if s.Name != "" && len(all) == 0 && !slices.Contains(known, s.Name) {
		return nil, SelectionError{fmt.Errorf("this node has no %s `%s`; %s", kind, s.Name, option.Suggest(s.Name, known))}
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
	shelves, err := n.shelves(Selection{Name: only, Dead: true})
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
