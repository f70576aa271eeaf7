//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/skidway/skidway/test/campaign/check"
	"github.com/skidway/skidway/test/campaign/must"
)

// mostFaults is how many may be under way at once.
const mostFaults = 6

var errStuck = errors.New("the topology is stuck")

// run sends events under faults, lets the topology recover, and reports.
func (c *campaign) run(ctx context.Context) {
	ctx, c.abort = context.WithCancelCause(ctx)
	defer c.abort(nil)
	log.Printf("seed %d: %d faults over %d events, at %d a second, in %s", c.seed, c.faults, c.events, c.rate, c.dir)
	c.startFleetBroker(ctx)
	for _, m := range c.members {
		m.start()
	}
	// A log that is rotated before the collector's very first run is not its to read.
	c.attempt(func() { c.checkFlow(ctx, "before any fault") })
	c.drain(ctx)
	c.attempt(func() { c.showSchemes(ctx) })
	started := time.Now()
	watching, stopWatching := context.WithCancel(ctx)
	var watcher, traffic sync.WaitGroup
	watcher.Go(func() { c.watch(watching) })

	for i, percent := range []int{57, 15, 1, 1, 1} {
		traffic.Go(func() { c.attempt(func() { c.pace(ctx, c.logs[i], percent) }) })
	}
	traffic.Go(func() { c.attempt(func() { c.pace(ctx, c.newPoster(), 25) }) })
	c.injectFaults(ctx)
	traffic.Wait()
	healed := time.Now()
	defer c.ledger.DoubtFilter()() // a busy machine can time it out too
	c.attempt(func() { c.awaitPoisons(ctx) })
	c.drain(ctx)
	recovery := time.Since(healed)
	stopWatching()
	watcher.Wait()
	c.attempt(func() { c.checkRecovery(ctx) })
	c.drain(ctx)
	if ctx.Err() == nil {
		c.attempt(func() { c.checkAudit(ctx) })
	} else {
		c.stopAll(syscall.SIGTERM)
	}
	c.checkDeadLetters(context.WithoutCancel(ctx)) // also after a run that got stuck
	c.attempt(func() { c.deleteDisk(ctx) })
	c.stopAll(syscall.SIGTERM)
	c.attempt(func() { must.Do(c.store.Shutdown(context.Background())) })

	if cause := context.Cause(ctx); cause != nil && !errors.Is(cause, errStuck) {
		c.printFindings()
		must.Failf("the run was cut short: %w", cause)
	}
	c.report(healed.Sub(started), recovery)
}

// checkRecovery stops each broker in turn, since every link to the other must have recovered.
func (c *campaign) checkRecovery(ctx context.Context) {
	for _, broker := range []string{brokerA, brokerB} {
		c.members[broker].interrupt(syscall.SIGTERM, func() { c.checkFlow(ctx, "with only "+broker+" down") })
	}
}

// showSchemes rotates each log once while the collector has read all of it. That
// is the evidence by which it may take later files of the scheme for rotations.
func (c *campaign) showSchemes(ctx context.Context) {
	sendToAll := func() {
		for _, file := range c.logs {
			file.send(1)
		}
		c.drain(ctx)
	}
	sendToAll()
	for _, file := range c.logs {
		file.rotate(renamed)
	}
	sendToAll()
}

// sleep waits, and reports whether the run goes on.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// injectFaults begins each fault when its share of the events is acknowledged,
// and returns when all are over.
func (c *campaign) injectFaults(ctx context.Context) {
	usable := slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool {
		return c.lacks[k.needs] != nil || slices.Contains(c.without, k.name)
	})
	plan := planFaults(c.seed, c.faults, usable)
	var active atomic.Int32
	var all sync.WaitGroup
	defer all.Wait()
	for i, f := range plan {
		for ctx.Err() == nil {
			if acknowledged, _ := c.ledger.Progress(); acknowledged >= (i+1)*c.events/(len(plan)+1) && active.Load() < mostFaults {
				break
			}
			sleep(ctx, tick)
		}
		if ctx.Err() != nil {
			return
		}
		c.injected[f.name]++
		c.mostAtOnce = max(c.mostAtOnce, int(active.Add(1)))
		log.Printf("fault %d: %s, %s, %v", i+1, f.name, f.target, f.length)
		f.hold = func(d time.Duration) bool { return sleep(ctx, d) }
		all.Go(func() {
			defer active.Add(-1)
			c.attempt(func() { f.inject(c, f) })
		})
	}
}

// watch measures the members, and ends a run in which nothing moves any more.
func (c *campaign) watch(ctx context.Context) {
	var before check.Tally
	moved, told := time.Now(), time.Now()
	for ; ctx.Err() == nil; sleep(ctx, measureInterval) {
		for _, m := range c.members {
			c.measure(m)
		}
		c.attempt(func() { c.crowds.deleteRead(c.ledger) })
		now := c.ledger.Tally()
		if now.Acknowledged+now.Arrived > before.Acknowledged+before.Arrived {
			before, moved = now, time.Now()
		} else if time.Since(moved) > c.patience {
			c.ledger.Fail(check.Stuck, "no event was taken or delivered for %v", c.patience)
			c.dumpStacks()
			c.abort(errStuck)
		}
		if time.Since(told) > 30*time.Second {
			told = time.Now()
			log.Printf("so far: %+v, breaches: %.600s", now, fmt.Sprint(c.ledger.Findings()))
		}
	}
}

// dumpStacks ends each process with its goroutines' stacks in its log.
func (c *campaign) dumpStacks() {
	for _, m := range c.members {
		p := m.current.Load()
		p.doomed.Store(true)
		_ = p.Signal(syscall.SIGQUIT)
	}
}

// drain waits for every acknowledged event, and for the loss to be reported. It
// replays the dead letters that a filter's faults have made, as an operator would.
func (c *campaign) drain(ctx context.Context) {
	var before check.Tally
	for moved := time.Now(); ctx.Err() == nil && time.Since(moved) < c.patience; sleep(ctx, time.Second) {
		now := c.ledger.Tally()
		if now.Missing == 0 && now.Destroyed <= c.reportedLost() {
			return
		}
		if now.Arrived > before.Arrived {
			before, moved = now, time.Now()
			continue
		}
		for _, name := range indexers {
			c.members[name].awaitRunning()
			command := append(c.skidway(name, "journal", "replay"), "mark", "--dead")
			output, _ := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput() // a failure shows as loss
			_, _ = c.members[name].log.Write(output)
		}
	}
}

// checkFlow sends new events until each indexer has had some through a broker.
func (c *campaign) checkFlow(ctx context.Context, when string) {
	first := int64(c.ledger.Issue(0, 0).First)
	sources := []source{c.logs[0], c.logs[1], c.newPoster()}
	for start := time.Now(); ctx.Err() == nil; sleep(ctx, 5*tick) {
		flowing := true
		for _, s := range sources {
			acknowledged := s.send(2)
			flowing = flowing && acknowledged
		}
		for _, e := range c.store.endpoints {
			flowing = flowing && e.newest.Load() >= first
		}
		if flowing {
			break
		}
		if time.Since(start) > c.patience {
			c.ledger.Fail(check.Stuck, "%s, new events do not reach both indexers", when)
			break
		}
	}
}

func (c *campaign) reportedLost() (events int) {
	for _, m := range c.members {
		events += int(m.reportedLost.Load())
	}
	return events
}
