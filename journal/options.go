package journal

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/internal/budget"
)

// A Policy says what a journal does when it has reached its MaxSize.
type Policy string

// The policies. The empty one is Block.
const (
	Block      Policy = "block"
	DropOldest Policy = "drop_oldest"
	DropNewest Policy = "drop_newest"
)

const (
	// MinSize is the smallest MaxSize allowed.
	MinSize = 4 << 20
	// DefaultMaxSize is what a MaxSize of 0 stands for.
	DefaultMaxSize = 5 << 30

	defaultSegmentSize = 2 << 20
	minSegmentSize     = 64 << 10
	maxSegmentSize     = 16 << 20 // the head is in memory
	defaultBufferSize  = 64 << 10
	maxQueuedBytes     = 4 << 20
	largestRecord      = 64 << 20

	// bookkeeping covers the ledger, directories and Pebble's own small files.
	bookkeeping = 384 << 10
	// tableOverhead covers a table's footer and its last, partly used block.
	tableOverhead = 8 << 10
	// recordOverhead covers a record's key and place in a log, memtable or table.
	recordOverhead = 128
)

// Access says whether a journal is opened to be changed.
type Access int

const (
	// ReadWrite locks the directory.
	ReadWrite Access = iota
	// ReadOnly takes no lock and leaves every file as it is. Scan shows what was
	// stored at Open and has not been removed since. Changes give ErrReadOnly.
	ReadOnly
	// WriteIfAllowed is ReadWrite, or ReadOnly where writing is forbidden.
	WriteIfAllowed
)

// Options configure a journal. Only Dir is required.
type Options struct {
	Dir    string
	FS     vfs.FS // nil: the disk
	Report *observe.Reporter

	Access Access
	// Sources are the values of Record.Source that are now in use.
	Sources []string

	MaxSize       int64 // the most that Dir takes on disk
	SegmentSize   int64 // the grain at which disk is freed; at most MaxSize/32 and 16 MiB
	WhenFull      Policy
	MaxAge        time.Duration // older records are dropped, delivered or not
	Retain        time.Duration // delivered records are kept this long, space allowing
	FlushInterval time.Duration // writes are gathered this long into one fsync
	BufferSize    int           // most events queued but not yet synced

	memory *budget.Memory // nil: the process's
}

func (o Options) validate() error {
	switch {
	case o.Dir == "":
		return errors.New("a journal needs a directory")
	case o.MaxSize != 0 && o.MaxSize < MinSize:
		return fmt.Errorf("max_size is %d bytes; the least is %d MiB", o.MaxSize, MinSize>>20)
	case o.WhenFull != "" && o.WhenFull != Block && o.WhenFull != DropOldest && o.WhenFull != DropNewest:
		return fmt.Errorf("when_full is %q; use %q, %q or %q", o.WhenFull, Block, DropOldest, DropNewest)
	}
	return nil
}

// limits are Options with defaults filled in, and what follows from them.
type limits struct {
	Options
	maxRecord int
	// slack is the most that one segment takes. Three times that is kept free:
	// for the copy made by a flush or a merge of edits, for edits, and for damaged files.
	slack int64
	// capacity is what remains for records.
	capacity int64
}

func newLimits(o Options) *limits {
	o.MaxSize = max(cmp.Or(o.MaxSize, DefaultMaxSize), MinSize)
	o.SegmentSize = max(min(cmp.Or(o.SegmentSize, defaultSegmentSize), o.MaxSize/32, maxSegmentSize), minSegmentSize)
	if o.WhenFull != DropOldest && o.WhenFull != DropNewest {
		o.WhenFull = Block
	}
	o.BufferSize = cmp.Or(max(o.BufferSize, 0), defaultBufferSize)
	// A small journal gives up a larger part, so that an event of 1 MiB fits.
	record := min(max(o.MaxSize/16, min(o.MaxSize/8, 5<<18)), largestRecord)
	slack := record + record/512 + 2*tableOverhead
	return &limits{Options: o, maxRecord: int(record), slack: slack, capacity: o.MaxSize - 3*slack - bookkeeping}
}

// reserve returns the room beyond capacity that a stop may use. It is the part
// of the working space that edits and damaged files are not using.
func (l *limits) reserve(used usage) int64 {
	return max(2*l.slack-max(l.SegmentSize, used.edits)-used.damaged, 0)
}

// headLife is how long the head may gather records, or 0 for no limit. A file
// goes only when its newest record may, so none should span much time.
func (l *limits) headLife() time.Duration {
	if l.MaxAge > 0 && l.Retain > 0 {
		return min(l.MaxAge, l.Retain) / 4
	}
	return max(l.MaxAge, l.Retain, 0) / 4
}

// expired reports whether what was written at a time is now past MaxAge.
func (l *limits) expired(written int64) bool {
	return l.MaxAge > 0 && time.Since(time.Unix(0, written)) >= l.MaxAge
}

// Descriptors is how many file descriptors to reserve for a journal. It keeps
// its lock, its ledger and one log open, and opens other files for a moment.
const Descriptors = 4
