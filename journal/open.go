package journal

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/durable"
)

// Open opens the journal in a directory, creating it if need be. Damage and a
// full disk do not make it fail.
func Open(o Options) (*Journal, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	s := &shared{
		report: cmp.Or(o.Report, observe.Discard()), memory: newMemory(o.memory), memos: memos{bySeq: map[uint64]keptMemo{}},
		work: async.NewSignal(), readable: async.NewSignal(), taken: async.NewSignal(),
	}
	s.settings.Store(newLimits(o))
	j := &Journal{shared: s, stopped: make(chan struct{})}
	j.index = &index{shared: s, edits: map[uint64]Record{}, editedSegments: map[*segment]struct{}{}}
	j.queue = &queue{shared: s, id: lastQueueID.Add(1), index: j.index}
	j.disk = newDisk(j.queue, &directory{fs: observedFS{cmp.Or(o.FS, vfs.Default), s}, path: o.Dir, onDisk: o.FS == nil})
	if err := j.disk.open(o.Access); err != nil {
		_ = j.disk.dir.unlock()
		return nil, fmt.Errorf("journal %s: %w", o.Dir, err)
	}
	go func() {
		defer close(j.stopped)
		j.closeErr = j.disk.run()
	}()
	return j, nil
}

// Exists reports whether a directory on disk holds a journal.
func Exists(dir string) bool {
	names, _ := vfs.Default.List(dir)
	return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, formatPrefix) })
}

// open claims the directory, if the access asks for that, and recovers the journal.
func (d *disk) open(access Access) error {
	if access == ReadOnly {
		return d.openReadOnly()
	}
	err := d.dir.claim()
	switch {
	case durable.NoSpace(err) && d.dir.isBlank():
		return d.recover(nil) // the first write claims it, once there is room
	case access == WriteIfAllowed && (errors.Is(err, syscall.EROFS) || errors.Is(err, os.ErrPermission)):
		return d.openReadOnly()
	case err != nil:
		return err
	}
	names, err := d.dir.list()
	if err != nil {
		return err
	}
	return d.recover(names)
}

// openReadOnly recovers the journal in memory alone. It changes nothing, and so
// takes no lock.
func (d *disk) openReadOnly() error {
	d.readOnly, d.dir.fs = true, readOnlyFS{d.dir.fs}
	names, err := d.dir.list()
	if ignoreMissing(err) != nil {
		return err
	}
	if _, err := checkFormat(names); err != nil {
		return err
	}
	return d.recover(names)
}

// readOnlyFS refuses the changes that a journal makes, even those that the
// permissions of some one file would allow.
type readOnlyFS struct{ vfs.FS }

func (readOnlyFS) Create(string, vfs.DiskWriteCategory) (vfs.File, error) { return nil, ErrReadOnly }
func (readOnlyFS) Remove(string) error                                    { return ErrReadOnly }
func (readOnlyFS) RemoveAll(string) error                                 { return ErrReadOnly }
func (readOnlyFS) Rename(_, _ string) error                               { return ErrReadOnly }
func (readOnlyFS) MkdirAll(string, os.FileMode) error                     { return ErrReadOnly }

func (readOnlyFS) OpenReadWrite(string, vfs.DiskWriteCategory, ...vfs.OpenOption) (vfs.File, error) {
	return nil, ErrReadOnly
}
