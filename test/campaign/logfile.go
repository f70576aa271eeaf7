//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/test/campaign/check"
)

// rotationSize is where a log is rotated by renaming, faults or none.
const rotationSize = 32 << 20

// The ways to rotate a log, as logrotate has them.
const renamed, truncated, compressed = "rename", "copytruncate", "compression"

// A logFile is an application's log and its rotations. A line counts as
// acknowledged once it is written.
type logFile struct {
	scheme
	path   string
	ledger *check.Ledger
	chains *atomic.Int32 // gives each file a chain; nil if no order is promised

	mu        sync.Mutex
	file      *os.File
	size      int
	chain     check.Chain
	last      check.Span
	rotations int
	rotated   []rotation
	text      []byte
}

type rotation struct {
	path string
	last check.Span
}

func (f *logFile) send(blocks int) (bool, error) {
	err := f.write(blocks, func(check.Span) {})
	return err == nil, err
}

// write shows the new events to issued, and then appends them.
func (f *logFile) write(blocks int, issued func(check.Span)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.size > rotationSize {
		if err := f.rotateLocked(renamed); err != nil {
			return err
		}
	}
	if f.file == nil {
		var err error
		f.file, err = os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
	}
	if f.size == 0 && f.chains != nil {
		f.chain = check.Chain(f.chains.Add(1))
	}
	f.last = f.ledger.Issue(blocks, f.chain)
	issued(f.last)
	f.text = appendLines(f.text[:0], f.last)
	if _, err := f.file.Write(f.text); err != nil {
		return err
	}
	f.size += len(f.text)
	f.ledger.Acknowledge(f.last)
	return f.deleteRead()
}

// deleteRead deletes the old rotations that have been read to their ends.
func (f *logFile) deleteRead() (err error) {
	var kept []rotation
	for i, r := range f.rotated {
		if i < len(f.rotated)-2 && f.ledger.Reached(check.Span{First: r.last.End - check.BlockSize, End: r.last.End}) {
			err = errors.Join(err, os.Remove(r.path))
		} else {
			kept = append(kept, r)
		}
	}
	f.rotated = kept
	return err
}

func (f *logFile) rotate(way string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.rotateLocked(way)
}

func (f *logFile) rotateLocked(way string) (err error) {
	if f.size == 0 {
		return nil
	}
	f.rotations++
	old := filepath.Join(filepath.Dir(f.path), f.name(f.rotations))
	if way == truncated {
		err = errors.Join(copyFile(f.path, old, nil), f.file.Truncate(0))
	} else {
		err = errors.Join(f.file.Close(), os.Rename(f.path, old))
		f.file = nil
	}
	if way == compressed {
		err = errors.Join(err, copyFile(old, old+f.suffix, f.pack), os.Remove(old))
		old += f.suffix
	}
	f.size, f.rotated = 0, append(f.rotated, rotation{old, f.last})
	return err
}

// copyFile compresses too, unless pack is nil.
func copyFile(from, to string, pack func(io.Writer) (io.WriteCloser, error)) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	defer target.Close()
	if pack == nil {
		_, err = io.Copy(target, source)
		return err
	}
	packer, err := pack(target)
	if err != nil {
		return err
	}
	_, err = io.Copy(packer, source)
	return errors.Join(err, packer.Close())
}

// writeNeighbour adds a line to the log that is not the collector's to read.
func (c *campaign) writeNeighbour() error {
	file, err := os.OpenFile(c.path("logs", neighbour), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "a line of another program's log, at %v\n", time.Now())
	return errors.Join(err, file.Close())
}
