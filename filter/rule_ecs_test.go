package filter_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
)

func TestECSNamesForWhatParsersGive(t *testing.T) {
	for _, c := range []struct {
		parser, line string
		want         map[string]string
	}{
		{"access", `192.0.2.1 - ann [04/Mar/2026:09:10:11 +0000] "GET /a?b HTTP/1.1" 503 12 "http://r/" "curl/8"`, map[string]string{
			"source.address": `"192.0.2.1"`, "user": `{"name":"ann"}`, "url.original": `"/a?b"`, "user_agent.original": `"curl/8"`,
			"http": `{"request":{"method":"GET","referrer":"http://r/"},"version":"1.1","response":{"status_code":503,"body":{"bytes":12}}}`,
		}},
		{"syslog", `<35>1 2026-03-04T09:10:11Z web1 su 7 ID47 [t@1 a="x"] hi`, map[string]string{
			"host": `{"name":"web1"}`, "process": `{"name":"su","pid":7}`, "log.level": `"err"`, "message": `"hi"`,
			"log.syslog": `{"facility":{"name":"auth"},"msgid":"ID47","structured_data":{"t@1":{"a":"x"}},"severity":{"code":3}}`,
		}},
		{"cef", `<14>Mar  4 09:10:11 fw1 CEF:0|V|P|1|100|Blocked|7|src=192.0.2.1 spt=80 dst=nowhere app=HTTP msg=no`, map[string]string{
			"observer": `{"vendor":"V","product":"P","version":"1"}`, "event": `{"code":"100","severity":7}`, "cef": `{"version":"0","name":"Blocked"}`,
			"source": `{"ip":"192.0.2.1","port":80}`, "dst": `"nowhere"`, "app": `"HTTP"`, "host.name": `"fw1"`, "log.level": `"info"`,
			"log.syslog.facility.name": `"user"`, "message": `"no"`,
		}},
	} {
		b := event.NewBatch()
		b.Add(event.ID{}).Set(event.Message, b.PutString(c.line))
		compile(t, rules(`type="parse", move=true, parser="`+c.parser+`"`, `type="ecs"`)).Run(b)
		e, expected := b.At(0), map[string]bool{"@timestamp": true}
		for name, want := range c.want {
			field := event.NewRef(name)
			expected[field.Name().String()] = true
			if kind, got, _ := field.Get(e); string(event.AppendJSONValue(nil, kind, got)) != want {
				t.Errorf("%s is %s, want %s", name, got, want)
			}
		}
		for _, f := range e.Fields() {
			if name := string(b.KeyName(f.Key)); !expected[name] {
				t.Errorf("%s is left in %s", name, e)
			}
		}
	}
}

func TestECSKeepsMeaningAndReplacesNothing(t *testing.T) {
	const beat = `{"host":{"name":"b"},"agent":{"type":"filebeat"},"log":{"level":"warn"},"level":"x"}`
	for in, want := range map[string]string{
		`{"host":"g","level":3}`: `{"log":{"level":"err"},"event":{"severity":3},"host":{"name":"g"}}`,
		`{"severity":"Custom","severity_number":17,"trace_id":"ab","resource":{"host.name":"o"}}`: `{"severity":"Custom","resource":{"host.name":"o"},` +
			`"event":{"severity":17},"log":{"level":"err"},"trace":{"id":"ab"},"host":{"name":"o"}}`,
		`{"pod":"p","namespace":"n","container":"c"}`:              `{"orchestrator":{"resource":{"name":"p"},"namespace":"n"},"container":{"name":"c"}}`,
		`{"@source":"file://web1/var/a.log"}`:                      `{"@source":"file://web1/var/a.log","log":{"file":{"path":"/var/a.log"}},"host":{"name":"web1"}}`,
		`{"path":"/tmp","status":"ok","name":"job","level":99}`:    `{"path":"/tmp","status":"ok","name":"job","level":99}`,
		`{"event":"login","host":"a","host.name":"b","user":"an"}`: `{"host.name":"b","user":{"name":"an"},"labels":{"event":"login","host":"a"}}`,
		`{"observed_timestamp":"2026-03-04T09:10:11Z"}`:            `{"event":{"created":"2026-03-04T09:10:11Z"}}`,
		`{"observed_timestamp":"soon"}`:                            `{"observed_timestamp":"soon"}`,
		`{"@source":"udp://192.0.2.1:514"}`:                        `{"@source":"udp://192.0.2.1:514","log":{"source":{"address":"192.0.2.1:514"}}}`,
		beat:                                                       beat,
	} {
		b, before, p := testkit.Batch(t, in), testkit.Batch(t, in).At(0), compile(t, rules(`type="ecs"`))
		for range 2 { // a second pass changes nothing
			p.Run(b)
			var got, wanted any
			testkit.Must(t, errors.Join(json.Unmarshal(b.At(0).AppendJSON(nil), &got), json.Unmarshal([]byte(want), &wanted)))
			if !reflect.DeepEqual(got, wanted) || wellknown.SeverityOf(b.At(0)) != wellknown.SeverityOf(before) {
				t.Errorf("%s\n got %s\nwant %s", in, b.At(0), want)
			}
		}
	}
	play(t, []scenario{{"except", rules(`type="ecs", except="host"`), `{"host":"a","user":"b"}`, out(`{"host":"a","user":{"name":"b"}}`)}})
}
