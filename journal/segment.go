package journal

import (
	"fmt"
	"slices"
	"sync/atomic"
)

// A summary describes a run of records of one priority. It is a segment's file
// name, so that opening a journal reads no segment that is wholly undelivered,
// and what a damaged one held is still known.
type summary struct {
	priority       int
	first, last    uint64
	oldest, newest int64
	written        amount
	finished       int64 // when the last record was delivered, if it is retained
}

const segmentName = "p%03d-%016x-%x-%x-%x-%x-%x-%x-%x.sst"

func (s summary) name() string {
	return fmt.Sprintf(segmentName, s.priority, s.first, s.last, s.oldest, s.newest,
		s.written.records, s.written.events, s.written.bytes, s.finished)
}

func parseName(name string) (s summary, ok bool) {
	_, err := fmt.Sscanf(name, segmentName, &s.priority, &s.first, &s.last, &s.oldest, &s.newest,
		&s.written.records, &s.written.events, &s.written.bytes, &s.finished)
	return s, err == nil && s.name() == name && validPriority(s.priority) && s.first <= s.last
}

// include extends s by a record that comes after all those in it.
func (s *summary) include(r recordInfo) {
	if s.first == 0 {
		s.first, s.oldest, s.newest = r.seq, r.time, r.time
	}
	s.last, s.oldest, s.newest = r.seq, min(s.oldest, r.time), max(s.newest, r.time)
	s.written.add(r.amount())
}

// A segment is a run of records of one priority. Once sealed it is a table on
// disk. Until then its records are in the head's log, and are held in memory too.
//
// Only the index changes a segment, under its lock. The fields of the first group
// change only at the request of the disk, which may therefore read them freely.
type segment struct {
	summary
	lane     *lane
	size     int64 // on disk
	sealed   bool
	deferred bool // it is unsealed, and its log takes no more records
	damaged  bool // its table cannot be read, so it is searched for frames
	removed  bool // it is no longer in its lane

	held    []Record // while unsealed; a Count of 0 stands for one that was delivered
	stored  amount   // what can be read, after edits and damage
	waiting amount   // the part of that which is unacknowledged

	readFailures atomic.Int32 // in a row
}

func (s *segment) takesRecords() bool { return !s.sealed && !s.deferred }

func (s *segment) heldFrom(seq uint64) []Record { return recordsFrom(s.held, seq) }

// copyHeld returns about budget bytes of the held records from seq on.
func (s *segment) copyHeld(from uint64, budget int) []Record {
	held := s.heldFrom(from)
	for len(held) > 0 && held[0].Count == 0 {
		held = held[1:]
	}
	return slices.DeleteFunc(slices.Clone(recordsWithin(held, budget)), func(r Record) bool { return r.Count == 0 })
}

func (s *segment) isDelivered(seq uint64) bool { return s.finished != 0 || s.lane.isDelivered(seq) }

// onDisk rounds a file's length up to the blocks that it takes.
func onDisk(size int64) int64 { return (size + 4095) &^ 4095 }
