package lumberjack

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
)

const testEventSize = 100 << 10

// A bench is an input whose receipts the test settles, met frame by frame.
type bench struct {
	*input
	t    testing.TB
	log  *testkit.Buffer
	stop func()

	mu       sync.Mutex
	hold     bool
	refuse   int // how many batches are not taken
	events   []string
	receipts []component.Receipt
}

func newBench(t testing.TB, settings string, changes ...func(*input)) *bench {
	table, err := option.ParseTOML("test.toml", fmt.Appendf(nil, "address = %q\n%s", testkit.FreeAddress(t), settings))
	testkit.Must(t, err)
	options := new(inputOptions)
	testkit.Must(t, option.Decode(table, options))
	report, log := testkit.Reporter(t)
	in, err := newInput(options, component.InputEnv{Report: report, Records: &component.Records{MaxEventSize: testEventSize, Report: report}})
	testkit.Must(t, err)
	testkit.Must(t, in.Open())
	b := &bench{input: in.(*input), t: t, log: log}
	for _, change := range changes {
		change(b.input)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = in.Run(ctx, b) })
	b.stop = cancel
	t.Cleanup(func() {
		cancel()
		b.settle(errors.New("stopping"))
		running.Wait()
	})
	return b
}

func (b *bench) Submit(_ context.Context, batch *event.Batch, receipt component.Receipt) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refuse--
	if b.refuse >= 0 {
		return errors.New("no room")
	}
	if !batch.Valid() {
		b.t.Error("submitted an invalid batch")
	}
	for _, e := range batch.All() {
		e.Delete(event.Source)
		e.Delete(event.Timestamp)
		b.events = append(b.events, e.String())
	}
	batch.Release()
	if b.hold {
		b.receipts = append(b.receipts, receipt)
	} else {
		receipt(nil)
	}
	return nil
}

func (b *bench) SubmitRecord(context.Context, []byte, component.Receipt) error {
	return errors.ErrUnsupported
}

func (b *bench) locked(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}

// settle answers the receipts held, and holds no more.
func (b *bench) settle(err error) {
	b.locked(func() {
		for _, receipt := range b.receipts {
			receipt(err)
		}
		b.hold, b.receipts = false, nil
	})
}

func (b *bench) await(count int) (events []string) {
	b.t.Helper()
	testkit.Eventually(b.t, fmt.Sprint(count, " events"), func() bool {
		b.locked(func() { events = slices.Clone(b.events) })
		return len(events) >= count
	})
	return events
}

type peer struct {
	*net.TCPConn
	t testing.TB
}

func (b *bench) dial(frames ...string) peer {
	conn, err := net.Dial("tcp", b.Address[0].Target())
	testkit.Must(b.t, err)
	b.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testkit.Patience))
	p := peer{conn.(*net.TCPConn), b.t}
	p.send(frames...)
	return p
}

// send ignores failure: the input may hang up half way, and answers show that.
func (p peer) send(frames ...string) { _, _ = p.Write([]byte(strings.Join(frames, ""))) }

func (p peer) ack() string {
	p.t.Helper()
	frame := make([]byte, headerSize)
	_, err := io.ReadFull(p, frame)
	testkit.Must(p.t, err)
	return fmt.Sprint(string(frame[:2]), binary.BigEndian.Uint32(frame[2:]))
}

// expect skips keep-alives and requires these acknowledgements.
func (p peer) expect(want ...string) {
	p.t.Helper()
	for len(want) > 0 {
		if got := p.ack(); got == want[0] {
			want = want[1:]
		} else if got != "2A0" {
			p.t.Fatalf("got %s, want %s", got, want[0])
		}
	}
}

// expectHangUp requires that the input closes, having said nothing more.
func (p peer) expectHangUp() {
	p.t.Helper()
	rest, err := io.ReadAll(p)
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() || len(rest) > 0 {
		p.t.Fatalf("got %q, %v; want a closed connection", rest, err)
	}
}

func number(n int) string   { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }
func sized(s string) string { return number(len(s)) + s }

func jsonFrame(sequence int, text string) string { return "2J" + number(sequence) + sized(text) }

func pairsFrame(sequence int, keysAndValues ...string) string {
	var frame strings.Builder
	frame.WriteString("1D" + number(sequence) + number(len(keysAndValues)/2))
	for _, s := range keysAndValues {
		frame.WriteString(sized(s))
	}
	return frame.String()
}

func deflated(frames ...string) string {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, _ = w.Write([]byte(strings.Join(frames, "")))
	w.Close()
	return sized(packed.String())
}

func TestHeldV2SenderGetsKeepAlivesThenPartialAcks(t *testing.T) {
	b := newBench(t, `keep_alive_interval = "5ms"`)
	b.locked(func() { b.hold = true })
	p := b.dial("2W"+number(3), jsonFrame(1, `{"n":1}`), jsonFrame(2, `{"n":2}`))
	b.await(2)
	for range 5 {
		if got := p.ack(); got != "2A0" {
			t.Fatalf("got %s for events not yet stored", got)
		}
	}
	b.settle(nil)
	p.expect("2A2")
	p.send(jsonFrame(3, `{"n":3}`), "2W"+number(1), jsonFrame(1, `{}`))
	p.expect("2A3", "2A1")
}

func TestV1SenderHearsNothingUntilItsWholeWindowIsStored(t *testing.T) {
	b := newBench(t, `keep_alive_interval = "1ms"`)
	p := b.dial("1W"+number(0), "1W"+number(2), "1C"+deflated(pairsFrame(41, "line", "a", "file", "f", "file", "g")))
	b.await(1)
	b.locked(func() { b.hold = true })
	p.send(pairsFrame(42, "line", "7", "message", "b"))
	events := b.await(2)
	for clock, n := b.dial("2W"+number(1)), 0; n < 20; n++ { // while a v2 sender gets keep-alives
		clock.ack()
	}
	b.settle(nil)
	if got := p.ack(); got != "1A42" {
		t.Errorf("the first answer is %s", got)
	}
	if want := []string{`{"message":"a","file":"g"}`, `{"line":"7","message":"b"}`}; !slices.Equal(events, want) {
		t.Errorf("got %q", events)
	}
}

func TestAV1WindowSizeStandsUntilTheNext(t *testing.T) {
	b := newBench(t, "")
	p := b.dial("1W"+number(2), pairsFrame(1, "line", "a"), pairsFrame(2, "line", "b"), pairsFrame(3, "line", "c"), pairsFrame(4, "line", "d"))
	p.expect("1A2")
	p.expect("1A4")
}

func TestNothingIsAcknowledgedPastABatchThatWasNotStored(t *testing.T) {
	b := newBench(t, `keep_alive_interval = "1h"`)
	b.locked(func() { b.hold = true })
	p := b.dial("2W"+number(1), jsonFrame(1, `{}`))
	b.await(1)
	b.settle(errors.New("stopping"))
	p.expectHangUp()

	// The refusal comes while the decompressor still has events to give.
	b.locked(func() { b.refuse = 1 })
	var frames []string
	for i := range 20000 {
		frames = append(frames, jsonFrame(i+1, fmt.Sprintf(`{"n":%d}`, i*i)))
	}
	window := "2W" + number(len(frames)) + "2C" + deflated(frames...)
	b.dial(window[:smallFrame*3]).expectHangUp()
}

func TestBadEventsCostOnlyThemselves(t *testing.T) {
	b := newBench(t, "")
	long := strings.Repeat("é", testEventSize)
	b.dial("2W"+number(4), jsonFrame(1, "[1"), jsonFrame(2, ""), jsonFrame(3, `{"ok":1.50}`), jsonFrame(4, `{"m":"`+long+`"}`))
	b.await(3)
	p := b.dial("1W"+number(2), pairsFrame(1, "line", long, "file", "f"), pairsFrame(2, slices.Repeat([]string{"k", "v"}, 100000)...))
	p.expect("1A2")
	want := []string{
		`{"message":"[1","tags":["_parse_failure"]}`, `{"ok":1.50}`,
		`{"tags":["_truncated","_parse_failure"],"message":"{\"m\":\"` + long[:testEventSize-6] + `"}`,
		`{"message":"` + long[:testEventSize] + `","file":"f","tags":["_truncated"]}`,
		`{"k":"v","tags":["_truncated"]}`,
	}
	for i, got := range b.await(len(want)) {
		if got != want[i] {
			t.Errorf("event %d is %.80s", i, got)
		}
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	one := "2W" + number(1)
	for cause, c := range map[string]struct{ settings, stream string }{
		"max_window`":      {"", "2W" + number(100001)},
		"max_frame_size":   {"", one + "2J" + number(1) + number(1<<32-1)},
		"bytes or more":    {"", one + "2C" + number(1<<30)},
		"max_window_size":  {`max_window_size = "1MiB"`, one + "2C" + deflated(jsonFrame(1, strings.Repeat(" ", 2<<20)))},
		"not Lumberjack":   {"", "GET / HTTP/1.1\r\n"},
		"not zlib":         {`compression = "socket"`, one},
		"type 0x43":        {"", one + "2C" + deflated("2C"+deflated(jsonFrame(1, "{}")))},
		"more events":      {"", jsonFrame(1, "{}")},
		"still lacks":      {"", one + one},
		"damaged":          {"", one + "2C" + sized("garbage")},
		"ends too soon":    {"", one + "2C" + deflated(jsonFrame(1, "{}")[:8])},
		"stalled in the m": {`keep_alive_timeout = "10ms"`, one + "2J"},
	} {
		b := newBench(t, "keep_alive_interval = \"1h\"\n"+c.settings)
		b.dial(c.stream).expectHangUp()
		if !strings.Contains(b.log.String(), cause) {
			t.Errorf("the log lacks %q: %s", cause, b.log)
		}
	}
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestHalfSentFramesTakeBoundedMemoryAndBlockNoOne(t *testing.T) {
	b := newBench(t, `keep_alive_interval = "20ms"`, func(in *input) { in.largeFrames = newPool[[]byte](4) })
	begun := "2W" + number(1) + "2J" + number(1) + number(60<<20) + strings.Repeat("x", 60<<10)
	before := heapInUse()
	const peers = 200
	var all []peer
	for range peers {
		all = append(all, b.dial(begun))
	}
	for _, p := range all {
		p.ack()
	}
	if each := (heapInUse() - before) / peers; each > 32<<10 {
		t.Errorf("a connection takes %d bytes", each)
	}
	b.dial("2W"+number(1), "2C"+deflated(jsonFrame(1, "{}"))).expect("2A1")
	long := b.dial("2W"+number(1), jsonFrame(1, `{"m":"`+strings.Repeat("x", 50<<10)+`"}`))
	for _, p := range all {
		p.Close()
	}
	long.expect("2A1")
}

func TestStopAcknowledgesWhatIsStoredAfterIt(t *testing.T) {
	b := newBench(t, "")
	b.locked(func() { b.hold = true })
	p := b.dial("1W"+number(1), pairsFrame(1, "line", "a"))
	b.await(1)
	b.stop()
	b.settle(nil)
	p.expect("1A1")
	p.expectHangUp()
}

func TestReadingAllocatesNothingPerEvent(t *testing.T) {
	b := newBench(t, "")
	s := &session{input: b.input, running: t.Context(), grace: t.Context(), builder: b.env.Records.NewBuilder("")}
	s.turn = lease[struct{}]{pool: s.turns, reservation: s.turns.Reserve(func() {})}
	const runs = 500
	for _, frame := range []string{jsonFrame(1, `{"message":"a line","n":1}`), pairsFrame(1, "line", "a line", "n", "1")} {
		d := &decoder{session: s, room: 1 << 30}
		s.expected = 2 * runs
		r := bufio.NewReader(strings.NewReader(strings.Repeat(frame, runs+1)))
		if n := testing.AllocsPerRun(runs, func() { testkit.Must(t, d.readFrame(r, false)) }); n > 0 {
			t.Errorf("%q allocates %v times", frame[:2], n)
		}
	}
}

// Any stream ends in a closed connection, valid events and nothing borrowed.
func FuzzStream(f *testing.F) {
	f.Add("2W" + number(2) + jsonFrame(1, `{"a":[1]}`) + "2C" + deflated(jsonFrame(2, "{}")))
	f.Add("1W" + number(2) + pairsFrame(1, "line", "a") + "1C" + deflated(pairsFrame(2)))
	b := newBench(f, "", func(in *input) { // each is full with one lent
		in.turns, in.inflaters, in.largeFrames = newPool[struct{}](2), newPool[inflater](2), newPool[[]byte](2)
	})
	f.Fuzz(func(t *testing.T, stream string) {
		b.locked(func() { b.t, b.events = t, nil })
		p := b.dial(stream)
		_ = p.CloseWrite()
		_, _ = io.Copy(io.Discard, p)
		if b.turns.Full() || b.inflaters.Full() || b.largeFrames.Full() {
			t.Error("something was not given back")
		}
	})
}
