package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/skidway/skidway/journal"
)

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
func (s *Store) Causes(ctx context.Context, only string) (causes []Cause, err error) {
	journals, err := s.journalsOf(Selection{Name: only, Dead: true})
	for _, j := range journals {
		var own []Cause
		err = errors.Join(err, j.Scan(ctx, func(r journal.Record, _ bool) error {
			e := readNote(r.Note)
			i := slices.IndexFunc(own, func(c Cause) bool { return c.Reason == e.Reason })
			if i < 0 && len(own) >= mostCauses {
				e.Reason, i = "other reasons", mostCauses
			} else if i < 0 {
				i = len(own)
			}
			if i == len(own) {
				own = append(own, Cause{Name: j.name, Reason: e.Reason})
			}
			own[i].Events, own[i].Latest = own[i].Events+int64(r.Count), r.Time
			return nil
		}))
		causes = append(causes, own...)
	}
	return causes, err
}
