package nodetest

import (
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// A Disk is the real disk under a node's journals, with an fsync that a test
// can hold up.
type Disk struct {
	fs      vfs.FS
	frozen  gate
	waiting atomic.Int32
	full    atomic.Bool
}

func newDisk() *Disk {
	d := new(Disk)
	d.fs = errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if d.full.Load() && (op.Kind == errorfs.OpMkdirAll || op.Kind == errorfs.OpCreate || op.Kind == errorfs.OpFileWrite) {
			return syscall.ENOSPC
		}
		if op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData {
			d.waiting.Add(1)
			defer d.waiting.Add(-1)
			d.frozen.pass()
		}
		return nil
	}))
	return d
}

// SetFull makes the disk refuse new directories, files and appends, or take them again.
func (d *Disk) SetFull(full bool) { d.full.Store(full) }

// Freeze makes every fsync wait.
func (d *Disk) Freeze() { d.frozen.shut() }

// Thaw undoes Freeze.
func (d *Disk) Thaw() { d.frozen.open() }

// Syncing reports whether an fsync is under way or waiting.
func (d *Disk) Syncing() bool { return d.waiting.Load() > 0 }

// A gate holds goroutines while it is shut. The zero value is open.
type gate struct{ opened atomic.Pointer[chan struct{}] }

func (g *gate) shut() { g.opened.CompareAndSwap(nil, new(make(chan struct{}))) }

func (g *gate) open() {
	opened := g.opened.Swap(nil)
	if opened != nil {
		close(*opened)
	}
}

func (g *gate) pass() {
	if opened := g.opened.Load(); opened != nil {
		<-*opened
	}
}
