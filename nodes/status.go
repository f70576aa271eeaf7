package nodes

import (
	"maps"
	"slices"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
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
	Orphans []Orphan       `json:"orphans"`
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
	Rules       []filter.RuleCount `json:"rules,omitempty"`
	Streams     []string           `json:"streams,omitempty"`
	DeadLetters journal.Stats      `json:"dead_letters,omitzero"`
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
	Pipeline     []string            `json:"pipeline"`
	Journal      journal.Stats       `json:"journal"`
	DeadLetters  journal.Stats       `json:"dead_letters"`
	Destinations []DestinationStatus `json:"destinations"`
}

// AnswerBuckets are the upper bounds of DestinationStatus.Answers.
var AnswerBuckets = [...]time.Duration{
	time.Millisecond, 5 * time.Millisecond, 25 * time.Millisecond, 100 * time.Millisecond,
	500 * time.Millisecond, 2500 * time.Millisecond, 10 * time.Second,
}

// DestinationStatus is one destination of an output.
type DestinationStatus struct {
	Name     string `json:"name"`
	Group    string `json:"group,omitempty"`
	Weight   int    `json:"weight"`
	Up       bool   `json:"up"`
	Events   int64  `json:"events"`
	Bytes    int64  `json:"bytes"`
	Connects int64  `json:"connects"`
	// Answers counts sends by how long their answer took; the last is the rest.
	Answers    [len(AnswerBuckets) + 1]int64 `json:"answers"`
	AnswerTime time.Duration                 `json:"answer_time"`
}

func (d *DestinationStatus) observeAnswer(took time.Duration) {
	bucket, _ := slices.BinarySearch(AnswerBuckets[:], took)
	d.Answers[bucket]++
	d.AnswerTime += took
}

// ReloadStatus counts reloads. Error is set while the file differs from what runs.
type ReloadStatus struct {
	Applied  int64  `json:"applied"`
	Rejected int64  `json:"rejected"`
	Error    string `json:"error,omitempty"`
}

func (r *ReloadStatus) note(err error) {
	if err != nil {
		r.Rejected, r.Error = r.Rejected+1, err.Error()
	} else {
		r.Applied, r.Error = r.Applied+1, ""
	}
}

func health(name, kind string, r *observe.Reporter) Health {
	return Health{name, kind, r.Counts(), r.Troubles(), r.LastFailure(), r.LastGap()}
}

// Status returns the node's counts and faults, each list in order of name.
func (n *Node) Status() Status {
	n.mu.Lock()
	defer n.mu.Unlock()
	g := n.graph.Load()
	s := Status{
		Node: n.config.Node, Running: !n.config.Offline && !n.stopping, Started: n.started, Time: time.Now(),
		Reloads: n.reloads, Orphans: n.orphans,
	}
	for _, in := range byName(g.plan.Inputs) {
		s.Inputs = append(s.Inputs, InputStatus{health(in.Name, in.Type, in.Report), in.Pipeline})
	}
	for _, step := range byName(g.plan.Steps) {
		status := StepStatus{Health: health(step.Name, g.plan.File.KindOf(step.Name), step.Report)}
		if step.Pipeline != nil {
			status.Rules, status.Streams = step.Pipeline.Counts(), step.Pipeline.Streams()
		} else {
			status.DeadLetters = g.dead[step.Name].stats(status.Troubles)
		}
		s.Steps = append(s.Steps, status)
	}
	for _, r := range g.plan.Routes {
		s.Routes = append(s.Routes, RouteStatus{health(r.Name, "route", n.reporter("route", r.Name)), r.Inputs, r.Steps, r.Outputs, r.Priority})
	}
	for _, out := range byName(g.plan.Outputs) {
		s.Outputs = append(s.Outputs, g.outputStatus(out))
	}
	for _, b := range byName(g.plan.Brokers) {
		s.Brokers = append(s.Brokers, health(b.Name, "broker", b.Report))
	}
	return s
}

func (g *graph) outputStatus(plan *config.Output) OutputStatus {
	out := g.outputs[plan.Name]
	status := OutputStatus{Health: health(plan.Name, plan.Type, plan.Report), Pipeline: plan.Pipeline, Journal: out.journal.Stats()}
	status.DeadLetters = g.dead[plan.Name].stats(status.Troubles)
	if s := out.stage; s != nil {
		status.Destinations = s.destinationStatuses()
	}
	return status
}

func byName[V any](m map[string]V) (values []V) {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[name])
	}
	return values
}
