//go:build linux

package main

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
)

func TestTheCheckerFindsEveryValueInRecordsOfBothVersions(t *testing.T) {
	var objects, values []string
	for i := range 3000 {
		line := fmt.Sprintf("10.0.%d.1 - GET /page/%d HTTP/1.1 200 %d agent-%d", i%7, i*7919%1000, i*i, i%3)
		objects, values = append(objects, fmt.Sprintf(`{"message":%q,"key%d":%d}`, line, i%40, i+100000)), append(values, line, fmt.Sprint(i+100000))
	}
	b := testkit.Batch(t, objects...)
	compact := b.Compact(nil)
	if !event.IsCompact(compact) {
		t.Fatal("the record is not compact")
	}
	for _, record := range [][]byte{b.Encode(), compact} {
		text := textOf(record)
		for _, value := range values {
			if !bytes.Contains(text, []byte(value)) {
				t.Fatalf("%q is missing from a record of %d bytes", value, len(record))
			}
		}
	}
}
