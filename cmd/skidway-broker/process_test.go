package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skidway/skidway/broker/wire"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
)

const beBroker = "SKIDWAY_TEST_BE_BROKER"

func TestMain(m *testing.M) {
	if os.Getenv(beBroker) != "" {
		main()
	}
	os.Exit(m.Run())
}

// A rig is a broker process and the peers that the test connects to it.
type rig struct {
	testing.TB
	frontend, backend string
	metrics           string
	broker            *testkit.Process
}

func newRig(t testing.TB) *rig {
	r := &rig{TB: t, frontend: "tcp://" + testkit.FreeAddress(t), backend: "tcp://" + testkit.FreeAddress(t), metrics: testkit.FreeAddress(t)}
	r.start()
	return r
}

func (r *rig) start() {
	cmd := exec.Command(os.Args[0], "--frontend", r.frontend, "--backend", r.backend, "--metrics", r.metrics)
	cmd.Env = append(os.Environ(), beBroker+"=1")
	r.broker = testkit.StartCmd(r, cmd)
	testkit.Eventually(r, "the broker", func() bool { return strings.Contains(r.broker.Stderr.String(), "listening") })
}

func (r *rig) connect(kind wire.Type, to string, handle func(*wire.Conn) error) {
	address, err := transport.ParseAddress(to)
	testkit.Must(r, err)
	endpoints, err := transport.Endpoints("address", []transport.Address{address}, nil, transport.Dialing, "tcp")
	testkit.Must(r, err)
	s := &wire.Socket{Config: wire.Config{Type: kind}, Listeners: transport.Listeners{Wanted: endpoints}, RetryInterval: 20 * time.Millisecond, Report: observe.Discard()}
	var running sync.WaitGroup
	running.Go(func() {
		s.Run(r.Context(), func(c *wire.Conn) error {
			defer context.AfterFunc(r.Context(), c.Close)()
			return handle(c)
		})
	})
	r.Cleanup(running.Wait)
}

func (r *rig) sender() *wire.Hub {
	hub := &wire.Hub{Report: observe.Discard()}
	r.connect(wire.Push, r.frontend, hub.Serve)
	return hub
}

func (r *rig) receiver(take func(*wire.Transfer)) {
	receiver := wire.NewReceiver(8<<20, observe.Discard(), take)
	r.connect(wire.Pull, r.backend, func(c *wire.Conn) error { return receiver.Serve(r.Context(), c) })
}

// accessLog returns a full batch of web server lines as a record, and how many.
func accessLog() (record []byte, events int) {
	b := event.NewBatch()
	var ids event.Minter
	source, now := b.PutString("tcp://127.0.0.1:40000"), b.PutString("2026-03-04T09:10:11.250000Z")
	for !b.Full() {
		e, n := b.Add(ids.Next()), event.NewID()
		e.Set(event.Message, b.PutString(fmt.Sprintf(`10.%d.%d.%d - - [04/Mar/2026:09:%02d:%02d +0000] "GET /items/%x HTTP/1.1" 200 %d `+
			`"https://shop.example.com/search" "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"`,
			byte(n.Hi), byte(n.Hi>>8), byte(n.Hi>>16), b.Len()/60%60, b.Len()%60, n.Lo, uint16(n.Hi>>24))))
		e.Set(event.Timestamp, now)
		e.Set(event.Source, source)
	}
	return b.Encode(), b.Len()
}

func TestKilledBrokerLosesNothing(t *testing.T) {
	const count = 3000
	r := newRig(t)
	var seen sync.Map
	var distinct, answered atomic.Int64
	r.receiver(func(p *wire.Transfer) {
		if _, repeat := seen.LoadOrStore(string(p.Record), true); !repeat {
			distinct.Add(1)
		}
		time.AfterFunc(5*time.Millisecond, func() { p.Done(nil) })
	})
	sender := r.sender()
	for i := range count {
		record := testkit.Batch(t, fmt.Sprintf(`{"n":%d}`, i)).Encode()
		sender.Push(&wire.Transfer{Record: record, Answer: func(err error) {
			if _, arrived := seen.Load(string(record)); err != nil || !arrived {
				t.Errorf("batch %d was answered with %v, and arrived: %v", i, err, arrived)
			}
			answered.Add(1)
		}})
		if i%500 == 499 {
			testkit.Eventually(t, "traffic", func() bool { return distinct.Load() > int64(i-400) })
			r.broker.Kill()
			r.start()
		}
	}
	testkit.Eventually(t, "every answer", func() bool { return answered.Load() == count })
	if code := r.broker.Stop(t); code != 0 {
		t.Errorf("SIGTERM gave exit %d", code)
	}
}

// Each sender alone has more than the broker may hold, and nothing receives.
func TestMemoryStaysFlat(t *testing.T) {
	const senders, each = 100, 100
	r := newRig(t)
	record, _ := accessLog()
	var answered atomic.Int64
	for range senders {
		sender := r.sender()
		for range each {
			sender.Push(&wire.Transfer{Record: record, Answer: func(error) { answered.Add(1) }})
		}
		testkit.Must(t, sender.AwaitPeer(t.Context(), wire.Subject{}))
	}
	for range 20 {
		response, err := http.Get("http://" + r.metrics + "/metrics")
		testkit.Must(t, err)
		response.Body.Close()
	}
	if answered.Load() > 0 {
		t.Error("the broker answered with no receiver")
	}
	r.receiver(func(p *wire.Transfer) { p.Done(nil) })
	testkit.Eventually(t, "every answer", func() bool { return answered.Load() == senders*each })
	peak := r.peakMiB()
	t.Logf("%.1f MiB", peak)
	if peak > 32 {
		t.Errorf("the broker took %.1f MiB", peak)
	}
}

func (r *rig) peakMiB() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.broker.Cmd.Process.Pid))
	_, peak, found := strings.Cut(string(status), "VmHWM:")
	if err != nil || !found || raceDetector() {
		r.Skip("peak memory is known only on Linux, without the race detector")
	}
	var kib float64
	_, err = fmt.Sscan(peak, &kib)
	testkit.Must(r, err)
	return kib / 1024
}

func raceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
