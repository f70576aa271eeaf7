package journald

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/testkit"
)

const sampleCursor = "__CURSOR=s=0a;i=1f;b=0b;m=5;t=6;x=7\n"

// eventsOf returns the events of an export, and why the reading ended.
func eventsOf(t *testing.T, export io.Reader) (events []string, err error) {
	report, _ := testkit.Reporter(t)
	b := (&component.Records{MaxEventSize: 64, Report: report}).NewBuilder("journald")
	var maker eventMaker
	entries := newEntryReader(export, b.MaxEventSize)
	for err = entries.next(); err == nil; err = entries.next() {
		if (unitFilter{"a*"}).keeps(&entries.entry) || entries.get("_SYSTEMD_UNIT") == nil {
			maker.add(b, &entries.entry)
		}
	}
	return testkit.JSON(b.Take()), err
}

func TestAnEntryThatIsCutShortIsNoEvent(t *testing.T) {
	const entry = sampleCursor + "A=1\nMESSAGE\n\x03\x00\x00\x00\x00\x00\x00\x00a\nb\n\n"
	for size := range len(entry) {
		if events, err := eventsOf(t, strings.NewReader(entry+entry[:size])); len(events) != 1 || !errors.Is(err, io.EOF) {
			t.Errorf("%d bytes of a second entry gave %q, %v", size, events, err)
		}
	}
}

func TestWhatIsNotTheExportFormatIsNoEvent(t *testing.T) {
	for name, export := range map[string]string{
		"no cursor":                "A=1\n\n",
		"a long name":              sampleCursor + strings.Repeat("A", longestName+1) + "=1\n\n",
		"text for a size":          sampleCursor + "MESSAGE\nnot a size\n\n",
		"a size that is too small": sampleCursor + "MESSAGE\n\x01\x00\x00\x00\x00\x00\x00\x00ab\n\n",
	} {
		if events, err := eventsOf(t, strings.NewReader(export)); len(events) > 0 || !errors.Is(err, errFormat) {
			t.Errorf("%s: got %q, %v", name, events, err)
		}
	}
}

func TestAnEntryWithTooManyFieldsIsCutAndTheNextIsWhole(t *testing.T) {
	entries := newEntryReader(strings.NewReader(strings.Repeat("A=1\n", mostFields+1)+sampleCursor+"\n"+sampleCursor+"B=2\n\n"), 1<<20)
	testkit.Must(t, entries.next())
	if !entries.cut || len(entries.fields) != mostFields {
		t.Errorf("the first has %d fields, and is cut: %v", len(entries.fields), entries.cut)
	}
	testkit.Must(t, entries.next())
	if entries.cut || string(entries.get("B")) != "2" {
		t.Errorf("the second has %q, and is cut: %v", entries.data, entries.cut)
	}
}

func FuzzExport(f *testing.F) {
	f.Add([]byte(sampleCursor + "__REALTIME_TIMESTAMP=1772615411123456\nPRIORITY=3\n_COMM=c\nA=1\nA=\xff\nMESSAGE\n\x03\x00\x00\x00\x00\x00\x00\x00a\nb\n\n"))
	f.Add([]byte(sampleCursor + "_SYSTEMD_UNIT=a.service\nUNIT=b\nMESSAGE=" + strings.Repeat("é", 600) + "\n\n" + sampleCursor + "\n"))
	f.Fuzz(func(t *testing.T, export []byte) {
		events, _ := eventsOf(t, bytes.NewReader(export))
		for _, e := range events {
			if !json.Valid([]byte(e)) {
				t.Errorf("not JSON: %s", e)
			}
		}
		if again, _ := eventsOf(t, iotest.OneByteReader(bytes.NewReader(export))); len(again) != len(events) {
			t.Errorf("%d events, but %d when read a byte at a time", len(events), len(again))
		}
	})
}
