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
	"github.com/skidway/skidway/test/campaign/must"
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

func (f *logFile) send(blocks int) bool {
	f.write(blocks, func(check.Span) {})
	return true
}

// write shows the new events to issued, and then appends them.
func (f *logFile) write(blocks int, issued func(check.Span)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.size > rotationSize {
		f.rotateLocked(renamed)
	}
	if f.file == nil {
		f.file = openLog(f.path)
	}
	if f.size == 0 && f.chains != nil {
		f.chain = check.Chain(f.chains.Add(1))
	}
	f.last = f.ledger.Issue(blocks, f.chain)
	issued(f.last)
	f.text = appendLines(f.text[:0], f.last)
	f.size += must.Get(f.file.Write(f.text))
	f.ledger.Acknowledge(f.last)
	f.deleteRead()
}

// deleteRead deletes the old rotations that have been read to their ends.
func (f *logFile) deleteRead() {
	var kept []rotation
	for i, r := range f.rotated {
		if i < len(f.rotated)-2 && f.ledger.Reached(check.Span{First: r.last.End - check.BlockSize, End: r.last.End}) {
			must.Do(os.Remove(r.path))
		} else {
			kept = append(kept, r)
		}
	}
	f.rotated = kept
}

func (f *logFile) rotate(way string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.rotateLocked(way)
}

func (f *logFile) rotateLocked(way string) {
	if f.size == 0 {
		return
	}
	f.rotations++
	old := filepath.Join(filepath.Dir(f.path), f.name(f.rotations))
	if way == truncated {
		copyFile(f.path, old, nil)
		must.Do(f.file.Truncate(0))
	} else {
		must.Do(errors.Join(f.file.Close(), os.Rename(f.path, old)))
		f.file = nil
	}
	if way == compressed {
		copyFile(old, old+f.suffix, f.pack)
		must.Do(os.Remove(old))
		old += f.suffix
	}
	f.size, f.rotated = 0, append(f.rotated, rotation{old, f.last})
}

// copyFile compresses too, unless pack is nil.
func copyFile(from, to string, pack func(io.Writer) (io.WriteCloser, error)) {
	source := must.Get(os.Open(from))
	defer source.Close()
	var target io.WriteCloser = must.Get(os.Create(to))
	defer target.Close()
	if pack != nil {
		target = must.Get(pack(target))
	}
	must.Get(io.Copy(target, source))
	must.Do(target.Close())
}

// writeNeighbour adds a line to the log that is not the collector's to read.
func (c *campaign) writeNeighbour() {
	file := openLog(c.path("logs", neighbour))
	defer file.Close()
	must.Get(fmt.Fprintf(file, "a line of another program's log, at %v\n", time.Now()))
}

func openLog(path string) *os.File {
	return must.Get(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
}
