// Package journal is a durable queue of opaque records on Pebble.
//
// Records are committed to a small Pebble store, the head. Each time it holds a
// segment's worth it is flushed, and the tables that Pebble wrote are moved out
// of it and become segments: one priority each, never compacted, and described
// by their file names. What has been delivered is noted in the ledger, a file
// of fixed size. Reading the backlog and giving its disk back therefore need
// neither a writable store nor an intact MANIFEST.
//
// A store takes several megabytes. When so many journals are being written to
// that the process's budget has no room for that, a plain log takes its place.
package journal

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skidway/skidway/component/observe"
)

// Errors that callers can test for with errors.Is.
var (
	ErrClosed      = errors.New("the journal is closed")
	ErrLocked      = errors.New("the journal is in use by another process")
	ErrTooLarge    = errors.New("too large for the journal's max_size")
	ErrNewerFormat = errors.New("the journal was written by a newer version")
)

// DefaultPriority is what a Priority of 0 stands for.
const DefaultPriority = 10

const (
	maxPriority = 100
	maxNote     = 1024
)

// A Record is the unit that is written, handed out and acknowledged.
type Record struct {
	Seq      uint64    // set by the journal; never goes back, but may skip
	Time     time.Time // set by the journal
	Count    int       // events in it, at least 1
	Priority int       // 1 to 100, lower first; 0 means DefaultPriority
	Note     string    // a label stored with it, cut to 1 KiB
	Data     []byte    // never changed, by the journal or by its callers
	Memo     Memo      // optional, never stored
	// Source, which is optional and never stored, names a series of records that
	// stay in order even if their Priority changes.
	Source string

	logged logPlace // set if it was written to the plain log
}

// A Memo is a record's decoded form, which spares a reader that keeps up from
// decoding it. Its methods must not call the journal.
type Memo interface {
	Size() int
	Release()
}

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
}

// A Journal is safe for concurrent use, with one reader at a time.
type Journal struct {
	id       uint64 // the order in which Write locks journals
	dir      string
	fs       vfs.FS
	report   *observe.Reporter
	onDisk   bool
	readOnly bool
	lock     io.Closer // nil while the disk has no room for the directory; under disk

	work     chan struct{} // wakes run
	readable chan struct{} // wakes Next
	taken    chan struct{} // the reader took a record
	syncTime atomic.Int64  // how long a commit has lately taken, in nanoseconds
	stopped  chan struct{} // closed when run has returned
	closeErr error

	// disk is held to change files, and is taken before mu.
	disk   sync.Mutex
	head   *head     // nil until something is written, and while log takes the records
	log    *plainLog // nil if the head directory has none
	ledger *ledger
	chores chores

	mu        sync.Mutex
	limits    limits
	closed    bool
	changed   chan struct{} // closed when room or the backlog changes
	lanes     []*lane
	queue     queue
	shares    shares
	memos     memos
	memory    memory
	order     order
	edits     edits // changed under both locks
	totals    totals
	counts    Stats // only the counts since Open
	nextSeq   uint64
	syncedSeq uint64              // every record below it has been synced
	spent     []*segment          // files in which nothing is waiting any more
	early     map[uint64]struct{} // acknowledged without having been handed out
	unsaved   bool                // the ledger is behind
	blocked   int                 // writers waiting for room
	full      bool
	failing   bool
	asideSize int64
}

// Configure applies new limits and policies. Dir, FS, Report, Memory and Access
// are ignored, and a MaxSize below MinSize counts as MinSize.
func (j *Journal) Configure(o Options) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.limits = newLimits(o)
	j.broadcast()
	signal(j.work)
}

// Close syncs what is queued and every acknowledgement. Writes that the disk
// does not take get ErrClosed.
func (j *Journal) Close() error {
	j.mu.Lock()
	j.closed = true
	j.broadcast()
	j.mu.Unlock()
	signal(j.work)
	signal(j.readable)
	<-j.stopped
	return j.closeErr
}

// MaxRecord returns the length of the largest Data that Write accepts.
func (j *Journal) MaxRecord() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.limits.maxRecord
}

// Stats returns the journal's figures without touching the disk.
func (j *Journal) Stats() Stats {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.counts
	waiting := j.totals.waiting
	s.Events, s.Records, s.Bytes = waiting.events, waiting.records, waiting.bytes
	if j.limits.Retain > 0 {
		s.Retained = j.totals.storedEvents - waiting.events
	}
	s.Disk = j.totals.used + j.edits.size + j.asideSize + ledgerSize
	s.MaxSize = j.limits.MaxSize
	s.Full = j.full || j.failing
	if oldest, ok := j.oldestWaiting(); ok {
		s.Oldest = time.Unix(0, oldest)
	}
	return s
}

// Drained returns once nothing is queued or unacknowledged.
func (j *Journal) Drained(ctx context.Context) error {
	return j.await(ctx, func() bool { return len(j.queue.items) == 0 && j.totals.waiting.records == 0 })
}

// Synced returns once nothing is queued, so that Close would fail no write.
func (j *Journal) Synced(ctx context.Context) error {
	return j.await(ctx, func() bool { return len(j.queue.items) == 0 })
}

// await returns once done, which is called with mu held.
func (j *Journal) await(ctx context.Context, done func() bool) error {
	for {
		j.mu.Lock()
		finished, closed := done(), j.closed
		changed := j.nextChange()
		j.mu.Unlock()
		switch {
		case finished:
			return nil
		case closed:
			return ErrClosed
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// nextChange returns a channel that the next broadcast closes. Both need mu.
func (j *Journal) nextChange() <-chan struct{} {
	if j.changed == nil {
		j.changed = make(chan struct{})
	}
	return j.changed
}

func (j *Journal) broadcast() {
	if j.changed != nil {
		close(j.changed)
		j.changed = nil
	}
}

func (j *Journal) path(name ...string) string {
	return j.fs.PathJoin(j.dir, j.fs.PathJoin(name...))
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Dir returns the journal's directory.
func (j *Journal) Dir() string { return j.dir }

// Report returns the reporter that the journal was opened with.
func (j *Journal) Report() *observe.Reporter { return j.report }
