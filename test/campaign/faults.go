//go:build linux

package main

import (
	"errors"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/skidway/skidway/test/campaign/check"
	"github.com/skidway/skidway/test/campaign/must"
	"github.com/skidway/skidway/test/campaign/sandbox"
)

// A need is something that a fault takes and a machine may lack.
type need int

const (
	nothing need = iota
	ownDisk
	firewall
	syncGate
)

// A kind is one sort of fault. Inject returns when the fault is over.
type kind struct {
	name    string
	needs   need
	targets []string
	inject  func(*campaign, *fault)
}

var kinds = []kind{
	{"kill", nothing, hosts[1:], stopWith(syscall.SIGKILL)},
	{"restart", nothing, hosts[1:], stopWith(syscall.SIGTERM)},
	{"freeze", nothing, hosts[1:], freeze},
	{"reload", nothing, nodes, reload},
	{"disk-full", ownDisk, nodes, fillDisk},
	{"fsync-fail", syncGate, nodes, failSyncs},
	{"fsync-slow", syncGate, nodes, slowSyncs},
	{"damage", nothing, nodes, damage},
	{"reset", firewall, hosts, reset},
	{"black-hole", firewall, hosts, blackHole},
	{"partition", firewall, hosts, partition},
	{hang, nothing, indexers, upsetFilter},
	{crash, nothing, indexers, upsetFilter},
	{babble, nothing, indexers, upsetFilter},
	{"rotate", nothing, []string{collector}, rotate},
	{"rotate-while-down", nothing, []string{collector}, rotateWhileDown},
	{"poison-403", nothing, []string{world}, poisonWith(check.Forbidden)},
	{"poison-500", nothing, []string{world}, poisonWith(check.ServerError)},
	{"poison-close", nothing, []string{world}, poisonWith(check.ClosedConnection)},
	{"slow-store", nothing, indexers, slowStore},
	{"many-clients", nothing, []string{collector}, manyClients},
	{"many-files", nothing, []string{collector}, manyFiles},
}

func kindNames() (names []string) {
	for _, k := range kinds {
		names = append(names, k.name)
	}
	return names
}

// A fault has its own random numbers, so that timing changes none of its choices.
type fault struct {
	kind
	target string
	length time.Duration
	random *rand.Rand
	// hold waits, and reports whether the run goes on.
	hold func(time.Duration) bool
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// planFaults deals the kinds like cards, so that even a short run has them all.
func planFaults(seed uint64, count int, kinds []kind) (plan []*fault) {
	r := rand.New(rand.NewPCG(seed, 0))
	for len(plan) < count && len(kinds) > 0 {
		for _, i := range r.Perm(len(kinds))[:min(len(kinds), count-len(plan))] {
			longest := 3000
			if r.IntN(12) == 0 {
				longest = 10000 // past every timeout
			}
			plan = append(plan, &fault{
				kind: kinds[i], target: pick(r, kinds[i].targets...),
				length: time.Duration(r.IntN(longest)) * time.Millisecond, random: rand.New(rand.NewPCG(r.Uint64(), 0)),
			})
		}
	}
	return plan
}

func (f *fault) last() { f.hold(f.length) }

// lastUntil lets a fault that has begun last, and then ends it.
func (f *fault) lastUntil(end func() error, err error) {
	must.Do(err)
	f.last()
	must.Do(end())
}

func stopWith(signal syscall.Signal) func(*campaign, *fault) {
	return func(c *campaign, f *fault) {
		if f.random.IntN(2) == 0 {
			f.length = 0
		}
		c.members[f.target].interrupt(signal, f.last)
	}
}

// signalIfAlive allows for another fault having ended the process.
func (p *process) signalIfAlive(signal syscall.Signal) {
	err := p.Signal(signal)
	if !errors.Is(err, os.ErrProcessDone) {
		must.Do(err)
	}
}

// alive waits out any fault that has the member down.
func (m *member) alive() *process {
	m.life.Lock()
	defer m.life.Unlock()
	return m.current.Load()
}

func freeze(c *campaign, f *fault) {
	p := c.members[f.target].alive()
	p.signalIfAlive(syscall.SIGSTOP)
	f.last()
	p.signalIfAlive(syscall.SIGCONT)
}

func reload(c *campaign, f *fault) {
	m := c.members[f.target]
	m.alive()
	p := m.awaitRunning()
	c.writeTopology(f.target, f.random.Uint64())
	p.signalIfAlive(syscall.SIGHUP)
}

func fillDisk(c *campaign, f *fault) {
	f.lastUntil(c.members[f.target].disk.Fill(pick[int64](f.random, 0, 4<<10, 256<<10)))
}

func failSyncs(c *campaign, f *fault) {
	defer c.members[f.target].gate.Fail()()
	f.last()
}

func slowSyncs(c *campaign, f *fault) {
	defer c.members[f.target].gate.Slow(f.length / pick[time.Duration](f.random, 1, 4, 20))()
	f.last()
}

// damage first cuts the node off from where it delivers, if it can, so that its
// journals have something to lose.
func damage(c *campaign, f *fault) {
	if c.lacks[firewall] == nil {
		var rules []sandbox.Rule
		for _, l := range linksOf(f.target) {
			if l.from == f.target && (l.from == collector || l.to == world) {
				rules = append(rules, sandbox.DropTo(l.address()))
			}
		}
		lift := must.Get(c.box.Impose(rules...))
		defer func() { must.Do(lift()) }()
		f.last()
	}
	c.members[f.target].interrupt(syscall.SIGKILL, func() {
		journals := c.journals(f.target)
		if len(journals) == 0 {
			return
		}
		for _, what := range damageJournal(f.random, pick(f.random, journals...), c.ledger) {
			log.Print("  damaged ", what)
			c.damagedFiles.Add(1)
		}
	})
}

func linksOf(host string) []link {
	return slices.DeleteFunc(slices.Clone(links), func(l link) bool { return l.from != host && l.to != host })
}

func reset(c *campaign, f *fault) {
	f.lastUntil(c.box.Impose(sandbox.Reset(pick(f.random, linksOf(f.target)...).address())))
}

// blackHole loses the packets that go one way on one link.
func blackHole(c *campaign, f *fault) {
	drop := pick(f.random, sandbox.DropTo, sandbox.DropFrom)
	f.lastUntil(c.box.Impose(drop(pick(f.random, linksOf(f.target)...).address())))
}

// partition parts a host, and half the time another with it, from all the rest.
func partition(c *campaign, f *fault) {
	inside := map[string]bool{f.target: true, pick(f.random, f.target, pick(f.random, hosts...)): true}
	var rules []sandbox.Rule
	for _, l := range links {
		if inside[l.from] != inside[l.to] {
			rules = append(rules, sandbox.DropTo(l.address()), sandbox.DropFrom(l.address()))
		}
	}
	f.lastUntil(c.box.Impose(rules...))
}

func upsetFilter(c *campaign, f *fault) {
	defer c.ledger.DoubtFilter()()
	path := c.path(f.target, moodFile)
	replaceFile(path, []byte(f.name))
	f.last()
	replaceFile(path, nil)
}

func rotate(c *campaign, f *fault) { c.rotateLogs(f, pick(f.random, c.logs...)) }

func rotateWhileDown(c *campaign, f *fault) {
	c.members[f.target].interrupt(pick(f.random, syscall.SIGKILL, syscall.SIGTERM), func() {
		c.rotatedWhileDown.Add(int64(c.rotateLogs(f, c.logs...)))
	})
}

// rotateLogs rotates each log up to three times in a row, with new lines before
// each time, while the neighbour goes on writing.
func (c *campaign) rotateLogs(f *fault, logs ...*logFile) (rotations int) {
	for range 1 + f.random.IntN(3) {
		for _, file := range logs {
			way := pick(f.random, renamed, truncated, compressed)
			log.Print("  rotating ", file.log, " by ", way)
			file.send(1)
			file.rotate(way)
			c.writeNeighbour()
			rotations++
		}
		f.hold(f.length / 3)
	}
	return rotations
}
