package nodes

import (
	"slices"
	"sync"
	"time"

	"github.com/skidway/skidway/component/diagnosis"
	"github.com/skidway/skidway/internal/async"
)

// A monitor diagnoses the node. Its lock is held through each examination, so that they
// see the counters in the order of time. It is taken before the locks that Status needs.
type monitor struct {
	mu       sync.Mutex
	examiner diagnosis.Examiner
	// failing are the inputs that feed an output with a critical finding, as of examiner.Now.
	failing []string
}

// Status returns the node's counts and faults, each list in order of name, and what
// needs attention.
func (n *Node) Status() Status {
	m := &n.monitor
	m.mu.Lock()
	defer m.mu.Unlock()
	s := n.status(n.outputs.destinations)
	s.Running, s.Reloads, s.Draining = !n.Stopping(), *n.reloads.Load(), n.draining.Load()
	s.Fleet = n.reporter("fleet", "reports").Health("fleet", "fleet")
	if reporting := n.Plan().Reporting; reporting != nil {
		s.Allow = reporting.Allow
	}
	for i, in := range s.Inputs {
		s.Inputs[i].Stopped = n.isStoppedByDrain(n.Plan().Inputs[in.Name])
	}
	m.examiner.Begin(s.Time)
	diagnose(&m.examiner, &s)
	m.examiner.Certificates(n.Plan().Certificates)
	s.Findings = m.examiner.End()
	m.failing = m.failing[:0]
	for _, in := range s.Inputs {
		if slices.ContainsFunc(s.Findings, func(f diagnosis.Finding) bool { return f.StopsDelivery() && slices.Contains(in.Outputs, f.Name) }) {
			m.failing = append(m.failing, in.Name)
		}
	}
	return s
}

// examineUnlessDone makes sure of an examination that is no older than age.
func (n *Node) examineUnlessDone(age time.Duration) {
	n.monitor.mu.Lock()
	stale := time.Since(n.monitor.examiner.Now) >= age
	n.monitor.mu.Unlock()
	if stale {
		n.Status()
	}
}

// keepExamining lets the diagnosis know since when counters stand still, although nobody asks.
func (n *Node) keepExamining() {
	for async.SleepToTick(n.running, diagnosis.Interval) {
		n.examineUnlessDone(diagnosis.Interval / 2)
	}
}

func (n *Node) feedsFailingOutput(input string) bool {
	n.examineUnlessDone(time.Second / 2)
	n.monitor.mu.Lock()
	defer n.monitor.mu.Unlock()
	return slices.Contains(n.monitor.failing, input)
}
