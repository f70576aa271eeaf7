package filter_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
)

const sumByKey = `type = "aggregate", by = "k", window = "1h", fields = { n = "count", sum = "sum(v)" }`

// total adds up a field of some events.
func total(t *testing.T, objects []string, field string) (sum int) {
	for _, e := range testkit.Batch(t, objects...).All() {
		n, _ := strconv.Atoi(string(e.Text(event.NameOf(field))))
		sum += n
	}
	return sum
}

func TestAggregateFunctions(t *testing.T) {
	p := compile(t, rules(`type = "aggregate", fields = { s = "sum(v)", lo = "min(v)", hi = "max(v)", f = "first(v)", l = "last(v)", all = "list(v)", no = "max(x)" }`))
	got := results(p.Run(testkit.Batch(t, `{"v":0.1,"@timestamp":"2026-01-01T00:00:00Z"}`, `{"v":"10"}`, `{"v":"many"}`, `{}`, `{"v":0.2}`)))
	want := out(`{"v":"many","tags":["_rule_failure"]}`, `{"@timestamp":"2026-01-01T00:00:00Z","s":10.3,"lo":0.1,"hi":"10","f":0.1,"l":0.2,"all":[0.1,"10",0.2]}`)
	if got = append(got, flush(p)...); !slices.Equal(got, want) {
		t.Errorf("out came %s", got)
	}
}

func TestAggregateAtTheEdgesOfItsValues(t *testing.T) {
	const at = `{"@timestamp":"2026-01-01T00:00:00Z",`
	for name, c := range map[string]struct {
		keys     string
		in, want []string
	}{
		"a sum past 64 bits does not wrap": {`fields = { s = "sum(v)" }`, out(at+`"v":9000000000000000000}`, `{"v":9000000000000000000}`), out(at + `"s":1.8e+19}`)},
		"times are compared as times": {`fields = { s = "max(v)" }`, out(at+`"v":"2026-03-04T10:00:00+02:00"}`, `{"v":"2026-03-04T09:00:00Z"}`, `{"v":"soon"}`),
			out(`{"v":"soon","tags":["_rule_failure"]}`, at+`"s":"2026-03-04T09:00:00Z"}`)},
		"an event of no group passes": {`by = "k", fields = { n = "count" }`, out(`{"k":null}`, `{"v":1}`), out(`{"k":null}`, `{"v":1}`)},
	} {
		p := compile(t, rules(`type = "aggregate", `+c.keys))
		if got := append(results(p.Run(testkit.Batch(t, c.in...))), flush(p)...); !slices.Equal(got, c.want) {
			t.Errorf("%s: out came %s", name, got)
		}
	}
}

func TestSumsThatOverflowBothWaysStayANumber(t *testing.T) {
	p := compile(t, rules(`type = "aggregate", fields = { s = "sum(v)" }`))
	for _, e := range []string{`{"v":1e308}`, `{"v":-1e308}`} {
		p.Run(testkit.Batch(t, e, e))
	}
	if got := flush(p); len(got) != 1 || !strings.HasPrefix(got[0], `{"s":0,`) {
		t.Errorf("out came %s", got)
	}
}

func TestAnEventAfterTheWindowBeginsANewGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := compile(t, rules(`type = "aggregate", window = "1m", fields = { l = "list(v)" }`))
		got := results(p.Run(testkit.Batch(t, `{"v":1,"@timestamp":1}`, `{"v":2}`)))
		time.Sleep(time.Minute)
		got = append(got, results(p.Run(testkit.Batch(t, `{"v":3,"@timestamp":3}`)))...)
		if got = append(got, flush(p)...); !slices.Equal(got, out(`{"@timestamp":1,"l":[1,2]}`, `{"@timestamp":3,"l":[3]}`)) {
			t.Errorf("out came %s", got)
		}
	})
}

// Passes are kept or undone in any order, as when reloads catch several inputs.
func TestCountsAreExactWhateverIsUndoneAndHoweverFullTheStateIs(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		rule, isDedupe := sumByKey+`, end = "v:9"`, seed%2 == 1
		if isDedupe {
			rule = `type = "dedupe", fields = "k", window = "1h"`
		}
		p := compile(t, rules(fmt.Sprint(rule, ", max_keys = ", 1+random.IntN(8))))
		type open struct {
			pass *filter.Pass
			in   int
			out  []string
		}
		var opened []open
		var came []string
		sent := 0
		for step := 0; step < 40 || len(opened) > 0; step++ {
			if step < 40 && random.IntN(2) == 0 {
				b, pass := event.NewBatch(), new(filter.Pass)
				for range random.IntN(6) {
					b.AddAll(testkit.Batch(t, fmt.Sprintf(`{"k":%d,"v":%d}`, random.IntN(6), random.IntN(10))))
				}
				in := b.Len()
				if in == 0 {
					b, _ = p.Tick(pass, filter.Place{})
				} else {
					p.RunIn(pass, filter.Place{}, b)
				}
				opened = append(opened, open{pass, in, testkit.JSON(b)})
			} else if len(opened) > 0 {
				i := random.IntN(len(opened))
				if o := opened[i]; random.IntN(3) > 0 {
					o.pass.Keep()
					sent, came = sent+o.in, append(came, o.out...)
				}
				opened[i].pass.End()
				opened = slices.Delete(opened, i, i+1)
			}
		}
		came = append(came, flush(p)...)
		counted := total(t, came, "n")
		if isDedupe {
			counted = total(t, came, "repeated") + len(came) - strings.Count(strings.Join(came, ""), "repeated")
		}
		if counted != sent {
			t.Fatalf("seed %d: %d events were sent, and %d counted", seed, sent, counted)
		}
	}
}

func TestALongListEndsItsGroupEarly(t *testing.T) {
	p := compile(t, rules(`type = "aggregate", fields = { n = "count", all = "list(v)" }`))
	var came []string
	for range 100 {
		came = append(came, results(p.Run(testkit.Batch(t, `{"v":"`+strings.Repeat("x", 10_000)+`"}`)))...)
	}
	if came = append(came, flush(p)...); len(came) != 4 || total(t, came, "n") != 100 {
		t.Errorf("%d summaries count %d", len(came), total(t, came, "n"))
	}
}

func TestAMetricCapsItsSeriesAndRedactsItsLabels(t *testing.T) {
	p := compile(t, rules(`type = "metric", name = "logins_total", labels = ["user.name", "mail"], max_series = 2`, `type = "redact", detect = "email"`))
	p.Run(testkit.Batch(t, `{"user":{"name":"a"},"mail":"a@example.com"}`, `{}`, `{}`, `{"mail":"c"}`, `{"mail":"d"}`))
	const want = "{logins_total Made from events by a metric rule. [user_name mail] [] [{[ ] 2 [2]} {[_other _other] 2 [2]} {[a [REDACTED]] 1 [1]}]}"
	if got := fmt.Sprint(p.Metrics()[0]); got != want {
		t.Errorf("the metric is %s", got)
	}
}

func TestACounterTakesOnlyNumbersThatCannotLowerIt(t *testing.T) {
	p := compile(t, rules(`type = "metric", name = "bytes_total", field = "n", labels = "l"`))
	p.Run(testkit.Batch(t, `{"n":2,"l":"a\u0000b"}`, `{"n":"0.5","l":"a\u0000b"}`, `{"n":null}`, `{}`, `{"n":-1}`, `{"n":"NaN"}`, `{"n":1e999}`))
	got := p.Metrics()[0].Series
	if len(got) != 1 || got[0].Sum != 2.5 || !slices.Equal(got[0].Labels, []string{"a\uFFFDb"}) || p.Counts()[0].Failed != 3 {
		t.Errorf("the series are %+v, and the counts %+v", got, p.Counts())
	}
}

func TestAListThatGrowsSlowlyIsNotSavedOverAndOver(t *testing.T) {
	p, written := compile(t, rules(`type = "aggregate", fields = { all = "list(v)" }`)), 0
	const events, size = 2000, 100
	for range events {
		var pass filter.Pass
		p.RunIn(&pass, filter.Place{}, testkit.Batch(t, `{"v":"`+strings.Repeat("x", size)+`"}`))
		for _, saved := range pass.TakeSaved() {
			written += saved.Events.DataSize()
		}
		pass.Keep()
		pass.End()
	}
	if written > events*size*200 {
		t.Errorf("%d bytes were saved", written)
	}
}

func TestDedupeAgreesWithAPlainModel(t *testing.T) {
	const window = 10 * time.Second
	type key struct {
		name    string
		opened  time.Time
		repeats int
	}
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 2))
			maxKeys, names := 1+random.IntN(400), 1+random.IntN(600)
			p := compile(t, rules(fmt.Sprintf(`type = "dedupe", fields = "k", window = "10s", max_keys = %d`, maxKeys)))
			var open []*key // oldest first
			for range 40 {
				var in, want []string
				for range random.IntN(100) {
					name := fmt.Sprintf(`{"k":%d`, random.IntN(names))
					in = append(in, name+"}")
					if i := slices.IndexFunc(open, func(k *key) bool { return k.name == name }); i >= 0 {
						open[i].repeats++
						continue
					}
					if i := slices.IndexFunc(open, func(k *key) bool { return k.repeats == 0 }); i >= 0 && len(open) == maxKeys {
						open = slices.Delete(open, i, i+1)
					}
					if len(open) < maxKeys {
						open = append(open, &key{name, time.Now(), 0})
					}
					want = append(want, name+"}")
				}
				if got := results(p.Run(testkit.Batch(t, in...))); !slices.Equal(got, want) {
					t.Fatalf("seed %d: %s passed, want %s", seed, got, want)
				}

				time.Sleep(time.Duration(random.IntN(3000)) * time.Millisecond)
				for want = nil; len(open) > 0 && time.Since(open[0].opened) >= window; open = open[1:] {
					if open[0].repeats > 0 {
						want = append(want, fmt.Sprintf(`%s,"repeated":%d`, open[0].name, open[0].repeats))
					}
				}
				var pass filter.Pass
				got := results(p.Tick(&pass, filter.Place{}))
				pass.Keep()
				pass.End()
				for i := range got {
					got[i], _, _ = strings.Cut(got[i], `,"@timestamp"`)
				}
				slices.Sort(got)
				slices.Sort(want)
				if !slices.Equal(got, want) {
					t.Fatalf("seed %d: the summaries are %s, want %s", seed, got, want)
				}
			}
		})
	}
}

func TestASummaryHasAValueHashedOnce(t *testing.T) {
	const hash, in = `type = "redact", fields = "user", action = "hash", key = "k"`, `{"user":"ann"}`
	want := strings.Trim(results(compile(t, rules(hash)).Run(testkit.Batch(t, in)))[0], "{}")
	for _, rule := range []string{`type = "aggregate", by = "user", fields = { n = "count" }`, `type = "dedupe", fields = "user"`} {
		p := compile(t, rules(rule, hash))
		p.Run(testkit.Batch(t, in, in))
		if got := flush(p); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%s gave %s, want %s", rule, got, want)
		}
	}
}

func TestARuleLetsGoOfWhatALargeBatchTook(t *testing.T) {
	inUse := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the first only marks what is in pools
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	p := compile(t, rules(`type = "split", field = "k"`, `type = "aggregate", by = "k", max_keys = 1, fields = { n = "count", a = "first(k)", z = "last(k)" }`))
	before := inUse()
	p.Run(testkit.Batch(t, `{"k":[`+members("%d")+`0]}`))
	if held := inUse() - before; held > 8<<20 {
		t.Errorf("one group holds %d MiB", held>>20)
	}
	runtime.KeepAlive(p)
}

func TestOneSummarysSecretIsNotHiddenInTheNext(t *testing.T) {
	p := compile(t, rules(`type = "aggregate", by = "k", fields = { pin = "sum(v)" }`, `type = "redact", fields = "pin"`))
	p.Run(testkit.Batch(t, `{"k":"a","v":73519264}`, `{"k":"order 73519264"}`))
	if got := flush(p); len(got) != 2 || strings.Contains(got[0], "73519264") || !strings.Contains(got[1], "order 73519264") {
		t.Errorf("out came %s", got)
	}
}
