package parse

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
)

// fails is what result gives for a record that does not parse.
const fails = "fails"

func clockAt(t testing.TB, zone, now string) clock {
	location, err := time.LoadLocation(zone)
	testkit.Must(t, err)
	instant, err := time.Parse(time.RFC3339, now)
	testkit.Must(t, err)
	return clock{Zone: location, Now: func() time.Time { return instant }}
}

func yearsEnd(t testing.TB) clock { return clockAt(t, "UTC", "2026-12-20T00:00:00Z") }

func libraryOf(t testing.TB, toml string) *Library {
	table, err := option.ParseTOML("t.toml", []byte(toml))
	testkit.Must(t, err)
	return NewLibrary(table, Types)
}

// parserOf builds a type of parser with options, at the end of 2026 in UTC.
func parserOf(t testing.TB, kind string, options ...string) component.Parser {
	t.Helper()
	p, err := libraryOf(t, "[p]\ntype = '"+kind+"'\n"+strings.Join(options, "\n")).build("p", yearsEnd(t))
	testkit.Must(t, err)
	return p
}

func newEvent(text string) (event.Event, event.Value) {
	b := event.NewBatch()
	return b.Add(event.ID{}), b.PutString(text)
}

// result returns the event that p makes of text, and checks what holds for
// every parser and text.
func result(t testing.TB, p component.Parser, text string) string {
	t.Helper()
	e, v := newEvent(text)
	b := e.Batch()
	defer b.Release()
	ok := p.Parse(e, v)
	got := e.String()
	if !ok && got != "{}" || !json.Valid([]byte(got)) || !b.Valid() || string(b.Bytes(v)) != text {
		t.Fatalf("%q: parsed %v, and left %s", text, ok, got)
	}
	e.Dedupe()
	if e.String() != got {
		t.Fatalf("%q: repeated keys in %s", text, got)
	}
	if p.Parse(e, v) != ok || len(e.String()) != len(got) && !strings.Contains(got, `"message"`) {
		t.Fatalf("%q: a second parse turned %s into %s", text, got, e)
	}
	if !ok {
		return fails
	}
	return got
}

// examples holds records, each followed by its result.
type examples []string

func (all examples) check(t *testing.T, p component.Parser) {
	t.Helper()
	for i := 0; i < len(all); i += 2 {
		if got := result(t, p, all[i]); got != all[i+1] {
			t.Errorf("%s\n got %s\nwant %s", all[i], got, all[i+1])
		}
		for end := range len(all[i]) { // a record may be cut anywhere
			result(t, p, all[i][:end])
		}
	}
}

func (all examples) fuzz(f *testing.F, p component.Parser) {
	for i := 0; i < len(all); i += 2 {
		f.Add(all[i])
	}
	f.Fuzz(func(t *testing.T, text string) { result(t, p, text) })
}

func fieldsOf(t testing.TB, object string) (fields map[string]any) {
	t.Helper()
	testkit.Must(t, json.Unmarshal([]byte(object), &fields))
	return fields
}

func sampleLines(t testing.TB, name string) []string {
	data, err := os.ReadFile(testkit.Sample(t, name))
	testkit.Must(t, err)
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
}
