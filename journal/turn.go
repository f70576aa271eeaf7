package journal

import "slices"

// mostResting is how many generations may wait for the reader without a table.
const mostResting = 2

// A generation is what a full head held: records that are in memory and in its
// logs, and in no table.
type generation struct {
	segments []*segment
	logs     []string
	// lookalike bars writing over the logs: what is left of one begins inside a
	// record, where salvage would take an event's bytes for a frame.
	lookalike bool
}

// turn empties a full head. While the reader keeps up, tables would be removed
// as soon as written. So the records rest in their log instead, which is
// written over once they are delivered: that takes no new blocks and no sync
// but the commits' own. Like everything in this file, it needs the disk lock.
func (j *Journal) turn() error {
	if j.head == nil {
		return j.seal()
	}
	err := j.dropDelivered()
	if err == nil && !j.mayRest() {
		return j.seal()
	}
	if err == nil {
		err = j.putToRest()
	}
	if err != nil {
		j.closeHead()
	}
	return err
}

// mayRest is true only of a nearly empty journal, which has room for logs that
// are longer than their records. What was edited must not linger in one.
func (j *Journal) mayRest() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	size := j.chores.limits.SegmentSize
	return len(j.head.resting) < mostResting && len(j.edits.bySeq) == 0 &&
		j.totals.used <= (mostResting+2)*size && j.totals.head-j.totals.resting <= size
}

func (j *Journal) putToRest() error {
	h := j.head
	g := generation{segments: slices.DeleteFunc(j.unsealed(), func(s *segment) bool { return s.resting })}
	if err := h.flush(j.keysOf(g.segments, func(*segment, *Record) bool { return true })); err != nil {
		return err
	}
	tables, logs, err := j.listHead()
	if err != nil {
		return err
	}
	if len(tables) > 0 { // Pebble flushes a large record by itself
		if err := j.removeAll(tables); err != nil {
			return err
		}
		if err := h.disown(); err != nil {
			return err
		}
	}
	g.logs = slices.DeleteFunc(logs[:max(len(logs)-1, 0)], func(log string) bool {
		return slices.ContainsFunc(h.resting, func(older generation) bool { return slices.Contains(older.logs, log) })
	})
	g.lookalike, h.lookalike = h.lookalike, false
	h.resting = append(h.resting, g)
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, s := range g.segments {
		j.update(s, func() { s.resting = true })
	}
	return nil
}

// dropDelivered makes way for another generation, if nothing in the oldest is
// needed, and offers its log to be written over.
func (j *Journal) dropDelivered() error {
	h := j.head
	if len(h.resting) < mostResting || len(j.keysOf(h.resting[0].segments, j.worthKeeping)) > 0 {
		return nil
	}
	j.discard(h.resting[0].segments)
	logs, lookalike := h.resting[0].logs, h.resting[0].lookalike
	h.resting = slices.Delete(h.resting, 0, 1)
	if len(logs) > 0 && !lookalike && j.mayRest() {
		h.fuse.spareLog, logs = logs[0], logs[1:]
	}
	return j.removeAll(logs)
}

// storeResting gives the resting records their tables after all.
func (j *Journal) storeResting() error {
	h := j.head
	if len(h.resting) == 0 {
		return nil
	}
	var segments []*segment
	var logs []string
	for _, g := range h.resting {
		segments, logs = append(segments, g.segments...), append(logs, g.logs...)
	}
	if err := j.storeHeld(segments); err != nil {
		return err
	}
	if err := j.removeAll(logs); err != nil {
		return err
	}
	j.discard(segments)
	h.resting = nil
	return nil
}
