package journal

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	keySize   = 9
	tableTemp = "segment.tmp"
)

var errBadFrame = errors.New("a record fails its checksum")

// appendKey sorts by priority first, so that a flush can split by it.
func appendKey(b []byte, priority int, seq uint64) []byte {
	return binary.BigEndian.AppendUint64(append(b, byte(priority)), seq)
}

// readTable visits a table's records from a key on, until visit returns false.
// Data is valid only during the visit.
func readTable(fs vfs.FS, path string, from []byte, visit func(Record) bool) error {
	f, err := fs.Open(path)
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(f)
	if err != nil {
		return errors.Join(err, f.Close())
	}
	table, err := sstable.NewReader(context.Background(), readable, sstable.ReaderOptions{})
	if err != nil {
		return errors.Join(err, f.Close())
	}
	defer table.Close()
	iter, err := table.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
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

// writeTable stores records under the name of a summary and returns the disk
// they take. The caller syncs the directory.
func (j *Journal) writeTable(name summary, records []Record) (int64, error) {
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
		key, frame = appendKey(key[:0], r.Priority, r.Seq), appendFrame(frame[:0], r)
		err = table.Set(key, frame)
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
