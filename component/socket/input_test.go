package socket

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/frame"
	"github.com/skidway/skidway/component/multiline"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/nodetest/sockettest"
)

// A running input, and its intake. Holding gate is pressure.
type running struct {
	component.Intake
	t      testing.TB
	to     *transport.Endpoint
	report *observe.Reporter
	log    *testkit.Buffer
	cancel func()
	done   chan struct{}
	gate   sync.RWMutex

	mu       sync.Mutex
	messages []string
}

func (r *running) Submit(_ context.Context, b *event.Batch, _ component.Receipt) error {
	r.gate.RLock()
	defer r.gate.RUnlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range b.All() {
		r.messages = append(r.messages, string(e.Text(event.Message))+string(e.Text(event.Tags)))
	}
	b.Release()
	return nil
}

func (r *running) got() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.messages)
}

func (r *running) expect(want ...string) {
	r.t.Helper()
	testkit.Eventually(r.t, "the events", func() bool { return len(r.got()) >= len(want) })
	if got := r.got(); !slices.Equal(got, want) {
		r.t.Fatalf("got %d events %.300q, want %d %.300q", len(got), got[:min(len(got), 9)], len(want), want[:min(len(want), 9)])
	}
}

func (r *running) stop() {
	r.cancel()
	<-r.done
}

func (r *running) dial(text string) *transport.Conn {
	r.t.Helper()
	c, err := r.to.Dial(r.t.Context())
	testkit.Must(r.t, err)
	r.t.Cleanup(c.Abort)
	say(r.t, c, text)
	return c
}

func say(t testing.TB, w io.Writer, text string) {
	t.Helper()
	if text != "" {
		_, err := io.WriteString(w, text)
		testkit.Must(t, err)
	}
}

// open binds an input, and returns the function that runs it.
func open(t *testing.T, scheme string, change func(*Config)) (r *running, run func()) {
	r = &running{t: t, done: make(chan struct{})}
	c := Config{Schemes: []string{scheme}, Framing: frame.Line, SplitDatagrams: true, Stream: Text, Datagram: Text}
	place := sockettest.NewPlace(t, scheme)
	r.to, c.TLS = place.Endpoint, place.TLS
	c.Address, c.MaxConnections, c.PartialTimeout = []transport.Address{r.to.Address}, 10000, time.Hour
	if change != nil {
		change(&c)
	}
	r.report, r.log = testkit.Reporter(t)
	in, err := NewInput(c, component.InputEnv{Report: r.report, Records: &component.Records{MaxEventSize: 1 << 20, Report: r.report}})
	testkit.Must(t, err)
	var ports transport.Ports
	bound, err := ports.Change(map[string][]*transport.Endpoint{"input": in.(component.Listener).Endpoints()})
	testkit.Must(t, err)
	bound.Commit()
	testkit.Must(t, in.Open())
	ctx, cancel := context.WithCancel(context.Background())
	r.cancel = func() { ports.Close(); cancel() } // as a node stops
	t.Cleanup(r.stop)
	return r, func() {
		go func() {
			defer close(r.done)
			defer in.Close()
			if err := in.Run(ctx, r); err != nil {
				t.Error(err)
			}
		}()
	}
}

func start(t *testing.T, scheme string, change func(*Config)) *running {
	r, run := open(t, scheme, change)
	run()
	return r
}

func numbered(count int) (lines []string, text string) {
	for i := range count {
		lines = append(lines, fmt.Sprint("line ", i))
	}
	return lines, strings.Join(lines, "\n")
}

func TestStreamsKeepOrderAndTheLastRecord(t *testing.T) {
	sockettest.Each(t, transport.Streams, func(t *testing.T, scheme string) {
		r := start(t, scheme, nil)
		lines, text := numbered(50000)
		long := strings.Repeat("x", 1<<20)
		r.dial("\ufeff" + long + "cut off\r\n\n" + text).Close()
		r.expect(append([]string{long + `["_truncated"]`}, lines...)...)
	})
}

func TestStopReadsWhatTheKernelHolds(t *testing.T) {
	sockettest.Each(t, transport.Streams, func(t *testing.T, scheme string) {
		r := start(t, scheme, nil)
		c := r.dial("first\n")
		r.expect("first")
		r.gate.Lock()
		lines, text := numbered(5000)
		say(t, c, text)
		r.cancel()
		time.Sleep(stopReadTime + stopQuiet) // pressure outlasts the usual wait
		r.gate.Unlock()
		r.stop()
		r.expect(append([]string{"first"}, lines...)...)
	})
}

func TestStopReadsConnectionsNotYetAcceptedAndQueuedDatagrams(t *testing.T) {
	for _, scheme := range []string{"tcp", "udp"} {
		r, run := open(t, scheme, nil)
		for range 50 {
			r.dial("waiting\n")
		}
		r.cancel()
		run()
		r.stop()
		r.expect(slices.Repeat([]string{"waiting"}, 50)...)
	}
}

func TestStopEndsThoughThePeerKeepsSending(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"tcp", "udp"} {
		r := start(t, scheme, nil)
		c := r.dial("first\n")
		r.expect("first")
		go func() {
			for line, err := []byte(strings.Repeat("\n", 1000)), error(nil); err == nil; {
				_, err = c.Write(line)
			}
		}()
		r.stop()
	}
}

func TestAHalfSentRecordIsKeptWhenItsTimeIsUp(t *testing.T) {
	sockettest.Each(t, transport.Streams, func(t *testing.T, scheme string) {
		r := start(t, scheme, func(c *Config) { c.PartialTimeout = 20 * time.Millisecond })
		c := r.dial("whole\nhalf")
		r.expect("whole", `half["_truncated"]`)
		say(t, c, "next\n")
		r.expect("whole", `half["_truncated"]`, "next")
	})
}

func TestLinesAreJoinedForEachPeer(t *testing.T) {
	rule := new(multiline.Rule)
	testkit.Must(t, rule.UnmarshalOption(&option.Node{Text: "java"}))
	rule.Timeout = time.Second
	for _, scheme := range []string{"tcp", "udp"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			r := start(t, scheme, func(c *Config) { c.Multiline = rule })
			a, b := r.dial("a failed\n"), r.dial("b failed\n")
			say(t, a, "\tat a.A.a(A.java:1)\n")
			say(t, b, "\tat b.B.b(B.java:2)\n")
			testkit.Eventually(t, "both events", func() bool { return len(r.got()) == 2 })
			if got := slices.Sorted(slices.Values(r.got())); got[0] != "a failed\n\tat a.A.a(A.java:1)" || got[1] != "b failed\n\tat b.B.b(B.java:2)" {
				t.Fatalf("got %q", got)
			}
		})
	}
}

func TestALineWithoutItsLengthIsKeptAndReported(t *testing.T) {
	r := start(t, "tcp", func(c *Config) { c.Framing = frame.Octet })
	r.dial("3 oneno length\n3 two")
	r.expect("one", "no length", "two")
	if !strings.Contains(r.log.String(), "give both ends the same framing") {
		t.Error("the log has no remedy")
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc + stats.StackInuse)
}

func TestHalfSentRecordsShareATotalAndNoneIsCut(t *testing.T) {
	const peers, size = 150, 1000000
	sizes := make(chan int, peers)
	r := start(t, "tcp", func(c *Config) { c.Stream = func(_ *component.Builder, r Record) { sizes <- len(r.Data) } })
	record, finish, before := make([]byte, size), make(chan struct{}), liveHeap()
	for range peers {
		c := r.dial("")
		go func() {
			_, _ = c.Write(record)
			<-finish
			_, _ = c.Write([]byte("\n"))
		}()
	}
	testkit.Eventually(t, "the total to fill", func() bool { return strings.Contains(r.log.String(), "wait their turn") })
	time.Sleep(300 * time.Millisecond) // to go on growing, if it would
	if grew := liveHeap() - before; grew > heldTotal*3/2 {
		t.Errorf("memory grew by %s", option.Size(grew))
	}
	close(finish)
	for range peers {
		if got := <-sizes; got != size {
			t.Fatalf("a record of %d bytes", got)
		}
	}
}

func TestAStalledRecordIsCutOnlyForOthersAndItsConnectionGoesOn(t *testing.T) {
	t.Parallel()
	const peers, size = 40, 1000000
	records := make(chan Record, 2*peers)
	r := start(t, "tls", func(c *Config) { c.Stream = func(_ *component.Builder, r Record) { records <- r } })
	record, finish := make([]byte, size), make(chan struct{})
	for range peers {
		c := r.dial("")
		go func() {
			_, _ = c.Write(record)
			<-finish
			_, _ = c.Write([]byte("end\n"))
		}()
	}
	testkit.Eventually(t, "a record to be cut", func() bool { return len(records) > 0 })
	close(finish)
	for total, ended := 0, 0; ended < peers; {
		got := <-records
		total += len(got.Data)
		if !got.Cut {
			ended++
		}
		if ended == peers && total != peers*(size+len("end")) {
			t.Fatalf("%d bytes came", total)
		}
	}
}

func TestUnreadDataTakesNoMemory(t *testing.T) {
	const peers, lines = 400, 100
	r := start(t, "tcp", nil)
	text, before := strings.Repeat(strings.Repeat("x", 299)+"\n", lines), liveHeap()
	r.gate.Lock()
	for range peers {
		r.dial(text)
	}
	testkit.Eventually(t, "the connections", func() bool { return r.report.Counts()["connections"] == peers })
	if each := (liveHeap() - before) / peers; each > 20<<10 {
		t.Errorf("%d bytes for each connection, both ends counted", each)
	}
	r.gate.Unlock()
	testkit.Eventually(t, "the events", func() bool { return len(r.got()) == peers*lines })
}

func TestDatagramsAreReadOrCountedAsDropped(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux counts a socket's drops")
	}
	const sent = 2000
	r, run := open(t, "udp", func(c *Config) { c.ReceiveBuffer = 16 << 10 })
	c := r.dial("")
	for range sent {
		say(t, c, "datagram")
	}
	run()
	r.stop()
	if got, dropped := len(r.got()), int(r.report.Counts()["dropped_by_kernel"]); got == 0 || dropped == 0 || got+dropped != sent {
		t.Fatalf("%d read and %d dropped of %d", got, dropped, sent)
	}
}

func TestAUnixDatagramSocketHasItsModeAndIsRemoved(t *testing.T) {
	r := start(t, "unix", func(c *Config) { c.UnixDatagrams, c.SplitDatagrams, c.SocketMode = true, false, 0o662 })
	c, err := net.Dial("unixgram", r.to.Path)
	testkit.Must(t, err)
	defer c.Close()
	say(t, c, "one\nrecord")
	r.expect("one\nrecord")
	if info, err := os.Stat(r.to.Path); err != nil || info.Mode().Perm() != 0o662 {
		t.Fatal(info, err)
	}
	r.stop()
	if _, err := os.Stat(r.to.Path); err == nil {
		t.Fatal("the socket's file is still there")
	}
}

type discard struct{ component.Intake }

func (discard) Submit(_ context.Context, b *event.Batch, _ component.Receipt) error {
	b.Release()
	return nil
}

func TestNothingIsAllocatedPerRecord(t *testing.T) {
	sink := NewSink(t.Context(), discard{}, &component.Records{MaxEventSize: 1000}, Text)
	source, chunk := NewSource(Peer{Source: "test"}, frame.Line, nil, 1000), []byte(strings.Repeat("some text\n", 10000))
	if n := testing.AllocsPerRun(20, func() { source.Push(sink, chunk) }); n > 200 {
		t.Fatalf("%v allocations for 10,000 records", n)
	}
}
