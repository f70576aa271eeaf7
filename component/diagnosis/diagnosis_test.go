package diagnosis

import (
	"testing"
	"time"
)

func TestSpanGivesTheTwoLargestUnits(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0s", 59 * time.Second: "59s", 61 * time.Second: "1m01s", time.Hour + 5*time.Minute: "1h05m", 50 * time.Hour: "2d02h",
	} {
		if got := Span(d); got != want {
			t.Errorf("%v: got %s, want %s", d, got, want)
		}
	}
}

func TestAConditionLastsFromItsLatestStart(t *testing.T) {
	var x Examiner
	start := time.Now()
	for i, step := range []struct {
		holds bool
		want  time.Duration
	}{{true, 0}, {true, time.Minute}, {true, 2 * time.Minute}, {false, 0}, {true, 0}, {true, time.Minute}} {
		x.Begin(start.Add(time.Duration(i) * time.Minute))
		if got := x.Lasted("output", "siem", "down", step.holds); got != step.want {
			t.Errorf("minute %d: got %v, want %v", i, got, step.want)
		}
	}
}
