package fluent

import (
	"strings"
	"testing"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/event"
)

// eventOf returns the event of a time and a record in MessagePack.
func eventOf(when, record string) event.Event {
	m := eventMaker{Builder: (&component.Records{MaxEventSize: 1 << 10, Report: observe.Discard()}).NewBuilder("")}
	m.addEntry(event.ID{}, []byte("t"), []byte("\x92"+when+record))
	e := m.Take().At(0)
	e.Delete(event.Source)
	tagField.Delete(e)
	return e
}

func TestValuesThatJSONLacksAreKept(t *testing.T) {
	for record, want := range map[string]string{
		"\x81\xa1a\xca\x3d\xcc\xcc\xcd":                                          `{"a":0.1}`,
		"\x81\xa1a\xcb\x3e\x11\x2e\x0b\xe8\x26\xd6\x95":                          `{"a":1e-09}`,
		"\x81\xa1a\xd7\x00\x69\xa7\xf6\xf3\x00\x00\x00\x05":                      `{"a":"2026-03-04T09:10:11.000000005Z"}`,
		"\x81\xa1a\xd5\x07hi":                                                    `{"a":"aGk="}`,
		"\x82\x07\xa1x\xc3\xa1y":                                                 `{"7":"x","true":"y"}`,
		"\x81\xa1a\x83\x07\x01\xc0\x02\x91\x01\x03":                              `{"a":{"7":1,"null":2,"kQE=":3}}`,
		"\x81\xa1a\x82\xa1k\x01\xa1k\x02":                                        `{"a":{"k":2}}`,
		"\x81\xa1a\xde\x00\x02\xa1j\x01\xa1k\x02":                                `{"a":{"j":1,"k":2}}`,
		"\x82\xa1a\xdc\x04\x00" + strings.Repeat("\x01", 1024) + "\xa1b\xa4kept": `{"a":"[` + strings.Repeat("1,", 511) + `1","b":"kept","tags":["_truncated"]}`,
	} {
		e := eventOf("\x01", record)
		e.Delete(event.Timestamp)
		if got := e.String(); got != want {
			t.Errorf("%.40q\n got %s\nwant %s", record, got, want)
		}
	}
}

func TestTimesInOtherFormsAreRead(t *testing.T) {
	for when, want := range map[string]string{
		"\xcb\x41\xda\x69\xfd\xbc\xe0\x00\x00": "2026-03-04T09:10:11.5",
		"\xcf\x00\x00\x01\x9c\xb8\x1c\xa7\x2c": "2026-03-04T09:10:11.5",
		"\xb42026-03-04T09:10:11Z":             "2026-03-04T09:10:11Z",
	} {
		if got := string(eventOf(when, "\x80").Text(event.Timestamp)); !strings.HasPrefix(got, want) {
			t.Errorf("%q became %s, want %s", when, got, want)
		}
	}
	for _, when := range []string{"\xc0", "\x00"} {
		if e := eventOf(when, "\x80"); len(e.Fields()) != 1 || strings.HasPrefix(string(e.Text(event.Timestamp)), "1970") {
			t.Errorf("%q is not the time of arrival: %s", when, e)
		}
	}
}

func TestMessagesOfAnotherShapeAreRefused(t *testing.T) {
	for name, message := range map[string]string{"a tag alone": "\x91\xa1t", "a number for a tag": "\x93\x01\x01\x80", "a map for entries": "\x92\xa1t\x80"} {
		if _, err := parseChunk([]byte(message)); err == nil {
			t.Errorf("%s was taken", name)
		}
	}
	if _, valid := (&scanner{values: 1}).scan([]byte("\x92\xa1t\xc1")); valid {
		t.Error("the byte that MessagePack never uses was taken")
	}
}

func TestWhatNestsTooDeepIsCutAndItsNeighbourKept(t *testing.T) {
	e := eventOf("\x01", "\x82\xa1a"+strings.Repeat("\x91", 2*event.MaxDepth)+"\x01\xa1b\xa4kept")
	if got := e.String(); !strings.Contains(got, "[null]") || !strings.HasSuffix(got, `]],"b":"kept","tags":["_truncated"]}`) {
		t.Errorf("got %s", got)
	}
}
