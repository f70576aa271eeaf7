package main

import (
	"bufio"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/skidway/skidway/test/campaign/must"
)

// latency times 1,000 events a second through collector, broker and indexer.
func latency(l *lab) {
	r := medians(l.timeEvents)
	fmt.Println("\n| latency | median ms | 99th percentile | most |\n|---|--:|--:|--:|")
	fmt.Printf("| collector, broker, indexer | %.1f | %.1f | %.1f |\n", r["median"], r["p99"], r["most"])
}

func (l *lab) timeEvents() result {
	const count = 10000
	var mu sync.Mutex
	var delays []float64
	began := time.Now()
	sink := newPost()
	defer sink.close()
	sink.serve(func(c net.Conn) {
		for lines := bufio.NewScanner(c); lines.Scan(); {
			sent, _ := strconv.ParseInt(lines.Text(), 10, 64)
			mu.Lock()
			delays = append(delays, float64(time.Since(began)-time.Duration(sent))/1e6)
			mu.Unlock()
		}
	})
	in, front, back := freeAddress(), freeAddress(), freeAddress()
	var last *process
	for _, settings := range []string{
		fmt.Sprintf("brokers.b = { frontend = %q, backend = %q }", front, back),
		fmt.Sprintf("inputs.in = { type = 'zeromq', mode = 'client', address = %q }\noutputs.out = { type = 'tcp', format = 'message', address = %q }\nroutes.r.path = 'in => out'", back, sink.address),
		fmt.Sprintf("inputs.in = { type = 'tcp', address = %q }\noutputs.out = { type = 'zeromq', address = %q }\nroutes.r.path = 'in => out'", in, front),
	} {
		last = l.start(l.skidway(), settings)
		defer last.close()
		last.running()
	}
	c := must.Get(net.Dial("tcp", in))
	defer c.Close()
	first := time.Now()
	for i := range count {
		time.Sleep(time.Until(first.Add(time.Duration(i) * time.Millisecond)))
		must.Get(fmt.Fprintln(c, int64(time.Since(began))))
	}
	last.until("every event", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(delays) >= count
	})
	slices.Sort(delays)
	return result{"median": delays[count/2], "p99": delays[count*99/100], "most": delays[count-1]}
}
