package external_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

const (
	died    = "the filter died on it: "
	notJSON = "the reply is not a JSON object or an array of objects: "
)

func TestOnlyThePoisonEventIsBlamed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ settings, poison, reason string }{
		"crash":          {"", `{"do":"crash"}`, died},
		"crash in batch": {"batch = 7\nattempts = 1", `{"do":"crash"}`, died},
		"hang in batch":  {"batch = 7\nattempts = 1\ntimeout = '1s'", `{"do":"hang"}`, "the filter timed out on it: "},
		"garbage":        {"batch = 7", `{"reply":"{oops"}`, notJSON},
		"extra frame":    {"batch = 7", `{"do":"extra"}`, "the reply does not have one frame for each event: "},
		"huge reply":     {"attempts = 1", `{"do":"huge","size":17000000}`, "the reply is larger than 16 MiB: "},
	} {
		t.Run(name, func(t *testing.T) {
			eachPath(t, func(t *testing.T, start func(string, ...string) rig) {
				r := start(c.settings)
				in, out := numbered(100)
				b := testkit.Batch(t, slices.Insert(in, 60, c.poison)...)
				if dead := r.begin(b).expect(out, c.reason+c.poison).failed[0].Events.At(0); dead.ID() != b.At(60).ID() {
					t.Error("the dead letter has another id")
				}
				r.expectCounts(map[string]int64{"dead_lettered": 1})
				r.passes(10)
				if strings.Contains(r.log.String(), c.poison[2:len(c.poison)-2]) {
					t.Error("the log quotes the event")
				}
			})
		})
	}
}

func TestALonePoisonEventGetsItsAttemptsAndNoMore(t *testing.T) {
	eachPath(t, func(t *testing.T, start func(string, ...string) rig) {
		r := start("")
		r.send(`{"do":"crash"}`).expect(nil, died+`{"do":"crash"}`)
		r.passes(1)
		r.expectCounts(map[string]int64{"restarts": 3})
	})
}

// The made-up probe kills this worker too, so the proof has to come from the
// events behind the poison.
func TestAPoisonEventThatComesFirstHoldsUpNoOther(t *testing.T) {
	eachPath(t, func(t *testing.T, start func(string, ...string) rig) {
		start("attempts = 2", "mode=crash").send(`{"n":0}`, `{"do":"well"}`).
			expect([]string{`{"do":"well","seen":true}`}, died+`{"n":0}`)
	})
}

func TestOnFailure(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	w := startWorker(t, "bind="+address)
	in := []string{`{"n":1}`, `{"reply":"[{},7]"}`, `{"n":2}`}
	one, two := `{"n":1,"seen":true}`, `{"n":2,"seen":true}`
	for _, c := range []struct {
		action, counter string
		out, dead       []string
	}{
		{"dead_letter", "dead_lettered", []string{one, two}, []string{notJSON + in[1]}},
		{"drop", "dropped_on_failure", []string{one, two}, nil},
		{"pass", "passed_on_failure", []string{one, in[1], two}, nil},
	} {
		r := open(t, "address = %q\non_failure = %q\nattempts = 4", address, c.action)
		r.send(in...).expect(c.out, c.dead...)
		r.expectCounts(map[string]int64{c.counter: 1})
	}
	testkit.Eventually(t, "4 attempts in each run", func() bool { return strings.Count(w.Stdout.String(), "reply") == 3*4 })
}

func TestLateRepliesAreIgnored(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	startWorker(t, "bind="+address)
	r := open(t, "address = %q\ntimeout = '1s'\nattempts = 2", address)
	in, out := numbered(20)
	r.send(slices.Insert(in, 10, `{"sleep":2}`)...).expect(out, `the filter timed out on it: {"sleep":2}`)
	r.passes(20)
	awaitCount(t, r.report, "replies_ignored", 2)
}

func TestWhatOneBatchGrowsToIsBounded(t *testing.T) {
	t.Parallel()
	r := open(t, "address = %q\n%s\nattempts = 1", freeAddress(t), command(t))
	giant := `{"x":"` + strings.Repeat("x", 15<<20) + `"}`
	got := <-r.send(append(slices.Repeat([]string{`{"do":"huge","size":15000000}`}, 4), giant, `{"n":1}`)...).done
	testkit.Must(t, got.err)
	summary := fmt.Sprint(got.out.Len())
	for _, f := range got.failed {
		summary += fmt.Sprintf("; %d: %s", f.Events.Len(), f.Reason)
	}
	if want := "4; 1: the replies to its batch take more than 48 MiB; 1: the event is larger than 15 MiB, too large to send"; summary != want {
		t.Errorf("got %s\nwant %s", summary, want)
	}
}
