// Package pebblestore is the journal's only use of Pebble's engine.
//
// The journal uses Pebble for two things: to commit records to a log with one
// fsync, and to write and read tables. It does not let Pebble compact, reopen a
// store or manage old files, because each of those needs free disk and intact
// metadata, and a journal has to start and drain without either.
//
// That relies on behaviour which Pebble does not promise. All of it is in this
// package, and its tests fail if an upgrade changes any of it:
//
//   - A log is the committed bytes, with a header of 11 bytes every 32 KiB.
//   - A table is read one whole block at a time.
//   - A flushed table can be renamed away under a running store.
//   - A key that is set and deleted before a flush is written to no table.
//   - Three experimental options split tables by the first byte of their keys,
//     and keep an idle store from waking.
package pebblestore

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// format is the first that has Excise. It fixes the layout of logs and tables,
	// so it may change only with the journal's own format version.
	format = pebble.FormatVirtualSSTables

	// LogBlock is the distance between the block headers of a log.
	LogBlock = 32 << 10
	// LogBlockHeader is the length of each.
	LogBlockHeader = 11
)

// IsLog reports whether a file of a store is a log.
func IsLog(name string) bool { return strings.HasSuffix(name, ".log") }

// IsTable reports whether a file is a table.
func IsTable(name string) bool { return strings.HasSuffix(name, ".sst") }

// StripBlockHeaders joins, in place, the values that a log splits between its
// blocks. It goes by position alone, so it works whatever has been damaged.
func StripBlockHeaders(log []byte) []byte {
	joined := log[:0]
	for block := range slices.Chunk(log, LogBlock) {
		joined = append(joined, block[min(LogBlockHeader, len(block)):]...)
	}
	return joined
}

// A Store is a new Pebble database, for one goroutine at a time. It never removes
// a log. After any error it is good only for closing.
type Store struct {
	db *pebble.DB
	fs *errorLatchFS
}

// Create makes a store in an empty directory, which the caller has made durable. It
// holds capacity bytes of values in memory without flushing by itself. It calls
// onNewLog with the path of each log that it starts, while that file is open.
func Create(fs vfs.FS, dir string, capacity int64, onNewLog func(path string)) (*Store, error) {
	s := &Store{fs: &errorLatchFS{FS: fs, dir: dir, onNewLog: onNewLog}}
	o := &pebble.Options{
		FS:                 s.fs,
		Logger:             quietLogger{},
		FormatMajorVersion: format,
		CacheSize:          1, // nothing is read through the store
		// The extra room is for the deletions that Flush adds.
		MemTableSize:                uint64(capacity + capacity/8 + 128<<10),
		MemTableStopWritesThreshold: 4,
		MaxManifestFileSize:         32 << 10,
		DisableAutomaticCompactions: true,
		DisableTableStats:           true,
		L0CompactionThreshold:       math.MaxInt32,
		L0StopWritesThreshold:       math.MaxInt32,
	}
	o.TargetFileSizes[0] = 128 << 20 // more than a flush ever writes
	o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	o.Experimental.FileCacheShards = 1
	o.Experimental.CompactionScheduler = noCompactions{}
	o.Experimental.SpanPolicyFunc = func(key []byte) (pebble.SpanPolicy, []byte, error) {
		return pebble.SpanPolicy{}, []byte{key[0] + 1}, nil
	}
	var err error
	s.db, err = pebble.Open(dir, o)
	if err != nil {
		return nil, s.firstError(err)
	}
	return s, nil
}

// firstError prefers the filesystem's error, which Pebble was never shown.
func (s *Store) firstError(err error) error { return cmp.Or(s.fs.err(), err) }

// A Put is one key and its value, which Fill appends to two empty slices that
// have exactly these capacities.
type Put struct {
	KeySize, ValueSize int
	Fill               func(key, value []byte)
	// Mark, unless nil, is written to the log just before the value.
	Mark []byte
	// Write has this and all earlier puts written to the log, where they outlive the
	// process. Sync makes them durable.
	Write bool
}

// Put adds a key, which the store must never have had. Each key is a batch of
// its own, since Pebble pools only small batches and flushes large ones.
func (s *Store) Put(p Put) error {
	s.fs.committing.Store(true)
	defer s.fs.committing.Store(false)
	batch := s.db.NewBatch()
	if p.Mark != nil {
		_ = batch.LogData(p.Mark, nil) // it cannot fail
	}
	op := batch.SetDeferred(p.KeySize, p.ValueSize)
	p.Fill(op.Key[:0], op.Value[:0])
	sync := pebble.NoSync
	if p.Write {
		sync = pebble.Sync // the filesystem leaves the sync itself to Sync
	}
	return s.firstError(cmp.Or(op.Finish(), batch.Commit(sync), batch.Close()))
}

// Sync makes all that has been written durable.
func (s *Store) Sync() error {
	s.fs.log.Load().syncIfOwed()
	return s.fs.err()
}

// Flush starts a new log, and writes all that is in memory to tables, except the
// keys in omit. It writes one table for each first byte that the keys have.
func (s *Store) Flush(omit [][]byte) error {
	batch := s.db.NewBatch()
	defer batch.Close()
	for _, key := range omit {
		if err := batch.SingleDelete(key, nil); err != nil {
			return err
		}
	}
	return s.firstError(cmp.Or(batch.Commit(pebble.NoSync), s.db.Flush()))
}

// Reuse has the next Flush start its log by writing over one that is no longer
// needed. Its blocks and cached pages are there already, which saves up to a tenth
// of the CPU time at full load.
func (s *Store) Reuse(log string) { s.fs.spareLog = log }

// ForgetTables tells the store that its tables have been moved or removed.
func (s *Store) ForgetTables() error {
	return s.firstError(s.db.Excise(context.Background(), pebble.KeyRange{Start: []byte{0}, End: []byte{0xff}}))
}

// Close leaves the files as they are. Nothing that was synced depends on it.
func (s *Store) Close() { _ = s.db.Close() }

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
// Pebble sees no errors of the disk, so only a broken invariant leads here.
func (quietLogger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
