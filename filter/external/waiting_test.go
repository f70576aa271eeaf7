package external_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

// It begins before it waits for its turn, so that its ten seconds pass while
// other tests run.
func TestAFilterThatSleepsTenSecondsWorksUnderDefaults(t *testing.T) {
	address, h := freeAddress(t), startBroker(t)
	startWorker(t, "bind="+address)
	startWorker(t, "connect="+h.backend)
	rigs := []rig{open(t, "address = %q", address), open(t, "address = %q", h.frontend)}
	calls := []pending{rigs[0].send(`{"sleep":10}`, `{"n":1}`), rigs[1].send(`{"sleep":10}`, `{"n":1}`)}
	t.Parallel()
	for i, call := range calls {
		call.expect([]string{`{"sleep":10,"seen":true}`, `{"n":1,"seen":true}`})
		rigs[i].expectCounts(map[string]int64{"retries": 0})
	}
}

// The last request waits at the worker for longer than timeout.
func TestTimeoutCountsOnlyARequestsOwnServiceTime(t *testing.T) {
	address, h := freeAddress(t), startBroker(t)
	startWorker(t, "bind="+address)
	startWorker(t, "connect="+h.backend)
	var in, out []string
	for range 100 {
		in, out = append(in, `{"sleep":0.06}`), append(out, `{"sleep":0.06,"seen":true}`)
	}
	var rigs []rig
	var calls []pending
	for _, to := range []string{address, h.frontend} {
		r := open(t, "address = %q\ntimeout = '4s'", to)
		r.passes(200) // opens the window
		rigs, calls = append(rigs, r), append(calls, r.send(in...))
	}
	t.Parallel()
	for i, call := range calls {
		call.expect(out)
		rigs[i].expectCounts(map[string]int64{"retries": 0})
	}
}

func TestEventsWaitForAWorker(t *testing.T) {
	t.Parallel()
	address, h := freeAddress(t), startBroker(t)
	for _, c := range []struct{ address, reportFault, worker string }{
		{address, "refused", "bind=" + address},
		{h.frontend, "no worker", "connect=" + h.backend},
	} {
		r := open(t, "address = %q\nattempts = 1\non_failure = 'pass'", c.address)
		in, out := numbered(50)
		p := r.send(in...)
		r.awaitTrouble(c.reportFault)
		p.stillWaits()
		startWorker(t, c.worker)
		p.expect(out)
		if troubles := r.report.Troubles(); len(troubles) > 0 {
			t.Errorf("still reported: %v", troubles)
		}
	}
}

func TestNoEventIsBlamedWhileTheWorkerFailsOnEverything(t *testing.T) {
	t.Parallel()
	for mode, settings := range map[string]string{"crash": "attempts = 2", "babble": "", "extra": "batch = 2", "hang": "attempts = 1\ntimeout = '500ms'"} {
		t.Run(mode, func(t *testing.T) {
			eachPath(t, func(t *testing.T, start func(string, ...string) rig) {
				mended := filepath.Join(t.TempDir(), "mended")
				r := start("on_failure = 'pass'\n"+settings, "mode="+mode, "until="+mended)
				in, out := numbered(3)
				p := r.send(in...)
				r.awaitTrouble("no event is blamed")
				p.stillWaits()
				testkit.WriteFile(t, mended, "")
				p.expect(out)
			})
		})
	}
}

func TestAWorkerThatLastsOneRequestBlamesNoEvent(t *testing.T) {
	eachPath(t, func(t *testing.T, start func(string, ...string) rig) {
		start("in_flight = 1", "mode=once").passes(4)
	})
}

func TestADepartedWorkersRequestsGoToAnother(t *testing.T) {
	t.Parallel()
	one, two, h := freeAddress(t), freeAddress(t), startBroker(t)
	for _, c := range []struct{ address, first, second string }{
		{"['" + one + "', '" + two + "']", "bind=" + one, "bind=" + two},
		{"'" + h.frontend + "'", "connect=" + h.backend, "connect=" + h.backend},
	} {
		first := startWorker(t, c.first, "mode=hang")
		in, out := numbered(100)
		p := open(t, "address = %s\ntimeout = '1h'", c.address).send(in...)
		testkit.Eventually(t, "a request to arrive", func() bool { return len(first.Stdout.Lines()) > 0 })
		startWorker(t, c.second)
		first.Kill()
		p.expect(out)
	}
}

func TestABrokerWithNoWorkersHoldsNothingBack(t *testing.T) {
	t.Parallel()
	empty, staffed := startBroker(t), startBroker(t)
	r := open(t, "address = [%q, %q]", empty.frontend, staffed.frontend)
	awaitCount(t, r.report, "peers", 2)
	startWorker(t, "connect="+staffed.backend)
	r.passes(500)
}

func TestASlowWorkerDoesNotSetThePace(t *testing.T) {
	t.Parallel()
	one, two, h := freeAddress(t), freeAddress(t), startBroker(t)
	for _, c := range []struct{ address, slow, fast, counter string }{
		{"['" + one + "', '" + two + "']", "bind=" + one, "bind=" + two, "peers"},
		{"'" + h.frontend + "'", "connect=" + h.backend, "connect=" + h.backend, "workers"},
	} {
		slow := startWorker(t, c.slow, "sleep=1")
		startWorker(t, c.fast)
		r := open(t, "address = %s", c.address)
		if c.counter == "peers" {
			awaitCount(t, r.report, c.counter, 2)
		} else {
			awaitCount(t, h.report, c.counter, 2)
		}
		const batches = 40
		for range batches {
			r.passes(20)
		}
		if n := len(slow.Stdout.Lines()); n == 0 || n > batches/4 {
			t.Errorf("the slow worker got %d requests from %d batches", n, batches)
		}
	}
}

// K2
func TestRequestsAreSentAgainWhenTheBrokerRestarts(t *testing.T) {
	t.Parallel()
	h := startBroker(t)
	w := startWorker(t, "connect="+h.backend, "sleep=0.002")
	r := open(t, "address = %q\nattempts = 1", h.frontend)
	in, out := numbered(600)
	p := r.send(in...)
	for _, n := range []string{`"n":100}`, `"n":400}`} {
		testkit.Eventually(t, "the worker to get "+n, func() bool { return strings.Contains(w.Stdout.String(), n) })
		h.stop()
		h = startBrokerAt(t, h.frontend, h.backend)
	}
	p.expect(out)
}

func TestOneBabblingWorkerOfTwoBlamesNoEvent(t *testing.T) {
	t.Parallel()
	one, two, h := freeAddress(t), freeAddress(t), startBroker(t)
	for _, c := range []struct{ address, babbling, sound string }{
		{"['" + one + "', '" + two + "']", "bind=" + one, "bind=" + two},
		{"'" + h.frontend + "'", "connect=" + h.backend, "connect=" + h.backend},
	} {
		startWorker(t, c.babbling, "mode=babble")
		r := open(t, "address = %s\non_failure = 'drop'", c.address)
		in, out := numbered(300)
		p := r.send(in...)
		r.awaitTrouble("no event is blamed")
		startWorker(t, c.sound, "sleep=0.001")
		p.expect(out)
	}
}

// As when its database is down, the worker fails on every event that gives it work.
func TestAMadeUpProbeDoesNotVouchForAWorker(t *testing.T) {
	eachPath(t, func(t *testing.T, start func(string, ...string) rig) {
		mended := filepath.Join(t.TempDir(), "mended")
		r := start("on_failure = 'pass'", "mode=picky", "until="+mended)
		for _, count := range []int{11, 1} { // before and after it has answered an event
			in, out := numbered(count)
			p, before := r.send(in...), r.report.Counts()["retries"]
			r.awaitTrouble("no event is blamed")
			awaitCount(t, r.report, "retries", before+int64(7*count))
			p.stillWaits()
			testkit.WriteFile(t, mended, "")
			p.expect(out)
			testkit.Must(t, os.Remove(mended))
		}
	})
}
