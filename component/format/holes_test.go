package format

import (
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

func TestHolesTakeEveryName(t *testing.T) {
	e := eventOf(`{"a":{"b":[7,8]},"a.b":"flat","x|y}":1,"@metadata":{"index":"i"},"host":{"name":"web1"},"level":3,"ms":1772615411123}`)
	for text, want := range map[string]string{
		"{[a][b][1]} {[a.b]} {[x|y}]} {[gone]|none}":  "8 flat 1 none",
		"{@metadata.index} {[@metadata][index]}":      "i i",
		"{host} {severity} {ms:%F %T} {[ms]:%b}":      "web1 err 2026-03-04 09:10:11 Mar",
		`{["x"]} {[]} {level}{%}{level} 5%{ {level}%`: `{["x"]} {[]} 3%3 5%{ 3%`,
	} {
		template, err := ParseTemplate(text)
		testkit.Must(t, err)
		if got := string(template.Append(nil, e, nil)); got != want {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
	}
}

func TestLogstashSyntaxIsRefusedWithTheRemedy(t *testing.T) {
	for text, remedy := range map[string]string{
		"%{message}":               "write `{message}`",
		"a {b} %{[host][name]}":    "write `{[host][name]}`",
		"logs-%{+YYYY.MM.dd}":      "write `{@timestamp:%Y.%m.%d}`",
		"logs-%{{yyyy-MM-dd_HH}}":  "write `{@timestamp:%Y-%m-%d_%H}`",
		"logs-{+YYYY.MM.dd}":       "write `{@timestamp:%Y.%m.%d}`",
		"{@timestamp:YYYY.MM.dd}":  "write `{@timestamp:%Y.%m.%d}`",
		"{[a][at]:dd.MM.yyyy}":     "write `{[a][at]:%d.%m.%Y}`",
		"{@timestamp:2006-01-02}":  "layout begins with %",
		"{@timestamp:%Y.%M.%d}":    "the month is %m",
		"%{[@metadata][beat]}-app": "write `{[@metadata][beat]}`",
	} {
		if _, err := ParseTemplate(text); err == nil || !strings.Contains(err.Error(), remedy) {
			t.Errorf("%s: got %v, want %s", text, err, remedy)
		}
	}
}

func TestWholeEventsLeaveOutMetadataUnlessAsked(t *testing.T) {
	b := testkit.Batch(t, `{"@metadata":{"a":"scratch"},"n":1}`, `{"n":2}`)
	for _, name := range []string{JSON, Pretty, Message} {
		for _, metadata := range []bool{false, true} {
			lines, ends := Options{Name: name, Metadata: metadata}.Formatter().AppendLines(nil, nil, b)
			if strings.Contains(string(lines), "scratch") != metadata || strings.Count(string(lines), `"n"`) != 2 || ends[1] != len(lines) {
				t.Errorf("%s with metadata = %v gave %s", name, metadata, lines)
			}
		}
	}
}
