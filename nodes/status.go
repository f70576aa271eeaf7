package nodes

import (
	"maps"
	"slices"
	"time"

	"github.com/skidway/skidway/component/diagnosis"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/event"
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
	// Formers have left the file, and Summaries are the saves of open ones.
	Formers   []store.Former       `json:"-"`
	Summaries store.JournalBalance `json:"summaries,omitzero"`
	// Fleet is about the node's reports.
	Fleet Health `json:"fleet"`
	// Allow is its `fleet.allow`.
	Allow    []string `json:"allow,omitempty"`
	Draining bool     `json:"draining"`
	// Findings are what needs attention, the worst first. A stopped node has none.
	Findings []diagnosis.Finding `json:"findings"`
}

// Health is what every component reports.
type Health = observe.Health

// InputStatus is an input's part of a Status.
type InputStatus struct {
	Health
	Pipeline []string `json:"pipeline"`
	// Outputs are those whose journals its events can reach.
	Outputs []string `json:"outputs"`
	// Stopped says that a drain has stopped it.
	Stopped bool            `json:"stopped"`
	Balance observe.Balance `json:"balance"`
}

// StepStatus is a pipeline's or filter's part of a Status.
type StepStatus struct {
	Health
	Rules   []filter.RuleCount `json:"rules,omitempty"`
	Streams []string           `json:"streams,omitempty"`
	// Metrics can be large, and only a scrape needs them.
	Metrics           func() []filter.Metric `json:"-"`
	DeadLetters       journal.Stats          `json:"dead_letters,omitzero"`
	DeadLetterBalance store.JournalBalance   `json:"dead_letter_balance,omitzero"`
}

// RouteStatus is a route's part of a Status. Among its counts, in and added
// equal out, removed and dead_letters.
type RouteStatus struct {
	Health
	Inputs   []string        `json:"inputs"`
	Steps    []string        `json:"steps"`
	Outputs  []string        `json:"outputs"`
	Priority int             `json:"priority"`
	Balance  observe.Balance `json:"balance"`
}

// OutputStatus is an output's part of a Status.
type OutputStatus struct {
	Health
	Pipeline          []string              `json:"pipeline"`
	Journal           journal.Stats         `json:"journal"`
	DeadLetters       journal.Stats         `json:"dead_letters"`
	Destinations      []observe.Destination `json:"destinations"`
	Balance           store.JournalBalance  `json:"balance"`
	DeadLetterBalance store.JournalBalance  `json:"dead_letter_balance,omitzero"`
	// Redactions has a hash for each redact rule of its pipeline.
	Redactions []string `json:"-"`
	// Gathers is how long its settings have it keep events back, and Idle how long it has
	// delivered nothing.
	Gathers, Idle time.Duration `json:"-"`
}

// ReloadStatus counts reloads. Error is set while the file differs from what runs.
type ReloadStatus struct {
	Applied  int64  `json:"applied"`
	Rejected int64  `json:"rejected"`
	Error    string `json:"error,omitempty"`
}

// Status returns the figures of the journals alone.
func (o *Offline) Status() Status {
	return o.status(func(string) []observe.Destination { return nil })
}

func (s *storage) status(destinations func(journalDir string) []observe.Destination) Status {
	g := s.router.Graph()
	all := Status{Node: s.config.Node, Started: s.started, Time: time.Now(), Orphans: s.store.Orphans()}
	all.Formers, all.Summaries = s.store.Formers(), s.store.SummaryBalance()
	for _, in := range byName(g.Plan.Inputs) {
		all.Inputs = append(all.Inputs, InputStatus{
			Health: in.Report.Health(in.Name, in.Type), Pipeline: in.Pipeline, Outputs: in.Outputs, Balance: g.InputAccounts[in.Name].Balance(),
		})
	}
	for _, step := range byName(g.Plan.Steps) {
		status := StepStatus{Health: step.Report.Health(step.Name, g.Plan.File.KindOf(step.Name))}
		if step.Pipeline != nil {
			status.Rules, status.Streams, status.Metrics = step.Pipeline.Counts(), step.Pipeline.Streams(), step.Pipeline.Metrics
		} else {
			status.DeadLetters = deadLetterStats(g.DeadLetters[step.Name], status.Troubles)
			status.DeadLetterBalance = s.store.DeadLetterBalance(g.DeadLetters[step.Name])
		}
		all.Steps = append(all.Steps, status)
	}
	for _, r := range g.Plan.Routes {
		all.Routes = append(all.Routes, RouteStatus{
			s.reporter("route", r.Name).Health(r.Name, "route"), r.Inputs, r.Steps, r.Outputs, r.Priority, g.RouteAccounts[r.Name].Balance(),
		})
	}
	for _, out := range byName(g.Plan.Outputs) {
		j, dead := g.Outputs[out.Name], g.DeadLetters[out.Name]
		status := OutputStatus{Health: out.Report.Health(out.Name, out.Type), Pipeline: out.Pipeline, Journal: j.Stats(), Gathers: out.Gathers}
		status.DeadLetters, status.Destinations = deadLetterStats(dead, status.Troubles), destinations(out.Queue.Dir)
		status.Balance, status.DeadLetterBalance = s.store.Balance(j), s.store.DeadLetterBalance(dead)
		for _, pipeline := range g.Plan.OutputRedactions(out.Name) {
			for _, rule := range pipeline.RedactRules() {
				status.Redactions = append(status.Redactions, event.HashID([]byte(rule)).String()[:6])
			}
		}
		all.Outputs = append(all.Outputs, status)
	}
	for _, b := range byName(g.Plan.Brokers) {
		all.Brokers = append(all.Brokers, b.Report.Health(b.Name, "broker"))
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
