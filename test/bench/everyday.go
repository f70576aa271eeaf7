package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/skidway/skidway/test/campaign/must"
)

// A steadyLoad is lines that are written one at a time, at a fixed rate.
type steadyLoad struct {
	name string
	rate int // lines a second
	// connections is how many take turns to send, or 0 if the lines go to a file.
	connections int
}

var steadyLoads = []steadyLoad{
	{"file, 10 a second", 10, 0},
	{"file, 100 a second", 100, 0},
	{"file, 1,000 a second", 1000, 0},
	{"file, 10,000 a second", 10000, 0},
	{"syslog, 1,000 a second", 1000, 1},
	{"syslog, 1,000 a second on 1,000 connections", 1000, 1000},
	{"syslog, 20,000 a second on 1,000 connections", 20000, 1000},
}

// everyday measures what a collector costs at the loads that most have all day.
func everyday(l *lab) {
	fmt.Println("\n| load | shipper | % of a core | bytes to disk for each byte | resident MiB |\n|---|---|--:|--:|--:|")
	for _, load := range steadyLoads {
		if !wanted(load.name) {
			continue
		}
		lines := generated(load.workload())
		shippers := slices.DeleteFunc(l.shippers(load.workload()), func(s shipper) bool { return s.sendsBlocks })
		results := mediansOf(shippers, func(s shipper) result { return load.measure(l, s, lines) })
		for i, r := range results {
			fmt.Printf("| %s | %s | %.2f | %.1f | %.0f |\n", load.name, shippers[i].name, r["core"], r["disk"], r["resident"])
		}
	}
}

func (load steadyLoad) workload() string {
	if load.connections == 0 {
		return "tail"
	}
	return "relay"
}

func (load steadyLoad) measure(l *lab, s shipper, lines []string) result {
	sink := countLines()
	defer sink.close()
	file := must.Get(os.CreateTemp(l.dir, "steady*.log"))
	defer os.Remove(file.Name())
	defer file.Close()
	address := freeAddress()
	p := l.start(s, l.settings(s, load.workload(), address, sink.address, file.Name()))
	defer p.close()
	writers := []io.Writer{file}
	if load.connections > 0 {
		writers = nil
		p.listening(address)
	}
	for range load.connections {
		c := must.Get(net.Dial("tcp", address))
		defer c.Close()
		writers = append(writers, c)
		time.Sleep(200 * time.Microsecond) // rsyslog's accept queue is short
	}

	const settleSeconds, watchSeconds = 6, 10
	sent, began := 0, time.Now()
	send := func(seconds int) (bytes int) {
		for end := sent + seconds*load.rate; sent < end; sent++ {
			time.Sleep(time.Until(began.Add(time.Duration(sent) * time.Second / time.Duration(load.rate))))
			bytes += must.Get(fmt.Fprintln(writers[sent%len(writers)], lines[sent%len(lines)]))
		}
		return bytes
	}
	send(settleSeconds)
	cpu, disk := p.cpu(), p.figure("io", "\nwrite_bytes:")
	bytes := send(watchSeconds)
	r := result{
		"core":     100 * (p.cpu() - cpu) / watchSeconds,
		"disk":     float64(p.figure("io", "\nwrite_bytes:")-disk) / float64(bytes),
		"resident": float64(p.figure("status", "VmRSS:")) / 1024,
	}
	p.until("every line", func() bool { return sink.events.Load() >= int64(sent) })
	return r
}
