package component_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
)

func TestAddLinesAgreesWithAdd(t *testing.T) {
	const whole = "longer than the limit\na\r\n\nb\nlonger than the limit\n\r\nc\n"
	for _, field := range []string{"env", "message", "tags"} {
		for _, full := range []bool{false, true} {
			records := &component.Records{MaxEventSize: 8, StoreFullMessage: full, Report: observe.Discard(), Fields: option.Constants{
				{Name: event.Timestamp, Data: []byte("2026-03-04T09:10:11Z")}, {Name: event.NameOf(field), Data: []byte("x")},
			}}
			first, singly, together := event.NewID(), records.NewBuilder("test://"), records.NewBuilder("test://")
			at := 0
			for line := range strings.Lines(whole) {
				singly.Add(first.Plus(uint64(at)), []byte(strings.TrimRight(line, "\r\n")))
				at += len(line)
			}
			used := together.AddLines([]byte(whole+"unfinished"), func(at int, _ []byte) event.ID { return first.Plus(uint64(at)) })
			got, want := together.Take(), singly.Take()
			if used != len(whole) || !slices.Equal(testkit.JSON(got), testkit.JSON(want)) || got.At(4).ID() != want.At(4).ID() {
				t.Errorf("used %d bytes for %q, want %q", used, testkit.JSON(got), testkit.JSON(want))
			}
		}
	}
}
