package opensearch

import (
	"testing"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
)

// typicalAction returns a function that encodes one parsed access log line.
func typicalAction(t testing.TB) func() {
	index, err := format.ParseTemplate("logs-{method}-{@timestamp:%Y.%m.%d}")
	testkit.Must(t, err)
	c := newEncoder(&options{Index: *index, DottedKeys: "replace"})
	e := testkit.Batch(t, `{"client":"192.0.2.1","method":"GET","path":"/a/b.png","protocol":"HTTP/1.1","status":200,"bytes":2030,`+
		`"agent":"Mozilla/5.0 (X11; Linux x86_64)","labels":{"app.name":"web"},"@timestamp":"2026-03-04T09:10:11.25Z","@source":"file://web1/access.log"}`).At(0)
	c.documents.Start(e.Batch())
	var body []byte
	return func() { body = c.appendAction(body[:0], e) }
}

func TestNothingIsAllocatedPerEvent(t *testing.T) {
	if n := testing.AllocsPerRun(100, typicalAction(t)); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkEncode(b *testing.B) {
	for encode := typicalAction(b); b.Loop(); {
		encode()
	}
}

// marks counts how often each of two events is settled.
type marks struct {
	component.Delivery
	batch *event.Batch
	count [2]int
}

func (m *marks) Len() int               { return len(m.count) }
func (m *marks) Batch() *event.Batch    { return m.batch }
func (m *marks) Accept(from, _ int)     { m.count[from]++ }
func (m *marks) Refuse(i int, _ string) { m.count[i]++ }

func FuzzSettle(f *testing.F) {
	f.Add([]byte(`{"errors":true,"items":[{"create":{"status":409}},{"create":{"status":400,"error":{"type":"a","caused_by":{}}}}]}`))
	f.Add([]byte(`{"errors":true,"items":[null,{"index":{}}]}`))
	f.Fuzz(func(t *testing.T, reply []byte) {
		m := marks{batch: testkit.Batch(t, "{}", "{}")}
		if err := settle(reply, &m, new(format.Template)); m.count[0] > 1 || m.count[1] > 1 || err != nil && m.count == [2]int{1, 1} {
			t.Errorf("marks %v with %v", m.count, err)
		}
	})
}
