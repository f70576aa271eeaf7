package syslog

import (
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/parse"
)

func testHeader(bom bool) *header {
	h := newHeader(&MessageOptions{Facility: "user", Severity: "notice", BOM: bom})
	h.host = []byte("here")
	return h
}

func TestHeaderKeepsToRFC5424(t *testing.T) {
	long := strings.Repeat("x", 300)
	for object, want := range map[string]string{
		`{}`: "<13>1 - here - - - - é",
		`{"@timestamp":"2026-03-04T09:10:11.123456789Z","facility":"local7","severity":"ERROR","host":"web1","app":"cron","pid":7,"msgid":"ID"}`: "<187>1 2026-03-04T09:10:11.123456Z web1 cron 7 ID - é",
		`{"@timestamp":"2026-03-04T09:10:11+01:00","facility":4,"severity":"0"}`:                                                                 "<32>1 2026-03-04T09:10:11+01:00 here - - - - é",
		`{"@timestamp":"yesterday","facility":24,"severity":"loud","host":{"name":"a"},"app":"a b\né","pid":null,"msgid":"","sd":"text"}`:        "<13>1 - a a_b___ - - - é",
		`{"log":{"level":"err","syslog":{"facility":{"name":"auth"},"msgid":"ID"}},"process":{"name":"sshd","pid":7}}`:                           "<35>1 - here sshd 7 ID - é",
		`{"host":"` + long + `","app":"` + long + `","pid":"` + long + `","msgid":"` + long + `","sd":{"` + long + `":{}}}`:                      "<13>1 - " + long[:255] + " " + long[:48] + " " + long[:128] + " " + long[:32] + " [" + long[:32] + "] é",
		`{"sd":{"t@1":{"a":"x]\"\\y","b":["",2],"c =]":true},"u":[{"a":"1"},{"a":"2"}],"v":3}}`:                                                  `<13>1 - here - - - [t@1 a="x\]\"\\y" b="" b="2" c___="true"][u a="1" a="2"][v value="3"] é`,
	} {
		if got := string(testHeader(false).appendMessage(nil, testkit.Batch(t, object).At(0), []byte("é"))); got != want {
			t.Errorf("%s:\n got %s\nwant %s", object, got, want)
		}
	}
}

func TestBOMMarksOnlyUTF8ThatIsNotASCII(t *testing.T) {
	for msg, want := range map[string]string{"plain": " plain", "é": " \ufeffé", "\ufeffé": " \ufeffé", "é\xff": " é\xff", "": ""} {
		if got := string(testHeader(true).appendMessage(nil, testkit.Batch(t, `{}`).At(0), []byte(msg))); got != "<13>1 - here - - - -"+want {
			t.Errorf("%q: got %q", msg, got)
		}
	}
}

func TestHeaderAllocatesNothing(t *testing.T) {
	e := testkit.Batch(t, `{"@timestamp":"2026-03-04T09:10:11.250Z","severity":"info","app":"a","sd":{"t@1":{"a":"b"}}}`).At(0)
	h, buffer := testHeader(false), make([]byte, 0, 200)
	if n := testing.AllocsPerRun(10, func() { h.appendMessage(buffer, e, nil) }); n != 0 {
		t.Fatalf("%v allocations", n)
	}
}

// Whatever the fields hold, a receiver finds MSG where it was put.
func FuzzHeader(f *testing.F) {
	f.Add(`{"@timestamp":"2026-03-04T09:10:11Z","host":"a b","sd":{"":{"":"\\"},"a":[1,{"b":{"c":"]"}}]}}`)
	f.Fuzz(func(t *testing.T, object string) {
		b := event.NewBatch()
		if !b.Add(event.ID{}).ParseJSON(b.PutString(object)) {
			return
		}
		line := testHeader(false).appendMessage(nil, b.At(0), []byte("the message"))
		if msg := parse.NewSyslog(time.UTC).Header(b.Add(event.ID{}), b.Put(event.String, line)); string(b.Bytes(msg)) != "the message" {
			t.Fatalf("MSG of %q is %q", line, b.Bytes(msg))
		}
	})
}
