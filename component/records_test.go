package component_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/event"
)

type jsonParser struct{}

func (jsonParser) Parse(e event.Event, text event.Value) bool { return e.ParseJSON(text) }

func TestParsingAMessageKeepsTheFieldsThatItReplaces(t *testing.T) {
	for in, want := range map[string]string{
		`{"a":1,"message":"{\"a\":2}"}`:                       `{"a":2,"a_original":1}`,
		`{"a":1,"message":"{\"a\":1}"}`:                       `{"a":1}`,
		`{"a":null,"message":"{\"a\":2}"}`:                    `{"a":2}`,
		`{"a":{"x":1},"message":"{\"a\":{\"x\":1,\"y\":2}}"}`: `{"a":{"x":1,"y":2}}`,
		`{"a":{"x":1},"message":"{\"a\":{\"y\":2}}"}`:         `{"a":{"y":2},"a_original":{"x":1}}`,
		`{"@timestamp":1,"message":"{\"@timestamp\":2}"}`:     `{"@timestamp":2}`,
		`{"a":1,"message":5}`:                                 `{"a":1,"message":5}`,
		`{"a":1,"message":"text"}`:                            `{"a":1,"message":"text","tags":["_parse_failure"]}`,
	} {
		b := (&component.Records{Parser: jsonParser{}, MaxEventSize: 1000, Report: observe.Discard()}).NewBuilder("test://")
		e, text := b.Begin(b.NewID(), []byte(in))
		b.ParseObject(e, text)
		b.ParseMessage(e)
		if e.String() != want {
			t.Errorf("%s gave %s, want %s", in, e, want)
		}
	}
}

func TestTheFullMessageIsTheRecordEvenIfItHasSuchAField(t *testing.T) {
	const record = `{"full_message":"own"}`
	b := (&component.Records{Parser: jsonParser{}, StoreFullMessage: true, MaxEventSize: 1000, Report: observe.Discard()}).NewBuilder("test://")
	b.Add(b.NewID(), []byte(record))
	if got := string(b.Take().At(0).Text(event.FullMessage)); got != record {
		t.Errorf("got %s", got)
	}
}

func TestAPeriodHasItsStartButNotItsEnd(t *testing.T) {
	hour := func(n int) time.Time { return time.Date(2026, 3, 4, n, 0, 0, 0, time.UTC) }
	p := component.Period{Since: hour(2), Until: hour(4)}
	if p.Contains(hour(1)) || !p.Contains(hour(2)) || p.Contains(hour(4)) || !(component.Period{}).Contains(hour(1)) {
		t.Error("a time is on the wrong side")
	}
	for other, want := range map[component.Period]bool{
		{}: true, {Until: hour(2)}: false, {Until: hour(3)}: true, {Since: hour(3)}: true, {Since: hour(4)}: false, {Since: hour(1), Until: hour(5)}: true,
	} {
		if p.Overlaps(other) != want || other.Overlaps(p) != want {
			t.Errorf("overlap with %v should be %v", other, want)
		}
	}
}

func TestAMessageThatStandsForTheRecordIsKeptAsTheFullMessage(t *testing.T) {
	b := (&component.Records{Parser: jsonParser{}, StoreFullMessage: true, MaxEventSize: 1000, Report: observe.Discard()}).NewBuilder("test://")
	e, text := b.Begin(b.NewID(), []byte(`{"a":1}`))
	e.Set(event.Message, text)
	b.ParseAsRecord(e)
	if got := e.String(); got != `{"full_message":"{\"a\":1}","a":1}` {
		t.Errorf("got %s", got)
	}
}

type stoppedIntake struct{ component.Intake }

func (stoppedIntake) Submit(context.Context, *event.Batch, component.Receipt) error {
	return context.Canceled
}

func TestNoReceiptIsOwedForARefusedBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails if Wait blocks
		var receipts component.Receipts
		if receipts.Submit(t.Context(), stoppedIntake{}, event.NewBatch(), func() { t.Error("it counts as stored") }) == nil {
			t.Error("the refusal was lost")
		}
		receipts.Wait()
	})
}
