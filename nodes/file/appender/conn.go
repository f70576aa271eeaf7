package appender

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/budget"
)

// idleTime is how long an unused file stays open, and so holds its disk space
// once deleted.
const idleTime = 30 * time.Second

// A conn writes in Send and syncs behind it, so one sync covers all the
// deliveries that were written during the last.
type conn struct {
	*sender
	packer *packer // nil without compression

	descriptors *budget.Account
	bulk        bulkSync

	filesMu sync.Mutex
	files   openFiles

	// settling is held while deliveries are synced and answered.
	settling, unsyncedMu sync.Mutex
	unsynced             []written
	wake                 async.Signal
	syncer               sync.WaitGroup

	name, lines []byte
	stamp       int64 // in the name of the last full file
}

// A written is a delivery that waits for its files to be synced.
type written struct {
	delivery component.Delivery
	files    []*target
}

// A share is the events of a delivery that go to one file.
type share struct {
	name string
	runs []run
	file *target // set once they are written
}

type run struct{ from, to int }

// add adds event i, which comes after all that s has.
func (s *share) add(i int) {
	if last := len(s.runs) - 1; last >= 0 && s.runs[last].to == i {
		s.runs[last].to++
		return
	}
	s.runs = append(s.runs, run{i, i + 1})
}

func newConn(s *sender, p *packer) *conn {
	c := &conn{
		sender: s, packer: p, descriptors: budget.NewAccount(s.report), wake: async.NewSignal(),
		files: openFiles{byName: map[string]*list.Element{}, ends: map[string]knownEnd{}},
	}
	c.bulk.settleEarlier = c.settle
	c.syncer.Go(c.syncBehind)
	return c
}

func (c *conn) Send(ctx context.Context, d component.Delivery) error {
	shares := c.divide(d)
	w := written{delivery: d}
	c.closeUnused(time.Time{})
	c.bulk.allowed = len(shares) >= leastForBulk
	shares = c.split(d, shares)
	for i := range shares {
		s := &shares[i]
		var err error
		s.file, err = c.write(ctx, s.name, c.linesOf(d, s))
		switch {
		case err == nil:
			w.files = append(w.files, s.file)
		case c.blamesName(err):
			for _, r := range s.runs {
				component.RefuseRange(d, r.from, r.to, err.Error())
			}
		default:
			c.bulk.finish(w.files)
			c.salvage(d, shares[:i])
			return c.discreet(err)
		}
	}
	c.bulk.finish(w.files)
	c.unsyncedMu.Lock()
	c.unsynced = append(c.unsynced, w)
	c.unsyncedMu.Unlock()
	c.wake.Raise()
	return nil
}

// divide sorts a delivery's events by file, keeping their order.
func (c *conn) divide(d component.Delivery) (shares []share) {
	if name, fixed := c.Path.template.Prefix(); fixed {
		return []share{{name: name, runs: []run{{0, d.Len()}}}}
	}
	index := map[string]int{}
	for i, e := range d.Batch().All() {
		c.name = c.Path.appendName(c.name[:0], e)
		at, known := index[string(c.name)]
		if !known {
			at, shares = len(shares), append(shares, share{name: string(c.name)})
			index[shares[at].name] = at
		}
		shares[at].add(i)
	}
	return shares
}

func (c *conn) linesOf(d component.Delivery, s *share) []byte {
	if s.runs[0] == (run{0, d.Len()}) {
		return d.Lines()
	}
	c.lines = c.lines[:0]
	for _, r := range s.runs {
		for i := r.from; i < r.to; i++ {
			c.lines = append(append(c.lines, d.Payload(i)...), '\n')
		}
	}
	return c.lines
}

// write appends to whichever file has the name now.
func (c *conn) write(ctx context.Context, name string, data []byte) (*target, error) {
	if c.packer != nil {
		data = c.packer.pack(data)
	}
	c.filesMu.Lock()
	defer c.filesMu.Unlock()
	for ctx.Err() == nil {
		t, err := c.target(name)
		if err != nil {
			return nil, err
		}
		switch err := c.append(ctx, t, data); {
		case err == nil:
			return t, nil
		case !errors.Is(err, errMoved):
			return nil, err
		}
		c.closeFile(t)
		delete(c.files.ends, name) // its inode may be used again
	}
	return nil, ctx.Err()
}

// blamesName reports whether the part of a path that came from an event can
// never be a file, so that waiting would hold up all other events for good.
func (c *conn) blamesName(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	if c.Path.fixed() || errno != syscall.EISDIR && errno != syscall.ENOTDIR && errno != syscall.ENAMETOOLONG {
		return false
	}
	info, err := os.Stat(c.Path.root())
	return err == nil && info.IsDir()
}

// discreet keeps events' values out of an error that will be logged.
func (s *sender) discreet(err error) error {
	if s.Path.fixed() {
		return err
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s a file in %s: %w", failed.Op, s.Path.root(), failed.Err)
	}
	if failed, ok := errors.AsType[*os.LinkError](err); ok {
		return fmt.Errorf("%s a file in %s: %w", failed.Op, s.Path.root(), failed.Err)
	}
	return err
}

// salvage answers for all that was written before a failure, which would
// otherwise be written again at every try.
func (c *conn) salvage(d component.Delivery, shares []share) {
	c.settle()
	for _, s := range shares {
		if s.file == nil {
			continue
		}
		syncAll(s.file)
		if s.file.err() == nil {
			for _, r := range s.runs {
				d.Accept(r.from, r.to)
			}
		}
	}
}

func (c *conn) syncBehind() {
	ticker := time.NewTicker(idleTime)
	defer ticker.Stop()
	for open := true; open; {
		select {
		case _, open = <-c.wake:
			c.settle()
		case <-ticker.C:
			c.closeUnused(time.Now().Add(-idleTime))
		}
	}
}

// settle syncs and answers the deliveries written so far.
func (c *conn) settle() {
	c.settling.Lock()
	defer c.settling.Unlock()
	c.unsyncedMu.Lock()
	all := c.unsynced
	c.unsynced = nil
	c.unsyncedMu.Unlock()
	// Each file once: Send may already have made it dirty again.
	files := map[*target]struct{}{}
	for _, w := range all {
		for _, t := range w.files {
			files[t] = struct{}{}
		}
	}
	syncAll(slices.Collect(maps.Keys(files))...)
	c.retention.sync()
	for _, w := range all {
		var failure error
		for _, t := range w.files {
			if err := t.err(); err != nil {
				failure = c.discreet(err)
			}
		}
		w.delivery.Done(failure)
	}
}

func (c *conn) Close() error {
	close(c.wake)
	c.syncer.Wait()
	for len(c.files.byName) > 0 {
		c.closeFile(c.leastRecent())
	}
	c.descriptors.Close()
	return nil
}
