package otlp

import (
	"slices"
	"testing"

	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	"google.golang.org/protobuf/proto"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/observe"
	"github.com/skidway/skidway/internal/testkit"
	"github.com/skidway/skidway/nodes/component"
	"github.com/skidway/skidway/nodes/internal/web"
)

const typical = `{"message":"hi","@timestamp":"2026-03-04T09:10:11.25Z","level":"WARN","n":1.5,"trace_id":"5b8efff798038103d269b633813fc60c",` +
	`"attributes":{"a":[1,{"b":null}]},"resource":{"service.name":"x"},"scope":{"name":"s","attributes":{}}}`

var records = &component.Records{MaxEventSize: 1 << 20, Report: observe.Discard()}

func newEvents() *web.Events { return &web.Events{Builder: records.NewBuilder("otlp://test")} }

func encodeAll(b *event.Batch) []byte { return new(encoder).appendRequest(nil, b, 0, b.Len()) }

func TestNothingIsAllocatedPerEvent(t *testing.T) {
	const count = 1000
	b := testkit.Batch(t, slices.Repeat([]string{typical}, count)...)
	var enc encoder
	var request []byte
	encoding := testing.AllocsPerRun(5, func() { request = enc.appendRequest(request[:0], b, 0, count) })
	decoding := testing.AllocsPerRun(5, func() {
		events := newEvents()
		testkit.Must(t, decode(request, events))
		events.Take().Release()
	})
	if encoding > count/10 || decoding > count/10 {
		t.Errorf("%v and %v allocations for %d events", encoding, decoding, count)
	}
}

// wantSound checks that b is valid, and makes a request that the official
// message types and the input both take.
func wantSound(t *testing.T, b *event.Batch) {
	request, again := encodeAll(b), newEvents()
	testkit.Must(t, proto.Unmarshal(request, new(logs.LogsData)))
	if err := decode(request, again); !b.Valid() || err == nil && again.Batch().Len() != b.Len() {
		t.Errorf("%q became %q", testkit.JSON(b), testkit.JSON(again.Batch()))
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encodeAll(testkit.Batch(f, typical, `{"body":{"$bytes":"aGk="},"resource_info":{"entity_refs":[{"id_keys":["a"]}]}}`)))
	f.Add([]byte(`{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"spanId":"00","body":{"arrayValue":{"values":[{"intValue":"1"},{"bytesValue":"aGk"}]}}}]}]}]}`))
	f.Add([]byte(typical))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, read := range []web.Decode{decode, decodeJSON} {
			if events := newEvents(); read(body, events) == nil {
				wantSound(t, events.Batch())
			}
		}
		if b := event.NewBatch(); b.Add(event.ID{}).ParseJSON(b.Put(event.String, body)) {
			wantSound(t, b)
		}
	})
}
