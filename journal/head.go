package journal

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	headDir = "head"

	// pebbleFormat is the first with Excise. It fixes the layout of the log,
	// which salvage depends on, so it changes only with formatVersion.
	pebbleFormat   = pebble.FormatVirtualSSTables
	logBlock       = 32 << 10
	logChunkHeader = 11
)

// A head is the Pebble store that takes new records. After any error it is
// good only for closing.
type head struct {
	db          *pebble.DB
	fuse        *fuse
	segmentSize int64        // what its memtable was sized for
	written     int64        // bytes since it was opened
	resting     []generation // oldest first
	lookalike   bool         // since the last turn, a record has held the mark of a frame
}

func openHead(fs vfs.FS, dir string, segmentSize int64) (*head, error) {
	if err := makeDir(fs, dir); err != nil {
		return nil, err
	}
	h := &head{fuse: &fuse{FS: fs, dir: dir}, segmentSize: segmentSize}
	o := &pebble.Options{
		FS:                 h.fuse,
		Logger:             quietLogger{},
		FormatMajorVersion: pebbleFormat,
		CacheSize:          1, // nothing is read through the store
		// Room for a segment and its deletions, so that seal decides when to flush.
		MemTableSize:                uint64(segmentSize + segmentSize/8 + 128<<10),
		MemTableStopWritesThreshold: 4,
		MaxManifestFileSize:         32 << 10,
		DisableAutomaticCompactions: true,
		DisableTableStats:           true,
		L0CompactionThreshold:       math.MaxInt32,
		L0StopWritesThreshold:       math.MaxInt32,
	}
	o.TargetFileSizes[0] = 2 * largestRecord
	o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	o.Experimental.FileCacheShards = 1
	o.Experimental.CompactionScheduler = noCompactions{}
	o.Experimental.SpanPolicyFunc = func(key []byte) (pebble.SpanPolicy, []byte, error) {
		return pebble.SpanPolicy{}, []byte{key[0] + 1}, nil // one table a priority
	}
	var err error
	if h.db, err = pebble.Open(dir, o); err != nil {
		return nil, h.check(err)
	}
	return h, nil
}

func (h *head) check(err error) error { return cmp.Or(h.fuse.err(), err) }

// commit stores records with one fsync.
func (h *head) commit(items []queued) error {
	h.fuse.committing.Store(true)
	defer h.fuse.committing.Store(false)
	for i := range items {
		// A batch each, since Pebble pools only small ones and flushes large ones.
		r := &items[i].Record
		batch := h.db.NewBatch()
		if i == 0 {
			_ = batch.LogData(commitMark, nil) // it cannot fail
		}
		op := batch.SetDeferred(keySize, frameSize(r))
		appendKey(op.Key[:0], r.Priority, r.Seq)
		appendFrame(op.Value[:0], r)
		h.lookalike = h.lookalike || bytes.Contains(op.Value[1:], frameMark)
		h.written += int64(len(op.Value))
		sync := pebble.NoSync
		if i == len(items)-1 {
			sync = pebble.Sync
		}
		if err := h.check(cmp.Or(op.Finish(), batch.Commit(sync), batch.Close())); err != nil {
			return err
		}
	}
	return h.fuse.log.Load().check()
}

// flush writes tables of all records but those with the given keys. A key is
// set only once, so it and its single deletion cancel out in memory: when the
// reader keeps up, next to nothing is written.
func (h *head) flush(without []byte) error {
	batch := h.db.NewBatch()
	defer batch.Close()
	for ; len(without) > 0; without = without[keySize:] {
		if err := batch.SingleDelete(without[:keySize], nil); err != nil {
			return err
		}
	}
	return h.check(cmp.Or(batch.Commit(pebble.NoSync), h.db.Flush()))
}

// disown makes the store forget its tables, which have been moved away.
func (h *head) disown() error {
	return h.check(h.db.Excise(context.Background(), pebble.KeyRange{Start: []byte{0}, End: []byte{maxPriority + 1}}))
}

// noCompactions replaces Pebble's scheduler, which wakes ten times a second.
type noCompactions struct{}

func (noCompactions) Register(int, pebble.DBForCompaction)              {}
func (noCompactions) Unregister()                                       {}
func (noCompactions) UpdateGetAllowedWithoutPermission()                {}
func (noCompactions) TrySchedule() (bool, pebble.CompactionGrantHandle) { return false, nil }

type quietLogger struct{}

func (quietLogger) Infof(string, ...any)  {}
func (quietLogger) Errorf(string, ...any) {}

// Fatalf must not return, or Pebble would report a lost commit as a success.
// Behind the fuse only a broken invariant leads here.
func (quietLogger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
