package journal

import (
	"cmp"
	"errors"
	"slices"

	"github.com/skidway/skidway/journal/internal/pebblestore"
)

// This file is how records leave the head. Each step may fail and be repeated,
// because the records stay in their log until the last one.

// mostDeferred is how many full heads may wait for the reader without a table.
const mostDeferred = 2

// deferredLogs are the logs of a head that filled up while the reader was close
// behind. Its records would be delivered a moment after their table was written,
// so that is put off. It saves a tenth of the CPU time at full load.
type deferredLogs struct {
	segments []*segment
	paths    []string
	// reusable is false if a record in them contains a frame's mark. The rest of a
	// log that is written over begins inside a record, and that would pass for a frame.
	reusable bool
}

// rotate makes room in a head that is full or closed.
func (h *head) rotate() error {
	if h.store == nil {
		return h.seal()
	}
	if err := h.removeDeliveredLogs(); err != nil {
		return h.closeOnError(err)
	}
	if !h.mayDefer() {
		return h.seal()
	}
	return h.closeOnError(h.deferLogs())
}

// mayDefer is true only of a nearly empty journal, which has room for logs that
// are longer than their records. What was edited must not stay behind in one.
func (h *head) mayDefer() bool {
	used, size := h.index.usage(), h.store.segmentSize
	return len(h.store.deferred) < mostDeferred && !used.edited &&
		used.segments <= (mostDeferred+2)*size && used.head-used.deferred <= size
}

// deferLogs has the store drop its records and start a new log.
func (h *head) deferLogs() error {
	s := h.store
	segments := slices.DeleteFunc(h.index.unsealedSegments(), func(s *segment) bool { return s.deferred })
	needed, unneeded := h.index.splitHeld(segments...)
	tables, logs, err := h.flush(slices.Concat(needed, unneeded))
	if err != nil {
		return err
	}
	if len(tables) > 0 { // Pebble flushes a large record by itself
		if err := cmp.Or(removeAll(h.dir.fs, tables), s.ForgetTables()); err != nil {
			return err
		}
	}
	logs = slices.DeleteFunc(logs, func(log string) bool {
		return slices.ContainsFunc(s.deferred, func(older deferredLogs) bool { return slices.Contains(older.paths, log) })
	})
	s.deferred = append(s.deferred, deferredLogs{segments, logs, !s.hasMarkInRecord})
	s.hasMarkInRecord = false
	for _, segment := range segments {
		h.index.update(segment, func() { segment.deferred = true })
	}
	return nil
}

// removeDeliveredLogs makes way for more deferred logs, if nothing in the oldest
// is needed any more. One of those is kept for the next log to be written over.
func (h *head) removeDeliveredLogs() error {
	s := h.store
	if len(s.deferred) < mostDeferred {
		return nil
	}
	oldest := s.deferred[0]
	if needed, _ := h.index.splitHeld(oldest.segments...); len(needed) > 0 {
		return nil
	}
	h.index.dropUnsealed(oldest.segments)
	s.deferred = slices.Delete(s.deferred, 0, 1)
	paths := oldest.paths
	// Once the ledger is synced, no crash can make the log's old records count again.
	if len(paths) > 0 && oldest.reusable && h.mayDefer() && h.syncLedger() == nil {
		s.Reuse(paths[0])
		paths = paths[1:]
	}
	return removeAll(h.dir.fs, paths)
}

// flush has the store write tables of all its records but those to omit. It
// returns those tables, and the logs that the store no longer writes to.
func (h *head) flush(omit []Record) (tables, oldLogs []string, err error) {
	keys, room := make([][]byte, len(omit)), make([]byte, len(omit)*keySize)
	for i, r := range omit {
		keys[i] = appendKey(room[i*keySize:][:0], r.Priority, r.Seq)
	}
	if err := h.store.Flush(keys); err != nil {
		return nil, nil, err
	}
	tables, logs, err := h.list()
	return tables, logs[:max(len(logs)-1, 0)], err
}

// seal puts the head's records that are still needed in tables, and forgets the
// others. A store stays open.
func (h *head) seal() error {
	if h.store == nil {
		return h.sealClosed()
	}
	err := h.sealDeferred()
	if err == nil {
		err = h.sealStore()
	}
	return h.closeOnError(err)
}

// sealAndClose is seal, but also frees the store's memory and the head's directory.
func (h *head) sealAndClose() error {
	if err := h.seal(); err != nil {
		return err
	}
	h.close()
	return h.sealClosed()
}

// eraseOldLogs makes sure that no log, even after a power cut, has the old form of
// an edited record. inHead says that one of those is in an unsealed segment.
func (h *head) eraseOldLogs(inHead bool) error {
	if h.store == nil || inHead {
		if err := h.seal(); err != nil || h.store == nil {
			return err
		}
	}
	return pebblestore.SyncDir(h.dir.fs, h.path())
}

func (h *head) sealDeferred() error {
	var all deferredLogs
	for _, d := range h.store.deferred {
		all.segments, all.paths = append(all.segments, d.segments...), append(all.paths, d.paths...)
	}
	if len(h.store.deferred) == 0 {
		return nil
	}
	if err := h.writeTables(all.segments); err != nil {
		return err
	}
	if err := removeAll(h.dir.fs, all.paths); err != nil {
		return err
	}
	h.index.dropUnsealed(all.segments)
	h.store.deferred = nil
	return nil
}

// sealStore has Pebble write the tables, and moves them out of the store.
func (h *head) sealStore() error {
	segments := h.index.unsealedSegments()
	if len(segments) == 0 {
		return nil
	}
	_, unneeded := h.index.splitHeld(segments...)
	tables, logs, err := h.flush(unneeded)
	if err != nil {
		return err
	}
	for _, table := range tables {
		if err := h.tables.adopt(table); err != nil {
			return err
		}
	}
	if len(tables) > 0 {
		if err := cmp.Or(h.dir.sync(), h.store.ForgetTables()); err != nil {
			return err
		}
	}
	if err := removeAll(h.dir.fs, logs); err != nil {
		return err
	}
	h.index.dropUnsealed(segments)
	return nil
}

// sealClosed is seal for a head that has no open store. It writes the tables
// itself, and so needs no free disk once the records have been delivered.
func (h *head) sealClosed() error {
	if err := h.checkDir(); err != nil || !h.leftovers {
		return err
	}
	h.close()
	tables, _, err := h.list()
	if err != nil {
		return err
	}
	if err := removeAll(h.dir.fs, tables); err != nil {
		return err
	}
	segments := h.index.unsealedSegments()
	if err := h.writeTables(segments); err != nil {
		return err
	}
	for _, path := range h.damagedLogs {
		h.damaged.keep(path)
	}
	h.damagedLogs = nil
	if err := cmp.Or(h.dir.fs.RemoveAll(h.path()), h.dir.sync()); err != nil {
		return err
	}
	h.index.dropUnsealed(segments)
	h.closePlainLog()
	h.leftovers = false
	return nil
}

// writeTables writes durable tables of the records that are still needed in
// unsealed segments.
func (h *head) writeTables(segments []*segment) error {
	for len(segments) > 0 {
		s := segments[0]
		var err error
		if needed, _ := h.index.splitHeld(s); len(needed) > 0 {
			err = h.tables.write(s, needed, func(dst []byte, r *Record) ([]byte, error) { return h.frameOf(s, dst, r) })
		}
		switch {
		case err == nil:
			segments = segments[1:]
		case !errors.Is(err, errLostFromLog): // after that one, try again without the record
			return err
		}
	}
	return h.dir.sync()
}
