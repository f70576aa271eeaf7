package top

import (
	"strings"
	"testing"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes"
)

// viewOf shows one input feeding out for a second, in which out delivers so many.
func viewOf(out nodes.OutputStatus, age time.Duration, delivered int64) *View {
	now := time.Now()
	out.Journal.Oldest = now.Add(-age)
	s := nodes.Status{
		Started: now.Add(-time.Hour), Time: now.Add(-time.Second), Outputs: []nodes.OutputStatus{out},
		Inputs: []nodes.InputStatus{{Health: nodes.Health{Name: "web"}}},
		Routes: []nodes.RouteStatus{{Inputs: []string{"web"}, Outputs: []string{out.Name}}},
	}
	v := new(View)
	v.Add(s)
	out.Journal.Delivered += delivered
	s.Time, s.Outputs = now, []nodes.OutputStatus{out}
	v.Add(s)
	return v
}

func TestStateOfAnOutput(t *testing.T) {
	refused := map[string]string{"destination": "refused"}
	for _, c := range []struct {
		want      string
		troubles  map[string]string
		up        bool
		stats     journal.Stats
		age       time.Duration
		delivered int64
	}{
		{"all is well", nil, true, journal.Stats{}, 0, 0},
		{"all is well", nil, true, journal.Stats{Events: 5}, time.Second, 0},
		{"DOWN   output siem\n       destination: refused", refused, false, journal.Stats{}, 0, 0},
		{"FAULT  output siem\n", refused, true, journal.Stats{Events: 5}, time.Second, 9},
		{"STUCK  output siem: 5 waiting, the oldest for 1s\n       destination: refused", refused, false, journal.Stats{Events: 5}, time.Second, 0},
		{"STUCK  output siem: 5 waiting, the oldest for 1m00s\n       connected, but", nil, true, journal.Stats{Events: 5}, time.Minute, 0},
		{"BEHIND output siem: 5 waiting, the oldest for 2h00m", nil, true, journal.Stats{Events: 5}, 2 * time.Hour, 9},
		{"HELD   input web waits for the full journal of siem", refused, false, journal.Stats{Events: 5, Full: true}, time.Hour, 0},
		{"1 problem ", refused, false, journal.Stats{Events: 5, Full: true, DroppedFull: 1}, time.Hour, 0},
	} {
		out := nodes.OutputStatus{Health: nodes.Health{Name: "siem", Troubles: c.troubles}, Journal: c.stats, Destinations: []observe.Destination{{Up: c.up}}}
		if got := strings.Join(viewOf(out, c.age, c.delivered).Lines(80, false), "\n"); !strings.Contains(got, c.want) {
			t.Errorf("no %q in:\n%s", c.want, got)
		}
	}
}

func TestAllIsNotWellWhileEventsAreSetAsideOrLost(t *testing.T) {
	out := nodes.OutputStatus{Health: nodes.Health{Name: "siem"}}
	out.DeadLetters.Events = 1200
	v := viewOf(out, 0, 0)
	for _, want := range []string{"LOSING input web is discarding events\n       dropped_by_kernel: 7\nDEAD ", "1 problem "} {
		s := v.now
		s.Time, s.Inputs = s.Time.Add(time.Second), []nodes.InputStatus{{Health: nodes.Health{Name: "web", Counts: map[string]int64{"dropped_by_kernel": 7}}}}
		v.Add(s)
		if got := strings.Join(v.Lines(80, false), "\n"); !strings.Contains(got, want) || !strings.Contains(got, "output siem has dead letters: 1,200") {
			t.Errorf("no %q, or no dead letters, in:\n%s", want, got)
		}
	}
}

func TestAGapIsAProblemForADay(t *testing.T) {
	for age, want := range map[time.Duration]string{
		time.Hour:      "GAP    input web may have missed events 1h00m ago (gaps so far: 2)\n       app.log: it vanished\n       keep it",
		25 * time.Hour: "all is well",
	} {
		v := viewOf(nodes.OutputStatus{}, 0, 0)
		in := &v.now.Inputs[0]
		in.Counts = map[string]int64{observe.GapCounter: 2}
		in.LastGap = observe.Gap{Where: "app.log", Cause: "it vanished", Remedy: "keep it", Time: v.now.Time.Add(-age)}
		if got := strings.Join(v.Lines(80, false), "\n"); !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestLinesFitAndHoldTheWholeCauseAsText(t *testing.T) {
	cause := "\x1b[2J\n" + strings.Repeat("語", 100) + " the end"
	v := viewOf(nodes.OutputStatus{Health: nodes.Health{Name: strings.Repeat("名", 60), Troubles: map[string]string{"peer": cause}}}, 0, 0)
	for width := 1; width <= 200; width++ {
		lines := v.Lines(width, false)
		for _, line := range lines {
			if runewidth.StringWidth(line) > width || strings.ContainsAny(line, "\x1b\n") {
				t.Fatalf("at %d columns: %q", width, line)
			}
		}
		if got := strings.Count(strings.Join(lines, ""), "語"); width >= 20 && got != 100 {
			t.Fatalf("at %d columns only %d of the cause is shown", width, got)
		}
	}
}
