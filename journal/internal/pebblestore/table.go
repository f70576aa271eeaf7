package pebblestore

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// longestFooter tells the read of a table's footer from that of a block.
const longestFooter = 256

var errBadBlock = errors.New("a block of the table fails its checksum")

// checkedBlocks fails the read of a damaged block before Pebble sees it. Pebble
// would search for the flipped bit, which takes a second in a block of 50 KB and
// many minutes in the largest.
type checkedBlocks struct{ vfs.File }

func (f checkedBlocks) ReadAt(b []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(b, offset)
	if err != nil || len(b) <= longestFooter {
		return n, err
	}
	end := len(b) - block.TrailerLen
	sum := block.Checksummer{Type: block.ChecksumTypeCRC32c}
	if sum.Checksum(b[:end], b[end]) != binary.LittleEndian.Uint32(b[end+1:]) {
		return 0, errBadBlock
	}
	return n, nil
}

// ReadTable visits a table's values from a key on, until visit returns false.
// A value is valid only during its visit.
func ReadTable(fs vfs.FS, path string, from []byte, visit func(value []byte) bool) error {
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
	var buffers block.BufferPool // without it, each block is allocated anew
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
		if !visit(value) {
			break
		}
	}
	return iter.Error()
}

// WriteTable writes and syncs a table. fill sets its keys in ascending order.
func WriteTable(fs vfs.FS, path string, fill func(set func(key, value []byte) error) error) error {
	f, err := fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	table := sstable.NewWriter(objstorageprovider.NewFileWritable(f), sstable.WriterOptions{
		TableFormat: format.MaxTableFormat(),
		Compression: sstable.NoCompression,
	})
	return errors.Join(fill(table.Set), table.Close())
}
