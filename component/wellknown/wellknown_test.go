package wellknown

import (
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
)

func eventOf(t *testing.T, object string) event.Event { return testkit.Batch(t, object).At(0) }

func TestSeverityIsReadFromEachProtocolsField(t *testing.T) {
	for want, objects := range map[Severity][]string{
		Error: {
			`{"severity_number":17}`, `{"level":3}`, `{"level":"3"}`, `{"log":{"level":"error"}}`, `{"log.level":"ERROR "}`, `{"level":50}`,
			`{"severity":"own word","severity_number":17}`, `{"severity":"ERROR3"}`, `{"level":"ERROR+2"}`, `{"PRIORITY":"3"}`,
			`{"severity":"err","level":"info"}`, `{"level":400,"level_name":"ERROR"}`, `{"log":{"syslog":{"severity":{"code":3}}}}`,
			`{"level":40,"levelname":"ERROR"}`, `{"LogLevel":"Error"}`, `{"@l":"Error"}`, `{"lvl":"eror"}`, `{"log_level":"ERROR"}`, `{"severity_text":"ERROR"}`,
		},
		Emergency: {`{"level":0}`, `{"severity":"emerg","severity_number":21}`},
		Fatal:     {`{"severity_number":21}`, `{"level":60}`},
		0:         {`{}`, `{"level":8}`, `{"level":-1}`, `{"level":3.5}`, `{"level":"E2"}`, `{"severity_number":0}`, `{"severity":["err"]}`, `{"level":""}`, `{"cef_severity":"3"}`},
	} {
		for _, object := range objects {
			if got := SeverityOf(eventOf(t, object)); got != want {
				t.Errorf("%s is %q, want %q", object, got.Name(), want.Name())
			}
		}
	}
}

func TestSeverityConditionsGoByMeaning(t *testing.T) {
	warning, none := eventOf(t, `{"level":4}`), eventOf(t, `{}`)
	for value, want := range map[string]bool{"WARN": true, "error": false, ">=warning": true, ">warning": false, "<error": true, "<=info": false} {
		if test := SeverityTest(value); test(warning) != want || test(none) {
			t.Errorf("severity:%s is %v of a warning, and %v of no severity", value, test(warning), test(none))
		}
	}
	for _, value := range []string{"high", "3", ">3", "err*", `"err"`, "=err", "=>err", ""} {
		if SeverityTest(value) != nil {
			t.Errorf("severity:%s was taken for a name", value)
		}
	}
}

func TestHostIsTheOrigins(t *testing.T) {
	host := NewField("host")
	for _, object := range []string{
		`{"host":"a","hostname":"b"}`, `{"host":{"hostname":"b","name":"a"}}`, `{"host":{"hostname":"a"}}`, `{"host.name":"a"}`,
		`{"resource":{"host.name":"a"}}`, `{"host":null,"hostname":"a"}`, `{"_HOSTNAME":"a"}`, `{"dvchost":"a"}`, `{"beat":{"hostname":"a"}}`,
	} {
		e := eventOf(t, object)
		if _, text, _ := host.Get(e); string(Host(e)) != "a" || string(text) != "a" {
			t.Errorf("%s comes from %q, and {host} is %q", object, Host(e), text)
		}
	}
}

func TestAHeaderNamesTheMachineThatReadTheFile(t *testing.T) {
	for object, want := range map[string]string{
		`{"@source":"file://web1/var/log/a"}`: "web1", `{"@source":"stdin://web1/"}`: "web1", `{"@source":"file://web1/a","host":"h"}`: "h",
		`{"@source":"file:///a"}`: "", `{"@source":"kafka://logs/0"}`: "", `{}`: "",
	} {
		if got := OriginHost(eventOf(t, object)); string(got) != want {
			t.Errorf("%s comes from %q, want %q", object, got, want)
		}
	}
}

func TestSummaryOfAnEventWithoutAMessage(t *testing.T) {
	for object, want := range map[string]string{
		`{"method":"GET","path":"/a","protocol":"HTTP/1.1","status":200,"forwarded_for":"-"}`: "GET /a HTTP/1.1 200",
		`{"http":{"request":{"method":"GET"}},"url":{"original":"/a"}}`:                       "GET /a",
		`{"msg":"done","method":"GET","path":"/a"}`:                                           "done",
		`{"request":"junk"}`: "junk",
		`{"path":"/a"}`:      "",
	} {
		if got := string(AppendSummary(nil, eventOf(t, object))); got != want {
			t.Errorf("%s gave %q", object, got)
		}
	}
}

func TestJSONLeavesOutMetadataAlone(t *testing.T) {
	for object, want := range map[string]string{
		`{"@metadata":{"a":1}}`: `{}`,
		`{"@metadata":1,"metadata":2,"@metadata.x":3,"@metadatas":{"@metadata":4}}`: `{"metadata":2,"@metadatas":{"@metadata":4}}`,
	} {
		if got := string(AppendJSON(nil, eventOf(t, object))); got != want {
			t.Errorf("%s gave %s", object, got)
		}
	}
}

func TestAnEventKeepsATimeThroughChanges(t *testing.T) {
	e := eventOf(t, `{"@timestamp":"2026-03-04T09:10:11Z"}`)
	set := func(text string) func() { return func() { e.Set(event.Timestamp, e.Batch().PutString(text)) } }
	for _, step := range []struct {
		change func()
		want   string
	}{
		{set("yesterday"), `{"@timestamp":"2026-03-04T09:10:11Z","_@timestamp":"yesterday","tags":["_timestamp_failure"]}`},
		{set("2026-03-05 09:00:00"), `{"@timestamp":"2026-03-05T00:00:00Z","@metadata":{"original_timestamp":"2026-03-05 09:00:00"}}`},
		{func() { e.Truncate(0) }, `{"@metadata":{"removed_timestamp":"2026-03-05T00:00:00Z"}}`},
		{func() { e.Truncate(0) }, `{"@metadata":{"removed_timestamp":"2026-03-05T00:00:00Z"}}`},
		{set("2026-03-06T00:00:00+01:00"), `{"@timestamp":"2026-03-06T00:00:00+01:00"}`},
	} {
		before := TimeValue(e)
		step.change()
		KeepTime(e, before, time.FixedZone("", 9*3600))
		if _, ok := Time(e); !ok || e.String() != step.want {
			t.Fatalf("got %s, want %s", e, step.want)
		}
	}
}

func TestReadingAllocatesNothing(t *testing.T) {
	e := eventOf(t, `{"@timestamp":"2026-03-04T09:10:11+05:30","log":{"level":"Information"},"resource":{"host.name":"a","service.name":"b"},"@metadata":{}}`)
	room := make([]byte, 0, 512)
	if n := testing.AllocsPerRun(10, func() {
		Time(e)
		SeverityOf(e)
		Host(e)
		App(e)
		AppendSummary(AppendJSON(room, e), e)
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
