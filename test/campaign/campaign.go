//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/skidway/skidway/test/campaign/check"
	"github.com/skidway/skidway/test/campaign/must"
	"github.com/skidway/skidway/test/campaign/sandbox"
)

// A campaign is the topology under test and everything around it.
type campaign struct {
	options
	dir     string
	box     *sandbox.Sandbox
	lacks   map[need]error
	network network
	ledger  *check.Ledger
	members map[string]*member
	logs    []*logFile
	store   *store
	abort   context.CancelCauseFunc

	injected         map[string]int // by kind
	mostAtOnce       int
	damagedFiles     atomic.Int64
	rotatedWhileDown atomic.Int64
	// slowSpells counts the spells of a slow store, and those in which an indexer
	// was seen to time out and then move again.
	slowSpells struct{ tried, shown atomic.Int64 }
	crowds     crowds
	audits     audits
}

func newCampaign(o options, box *sandbox.Sandbox, noBox error) *campaign {
	return &campaign{
		options: o, box: box, lacks: map[need]error{ownDisk: noBox, firewall: noBox},
		network: network{private: noBox == nil, firstPort: 20000 + rand.IntN(10000)},
		ledger:  check.NewLedger(o.events), members: map[string]*member{}, injected: map[string]int{},
	}
}

// setUp starts no member. The campaign must be closed even if it fails.
func (c *campaign) setUp() {
	c.bin = must.Get(filepath.Abs(c.bin))
	c.dir = must.Get(os.MkdirTemp("", "skidway-campaign"))
	if c.lacks[firewall] == nil {
		_, c.lacks[firewall] = c.box.Impose(sandbox.Reset("127.0.0.2"))
	}
	for _, name := range hosts[1:] {
		m := &member{name: name, command: c.command(name), log: must.Get(os.Create(c.path(name + ".log"))), verdict: &c.ledger.Verdict, patience: c.patience}
		m.gate, c.lacks[syncGate] = sandbox.NewGate()
		c.members[name] = m
	}
	for _, name := range nodes {
		must.Do(os.MkdirAll(c.path(name, "data"), 0o700))
		c.writeTopology(name, 0)
		if c.lacks[ownDisk] == nil {
			c.members[name].disk, c.lacks[ownDisk] = c.box.Mount(c.path(name, "data"), diskSize)
		}
	}
	chains := new(atomic.Int32)
	for _, s := range schemes {
		c.logs = append(c.logs, &logFile{scheme: s, path: c.path("logs", s.log), ledger: c.ledger, chains: chains})
	}
	c.logs[0].chains = nil // it is spread over the brokers
	c.store = startStore(c.network.listen("store"), c.ledger)
	must.Do(os.MkdirAll(c.path("logs", "many"), 0o700))
	c.writeNeighbour()
}

func (c *campaign) path(parts ...string) string { return filepath.Join(c.dir, filepath.Join(parts...)) }

func (c *campaign) newPoster() *poster {
	return &poster{
		url: "http://" + c.network.dial(world, "web"), ledger: c.ledger,
		client: http.Client{Timeout: 10 * time.Second, Transport: new(http.Transport)},
		syncs:  &c.members[collector].gate.Passed, seesSyncs: c.lacks[syncGate] == nil,
	}
}

// attempt ends the run if the campaign itself fails at some work. Every goroutine that can
// fail must do so in here.
func (c *campaign) attempt(work func()) {
	err := must.Try(work)
	if err != nil {
		c.abort(err)
	}
}

// stopAll ends every process.
func (c *campaign) stopAll(signal syscall.Signal) {
	for _, m := range c.members {
		m.life.Lock()
		m.stop(signal)
		m.life.Unlock()
	}
}

// close removes everything but, after a failure or with -keep, the members' logs.
func (c *campaign) close(failure error) error {
	c.stopAll(syscall.SIGKILL)
	if c.dir == "" {
		return failure
	}
	var errs []error
	for _, m := range c.members {
		if m.disk != nil && c.lacks[ownDisk] == nil {
			errs = append(errs, m.disk.Unmount())
		}
		errs = append(errs, m.log.Close(), os.RemoveAll(c.path(m.name, "data")))
	}
	errs = append(errs, os.RemoveAll(c.path("logs")))
	if failure != nil || c.keep {
		fmt.Println("The processes' logs are in", c.dir)
	} else {
		errs = append(errs, os.RemoveAll(c.dir))
	}
	return errors.Join(failure, errors.Join(errs...))
}
