package fluent

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/testkit"
)

func FuzzMessage(f *testing.F) {
	f.Add([]byte("\x94\xa1t\xd7\x00\x00\x00\x00\x01\x00\x00\x00\x02\x82\xa3log\xa1m\x01\x81\x90\xcb\x7f\xf8\x00\x00\x00\x00\x00\x01\x81\xa5chunk\xa1c"))
	f.Add([]byte("\x92\xa1t\x92\x92\x92\x01\x81\xa1k\xc0\x81\xa1a\xd4\x05\x00\xd0\x80"))
	f.Add([]byte("\x93\xa1t\xc4\x03\x92\x01\x80\x81\xaacompressed\xa4gzip"))
	f.Add([]byte("\x93\xa1t\x01\x81\xa1a" + strings.Repeat("\x91", 500) + "\xc3"))
	f.Fuzz(func(t *testing.T, data []byte) {
		message, _ := cutValue(data)
		for size, parts := 0, (scanner{values: 1}); size <= len(message); size++ {
			if least, _ := parts.scan(message[:size]); message != nil && (least == uint64(size)) != (size == len(message)) {
				t.Fatalf("after %d of %d bytes, the scanner wants %d", size, len(message), least)
			}
		}
		if message == nil {
			return
		}
		c, err := parseChunk(message)
		if err == nil && c.compression != nil {
			c.entries, err = new(inflater).inflate(&c, 1<<20, func(int) {})
		}
		if err != nil {
			return
		}
		report, _ := testkit.Reporter(t)
		maker := eventMaker{Builder: (&component.Records{MaxEventSize: 64, Report: report}).NewBuilder("peer")}
		if c.time != nil {
			maker.addRecord(c.firstID(), c.tag, c.time, c.entries)
		}
		for entry, rest := cutValue(c.entries); entry != nil && c.time == nil && !maker.Full(); entry, rest = cutValue(rest) {
			maker.addEntry(c.firstID(), c.tag, entry)
		}
		for _, e := range testkit.JSON(maker.Take()) {
			if !json.Valid([]byte(e)) {
				t.Errorf("not JSON: %s", e)
			}
		}
	})
}
