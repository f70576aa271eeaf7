// Package journal is a durable queue of opaque records. Every output has one in
// front of its sender, and dead letters are kept in others.
//
// # From writer to reader
//
// Write puts a record in the queue, in memory. The journal's goroutine appends
// what is queued to the head, with one fsync, and only then tells the writer and
// shows the record to the reader. The reader takes records with Next and
// acknowledges them with Ack.
//
// The head is a small Pebble store, or a plain log when memory is short. When it
// is full it is sealed: its undelivered records become segments, which are tables
// of one priority that are never compacted and that their file names describe.
// What has been delivered is noted in the ledger, a file of fixed size. Reading
// the backlog and giving its disk back therefore need no free space, and none of
// Pebble's own metadata.
//
// # The parts
//
// Three parts each have a lock of their own, and no function lets go of a lock
// that its caller took. They are locked in this order:
//
//   - The disk owns the files. It is locked during I/O.
//   - The queue admits records, and holds them until they are synced.
//   - The index knows where each stored record is and whether it was delivered.
//
// The last two never do I/O, so Write, Ack and Stats never wait for an fsync.
package journal

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/internal/async"
)

// Errors that callers can test for with errors.Is.
var (
	ErrClosed      = errors.New("the journal is closed")
	ErrLocked      = errors.New("the journal is in use by another process")
	ErrTooLarge    = errors.New("too large for the journal's max_size")
	ErrNewerFormat = errors.New("the journal was written by a newer version")
	ErrReadOnly    = errors.New("the journal cannot be changed: its filesystem is read-only, or this user may not write there")
)

// Stats describes a journal at one moment.
type Stats struct {
	// Events, Records and Bytes are synced and not yet acknowledged.
	Events  int64     `json:"events"`
	Records int64     `json:"records"`
	Bytes   int64     `json:"bytes"`
	Oldest  time.Time `json:"oldest,omitzero"`

	Retained int64 `json:"retained"` // delivered events that Scan still shows
	Disk     int64 `json:"disk"`
	MaxSize  int64 `json:"max_size"`
	Full     bool  `json:"full"` // at MaxSize, or the disk takes no writes

	// These count events since Open.
	Written     int64 `json:"written"`
	Delivered   int64 `json:"delivered"`
	DroppedFull int64 `json:"dropped_full"`
	DroppedAge  int64 `json:"dropped_age"`
	Damaged     int64 `json:"damaged"`
	// DroppedNew is the part of DroppedFull that was never written.
	DroppedNew int64 `json:"-"`
	// Generation, which only Durable sets, grows with each entry in the ledger.
	Generation int64 `json:"-"`
}

// A Journal is safe for concurrent use, with one reader at a time.
type Journal struct {
	*shared
	queue *queue
	index *index
	disk  *disk

	stopped  chan struct{} // closed when the journal's goroutine has ended
	closeErr error
}

// shared is what all the parts of a journal use. All of it is safe for
// concurrent use, and none of it calls back into a part.
type shared struct {
	report   *observe.Reporter
	settings atomic.Pointer[limits]
	memory   memory
	memos    memos

	readOnly bool // fixed once Open has returned
	closed   atomic.Bool
	failing  atomic.Bool  // the last commit failed
	syncTime atomic.Int64 // how long a commit has lately taken, in nanoseconds
	removing atomic.Int64 // events that a Rewrite is about to remove
	observer atomic.Pointer[func(closed bool)]

	work     async.Signal    // there may be something for the journal's goroutine to do
	readable async.Signal    // there may be something for the reader
	taken    async.Signal    // the reader has taken a record
	changed  async.Broadcast // there may be room, or the journal may be empty

	// These are the ledger's, for the observer.
	generation      atomic.Int64
	foundGeneration int64
}

// limits returns the options that are now in force.
func (s *shared) limits() *limits { return s.settings.Load() }

// Configure applies new limits and policies. Dir, FS, Report and Access are
// ignored, and a MaxSize below MinSize counts as MinSize.
func (j *Journal) Configure(o Options) {
	j.settings.Store(newLimits(o))
	j.changed.Notify()
	j.work.Raise()
}

// Close syncs what is queued and every acknowledgement. Writes that the disk
// does not take get ErrClosed.
func (j *Journal) Close() error {
	j.queue.close()
	j.work.Raise()
	<-j.stopped
	return j.closeErr
}

// Dir returns the journal's directory.
func (j *Journal) Dir() string { return j.disk.dir.path }

// Report returns the reporter that the journal was opened with.
func (j *Journal) Report() *observe.Reporter { return j.report }

// MaxRecord returns the length of the largest Data that Write accepts.
func (j *Journal) MaxRecord() int { return j.limits().maxRecord }

// Capacity returns the bytes that records may take, which is less than MaxSize.
func (j *Journal) Capacity() int64 { return j.limits().capacity }

// Stats returns the journal's figures without touching the disk.
func (j *Journal) Stats() Stats {
	s := j.index.stats()
	s.Full = j.queue.full.Load() || j.failing.Load()
	return s
}

// Drained returns once nothing is queued or unacknowledged.
func (j *Journal) Drained(ctx context.Context) error {
	// A record enters the index before it leaves the queue, so none slips between.
	return j.await(ctx, func() bool { return j.queue.isEmpty() && j.index.usage().waiting.records == 0 })
}

// Synced returns once nothing is queued, so that Close would fail no write.
func (j *Journal) Synced(ctx context.Context) error { return j.await(ctx, j.queue.isEmpty) }

func (j *Journal) await(ctx context.Context, done func() bool) error {
	for changed := j.changed.Next(); !done(); changed = j.changed.Next() {
		if j.closed.Load() {
			return ErrClosed
		}
		if !async.Wait(ctx, changed) {
			return ctx.Err()
		}
	}
	return nil
}
