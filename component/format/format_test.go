package format

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/ncruces/go-strftime"

	"github.com/skidway/skidway/component/timestamp"
	"github.com/skidway/skidway/event"
)

func eventOf(text string) event.Event {
	b := event.NewBatch()
	e := b.Add(event.ID{Hi: 1, Lo: 2})
	e.ParseJSON(b.PutString(text))
	return e
}

func TestTemplate(t *testing.T) {
	e := eventOf(`{"@timestamp":"2026-03-04T23:10:11-02:00","a":{"b":7},"text":"x\ny {a}","none":null}`)
	for text, want := range map[string]string{
		"{a.b} {@text}":                 `7 x\ny {a}`,
		"{gone} {gone|x y}{none|}":      "- x y",
		"{@timestamp:%Y.%m.%d %H:%M}":   "2026.03.05 01:10",
		"{text:%Y|undated}":             "undated",
		"{@id}@{@host}":                 "00000000000000010000000000000002@" + Hostname(),
		`{"n":{"b":{a.b}}} {{a} {} end`: `{"n":{"b":7}} {a} {} end`,
	} {
		template, err := ParseTemplate(text)
		if err != nil {
			t.Fatal(err)
		}
		if got := string(template.Append(nil, e, OneLine)); got != want {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
	}
	if _, err := ParseTemplate("a {b"); err == nil {
		t.Error("an unclosed hole was accepted")
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add("{a|b} {@timestamp:%Y} {{")
	e := eventOf(`{"@timestamp":"2026-03-04T23:10:11Z","a":{"b":7}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if template, err := ParseTemplate(text); err == nil && len(template.Append(nil, e, nil)) > 100*len(text) {
			t.Errorf("%q grew out of proportion", text)
		}
	})
}

func TestFormats(t *testing.T) {
	full, bare := eventOf(`{"message":"a\r\nb","full_message":"f","pipeline_output":""}`), eventOf(`{"n":[1]}`)
	for _, c := range []struct {
		name    string
		oneLine bool
		e       event.Event
		want    string
	}{
		{JSON, true, bare, `{"n":[1]}`},
		{Pretty, true, bare, "{\n  \"n\": [\n    1\n  ]\n}"},
		{Message, true, full, `a\r\nb`},
		{Message, false, full, "a\r\nb"},
		{Message, true, bare, `{"n":[1]}`},
		{Message, true, eventOf(`{"message":null,"n":1}`), `{"message":null,"n":1}`},
		{FullMessage, true, full, "f"},
		{FullMessage, true, bare, "skipped"},
		{PipelineOutput, true, full, "skipped"},
	} {
		f, got := Options{Name: c.name, OneLine: c.oneLine}.Formatter(), "skipped"
		if f.Skips == nil || !f.Skips(c.e) {
			got = string(f.Append([]byte(">"), c.e)[1:])
		}
		if got != c.want {
			t.Errorf("%s of %s is %q, want %q", c.name, c.e, got, c.want)
		}
	}
}

func TestAPayloadsTemplateCanHoldTheWholeEvent(t *testing.T) {
	template, err := ParseTemplate(`{n} {@json} {[@json]}`)
	if err != nil {
		t.Fatal(err)
	}
	e := eventOf(`{"n":1.10,"@json":"a\nb","@metadata":{"k":1}}`)
	got := Options{Name: Templated, Template: template, OneLine: true}.Formatter().Append(nil, e)
	if want := `1.10 {"n":1.10,"@json":"a\nb"} a\nb`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzPrettyIsTheStandardIndentation(f *testing.F) {
	f.Add(`{"a\\":"\",:{\\","b":[{},[],[1,{"c":null}],""],"":{}}`)
	f.Add(`{}`)
	f.Fuzz(func(t *testing.T, text string) {
		e, want := eventOf(text), bytes.NewBufferString(">")
		err := json.Indent(want, e.AppendJSON(nil), "", "  ")
		if got := indent(e.AppendJSON([]byte(">")), 1); err != nil || string(got) != want.String() {
			t.Errorf("got %s, want %s (%v)", got, want, err)
		}
	})
}

func FuzzLayoutAgreesWithStrftime(f *testing.F) {
	for _, value := range []string{"2026-03-04T23:10:11.25Z", "2026-03-04T23:10:11-02:00", "2026-03-04T3:10:11.5Z", "2026-02-30T23:10:11Z", "0001-03-04T23:10:11Z"} {
		f.Add("%Y.%m.%d %H:%M:%S (%F %T %y)", value)
		f.Add("%b %%d %-d %", value)
	}
	f.Fuzz(func(t *testing.T, written, value string) {
		at, valid := timestamp.Parse([]byte(value))
		if got, ok := newLayout(written).append(nil, []byte(value)); ok != valid || ok && string(got) != strftime.Format(written, at.UTC()) {
			t.Errorf("%q of %q is %q", written, value, got)
		}
	})
}
