package external_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skidway/skidway/broker"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/external"
)

const python = "/usr/bin/python3"

var workerScript = testkit.Root("filter", "external", "testdata", "worker.py")

// TestMain runs more tests at once than there are cores, as most of them only wait.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	m.Run()
}

func needPython(t testing.TB) {
	testkit.Need(t, "apt-get install python3-zmq", python, "-c", "import zmq")
}

func freeAddress(t testing.TB) string { return "tcp://" + testkit.FreeAddress(t) }

func decode[T any](t testing.TB, toml string) *T {
	t.Helper()
	table, err := option.ParseTOML("test.toml", []byte(toml))
	testkit.Must(t, err)
	options := new(T)
	testkit.Must(t, option.Decode(table, options))
	return options
}

// A rig is an open filter.
type rig struct {
	*external.Filter
	t      testing.TB
	report *observe.Reporter
	log    *testkit.Buffer
}

func open(t testing.TB, format string, args ...any) rig {
	t.Helper()
	report, log := testkit.Reporter(t)
	f, err := external.New(decode[external.Options](t, fmt.Sprintf(format, args...)), t.TempDir(), report)
	testkit.Must(t, err)
	testkit.Must(t, f.Open())
	t.Cleanup(func() { testkit.Must(t, f.Close()) })
	return rig{f, t, report, log}
}

func startWorker(t testing.TB, args ...string) *testkit.Process {
	needPython(t)
	return testkit.Start(t, append([]string{python, workerScript}, args...)...)
}

// command returns the setting that has Skidway run the test worker.
func command(t testing.TB, args ...string) string {
	needPython(t)
	argv := append([]string{"/bin/sh", "-c", `exec "$@" >/dev/null`, "sh", python, workerScript}, args...)
	return "command = ['" + strings.Join(argv, "', '") + "']"
}

// A hub is a running reqrep broker.
type hub struct {
	frontend, backend string
	report            *observe.Reporter
	stop              func()
}

func startBroker(t testing.TB) hub { return startBrokerAt(t, freeAddress(t), freeAddress(t)) }

func startBrokerAt(t testing.TB, frontend, backend string, settings ...string) hub {
	report, _ := testkit.Reporter(t)
	toml := fmt.Sprintf("topology = 'reqrep'\nfrontend = %q\nbackend = %q\ndrain_timeout = '0s'\n%s", frontend, backend, strings.Join(settings, "\n"))
	b, err := broker.New(decode[broker.Options](t, toml), report)
	testkit.Must(t, err)
	testkit.Must(t, b.Open())
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- b.Run(ctx) }()
	stop := sync.OnceFunc(func() {
		cancel()
		testkit.Must(t, <-done)
		testkit.Must(t, b.Close())
	})
	t.Cleanup(stop)
	return hub{frontend, backend, report, stop}
}

// eachPath runs a test with a worker that Skidway keeps running: once reached
// directly, and once through a broker.
func eachPath(t *testing.T, test func(t *testing.T, start func(settings string, workerArgs ...string) rig)) {
	t.Parallel()
	t.Run("direct", func(t *testing.T) {
		t.Parallel()
		test(t, func(settings string, args ...string) rig {
			return open(t, "address = %q\n%s\n%s", freeAddress(t), command(t, args...), settings)
		})
	})
	t.Run("broker", func(t *testing.T) {
		t.Parallel()
		test(t, func(settings string, args ...string) rig {
			h := startBroker(t)
			return open(t, "address = %q\n%s\n%s", h.frontend, command(t, append(args, "connect="+h.backend)...), settings)
		})
	})
}

func awaitCount(t testing.TB, report *observe.Reporter, name string, least int64) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint(name, " to reach ", least), func() bool { return report.Counts()[name] >= least })
}

func (r rig) awaitTrouble(text string) {
	r.t.Helper()
	testkit.Eventually(r.t, "the report: "+text, func() bool { return strings.Contains(fmt.Sprint(r.report.Troubles()), text) })
}

// A result is what Process returned.
type result struct {
	out    *event.Batch
	failed []external.Failure
	err    error
}

// A pending is a Process call under way.
type pending struct {
	t    testing.TB
	done chan result
}

func (r rig) begin(b *event.Batch) pending {
	p := pending{r.t, make(chan result, 1)}
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
		defer cancel()
		out, failed, err := r.Process(ctx, nil, b)
		p.done <- result{out, failed, err}
	}()
	return p
}

func (r rig) send(objects ...string) pending { return r.begin(testkit.Batch(r.t, objects...)) }

func (p pending) stillWaits() {
	p.t.Helper()
	if len(p.done) > 0 {
		p.t.Fatalf("the events did not wait: %+v", <-p.done)
	}
}

// expect checks the events that came out, and each dead letter as "REASON: JSON".
func (p pending) expect(events []string, deadLetters ...string) result {
	p.t.Helper()
	r := <-p.done
	testkit.Must(p.t, r.err)
	var dead []string
	for _, f := range r.failed {
		for _, object := range testkit.JSON(f.Events) {
			dead = append(dead, f.Reason+": "+object)
		}
	}
	if got := testkit.JSON(r.out); !slices.Equal(got, events) || !slices.Equal(dead, deadLetters) {
		p.t.Fatalf("got %d events %.900s\ndead letters %.900s\nwant %d events %.900s\ndead letters %s",
			len(got), fmt.Sprint(got), fmt.Sprint(dead), len(events), fmt.Sprint(events), deadLetters)
	}
	return r
}

// numbered returns n events, and what the test worker makes of them.
func numbered(n int) (in, out []string) {
	for i := range n {
		in, out = append(in, fmt.Sprintf(`{"n":%d}`, i)), append(out, fmt.Sprintf(`{"n":%d,"seen":true}`, i))
	}
	return in, out
}

func (r rig) passes(n int) {
	r.t.Helper()
	in, out := numbered(n)
	r.send(in...).expect(out)
}

func (r rig) expectCounts(want map[string]int64) {
	r.t.Helper()
	got := r.report.Counts()
	for name, n := range want {
		if got[name] != n {
			r.t.Errorf("%s = %d, want %d", name, got[name], n)
		}
	}
	if got["events_in"]+got["split_added"] != got["events_out"]+got["dropped_by_filter"]+got["dropped_on_failure"]+got["dead_lettered"] {
		r.t.Errorf("the counters do not add up: %v", got)
	}
}
