package filter_test

import (
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
)

// A workload is a common pipeline and the events that it is timed on.
type workload struct {
	name, table string
	event       func(g generator, i int) string
}

var workloads = []workload{
	{"shape", rules(`type="filter", condition="level:debug"`, `type="rename", from="msg", to="message"`, `type="add", fields={env="prod"}`,
		`type="redact", fields="password", with="REDACTED"`), order},
	{"pattern", rules(`type="redact", patterns='pw[0-9a-f]{6}'`), order},
	{"detectors", rules(`type="redact", detect=["email","card","jwt","bearer","url_password","ip"]`), order},
	{"query", rules(`type="filter", condition='path:~"/v[23]/" OR agent:*Bot?/* OR "rate limit"'`), order},
	{"template", rules(`type="set", field="line", template="{ts:%Y-%m-%d %H:%M} {host}"`), order},
	{"detect", rules(`type="redact", detect=["email","card"]`), func(g generator, i int) string {
		return fmt.Sprintf(`{"@timestamp":"2025-06-15T15:06:40.%06dZ","host":"host-%02d","app":"billing","pid":"1234","msgid":"REQ","facility":"local0","severity":"info",`+
			`"message":"id%010d %s method=GET path=/api/v1/orders/%d client=10.%d.%d.%d status=200 took=%dms","@source":"tcp://127.0.0.1:40312"}`,
			i, g.IntN(40), i, g.phrase(), g.IntN(100000), g.IntN(256), g.IntN(256), g.IntN(256), g.IntN(900))
	}},
}

func order(g generator, i int) string {
	return fmt.Sprintf(`{"ts":"2025-06-15T15:06:40.%06dZ","level":"%s","id":"%012d","service":"%s","host":"host-%02d","msg":"%s; %s","path":"/api/v1/orders/%d",`+
		`"status":200,"duration_ms":%d,"trace_id":"%016x%016x","password":"pw%06x","agent":"%s","@timestamp":"2025-06-15T15:06:40.123456Z","@source":"tcp://127.0.0.1:40312"}`,
		i, pick(g, "debug", "warn", "warn", "error", "info", "info", "info", "info", "info", "info"), i, pick(g, "auth", "billing", "catalog"), g.IntN(40),
		g.phrase(), g.phrase(), g.IntN(100000), g.IntN(900), g.Uint64(), g.Uint64(), g.IntN(1<<24), pick(g,
			"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/115.0.0.0 Safari/537.36",
			"Mozilla/5.0 (X11; Linux x86_64; rv:109.0) Gecko/20100101 Firefox/112.0"))
}

func (g generator) phrase() string {
	return pick(g, "request completed successfully", "cache miss, loading from the primary database", "connection to upstream established", "user session refreshed from token")
}

func (w workload) batch(t testing.TB) *event.Batch {
	g, objects := generator{rand.New(rand.NewPCG(5, 6))}, make([]string, 500)
	for i := range objects {
		objects[i] = w.event(g, i)
	}
	return testkit.Batch(t, objects...)
}

// BenchmarkPipeline includes a copy of the batch, which "copy" shows alone.
func BenchmarkPipeline(b *testing.B) {
	more := []workload{
		{"copy", "", order},
		{"replace", rules(`type="replace", field="path", regex='\d+', with=":id"`), order},
		{"fingerprint", rules(`type="fingerprint", fields=["host","msg","trace_id"]`), order},
		{"dedupe", rules(`type="dedupe", fields="trace_id", max_keys=400`), order},
		{"split", rules(`type="split", field="l"`), func(g generator, i int) string { return `{"l":[1,2],` + order(g, i)[1:] }},
	}
	for _, w := range slices.Concat(workloads, more) {
		b.Run(w.name, func(b *testing.B) {
			p, source, work := compile(b, w.table), w.batch(b), event.NewBatch()
			for b.Loop() {
				work.Reset()
				work.AddAll(source)
				p.Run(work)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*source.Len()), "ns/event")
		})
	}
}

func TestCommonRulesAllocateNothing(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties pools at random")
	}
	for _, w := range workloads {
		p, source, work := compile(t, w.table), w.batch(t), event.NewBatch()
		if n := testing.AllocsPerRun(20, func() {
			work.Reset()
			work.AddAll(source)
			p.Run(work)
		}); n > 0 {
			t.Errorf("%s: %v allocations a batch", w.name, n)
		}
	}
}
