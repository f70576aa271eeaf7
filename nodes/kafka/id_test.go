package kafka

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/skidway/skidway/event"
)

func TestDifferentRecordsNeverShareAnID(t *testing.T) {
	topic, at, carried := [16]byte{1}, time.UnixMilli(1700000000000), event.NewID()
	headers := []kgo.RecordHeader{{Key: idHeader, Value: carried.Append(nil)}, {Key: sumHeader, Value: appendSum(nil, []byte("sent"))}}
	seen := map[event.ID]string{}
	var reused identifier
	for name, c := range map[string]struct {
		topic  [16]byte
		record kgo.Record
	}{
		"first":                {topic, kgo.Record{Timestamp: at}},
		"next offset":          {topic, kgo.Record{Timestamp: at, Offset: 1}},
		"next run":             {topic, kgo.Record{Timestamp: at, Offset: 1 << runBits}},
		"other partition":      {topic, kgo.Record{Timestamp: at, Partition: 1}},
		"topic made again":     {[16]byte{2}, kgo.Record{Timestamp: at}},
		"unclean election":     {topic, kgo.Record{Timestamp: at, LeaderEpoch: 1}},
		"restored from backup": {topic, kgo.Record{Timestamp: at.Add(time.Millisecond)}},
		"sent by an output":    {topic, kgo.Record{Offset: 5, Headers: headers, Value: []byte("sent")}},
		"split, first part":    {topic, kgo.Record{Offset: 6, Headers: headers, Value: []byte("se")}},
		"split, second part":   {topic, kgo.Record{Offset: 7, Headers: headers, Value: []byte("nt")}},
		"id with no checksum":  {topic, kgo.Record{Offset: 8, Headers: headers[:1], Value: []byte("sent")}},
	} {
		id := reused.id(c.topic, &c.record)
		if other, taken := seen[id]; taken {
			t.Errorf("%q and %q share an id", name, other)
		}
		seen[id] = name
		if id != new(identifier).id(c.topic, &c.record) {
			t.Errorf("%q got another id when read again", name)
		}
	}
	if seen[carried] != "sent by an output" {
		t.Errorf("the carried id went to %q", seen[carried])
	}
	if reused.id([16]byte{}, &kgo.Record{Value: []byte("a")}) == reused.id([16]byte{}, &kgo.Record{Value: []byte("b")}) {
		t.Error("a broker without topic ids gave one id twice")
	}
	r := &kgo.Record{Headers: headers, Value: []byte("other")}
	if n := testing.AllocsPerRun(100, func() { reused.id(topic, r) }); n > 0 {
		t.Errorf("an id allocates %v times", n)
	}
}
