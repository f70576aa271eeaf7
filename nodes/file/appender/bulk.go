package appender

import "os"

// leastForBulk is the fewest files in a delivery that are worth a sync of their
// whole filesystem, which also writes out what other programs have written.
const leastForBulk = 8

// A bulkSync makes a delivery durable whose files cannot all stay open. To sync
// each as it is closed would take two waits for the disk a file. Instead they are
// closed unsynced, and their filesystem is synced once at the end of the send.
// Where the system cannot do that reliably, the open files are synced together.
//
// It belongs to the goroutine that sends.
type bulkSync struct {
	// allowed says that the delivery being written has enough files.
	allowed bool
	// settleEarlier is called before a delivery's first file is closed unsynced, so
	// that no earlier delivery still waits for such a file.
	settleEarlier func()
	// filesystems has an open directory by device, or nil where it is of no use.
	filesystems map[uint64]*os.File
}

// covers reports whether finish will make what was written to t durable.
func (b *bulkSync) covers(t *target) bool {
	if !b.allowed {
		return false
	}
	if b.filesystems == nil {
		b.settleEarlier()
		b.filesystems = map[uint64]*os.File{}
	}
	device := idOf(t.info).device
	dir, known := b.filesystems[device]
	if !known {
		dir = openFilesystem(t)
		b.filesystems[device] = dir
	}
	return dir != nil
}

// finish syncs the filesystems, and gives the result to the delivery's files.
func (b *bulkSync) finish(files []*target) {
	for device, dir := range b.filesystems {
		if dir == nil {
			continue
		}
		err := syncFilesystem(dir)
		_ = dir.Close() // nothing was written through it
		for _, t := range files {
			if idOf(t.info).device == device {
				t.wasSynced(err)
			}
		}
	}
	b.filesystems = nil
}
