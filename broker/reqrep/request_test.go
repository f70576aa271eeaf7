package reqrep

import (
	"bytes"
	"reflect"
	"testing"
	"time"
)

func TestTermsAndVerdictsCrossTheWire(t *testing.T) {
	for _, probe := range [][]byte{nil, []byte("probe")} {
		sent := Request{Frames: [][]byte{[]byte("event")}, Timeout: time.Minute, Alone: probe != nil, Probe: probe, JSON: probe != nil, NoWait: true}
		message := [][]byte{appendTerms([]byte{0, 0, 0, 0, 0, 0, 0, 42}, &sent), nil}
		if probe != nil {
			message = append(message, probe)
		}
		serial, got, ok := ParseRelayed(append(message, sent.Frames...))
		if !ok || !reflect.DeepEqual(got, sent) {
			t.Fatalf("got %+v, want %+v", got, sent)
		}
		if n, outcome, _, ok := parseReply([][]byte{AnswerHeader(serial, Killed), nil}, true); !ok || n != 42 || outcome != Killed {
			t.Errorf("got serial %d and outcome %d", n, outcome)
		}
	}
}

func FuzzEnvelopes(f *testing.F) {
	f.Add([]byte("12345678||reply"))
	f.Add([]byte("12345678\x02|"))
	f.Add([]byte("12345678\x00\x00\x00\x00\x00\x00\x00\x01\x02||probe|event"))
	f.Fuzz(func(t *testing.T, data []byte) {
		message := bytes.Split(data, []byte("|"))
		if _, r, ok := ParseRelayed(message); ok && (len(r.Frames) == 0 || r.Timeout <= 0 || r.Probe != nil && !r.Alone) {
			t.Errorf("accepted %+v", r)
		}
		if _, outcome, _, ok := parseReply(message, false); ok && outcome != Answered {
			t.Errorf("a stock worker reported outcome %d", outcome)
		}
		if _, outcome, _, ok := parseReply(message, true); ok && outcome > Unserved {
			t.Errorf("accepted outcome %d", outcome)
		}
	})
}
