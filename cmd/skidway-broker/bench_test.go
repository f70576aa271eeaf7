package main

import (
	"fmt"
	"sync"
	"testing"

	"github.com/skidway/skidway/broker/wire"
	"github.com/skidway/skidway/component/testkit"
)

// reportCPU ends a process, and reports the events it passed per CPU-second.
func reportCPU(b *testing.B, p *testkit.Process, events int) {
	p.Kill()
	b.ReportMetric(float64(events)/1e6/(p.Cmd.ProcessState.UserTime()+p.Cmd.ProcessState.SystemTime()).Seconds(), "Mevents/CPU-s")
}

// BenchmarkSkidwayPeers sends b.N full batches through a broker.
func BenchmarkSkidwayPeers(b *testing.B) {
	r := newRig(b)
	r.receiver(func(p *wire.Transfer) { p.Done(nil) })
	sender := r.sender()
	record, events := accessLog()
	var unanswered sync.WaitGroup
	unanswered.Add(b.N)
	for range b.N {
		sender.Push(&wire.Transfer{Record: record, Answer: func(error) { unanswered.Done() }})
	}
	unanswered.Wait()
	b.ReportMetric(float64(len(record))/float64(events), "B/event")
	b.ReportMetric(r.peakMiB(), "MiB")
	reportCPU(b, r.broker, b.N*events)
}

const (
	stockPeers = `import sys, threading, zmq
count, context = int(sys.argv[3]), zmq.Context()
push, pull = context.socket(zmq.PUSH), context.socket(zmq.PULL)
push.connect(sys.argv[1]); pull.connect(sys.argv[2])
message = b"x" * 200
threading.Thread(target=lambda: [push.send(message) for _ in range(count)]).start()
for _ in range(count): pull.recv()`
	zmqProxy = `import sys, zmq
context = zmq.Context()
pull, push = context.socket(zmq.PULL), context.socket(zmq.PUSH)
pull.bind(sys.argv[1]); push.bind(sys.argv[2])
zmq.proxy(pull, push)`
)

// BenchmarkStockPeers sends 1,000 × b.N messages of 200 bytes from libzmq to
// libzmq, through a broker and through libzmq's own proxy.
func BenchmarkStockPeers(b *testing.B) {
	const python = "/usr/bin/python3"
	testkit.Need(b, "apt-get install python3-zmq", python, "-c", "import zmq")
	for _, name := range []string{"skidway-broker", "zmq_proxy"} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b)
			if name == "zmq_proxy" {
				r.broker.Kill()
				r.broker = testkit.Start(b, python, "-c", zmqProxy, r.frontend, r.backend)
			}
			if code := testkit.Start(b, python, "-c", stockPeers, r.frontend, r.backend, fmt.Sprint(1000*b.N)).Wait(b); code != 0 {
				b.Fatalf("the peers ended with %d", code)
			}
			b.ReportMetric(r.peakMiB(), "MiB")
			reportCPU(b, r.broker, 1000*b.N)
		})
	}
}
