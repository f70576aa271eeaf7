package otlp

import (
	"slices"
	"strings"
	"testing"

	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	"google.golang.org/protobuf/proto"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/web"
	"github.com/skidway/skidway/event"
)

const typical = `{"message":"hi","@timestamp":"2026-03-04T09:10:11.25Z","level":"WARN","n":1.5,"trace_id":"5b8efff798038103d269b633813fc60c",` +
	`"attributes":{"a":[1,{"b":null}]},"resource":{"service.name":"x"},"scope":{"name":"s","attributes":{}}}`

var records = &component.Records{MaxEventSize: 200, Report: observe.Discard()}

// decodeAll returns all of a body's events in one batch.
func decodeAll(read web.Decode, body []byte) (*event.Batch, error) {
	all := event.NewBatch()
	events := &web.Events{Builder: records.NewBuilder("otlp://test"), Submit: func(b *event.Batch) error {
		all.AddAll(b)
		b.Release()
		return nil
	}}
	if err := read(body, events); err != nil {
		return all, err
	}
	return all, events.Submit(events.Take())
}

func encodeAll(b *event.Batch) []byte { return new(encoder).appendRequest(nil, b, 0, b.Len()) }

func TestWhatIsTooLongIsCutAndTagged(t *testing.T) {
	long := strings.Repeat("\\u0001", 1<<20)
	b, err := decodeAll(decode, encodeAll(testkit.Batch(t, `{"attributes":{"a":"`+long+`"}}`, `{"resource":{"a":["`+long+`"]}}`)))
	testkit.Must(t, err)
	for _, text := range testkit.JSON(b) {
		if !strings.Contains(text, event.TagTruncated) || !strings.Contains(text, `:"{\"a\":`) || b.Size() > 1<<20 {
			t.Errorf("%.500s, in %d bytes", text, b.Size())
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	const access = `{"client":"10.1.2.3","method":"GET","path":"/api/items/9e3779b1?page=3","protocol":"HTTP/1.1","status":200,"bytes":5120,` +
		`"agent":"Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0","@timestamp":"2026-03-04T09:10:11Z","@source":"file://web1/var/log/access.log"}`
	request := encodeAll(testkit.Batch(b, slices.Repeat([]string{access}, 512)...))
	input := &component.Records{MaxEventSize: 1 << 20}
	events := &web.Events{Builder: input.NewBuilder("otlp://test"), Submit: func(b *event.Batch) error { b.Release(); return nil }}
	for b.Loop() {
		testkit.Must(b, decode(request, events))
		events.Take().Release()
	}
}

func TestNothingIsAllocatedPerEvent(t *testing.T) {
	const count = 1000
	b := testkit.Batch(t, slices.Repeat([]string{typical}, count)...)
	var enc encoder
	var request []byte
	encoding := testing.AllocsPerRun(5, func() { request = enc.appendRequest(request[:0], b, 0, count) })
	decoding := testing.AllocsPerRun(5, func() {
		all, err := decodeAll(decode, request)
		testkit.Must(t, err)
		all.Release()
	})
	if encoding > count/10 || decoding > count/10 {
		t.Errorf("%v and %v allocations for %d events", encoding, decoding, count)
	}
}

// wantSound checks that b is valid, and makes a request that the official
// message types and the input both take.
func wantSound(t *testing.T, b *event.Batch) {
	request := encodeAll(b)
	testkit.Must(t, proto.Unmarshal(request, new(logs.LogsData)))
	if again, err := decodeAll(decode, request); !b.Valid() || err == nil && again.Len() != b.Len() {
		t.Errorf("%q became %q", testkit.JSON(b), testkit.JSON(again))
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encodeAll(testkit.Batch(f, typical, `{"body":{"$bytes":"aGk="},"resource_info":{"entity_refs":[{"id_keys":["a"]}]}}`)))
	f.Add([]byte(`{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"spanId":"00","body":{"arrayValue":{"values":[{"intValue":"1"},{"bytesValue":"aGk"}]}}}]}]}]}`))
	f.Add([]byte(typical))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, read := range []web.Decode{decode, decodeJSON} {
			if b, err := decodeAll(read, body); err == nil {
				wantSound(t, b)
			}
		}
		if _, err := decodeAll(decode, body); err != nil && check(body) == nil {
			t.Errorf("passed the check, and then: %v", err)
		}
		if b := event.NewBatch(); b.Add(event.ID{}).ParseJSON(b.Put(event.String, body)) {
			wantSound(t, b)
		}
	})
}
