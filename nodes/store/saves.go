package store

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/journal"
)

// This file reads and rewrites the log of a RuleState.

// saves is the part of the log that has been read.
type saves struct {
	records []savedRecord
	newest  map[saveKey]savedAt
	// size is the memory that the records take, and sizeOfLive what was left of that
	// when stale saves were last dropped.
	size, sizeOfLive int
}

type savedRecord struct {
	note   SavedNote
	events *event.Batch
}

// An id has a newest whole save, and newest changes.
type saveKey struct {
	id      event.ID
	changes bool
}

// savedAt is where the save that counts stands. A tombstone has the highest version.
type savedAt struct {
	version       uint64
	record, index int
}

const tombstoneVersion = ^uint64(0)

func newSaves() *saves { return &saves{newest: map[saveKey]savedAt{}} }

func (s *saves) add(j *journal.Journal, r journal.Record) error {
	var note SavedNote
	_ = json.Unmarshal([]byte(r.Note), &note) // the events are kept even if their place is lost
	if note.Version > savedNoteVersion {
		return fmt.Errorf("%s: %w", j.Dir(), journal.ErrNewerFormat)
	}
	b, _, err := Events(&r) // only read, so it may be shared
	if err != nil {
		j.SetAside(r.Seq, err)
		return nil
	}
	var version uint64
	var written event.Value
	counts := false
	for i, e := range b.All() {
		if own, _ := e.Get(versionField); own != written { // a batch's saves mostly share it
			version, _ = strconv.ParseUint(string(b.Bytes(own)), 10, 64)
			written = own
		}
		if key := (saveKey{e.ID(), note.Changes}); note.Emitted {
			s.newest[key], s.newest[saveKey{e.ID(), true}] = savedAt{version: tombstoneVersion}, savedAt{version: tombstoneVersion}
		} else if version >= s.newest[key].version {
			s.newest[key], counts = savedAt{version, len(s.records), i}, true
		}
	}
	if !counts {
		b.Release()
		return nil
	}
	s.records, s.size = append(s.records, savedRecord{note, b}), s.size+b.Size()
	if s.size > 2*s.sizeOfLive+4*event.FullSize {
		s.dropStale()
	}
	return nil
}

// applyChanges brings a whole save up to date.
func (s *saves) applyChanges(whole event.Event) {
	at := s.newest[saveKey{whole.ID(), true}]
	if at.version <= s.newest[saveKey{whole.ID(), false}].version {
		return
	}
	from, to := s.records[at.record].events, whole.Batch()
	for _, f := range from.At(at.index).Fields() {
		whole.SetKey(to.KeyOf(from.KeyName(f.Key)), to.Put(f.Value.Kind, from.Bytes(f.Value)))
	}
}

func (s *saves) release() {
	for _, r := range s.records {
		r.events.Release()
	}
	s.records = nil
}

// compact rewrites the log, and returns how many saves count. A save is always written
// before its tombstone, so a tombstone that has been read is needed no longer.
func compact(ctx context.Context, j *journal.Journal) (live int64, err error) {
	saves, read := newSaves(), []uint64{}
	defer saves.release()
	for left := j.Stats().Records; left > 0 && err == nil; {
		some := nextRecords(j, left)
		if len(some) == 0 {
			break
		}
		left -= int64(len(some))
		for _, r := range some {
			read = append(read, r.Seq)
		}
		// With the newest first, most saves are known to be stale at once.
		for i := len(some) - 1; i >= 0 && err == nil; i-- {
			err = saves.add(j, some[i])
		}
	}
	var w Write
	saves.dropStale()
	for _, r := range saves.records {
		w.Items, live = append(w.Items, r.note.item(r.events, j)), live+int64(r.events.Len())
	}
	if err == nil {
		err = commitReserved(ctx, &w)
	}
	if err != nil {
		j.Rewind()
		return 0, err
	}
	// In order, so that a crash never leaves a save without its tombstone.
	for _, seq := range read {
		j.Ack(seq)
	}
	return live, nil
}

// nextRecords reads a few MiB, in at most this many records.
func nextRecords(j *journal.Journal, most int64) (some []journal.Record) {
	for size := 0; size < 4<<20 && int64(len(some)) < most; {
		r, ok := j.TryNext()
		if !ok {
			break
		}
		some, size = append(some, r), size+len(r.Data)
	}
	return some
}

func writeTombstones(ctx context.Context, j *journal.Journal, ids []event.ID) error {
	var w Write
	b := w.Hold(event.NewBatch())
	for _, id := range ids {
		b.Add(id)
	}
	w.Items = append(w.Items, SavedNote{Emitted: true}.item(b, j))
	return commitReserved(ctx, &w)
}

// commitReserved may use the journal's reserve, since its writes are what makes room.
func commitReserved(ctx context.Context, w *Write) error {
	defer w.Release()
	return w.commit(ctx, journal.WriteReserved)
}

// dropStale leaves only the saves that count, in as few records as they fit.
func (s *saves) dropStale() {
	var live []savedRecord
	filling := map[SavedNote]int{}
	for at, r := range s.records {
		for i, e := range r.events.All() {
			newest := s.newest[saveKey{e.ID(), r.note.Changes}]
			if newest.version == tombstoneVersion || newest.record != at || newest.index != i {
				continue
			}
			if to, has := filling[r.note]; !has || live[to].events.Full() {
				filling[r.note], live = len(live), append(live, savedRecord{r.note, event.NewBatch()})
			}
			live[filling[r.note]].events.AddCopy(e)
		}
	}
	s.release()
	s.records, s.size = live, 0
	for at, r := range live {
		s.size += r.events.Size()
		for i, e := range r.events.All() {
			key := saveKey{e.ID(), r.note.Changes}
			s.newest[key] = savedAt{s.newest[key].version, at, i}
		}
	}
	s.sizeOfLive = s.size
}
