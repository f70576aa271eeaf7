//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/test/campaign/check"
	"github.com/skidway/skidway/test/campaign/must"
)

const (
	// openFilesLimit is the limit that every node runs under.
	openFilesLimit = 160
	// crowdSize is how many clients or files want a descriptor at once.
	crowdSize = 200
)

// underLimit returns a command that runs argv with openFilesLimit as its hard limit.
func underLimit(argv []string) []string {
	return slices.Concat([]string{"/bin/sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, openFilesLimit), "sh"}, argv)
}

// crowds is what the faults that exhaust the collector's descriptors share.
type crowds struct {
	// active counts those under way, and ended is when the last one did, in Unix seconds.
	active, ended atomic.Int64

	mu    sync.Mutex
	made  int
	files []rotation // written and not yet deleted
}

func (c *crowds) begin() (end func()) {
	c.active.Add(1)
	return func() {
		c.ended.Store(time.Now().Unix())
		c.active.Add(-1)
	}
}

// recent reports whether the collector may still hold descriptors for a crowd.
func (c *crowds) recent() bool {
	const lingering = 30 // seconds
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.active.Load() > 0 || len(c.files) > 0 || time.Now().Unix() < c.ended.Load()+lingering
}

// manyClients has more clients than the collector has descriptors connect at
// once. Each posts until it is answered, and then keeps its connection a while.
func manyClients(c *campaign, f *fault) {
	defer c.crowds.begin()()
	var lastServed atomic.Int64
	lastServed.Store(time.Now().UnixNano())
	var unserved atomic.Int64
	var clients sync.WaitGroup
	for range crowdSize {
		clients.Go(func() {
			p := c.newPoster()
			defer p.client.CloseIdleConnections()
			for f.hold(0) {
				acknowledged := p.send(1)
				if acknowledged {
					lastServed.Store(time.Now().UnixNano())
					f.hold(f.length)
					return
				}
				if time.Since(time.Unix(0, lastServed.Load())) > c.patience {
					unserved.Add(1)
					return
				}
			}
		})
	}
	clients.Wait()
	if unserved.Load() > 0 {
		c.ledger.Fail(check.Stuck, "%d of %d clients never had their turn", unserved.Load(), crowdSize)
	}
}

// manyFiles gives the collector more new files than it has descriptors.
func manyFiles(c *campaign, _ *fault) {
	defer c.crowds.begin()()
	c.crowds.mu.Lock()
	defer c.crowds.mu.Unlock()
	for range crowdSize {
		c.crowds.made++
		file := rotation{c.path("logs", "many", fmt.Sprint("job", c.crowds.made, "x.log")), c.ledger.Issue(1, 0)}
		must.Do(os.WriteFile(file.path, appendLines(nil, file.last), 0o600))
		c.ledger.Acknowledge(file.last)
		c.crowds.files = append(c.crowds.files, file)
	}
}

// deleteRead deletes the files whose events are all accounted for.
func (c *crowds) deleteRead(ledger *check.Ledger) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files = slices.DeleteFunc(c.files, func(file rotation) bool {
		if !ledger.Settled(file.last) {
			return false
		}
		must.Do(os.Remove(file.path))
		c.ended.Store(time.Now().Unix())
		return true
	})
}
