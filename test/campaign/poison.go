//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"os/exec"
	"time"

	"github.com/skidway/skidway/test/campaign/check"
	"github.com/skidway/skidway/test/campaign/must"
)

// poisonWith writes a line to one of the logs that the store will fail on for
// ever, and with it on any request that holds it.
func poisonWith(symptom check.Symptom) func(*campaign, *fault) {
	return func(c *campaign, f *fault) {
		pick(f.random, c.logs[:2]...).write(1, func(s check.Span) {
			n := s.First + f.random.IntN(s.End-s.First)
			log.Print("  event ", n, " is poison")
			c.ledger.Poison(n, symptom)
		})
	}
}

// awaitPoisons waits for every poison event to be a dead letter. It keeps events
// flowing, since none may be blamed unless others succeed.
func (c *campaign) awaitPoisons(ctx context.Context) {
	before := c.ledger.Tally()
	for moved := time.Now(); before.LivePoisons > 0 && ctx.Err() == nil && time.Since(moved) < c.patience; sleep(ctx, time.Second) {
		c.checkFlow(ctx, "behind a poison event")
		for _, name := range indexers {
			c.members[name].awaitRunning()
			_ = c.readDeadLetters(ctx, name) // checkDeadLetters has the last word
		}
		now := c.ledger.Tally()
		if now.LivePoisons < before.LivePoisons {
			moved = time.Now()
		}
		before = now
	}
}

// checkDeadLetters reads the dead letters of every output, once all has stopped.
func (c *campaign) checkDeadLetters(ctx context.Context) {
	for _, name := range nodes {
		c.attempt(func() { must.Do(c.readDeadLetters(ctx, name)) })
	}
}

func (c *campaign) readDeadLetters(ctx context.Context, node string) error {
	command := append(c.skidway(node, "journal", "search"), "--dead")
	if node != collector {
		command = append(command, "store") // the filter's may hold anything
	}
	search := exec.CommandContext(ctx, command[0], command[1:]...)
	search.Stderr = c.members[node].log
	lines, err := search.Output()
	if err != nil {
		return fmt.Errorf("cannot read the dead letters of %s: %w", node, err)
	}
	c.ledger.DeadLetters(lines)
	return nil
}
