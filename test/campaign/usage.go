//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/skidway/skidway/test/campaign/check"
	"github.com/skidway/skidway/test/campaign/sandbox"
)

// What no process may pass, whatever its backlog.
const (
	memoryLimit     = 256 << 20
	descriptorLimit = 100
	// otherDiskLimit is for all of a data directory but its outputs' journals.
	otherDiskLimit = 32 << 20
)

const (
	measureInterval = time.Second
	// trendMeasures is how many a process must live through to have a trend.
	trendMeasures = 300
)

// usage is what a member has taken. The series are of its latest process.
type usage struct {
	measured                                 *process
	memory, descriptors                      check.Series
	peakMemory, peakDescriptors, peakJournal int64
}

func (c *campaign) measure(m *member) {
	p := m.current.Load()
	if p != m.measured {
		m.measured, m.memory, m.descriptors = p, nil, nil
	}
	bound := func(what string, used, limit int64) {
		if used > limit {
			c.ledger.Fail(check.Unbounded, "%s: %s is %d, past %d", m.name, what, used, limit)
		}
	}
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.Pid))
	descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.Pid))
	var size, resident int64
	if _, err := fmt.Sscan(string(statm), &size, &resident); err == nil && len(descriptors) > 0 {
		memory, open := resident*int64(os.Getpagesize()), int64(len(descriptors))
		m.memory = append(m.memory, memory)
		m.peakMemory, m.peakDescriptors = max(m.peakMemory, memory), max(m.peakDescriptors, open)
		bound("memory", memory, memoryLimit)
		if m.name != collector || !c.crowds.recent() {
			bound("the number of descriptors", open, descriptorLimit)
			m.descriptors = append(m.descriptors, open)
		}
	}
	journals := c.journals(m.name)
	for _, dir := range journals {
		used := sandbox.DiskUsed(dir)
		if used > journalSize { // a file that moves can be counted twice
			used = min(used, sandbox.DiskUsed(dir))
		}
		m.peakJournal = max(m.peakJournal, used)
		bound(dir, used, journalSize)
	}
	bound("the data directory", sandbox.DiskUsed(c.path(m.name, "data")), int64(len(journals))*journalSize+otherDiskLimit)
}

func (c *campaign) journals(node string) []string {
	dirs, _ := filepath.Glob(c.path(node, "data", "stream_output", "*"))
	return dirs
}

// judgeTrend checks that a long-lived process has not grown, and describes it.
func (m *member) judgeTrend() string {
	if len(m.memory) < trendMeasures {
		return ""
	}
	memory := m.memory.Quarters()
	for i := range memory {
		memory[i] >>= 20
	}
	trend := fmt.Sprintf("by quarter of %v: %v MiB", time.Since(m.measured.started).Round(time.Minute), memory)
	flat := m.memory.Flat(4 << 20)
	if len(m.descriptors) >= trendMeasures { // they are not counted during a crowd
		trend += fmt.Sprintf(", %v descriptors", m.descriptors.Quarters())
		flat = flat && m.descriptors.Flat(2)
	}
	if !flat {
		m.verdict.Fail(check.Unbounded, "%s grows, %s", m.name, trend)
	}
	return trend
}
