package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"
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
func everyday(l *lab) error {
	fmt.Println("\n| load | shipper | % of a core | bytes to disk for each byte | resident MiB |\n|---|---|--:|--:|--:|")
	for _, load := range steadyLoads {
		if !wanted(load.name) {
			continue
		}
		// The tail workload has the lines of the parse workload.
		lines, err := l.generated(strings.Replace(load.workload(), "tail", "parse", 1), 50000)
		if err != nil {
			return err
		}
		shippers := slices.DeleteFunc(l.shippers(load.workload()), func(s shipper) bool { return s.harness != nil })
		var jobs []func() (result, error)
		for _, s := range shippers {
			jobs = append(jobs, func() (result, error) { return load.measure(l, s, lines) })
		}
		results, err := medians(jobs...)
		if err != nil {
			return err
		}
		for i, r := range results {
			fmt.Printf("| %s | %s | %.2f | %.1f | %.0f |\n", load.name, shippers[i].name, r["core"], r["disk"], r["resident"])
		}
	}
	return nil
}

func (load steadyLoad) workload() string {
	if load.connections == 0 {
		return "tail"
	}
	return "relay"
}

func (load steadyLoad) measure(l *lab, s shipper, lines []string) (result, error) {
	var received lineCounter
	sink, err := countingSink(&received)
	if err != nil {
		return nil, err
	}
	defer sink.Close()
	settings, err := os.ReadFile(l.conf(s, load.workload()))
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(l.dir, "steady*.log")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	address := freeAddress()
	fill := strings.NewReplacer("{{FILE}}", file.Name(), "{{IN_PORT}}", port(address), "{{OUT_PORT}}", port(sink.Addr().String()))
	p, err := l.start(s, fill.Replace(string(settings)))
	if err != nil {
		return nil, err
	}
	defer p.close()
	writers := []io.Writer{file}
	if load.connections > 0 {
		writers, err = nil, p.listening(address)
	}
	for len(writers) < load.connections && err == nil {
		var c net.Conn
		c, err = net.Dial("tcp", address)
		if err == nil {
			defer c.Close()
		}
		writers = append(writers, c)
		time.Sleep(200 * time.Microsecond) // rsyslog's accept queue is short
	}

	const settleSeconds, watchSeconds = 6, 10
	sent, began := 0, time.Now()
	send := func(seconds int) (bytes int) {
		for end := sent + seconds*load.rate; sent < end && err == nil; sent++ {
			time.Sleep(time.Until(began.Add(time.Duration(sent) * time.Second / time.Duration(load.rate))))
			var n int
			n, err = fmt.Fprintln(writers[sent%len(writers)], lines[sent%len(lines)])
			bytes += n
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
	if err != nil {
		return nil, err
	}
	return r, p.until("every line", func() bool { return received.Load() >= int64(sent) })
}

func port(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }
