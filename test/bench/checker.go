package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"sync"
	"time"
)

// A checker is the destination of a workload. It counts and times what arrives, and
// keeps about a hundred samples, spread over the run, to check afterwards.
type checker struct {
	*post
	want int // events
	// blocks is set if they come in vlagent's blocks, and not as JSON lines.
	blocks bool

	mu          sync.Mutex
	first, last time.Time
	samples     [][]byte
	// seen is by id. If it is set, an event counts only the first time that it comes.
	seen []bool
}

// open brings the destination up. Until then it refuses connections.
func (c *checker) open() {
	if c.blocks {
		c.serveHTTP(c.readBlock)
	} else {
		c.serve(c.readLines)
	}
}

var lineBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// readLines counts whole lines; one cut short by a disconnect is not counted.
func (c *checker) readLines(conn net.Conn) {
	buf := lineBuffers.Get().(*[256 << 10]byte)
	defer lineBuffers.Put(buf)
	for held := 0; held < len(buf); {
		n, err := conn.Read(buf[held:])
		held += n
		if end := bytes.LastIndexByte(buf[:held], '\n') + 1; end > 0 {
			c.add(buf[:end], "\n", bytes.IndexByte(buf[:end], '\n'))
			held = copy(buf[:], buf[end:held])
		}
		if err != nil {
			return
		}
	}
}

// readBlock counts the ids in a request that is compressed with zstd.
func (c *checker) readBlock(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	block := bytes.NewBuffer(make([]byte, 0, 10*len(body)))
	if err == nil && len(body) > 0 {
		zstd := exec.Command("zstd", "-dc")
		zstd.Stdin, zstd.Stdout = bytes.NewReader(body), block
		err = zstd.Run()
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if block.Len() > 0 {
		c.add(block.Bytes(), idPrefix, min(block.Len(), 2048))
	}
	w.WriteHeader(http.StatusNoContent)
}

// add records whole events, each of which has mark once.
func (c *checker) add(data []byte, mark string, sampleSize int) {
	n := bytes.Count(data, []byte(mark))
	c.mu.Lock()
	defer c.mu.Unlock()
	if int(c.events.Load()) >= len(c.samples)*(c.want/100+1) {
		c.samples = append(c.samples, bytes.Clone(data[:sampleSize]))
	}
	c.last = time.Now()
	if c.first.IsZero() {
		c.first = c.last
	}
	if c.seen != nil {
		n = c.countNew(data)
	}
	c.events.Add(int64(n))
}

// countNew returns how many ids have not come before. A damaged one counts as lost.
func (c *checker) countNew(data []byte) (n int) {
	for {
		_, data, _ = bytes.Cut(data, []byte(idPrefix))
		if len(data) < idDigits {
			return n
		}
		id, err := strconv.Atoi(string(data[:idDigits]))
		if err == nil && id >= 0 && id < len(c.seen) && !c.seen[id] {
			c.seen[id] = true
			n++
		}
	}
}

// await waits until all has come from p, or nothing has for the idle time. It fails unless the
// samples are as the workload asks, and returns when the first and the last events came.
func (c *checker) await(p *process, w workload, idle time.Duration) (first, last time.Time) {
	p.poll(10*time.Millisecond, "output", allArrived(c.events.Load, c.want, idle))
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, sample := range c.samples {
		if !c.blocks {
			p.must(w.check(sample))
		} else if !bytes.Contains(sample, []byte("host-")) {
			p.must(fmt.Errorf("no host in %q", sample))
		}
	}
	return c.first, c.last
}

// check says what is wrong with a line of a shipper's output.
func (w workload) check(line []byte) error {
	var event map[string]any
	if err := json.Unmarshal(line, &event); err != nil {
		return fmt.Errorf("%w: %s", err, line)
	}
	for field, pattern := range w.want {
		if v, ok := event[field]; !ok || !regexp.MustCompile(pattern).MatchString(fmt.Sprint(v)) {
			return fmt.Errorf("field %s does not match %s: %s", field, pattern, line)
		}
	}
	for _, field := range w.absent {
		if _, ok := event[field]; ok {
			return fmt.Errorf("field %s should be gone: %s", field, line)
		}
	}
	return nil
}
