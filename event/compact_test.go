package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// randomBatch has repeats short and long, bytes that need escapes, removed fields
// and events, and ids of every pattern.
func randomBatch(t testing.TB, r *rand.Rand, events int) *Batch {
	b, sources := NewBatch(), make([]ID, 1+r.IntN(5))
	for i := range sources {
		sources[i] = ID{r.Uint64N(3) * r.Uint64(), r.Uint64()}
	}
	unrelated := r.IntN(4) == 0
	for range events {
		e, id := parsed(t, b, randomJSON(r, 0)), &sources[r.IntN(len(sources))]
		*id = id.Plus(r.Uint64() >> r.IntN(65))
		if unrelated {
			id.Hi = r.Uint64()
		}
		e.SetID(*id)
		e.SetKey(b.KeyOf(fmt.Append(nil, r.IntN(40))), b.PutString(strings.Repeat("x", 100*r.IntN(5))))
		raw := make([]byte, r.IntN(6))
		for i := range raw {
			raw[i] = "\x00\x01\xfe\xffa"[r.IntN(5)]
		}
		e.Set(Message, b.Put(String, raw))
		var line []byte
		for range r.IntN(20) {
			line = append(line, []string{" ", "  ", `"`, "\xff ", "WARN ", fmt.Sprint(r.IntN(9)), strings.Repeat("long", 80) + " "}[r.IntN(7)]...)
		}
		e.Set(Source, b.Put(String, line))
		e.Delete(NameOf("a"))
	}
	b.Add(ID{})
	b.Keep(func(Event) bool { return r.IntN(8) > 0 })
	return b
}

func logLines(from, to int) *Batch {
	b := NewBatch()
	for i := from; i < to; i++ {
		e := b.Add(ID{7, uint64(i)})
		e.Set(Message, b.PutString(fmt.Sprintf("GET /articles/%d/comments HTTP/1.1 from a browser of some well-known make", i*i)))
		e.Set(Source, b.PutString("file://web1/var/log/access.log"))
	}
	return b
}

// exactly is dump, but tells apart bytes that JSON would replace.
func exactly(b *Batch) (lines []string) {
	for _, e := range b.All() {
		lines = append(lines, e.ID().String())
		for _, f := range e.Fields() {
			lines = append(lines, fmt.Sprintf("%q %d %q", b.KeyName(f.Key), f.Value.Kind, b.Bytes(f.Value)))
		}
	}
	return lines
}

func wantDecoded(t *testing.T, record []byte, want *Batch) {
	t.Helper()
	got, err := Decode(record)
	if err != nil {
		t.Fatal(err)
	}
	defer got.Release()
	if !slices.Equal(exactly(got), exactly(want)) {
		t.Fatalf("got %.2000s, want %.2000s", fmt.Sprint(exactly(got)), fmt.Sprint(exactly(want)))
	}
}

func wantResolved(t *testing.T, r *Recall, record []byte, want *Batch) {
	t.Helper()
	record, err := r.Resolve(record)
	if err != nil {
		t.Fatal(err)
	}
	wantDecoded(t, record, want)
}

func TestCompactRecordsRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	var alone compressor
	var history History
	var recall Recall
	for i := range 300 {
		events := r.IntN(60)
		if i%30 == 0 { // past a block, and the sources that ids keep track of
			events = 6000
		} else if i%3 == 0 { // enough to be cut into pieces
			events = 200
		}
		b := randomBatch(t, r, events)
		wantDecoded(t, alone.compress(b, codecZstd), b)
		wantResolved(t, &recall, history.Compact(b, nil), b)
		smallest := b.Compact(nil)
		wantResolved(t, &recall, smallest, b)
		if portable := b.Portable(smallest); IsCompact(portable) || len(smallest) > len(portable) {
			t.Fatalf("%d bytes compact, %d portable", len(smallest), len(portable))
		}
		b.Release()
	}
}

func TestRecordsLongerThanTheWindowRoundTrip(t *testing.T) {
	var history History
	var recall Recall
	for i := range 3 {
		b := logLines(i*1000, 30_000)
		wantDecoded(t, b.Compact(nil), b)
		wantDecoded(t, b.Squeeze(), b)
		wantResolved(t, &recall, history.Compact(b, nil), b)
	}
}

func TestCompactRecordsAreSmaller(t *testing.T) {
	b := logLines(0, 1000)
	if compact, plain := len(b.Compact(nil)), len(b.Encode()); compact > plain/2 {
		t.Errorf("%d bytes compact, %d not", compact, plain)
	}
	var history History
	var compact, plain int
	for i := range 100 {
		b := logLines(i, i+1)
		compact, plain = compact+len(history.Compact(b, nil)), plain+len(b.Encode())
	}
	if compact > plain/2 {
		t.Errorf("a trickle takes %d bytes with history, %d without", compact, plain)
	}
}

func TestTextIsCutOnlyWhereThatPays(t *testing.T) {
	for layout, want := range map[string]int{
		`host%[2]d  "job %[1]d" has ended without any error, as it was expected to`: 3,
		`%[3]x %[1]d %[3]o`: 1,
	} {
		b, r := NewBatch(), rand.New(rand.NewPCG(1, 1))
		var values []Value
		for i := range 200 {
			values = append(values, b.PutString(fmt.Sprintf(layout, i, i/50, r.Uint64())))
			b.Add(ID{}).Set(Message, values[i])
		}
		if got := bestPieces(b.arena, values); got != want {
			t.Errorf("%s: %d pieces", layout, got)
		}
		wantDecoded(t, b.Compact(nil), b)
	}
}

func TestIDsTakeLittleMoreThanTheirRandomBytes(t *testing.T) {
	const events = 2000
	r := rand.New(rand.NewPCG(7, 8))
	for name, c := range map[string]struct {
		random int
		id     func(i uint64) ID
	}{
		"counted":      {0, func(i uint64) ID { return ID{1 << 60, 1<<50 + i} }},
		"taking turns": {0, func(i uint64) ID { return ID{i % 7, i%7*0x9e3779b97f4a7c15 + i/7} }},
		"partly drawn": {6, func(i uint64) ID { return ID{i / 256, i<<56 | r.Uint64()>>16} }},
	} {
		b := NewBatch()
		for i := range uint64(events) {
			b.Add(c.id(i))
		}
		if size := len(b.Compact(nil)); size > events*c.random+events/2 {
			t.Errorf("%s: %d bytes", name, size)
		}
	}
}

func TestPrefilterSeesEscapedAndRepeatedValues(t *testing.T) {
	b := logLines(0, 100)
	b.At(50).Set(Message, b.PutString("a\xffb\xfec"))
	record := b.Compact(nil)
	for text, want := range map[string]int{"a\xffb\xfec": 100, "web1/var": 100, "absent": 0} {
		got, err := DecodeIf(record, func(all []byte) bool { return bytes.Contains(all, []byte(text)) })
		if err != nil || got.Len() != want || !IsCompact(record) {
			t.Errorf("%q: %v, or not %d events", text, err, want)
		}
	}
}

func TestCompactRecordHoldsNothingThatWasRemoved(t *testing.T) {
	b := NewBatch()
	e := parsed(t, b, `{"hunter2key":1,"password":"hunter2","user":"ann"}`)
	e.Delete(NameOf("hunter2key"))
	e.Set(NameOf("password"), b.PutString("hidden"))
	var w columnWriter
	if w.write(b); bytes.Contains(w.body, []byte("hunter2")) || !bytes.Contains(w.body, []byte("ann")) {
		t.Errorf("body is %q", w.body)
	}
}

func TestRepeatsCountTowardsARecordsSize(t *testing.T) {
	repeating := func(events int) *Batch {
		b := NewBatch()
		long := b.PutString(strings.Repeat("x", 100_000))
		for range events {
			b.Add(ID{}).Set(Message, long)
		}
		return b
	}
	record := new(compressor).compress(repeating(100), codecZstd)
	e, _ := openEnvelope(record)
	if b, err := Decode(record); err != nil || e.Version != CompactVersion || min(e.RawSize, b.Size()) < 100*100_000 {
		t.Fatalf("%+v, %v", e.Header, err)
	}
	for size, want := range map[int]error{e.bodySize: ErrMalformed, e.RawSize - 1: ErrMalformed, e.RawSize + 1: ErrMalformed, MaxSize + 1: ErrTooLarge} {
		e.RawSize = size
		if _, err := Decode(e.record()); !errors.Is(err, want) {
			t.Errorf("said to be %d bytes: %v", size, err)
		}
	}
	huge := repeating(200)
	if new(compressor).compress(huge, codecZstd) != nil || IsCompact(new(History).Compact(huge, nil)) {
		t.Error("a huge batch was compacted")
	}
}

func TestAFrameMustBeWhatTheEnvelopeSays(t *testing.T) {
	good, _ := openEnvelope(logLines(0, 100).Compact(nil))
	for name, change := range map[string]func(*envelope){
		"cut":     func(e *envelope) { e.packed = e.packed[:len(e.packed)-1] },
		"doubled": func(e *envelope) { e.packed = bytes.Repeat(e.packed, 2) },
		"longer":  func(e *envelope) { e.bodySize-- },
		"shorter": func(e *envelope) { e.bodySize++ },
		"history": func(e *envelope) { e.codec = codecHistory },
		"s2":      func(e *envelope) { e.codec = codecS2 },
	} {
		e := good
		change(&e)
		if _, err := Decode(e.record()); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
		wantDecoded(t, good.record(), logLines(0, 100))
	}
}

func TestHistoryLapsesAndBeginsAnew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var history History
		var recall Recall
		b := logLines(0, 10)
		for _, pause := range []time.Duration{0, keptIdle / 2, 2 * keptIdle, time.Hour} {
			time.Sleep(pause)
			wantResolved(t, &recall, history.Compact(b, nil), b)
		}
		delayed := history.Compact(b, nil)
		time.Sleep(time.Hour)
		if history.compressor.take() != nil {
			t.Error("an idle history is kept")
		}
		if _, err := recall.Resolve(delayed); !errors.Is(err, ErrHistory) {
			t.Errorf("got %v", err)
		}
	})
}

func TestNothingFollowsFromAnUnreadableRecord(t *testing.T) {
	var history History
	var recall Recall
	b := logLines(0, 10)
	wantResolved(t, &recall, history.Compact(b, nil), b)
	if _, err := recall.Resolve(history.Compact(b, nil)[1:]); err == nil {
		t.Error("a damaged record was taken")
	}
	if _, err := recall.Resolve(history.Compact(b, nil)); !errors.Is(err, ErrHistory) {
		t.Errorf("got %v", err)
	}
}

func TestColumnsThatAreCutShortAreRefusedAndChangedOnesGiveValidJSON(t *testing.T) {
	small := NewBatch()
	parsed(t, small, `{"a":"x\u0000\u0001y","b":1}`)
	parsed(t, small, `{"b":1,"c":[true]}`)
	for _, b := range []*Batch{small, logLines(0, leastToCut)} {
		var c compressor
		c.columns.write(b)
		decode := func(body []byte) (*Batch, error) {
			return Decode(envelope{Header{CompactVersion, b.Len(), len(body) + c.columns.repeated}, codecNone, len(body), body}.record())
		}
		if _, err := decode(c.columns.body); err != nil {
			t.Fatal(err)
		}
		for at := range min(len(c.columns.body), 300) {
			if _, err := decode(c.columns.body[:at]); err == nil {
				t.Errorf("%d bytes of %d were decoded", at, len(c.columns.body))
			}
			for _, change := range []byte{0, 1, 0x7f, 0xff} {
				body := bytes.Clone(c.columns.body)
				body[at] = change
				damaged, err := decode(body)
				if err != nil {
					continue
				}
				if damaged.Valid() && !json.Valid(damaged.At(0).AppendJSON(nil)) {
					t.Errorf("byte %d as %#x gave %s", at, change, damaged.At(0))
				}
				damaged.Release()
			}
		}
	}
}

func TestABatchTooLargeToSqueezeIsStillEncoded(t *testing.T) {
	b := NewBatch()
	b.Add(ID{1, 2}).Set(Message, b.Put(String, make([]byte, largestCompact)))
	got, err := Decode(b.Squeeze())
	if err != nil || !bytes.Equal(got.At(0).Text(Message), b.At(0).Text(Message)) {
		t.Errorf("it does not come back: %v", err)
	}
}

func FuzzCompact(f *testing.F) {
	b := randomBatch(f, rand.New(rand.NewPCG(1, 2)), 4)
	var c compressor
	f.Add(c.compress(b, codecZstd), 0, 0)
	f.Add(c.compress(b, codecHistory), 0, 0)
	f.Add(bytes.Clone(c.columns.body), b.Len(), c.columns.repeated)
	c.columns.write(logLines(0, leastToCut))
	f.Add(c.columns.body, leastToCut, c.columns.repeated)
	f.Fuzz(func(t *testing.T, data []byte, count, repeated int) {
		var recall Recall
		defer recall.Forget()
		resolved, _ := recall.Resolve(data)
		bare := envelope{Header{CompactVersion, count, len(data) + repeated}, codecNone, len(data), data}
		for _, record := range [][]byte{resolved, bare.record()} {
			b, err := Decode(record)
			if err != nil || !b.Valid() {
				continue
			}
			for _, e := range b.All() {
				if !json.Valid(e.AppendJSON(nil)) {
					t.Fatalf("decoded to %s", e)
				}
			}
			wantDecoded(t, b.Encode(), b)
			b.Release()
		}
	})
}

func BenchmarkCompact(bench *testing.B) {
	b := logLines(0, 2000)
	record := b.Compact(nil)
	bench.Run("encode", func(bench *testing.B) {
		for bench.Loop() {
			b.Compact(nil)
		}
	})
	bench.Run("decode", func(bench *testing.B) {
		for bench.Loop() {
			decoded, _ := Decode(record)
			decoded.Release()
		}
	})
}
