package journal

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	keySize   = 9
	tableTemp = "segment.tmp"

	maxTableFooter = 256 // any longer read is of one whole block
)

var errBadFrame = errors.New("a record fails its checksum")

// appendKey sorts by priority first, so that a flush can split by it.
func appendKey(b []byte, priority int, seq uint64) []byte {
	return binary.BigEndian.AppendUint64(append(b, byte(priority)), seq)
}

// checkedBlocks fails the read of a damaged block before Pebble sees it. Pebble
// would search for the flipped bit, for a second in a block of 50 KB and for
// many minutes in the largest.
type checkedBlocks struct{ vfs.File }

func (f checkedBlocks) ReadAt(b []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(b, offset)
	if err != nil || len(b) <= maxTableFooter {
		return n, err
	}
	end := len(b) - block.TrailerLen
	sum := block.Checksummer{Type: block.ChecksumTypeCRC32c}
	if sum.Checksum(b[:end], b[end]) != le.Uint32(b[end+1:]) {
		return 0, errBadFrame
	}
	return n, nil
}

// readTable visits a table's records from a key on, until visit returns false.
// Data is valid only during the visit.
func readTable(fs vfs.FS, path string, from []byte, visit func(Record) bool) error {
	f, err := fs.Open(path)
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(checkedBlocks{f})
	if err != nil {
		return errors.Join(err, f.Close())
	}
	table, err := sstable.NewReader(context.Background(), readable, sstable.ReaderOptions{})
	if err != nil {
		return errors.Join(err, f.Close())
	}
	defer table.Close()
	var buffers block.BufferPool // or each block is allocated anew
	buffers.Init(4)
	defer buffers.Release()
	iter, err := table.NewPointIter(context.Background(), sstable.IterOptions{
		Env:            sstable.ReadEnv{Block: block.ReadEnv{BufferPool: &buffers}},
		ReaderProvider: sstable.MakeTrivialReaderProvider(table),
	})
	if err != nil {
		return err
	}
	defer iter.Close()
	for kv := iter.SeekGE(from, 0); kv != nil; kv = iter.Next() {
		if kv.Kind() != pebble.InternalKeyKindSet {
			continue
		}
		value, _, err := kv.Value(nil)
		if err != nil {
			return err
		}
		r, _, intact := parseFrame(value)
		if !intact {
			return errBadFrame
		}
		if !visit(r) {
			break
		}
	}
	return iter.Error()
}

// tableTurns bounds the tables that the process writes at once. Each takes a few
// records' worth of memory, and journals that get the same events all fill at
// the same moment.
var tableTurns = make(chan struct{}, 8)

// awaitTableTurn gives up waiting after a while, so that journals on a disk that
// hangs do not stop those on another.
func awaitTableTurn() (done func()) {
	const patience = 30 * time.Second
	select {
	case tableTurns <- struct{}{}:
		return func() { <-tableTurns }
	case <-time.After(patience):
		return func() {}
	}
}

// writeTable stores records of s under the name of a summary and returns the disk
// they take. The caller syncs the directory.
func (j *Journal) writeTable(s *segment, name summary, records []Record) (int64, error) {
	defer awaitTableTurn()()
	temp := j.path(tableTemp)
	f, err := j.fs.Create(temp, vfs.WriteCategoryUnspecified)
	if err != nil {
		return 0, err
	}
	table := sstable.NewWriter(objstorageprovider.NewFileWritable(f), sstable.WriterOptions{
		TableFormat: pebbleFormat.MaxTableFormat(),
		Compression: sstable.NoCompression,
	})
	var key, frame []byte
	for i := 0; i < len(records) && err == nil; i++ {
		r := &records[i]
		key = appendKey(key[:0], r.Priority, r.Seq)
		if r.onlyInLog() {
			frame, err = j.readFromLog(s, r, frame)
		} else {
			frame = appendFrame(frame[:0], r)
		}
		if err == nil {
			err = table.Set(key, frame)
		}
	}
	if closeErr := table.Close(); err == nil {
		err = closeErr
	}
	var size int64
	if err == nil {
		size, err = j.moveIn(temp, name)
	}
	if err != nil {
		_ = j.fs.Remove(temp) // or the next attempt replaces it
	}
	return size, err
}

// moveIn gives a finished table its name, and returns the disk it takes.
func (j *Journal) moveIn(path string, name summary) (int64, error) {
	info, err := j.fs.Stat(path)
	if err != nil {
		return 0, err
	}
	return onDisk(info.Size()), j.fs.Rename(path, j.path(name.name()))
}
