package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/skidway/skidway/test/campaign/must"
	"github.com/skidway/skidway/test/campaign/sandbox"
)

// A load is one run of a workload, which is fed as fast as the shipper takes it.
type load struct {
	*lab
	workload
	count int
	pools []*pool // one for each connection, or one for the file
	// A shipper takes the events from one of these.
	address, file string
	out           *checker
}

// newLoad prepares about count events. The caller closes out.
func (l *lab) newLoad(w workload, count int) *load {
	streams := 4
	if w.fromFile {
		streams = 1
	}
	count -= count % (10 * streams) // so that just a tenth of each stream can be dropped
	if count <= 0 || count >= 1e9 {
		must.Failf("-n must be at least %d, and less than a billion", 10*streams)
	}
	d := &load{lab: l, workload: w, count: count, address: freeAddress(), file: l.path("input.log"), out: &checker{post: newPost(), want: count}}
	if w.drops {
		d.out.want -= count / 10
	}
	for i := range streams {
		d.pools = append(d.pools, newPool(w, i))
	}
	return d
}

// startShipper starts s with the settings of this name, and waits until it can be fed.
func (d *load) startShipper(s shipper, conf string) *process {
	if d.fromFile {
		f := must.Get(os.Create(d.file))
		must.Do(errors.Join(d.pools[0].send(f, 0, d.count), f.Sync(), f.Close()))
	}
	p := d.start(s, d.settings(s, conf, d.address, d.out.address, d.file))
	if !d.fromFile {
		p.listening(d.address)
	}
	return p
}

// feed sends every event, unless they are in the file already.
func (d *load) feed() error {
	if d.fromFile {
		return nil
	}
	var wg sync.WaitGroup
	errs, each := make([]error, len(d.pools)), d.count/len(d.pools)
	for i, p := range d.pools {
		c, err := net.Dial("tcp", d.address)
		if err != nil {
			return err
		}
		_ = c.SetDeadline(time.Now().Add(patience)) // fails only on a closed connection
		wg.Go(func() {
			defer c.Close()
			errs[i] = p.send(c, i*each, each)
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

// timeFlow times a shipper whose destination is up. A lost or wrong event is an error.
// Rates are in events fed, and for a file they include start-up.
func (l *lab) timeFlow(s shipper, conf string, w workload) result {
	d := l.newLoad(w, *events)
	defer d.out.close()
	defer os.Remove(d.file)
	d.out.blocks = s.sendsBlocks
	d.out.open()
	p := d.startShipper(s, conf)
	defer p.close()
	began, cpu := time.Now(), p.tickedCPU()
	p.must(d.feed())
	_, last := d.out.await(p, w, 8*time.Second)
	if received := int(d.out.events.Load()); received != d.out.want {
		p.must(fmt.Errorf("received %d events, want %d", received, d.out.want))
	}
	count := float64(d.count)
	return result{"per second": count / last.Sub(began).Seconds(), "per CPU-second": count / (p.tickedCPU() - cpu), "peak": p.peak()}
}

// timeBacklog feeds Skidway while its destination is down, kills it, and starts it again
// with the destination up. Loss is a figure here, and not an error.
func (l *lab) timeBacklog(count int) result {
	d := l.newLoad(workloads["relay"], count)
	defer d.out.close()
	d.out.seen = make([]bool, d.count)
	p := d.startShipper(l.skidway(), "relay")
	defer p.close()
	began := time.Now()
	p.must(d.feed())
	// Intake ends when the journal stops growing; 2.5 s of quiet confirms it.
	grew, size := time.Now(), int64(0)
	p.poll(50*time.Millisecond, "the journal to stop growing", func() bool {
		if now := sandbox.DiskUsed(p.dir); now > size {
			grew, size = time.Now(), now
		}
		return time.Since(grew) > 2500*time.Millisecond
	})
	peak := p.peak()
	p.Kill()

	d.out.open()
	again := startProcess(p.Args...)
	defer again.Kill()
	first, _ := d.out.await(again, d.workload, 2*time.Second)
	return result{
		"per second": float64(d.count) / grew.Sub(began).Seconds(),
		"disk":       float64(size) / float64(d.count),
		"peak":       max(peak, again.peak()),
		"restart":    first.Sub(again.started).Seconds(),
		"lost":       float64(d.count - int(d.out.events.Load())),
	}
}
