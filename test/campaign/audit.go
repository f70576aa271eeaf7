//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/skidway/skidway/test/campaign/check"
	"github.com/skidway/skidway/test/campaign/must"
)

// This file compares `skidway audit` with what the checker has seen.

// An audit is the part of that command's JSON which is checked.
type audit struct {
	Lost   int
	AtRisk int `json:"at_risk"`
	Gaps   int
	Rows   []struct {
		Node, Kind, Name                                                            string
		Received, Added, Repeats, Delivered, Waiting, Removed, Dropped, Moved, Lost int
		DeadLetters                                                                 int `json:"dead_letters"`
		AtRisk                                                                      int `json:"at_risk"`
	}
}

// audits are the figures for the report.
type audits struct {
	afterFaults audit
	// deleted is how many events went with the deleted disk, and atRisk what the audit said.
	deleted, atRisk int
}

// startFleetBroker runs one that no fault touches, until ctx ends.
func (c *campaign) startFleetBroker(ctx context.Context) {
	broker := exec.CommandContext(ctx, filepath.Join(c.bin, "skidway-broker"), "--topology", "fleet", "--log-level", "error",
		"--frontend", c.fleetAddress("reports"), "--backend", c.fleetAddress("operators"))
	broker.Stderr, broker.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must.Do(broker.Start())
	go func() { _ = broker.Wait() }() // it ends by being killed
}

func (c *campaign) fleetAddress(side string) string { return "unix://" + c.path(side+".sock") }

// audit also checks that each row balances.
func (c *campaign) audit(ctx context.Context) (a audit) {
	command := exec.CommandContext(ctx, filepath.Join(c.bin, "skidway"), "audit", "--json", "--fleet", c.fleetAddress("operators"))
	output, failure := command.Output()
	if err := json.Unmarshal(output, &a); err != nil {
		must.Failf("cannot audit: %w", errors.Join(failure, err))
	}
	if clean := a.Lost+a.AtRisk+a.Gaps == 0; clean != (failure == nil) {
		c.ledger.Fail(check.Misaudited, "it ended with %v, and gave %s", failure, output)
	}
	for _, r := range a.Rows {
		if r.Received+r.Added+r.Repeats != r.Delivered+r.Waiting+r.Removed+r.DeadLetters+r.Dropped+r.Moved+r.Lost+r.AtRisk {
			c.ledger.Fail(check.Misaudited, "this does not balance: %+v", r)
		}
	}
	must.Do(os.WriteFile(c.path("audit.json"), output, 0o600))
	return a
}

// checkAudit is called once all has arrived that will. A damaged event may have arrived as
// another copy, so the audit can know of more loss than the checker, but never of less.
func (c *campaign) checkAudit(ctx context.Context) {
	a, tally := c.audit(ctx), c.ledger.Tally()
	c.audits.afterFaults = a
	if ctx.Err() == nil && (a.Lost < tally.Destroyed || a.Lost > 0 && c.damagedFiles.Load() == 0 || a.AtRisk > 0) {
		c.ledger.Fail(check.Misaudited, "%d lost and %d at risk, but damage to %d files cost %d", a.Lost, a.AtRisk, c.damagedFiles.Load(), tally.Destroyed)
	}
}

// deleteDisk kills an indexer that has a backlog and is still taking events, and starts it
// again with an empty data directory.
func (c *campaign) deleteDisk(ctx context.Context) {
	if ctx.Err() != nil || c.ledger.Tally().Missing > 0 {
		return
	}
	c.store.down.Store(true)
	for range 40 {
		c.logs[0].send(10)
		sleep(ctx, 100*time.Millisecond)
	}
	c.members[indexer2].interrupt(syscall.SIGKILL, func() {
		for _, path := range must.Get(filepath.Glob(c.path(indexer2, "data", "*"))) {
			must.Do(os.RemoveAll(path))
		}
	})
	c.store.down.Store(false)
	var a audit
	for began, waiting := time.Now(), 1; waiting > 0 && ctx.Err() == nil && time.Since(began) < c.patience; {
		a, waiting = c.audit(ctx), 0
		for _, r := range a.Rows {
			if r.Kind == "output" {
				waiting += r.Waiting
			}
		}
	}
	c.audits.deleted, c.audits.atRisk = c.ledger.WriteOffMissing(), a.AtRisk
	if a.AtRisk < c.audits.deleted {
		c.ledger.Fail(check.Misaudited, "%d events went with a deleted disk, but only %d are at risk", c.audits.deleted, a.AtRisk)
	}
}
