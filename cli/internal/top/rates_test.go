package top

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes"
)

// statusAfter returns that of a node whose counters each rise at a steady rate of their own.
func statusAfter(seconds int64) nodes.Status {
	health := func(name, kind string, counts map[string]int64) nodes.Health {
		for counter := range counts {
			counts[counter] *= seconds
		}
		return nodes.Health{Name: name, Type: kind, Counts: counts}
	}
	return nodes.Status{
		Started: time.Unix(0, 0), Time: time.Unix(seconds, 0),
		Inputs:  []nodes.InputStatus{{Health: health("web", "", map[string]int64{"events": 1, "bytes": 2048})}},
		Routes:  []nodes.RouteStatus{{Health: health("main", "", map[string]int64{"in": 2, "out": 3})}},
		Brokers: []nodes.Health{health("hub", "", map[string]int64{"workers": 0, "requests": 4, "replies": 5})},
		Steps: []nodes.StepStatus{
			{Health: health("mark", "filter", map[string]int64{"events_in": 6, "events_out": 7})},
			{Health: health("scrub", "pipeline", nil), Rules: []filter.RuleCount{{Name: "a", Matched: 8 * seconds}}},
		},
		Outputs: []nodes.OutputStatus{{
			Health: health("siem", "", map[string]int64{"sent": 30}), Journal: journal.Stats{Written: 9 * seconds},
			Destinations: []observe.Destination{{Name: "tcp://a:1", Up: true, Events: 10 * seconds}, {Name: "tcp://b:1", Events: 20 * seconds}},
		}},
	}
}

// wantRows checks that some line begins with the cells of each row.
func wantRows(t *testing.T, v *View, rows ...string) {
	t.Helper()
	lines := v.Lines(200, false)
	for _, row := range rows {
		if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(strings.Join(strings.Fields(line), " ")+" ", row+" ") }) {
			t.Errorf("no row %q in:\n%s", row, strings.Join(lines, "\n"))
		}
	}
}

func TestRatesAreTakenBetweenTheLatestTwoStatuses(t *testing.T) {
	v := viewOf(statusAfter(10))
	wantRows(t, v, "siem ok - -", "web ok - -")
	v.Add(statusAfter(12))
	wantRows(t, v, "siem ok 9 30", "a:1 up 10", "b:1 down 20", "web ok 1 2 KiB", "main 2 3", "hub ok 0 4 5", "mark ok 6 7", "scrub/a 8")
}

func TestRatesFollowAReloadAndStartAgainWithTheNode(t *testing.T) {
	v, reloaded := viewOf(statusAfter(10)), statusAfter(12)
	reloaded.Inputs = slices.Insert(reloaded.Inputs, 0, nodes.InputStatus{Health: nodes.Health{Name: "added", Counts: map[string]int64{"events": 100}}})
	reloaded.Steps[1].Rules = []filter.RuleCount{{Name: "a", Matched: 1}, {Name: "b", Matched: 4}}
	v.Add(reloaded)
	wantRows(t, v, "added ok 50", "web ok 1", "scrub/a 0", "scrub/b 2")

	restarted := statusAfter(14)
	restarted.Started = time.Unix(13, 0)
	v.Add(restarted)
	wantRows(t, v, "siem ok - -")
}
