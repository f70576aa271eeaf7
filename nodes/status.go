package nodes

import (
	"maps"
	"slices"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/store"
)

// Status is a node at one moment.
type Status struct {
	Node    string         `json:"node"`
	Running bool           `json:"running"`
	Started time.Time      `json:"started"`
	Time    time.Time      `json:"time"`
	Reloads ReloadStatus   `json:"reloads"`
	Inputs  []InputStatus  `json:"inputs"`
	Steps   []StepStatus   `json:"steps"`
	Routes  []RouteStatus  `json:"routes"`
	Outputs []OutputStatus `json:"outputs"`
	Brokers []Health       `json:"brokers"`
	Orphans []store.Orphan `json:"orphans"`
}

// Health is what every component reports.
type Health struct {
	Name        string            `json:"name"`
	Type        string            `json:"type"`
	Counts      map[string]int64  `json:"counts"`
	Troubles    map[string]string `json:"troubles"`
	LastFailure observe.Failure   `json:"last_failure,omitzero"`
	LastGap     observe.Gap       `json:"last_gap,omitzero"`
}

// InputStatus is an input's part of a Status.
type InputStatus struct {
	Health
	Pipeline []string `json:"pipeline"`
}

// StepStatus is a pipeline's or filter's part of a Status.
type StepStatus struct {
	Health
	Rules   []filter.RuleCount `json:"rules,omitempty"`
	Streams []string           `json:"streams,omitempty"`
	// Metrics can be large, and only a scrape needs them.
	Metrics     func() []filter.Metric `json:"-"`
	DeadLetters journal.Stats          `json:"dead_letters,omitzero"`
}

// RouteStatus is a route's part of a Status. Among its counts, in and added
// equal out, removed and dead_letters.
type RouteStatus struct {
	Health
	Inputs   []string `json:"inputs"`
	Steps    []string `json:"steps"`
	Outputs  []string `json:"outputs"`
	Priority int      `json:"priority"`
}

// OutputStatus is an output's part of a Status.
type OutputStatus struct {
	Health
	Pipeline     []string              `json:"pipeline"`
	Journal      journal.Stats         `json:"journal"`
	DeadLetters  journal.Stats         `json:"dead_letters"`
	Destinations []observe.Destination `json:"destinations"`
}

// ReloadStatus counts reloads. Error is set while the file differs from what runs.
type ReloadStatus struct {
	Applied  int64  `json:"applied"`
	Rejected int64  `json:"rejected"`
	Error    string `json:"error,omitempty"`
}

func health(name, kind string, r *observe.Reporter) Health {
	return Health{name, kind, r.Counts(), r.Troubles(), r.LastFailure(), r.LastGap()}
}

// Status returns the node's counts and faults, each list in order of name.
func (n *Node) Status() Status {
	s := n.status(n.outputs.destinations)
	s.Running, s.Reloads = !n.Stopping(), *n.reloads.Load()
	return s
}

// Status is that of a Node, with the figures of the journals alone.
func (o *Offline) Status() Status {
	return o.status(func(string) []observe.Destination { return nil })
}

func (s *storage) status(destinations func(journalDir string) []observe.Destination) Status {
	g := s.router.Graph()
	all := Status{Node: s.config.Node, Started: s.started, Time: time.Now(), Orphans: s.store.Orphans()}
	for _, in := range byName(g.Plan.Inputs) {
		all.Inputs = append(all.Inputs, InputStatus{health(in.Name, in.Type, in.Report), in.Pipeline})
	}
	for _, step := range byName(g.Plan.Steps) {
		status := StepStatus{Health: health(step.Name, g.Plan.File.KindOf(step.Name), step.Report)}
		if step.Pipeline != nil {
			status.Rules, status.Streams, status.Metrics = step.Pipeline.Counts(), step.Pipeline.Streams(), step.Pipeline.Metrics
		} else {
			status.DeadLetters = deadLetterStats(g.DeadLetters[step.Name], status.Troubles)
		}
		all.Steps = append(all.Steps, status)
	}
	for _, r := range g.Plan.Routes {
		all.Routes = append(all.Routes, RouteStatus{health(r.Name, "route", s.reporter("route", r.Name)), r.Inputs, r.Steps, r.Outputs, r.Priority})
	}
	for _, out := range byName(g.Plan.Outputs) {
		h := health(out.Name, out.Type, out.Report)
		dead := deadLetterStats(g.DeadLetters[out.Name], h.Troubles)
		all.Outputs = append(all.Outputs, OutputStatus{h, out.Pipeline, g.Outputs[out.Name].Stats(), dead, destinations(out.Queue.Dir)})
	}
	for _, b := range byName(g.Plan.Brokers) {
		all.Brokers = append(all.Brokers, health(b.Name, "broker", b.Report))
	}
	return all
}

// deadLetterStats adds to troubles if the dead letters do not open, or are full.
func deadLetterStats(d store.DeadLetters, troubles map[string]string) journal.Stats {
	stats, err := d.Stats()
	if err != nil {
		troubles["dead letters"] = err.Error()
	} else if stats.Full {
		troubles["dead letters"] = "full; replay or purge them"
	}
	return stats
}

func byName[V any](m map[string]V) (values []V) {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[name])
	}
	return values
}
