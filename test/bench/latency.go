package main

import (
	"bufio"
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"
)

// latency times 1,000 events a second through collector, broker and indexer.
func latency(l *lab) error {
	r, err := medians(l.timeEvents)
	if err == nil {
		fmt.Println("\n| latency | median ms | 99th percentile | most |\n|---|--:|--:|--:|")
		fmt.Printf("| collector, broker, indexer | %.1f | %.1f | %.1f |\n", r[0]["median"], r[0]["p99"], r[0]["most"])
	}
	return err
}

func (l *lab) timeEvents() (result, error) {
	const count = 10000
	var mu sync.Mutex
	var delays []float64
	began := time.Now()
	sink, err := serve(func(c net.Conn) {
		for lines := bufio.NewScanner(c); lines.Scan(); {
			sent, _ := strconv.ParseInt(lines.Text(), 10, 64)
			mu.Lock()
			delays = append(delays, float64(time.Since(began)-time.Duration(sent))/1e6)
			mu.Unlock()
		}
	})
	if err != nil {
		return nil, err
	}
	defer sink.Close()
	in, front, back := freeAddress(), freeAddress(), freeAddress()
	var last *process
	for _, settings := range []string{
		fmt.Sprintf("brokers.b = { frontend = %q, backend = %q }", front, back),
		fmt.Sprintf("inputs.in = { type = 'zeromq', mode = 'client', address = %q }\noutputs.out = { type = 'tcp', format = 'message', address = %q }\nroutes.r.path = 'in => out'", back, sink.Addr()),
		fmt.Sprintf("inputs.in = { type = 'tcp', address = %q }\noutputs.out = { type = 'zeromq', address = %q }\nroutes.r.path = 'in => out'", in, front),
	} {
		last, err = l.start(l.skidway(), settings)
		if err != nil {
			return nil, err
		}
		defer last.close()
		if err := last.running(); err != nil {
			return nil, err
		}
	}
	c, err := net.Dial("tcp", in)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	for i, first := 0, time.Now(); i < count && err == nil; i++ {
		time.Sleep(time.Until(first.Add(time.Duration(i) * time.Millisecond)))
		_, err = fmt.Fprintln(c, int64(time.Since(began)))
	}
	err = cmp.Or(err, last.until("every event", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(delays) >= count
	}))
	if err != nil {
		return nil, err
	}
	slices.Sort(delays)
	return result{"median": delays[count/2], "p99": delays[count*99/100], "most": delays[count-1]}, nil
}
