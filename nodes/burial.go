package nodes

import (
	"slices"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
)

// A burial is events of one group that are to become dead letters.
type burial struct {
	group   *group
	reason  string
	origins []int32
}

// burialsAtOnce bounds the memory of one write.
const burialsAtOnce = 64

// queueBurial is called with the lock held.
func (s *stage) queueBurial(b burial) {
	if len(b.origins) == 0 {
		return
	}
	// Those at the front may be being written.
	if n := len(s.burials); n > s.burying && s.burials[n-1].group == b.group && s.burials[n-1].reason == b.reason {
		s.burials[n-1].origins = append(s.burials[n-1].origins, b.origins...)
	} else {
		s.burials = append(s.burials, b)
	}
	s.toBury.raise()
}

// buryAll writes dead letters. While they are full it waits, the window fills
// with their groups, and the output pauses.
func (s *stage) buryAll() {
	for s.ctx.Err() == nil {
		s.mu.Lock()
		n := 0
		for n < min(len(s.burials), burialsAtOnce) && s.burials[n].group == s.burials[0].group {
			n++
		}
		burials := slices.Clone(s.burials[:n])
		s.burying = n
		s.mu.Unlock()
		if n == 0 {
			select {
			case <-s.ctx.Done():
			case <-s.toBury:
			}
			continue
		}
		// No reload ends this routing: the stage keeps its dead letters until it stops.
		g := &graph{ctx: s.ctx}
		r := g.newRouting(s.ctx)
		err := s.bury(r, burials)
		if r.release(); err != nil {
			g.pauseAfter(s.ctx, s.Report, err)
			continue
		}
		s.Report.Warn("events were refused for good, and are now dead letters", "remedy", "see them with `skidway journal search --dead`")
		s.mu.Lock()
		for _, b := range burials {
			s.Report.Counter("dead_letters").Add(int64(len(b.origins)))
			s.settle(b.group, b.origins)
		}
		s.burials, s.burying = slices.Delete(s.burials, 0, n), 0
		s.changed.raise()
		s.mu.Unlock()
	}
}

// bury writes one group's dead letters as they were journaled, so that a replay
// runs the whole pipeline on them, but with what its redact rules hide hidden.
func (s *stage) bury(r *routing, burials []burial) error {
	dead, err := s.dead.open()
	if err != nil {
		return err
	}
	journaled := r.hold(event.NewBatch())
	for _, record := range burials[0].group.records {
		b, err := event.Decode(record.Data)
		if err != nil {
			return err
		}
		journaled.AddAll(r.hold(b))
	}
	for _, b := range burials {
		letters := r.hold(event.NewBatch())
		for _, origin := range slices.Compact(slices.Sorted(slices.Values(b.origins))) {
			letters.AddCopy(journaled.At(int(origin)))
		}
		hideInDeadLetters(letters, s.graph.Load().plan, s.Name, b.group.replayed())
		r.loads = append(r.loads, &load{batch: letters, journals: []*journal.Journal{dead}, note: epitaph{Reason: b.reason}.String()})
	}
	return r.commit()
}

// noteReplayed marks a journal record that holds former dead letters. Only those
// are believed when they say which of their values are hashes already.
const noteReplayed = "replayed"

// hideInDeadLetters applies the redact rules of an output's own pipeline to b.
func hideInDeadLetters(b *event.Batch, plan *config.Plan, output string, replayed bool) {
	var pass filter.Pass
	if replayed {
		pass.Resume(b)
	}
	pass.Suspend(b, plan.OutputRedactions(output)...)
}
