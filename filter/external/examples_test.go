package external_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

func example(path ...string) string {
	return testkit.Root(append([]string{"examples", "filters"}, path...)...)
}

// examples has, for each language, what makes its example ready to run.
var examples = map[string]func(t testing.TB) (argv []string){
	"python": func(t testing.TB) []string {
		needPython(t)
		return []string{python, example("python", "filter.py")}
	},
	"ruby": func(t testing.TB) []string {
		testkit.Need(t, "apt-get install ruby-ffi-rzmq", "ruby", "-e", "require 'ffi-rzmq'")
		return []string{"ruby", example("ruby", "filter.rb")}
	},
	"node": func(t testing.TB) []string {
		testkit.Need(t, "Node, and run `npm ci` in examples/filters/node", "node", "-r", example("node", "node_modules", "zeromq"), "-e", "0")
		return []string{"node", example("node", "filter.mjs")}
	},
	"go": func(t testing.TB) []string {
		program := filepath.Join(t.TempDir(), "filter")
		if out, err := exec.Command("go", "build", "-o", program, example("go")).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return []string{program}
	},
}

func startBound(t testing.TB, argv []string) (address string) {
	address = freeAddress(t)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), "SKIDWAY_FILTER_ADDRESS="+address)
	testkit.StartCmd(t, cmd)
	return address
}

func TestExamples(t *testing.T) {
	t.Parallel()
	in := slices.Repeat([]string{
		`{"path":"/café","status":404,"order":18446744073709551615}`, `{"path":"/healthz","status":200}`, `{"status":"odd"}`, `{}`,
	}, 50)
	out := slices.Repeat([]string{
		`{"path":"/café","status":404,"order":18446744073709551615,"status_class":"4xx"}`, `{"status":"odd"}`, `{}`,
	}, 50)
	for language, prepare := range examples {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			argv, h := prepare(t), startBroker(t)
			testkit.Start(t, append(argv, h.backend)...)
			for _, address := range []string{startBound(t, argv), h.frontend} {
				for _, batch := range []int{1, 7} {
					r := open(t, "address = %q\nbatch = %d", address, batch)
					r.send(in...).expect(out)
					r.expectCounts(map[string]int64{"retries": 0})
					testkit.Must(t, r.Close())
				}
			}
			command, _ := json.Marshal(argv)
			open(t, "command = %s", command).send(in...).expect(out)
			h.stop()
			open(t, "address = %q", startBrokerAt(t, h.frontend, h.backend).frontend).send(in...).expect(out)
		})
	}
}

const accessEvent = `{"client":"192.0.2.7","method":"GET","path":"/presentations/2013/images/search.png","protocol":"HTTP/1.1",` +
	`"status":200,"bytes":203023,"referrer":"http://example.com/presentations/2013/",` +
	`"agent":"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_9_1) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/32.0.1700.77 Safari/537.36",` +
	`"@timestamp":"2015-05-17T10:05:03Z","@source":"file://web1/var/log/nginx/access.log"}`

// repeater returns a function that runs one batch of access-log events through r.
func (r rig) repeater(events int) func() {
	b := testkit.Batch(r.t, slices.Repeat([]string{accessEvent}, events)...)
	return func() {
		out, _, err := r.Process(context.Background(), nil, b)
		if err != nil || out.Len() != events {
			r.t.Fatalf("got %v, %v", out, err)
		}
		out.Release()
	}
}

func TestNothingIsAllocatedPerEvent(t *testing.T) {
	const events = 2000
	run := open(t, "address = %q", startBound(t, examples["python"](t))).repeater(events)
	if n := testing.AllocsPerRun(3, run); n > events/10 {
		t.Errorf("%v allocations for %d events", n, events)
	}
}

func BenchmarkPythonExample(b *testing.B) {
	const events = 1000
	for _, path := range []string{"direct", "broker"} {
		for _, batch := range []int{1, 100} {
			b.Run(fmt.Sprintf("%s/batch=%d", path, batch), func(b *testing.B) {
				var address string
				argv := examples["python"](b)
				if path == "direct" {
					address = startBound(b, argv)
				} else {
					h := startBroker(b)
					address = h.frontend
					testkit.Start(b, append(argv, h.backend)...)
				}
				run := open(b, "address = %q\nbatch = %d", address, batch).repeater(events)
				run()
				b.ReportAllocs()
				for b.Loop() {
					run()
				}
				b.ReportMetric(float64(b.N*events)/b.Elapsed().Seconds(), "events/s")
			})
		}
	}
}
