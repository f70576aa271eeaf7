//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/skidway/skidway/test/campaign/must"
)

// report prints the run's figures, and fails if a promise was broken.
func (c *campaign) report(sending, recovery time.Duration) {
	tally := c.ledger.Close(c.reportedLost())
	fmt.Printf("\nSeed %d: %v under faults, at most %d at once; drained %v after the last.\n\n",
		c.seed, sending.Round(time.Second), c.mostAtOnce, recovery.Round(time.Second))
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "acknowledged\t%d\narrived\t%d\nrepeats\t%d\n", tally.Acknowledged, tally.Arrived, tally.Repeats)
	fmt.Fprintf(table, "lost in %d damaged files\t%d (the nodes reported %d)\n", c.damagedFiles.Load(), tally.Destroyed, c.reportedLost())
	fmt.Fprintf(table, "lost otherwise\t%d\n", tally.Missing)
	fmt.Fprintf(table, "the audit: lost, at risk, gaps\t%d, %d, %d\n", c.audits.afterFaults.Lost, c.audits.afterFaults.AtRisk, c.audits.afterFaults.Gaps)
	fmt.Fprintf(table, "then lost with a deleted disk\t%d (the audit had %d at risk)\n", c.audits.deleted, c.audits.atRisk)
	fmt.Fprintf(table, "poison events that are dead letters\t%d of %d\n", tally.DeadPoisons, tally.DeadPoisons+tally.LivePoisons)
	fmt.Fprintf(table, "slow spells with timeouts and then progress\t%d of %d\n", c.slowSpells.shown.Load(), c.slowSpells.tried.Load())
	fmt.Fprintf(table, "rotations while the collector was down\t%d\n\n", c.rotatedWhileDown.Load())
	for _, k := range kinds {
		if why := c.lacks[k.needs]; why != nil && !slices.Contains(c.without, k.name) {
			fmt.Fprintf(table, "%s\tNOT INJECTED: %v\n", k.name, why)
		} else {
			fmt.Fprintf(table, "%s\t%d\n", k.name, c.injected[k.name])
		}
	}
	fmt.Fprint(table, "\nprocess\tpeak MiB\tpeak descriptors\tlargest journal, MiB\treloads\tfsyncs failed, slowed\t\n")
	for _, name := range hosts[1:] {
		m := c.members[name]
		fmt.Fprintf(table, "%s\t%d\t%d\t%.1f\t%d\t%d, %d\t%s\n", name, m.peakMemory>>20, m.peakDescriptors,
			float64(m.peakJournal)/(1<<20), m.reloads.Load(), m.gate.Failed.Load(), m.gate.Delayed.Load(), m.judgeTrend())
	}
	must.Do(table.Flush())
	if c.printFindings() {
		must.Failf("a promise was broken")
	}
	fmt.Println("\nEvery promise held.")
}

func (c *campaign) printFindings() (found bool) {
	findings := c.ledger.Findings()
	for _, f := range findings {
		fmt.Printf("\nBROKEN: %s (%d)\n  %s\n", f.Breach, f.Count, strings.Join(f.Examples, "\n  "))
	}
	return len(findings) > 0
}
