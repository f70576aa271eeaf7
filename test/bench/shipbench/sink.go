//go:build linux

package main

import (
	"bytes"
	"compress/gzip"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/skidway/skidway/test/campaign/must"
)

// tally is what a sink has received so far.
type tally struct {
	events      int
	wireBytes   int64
	first, last time.Time
	at99        time.Time // when 99% of the wanted events had come
	unique      int       // only when ids are tracked
	duplicated  int       // only when ids are tracked
}

// A sink counts events. Its port is reserved from the start, but refuses
// connections until listen is called.
type sink struct {
	port    int
	socket  *os.File
	want    int      // events expected
	binary  bool     // count ids, not lines
	decoder []string // command that decodes HTTP bodies, if any

	mu      sync.Mutex
	tally   tally
	seen    []bool   // by id; nil when ids are not tracked
	samples [][]byte // about a hundred lines, spread over the run
}

// reserve binds a free loopback port without listening on it.
func (s *sink) reserve() {
	fd := must.Get(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))
	s.socket = os.NewFile(uintptr(fd), "sink")
	must.Do(syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	s.port = must.Get(syscall.Getsockname(fd)).(*syscall.SockaddrInet4).Port
}

// listen brings the sink up, for the rest of the process's life.
func (s *sink) listen(useHTTP bool) {
	must.Do(syscall.Listen(int(s.socket.Fd()), 1024))
	ln := must.Get(net.FileListener(s.socket))
	if useHTTP {
		go func() { _ = http.Serve(ln, s) }()
		return
	}
	go func() {
		for {
			c, err := ln.Accept()
			if err != nil {
				return
			}
			go s.readLines(c)
		}
	}()
}

var lineBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// readLines counts whole lines; one cut short by a disconnect is not counted.
func (s *sink) readLines(c net.Conn) {
	defer c.Close()
	buf := lineBuffers.Get().(*[256 << 10]byte)
	defer lineBuffers.Put(buf)
	for held := 0; held < len(buf); {
		n, err := c.Read(buf[held:])
		held += n
		if end := bytes.LastIndexByte(buf[:held], '\n') + 1; end > 0 {
			s.add(buf[:end], end)
			held = copy(buf[:], buf[end:held])
		}
		if err != nil {
			return
		}
	}
}

// ServeHTTP counts the events in a request body, whatever its path.
func (s *sink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	wire := len(body)
	if err == nil && wire > 0 {
		body, err = s.decode(body, r.Header.Get("Content-Encoding"))
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if len(body) > 0 {
		if !s.binary && body[len(body)-1] != '\n' {
			body = append(body, '\n')
		}
		s.add(body, wire)
	}
	w.WriteHeader(http.StatusNoContent)
}

func (s *sink) decode(body []byte, encoding string) ([]byte, error) {
	switch {
	case len(s.decoder) > 0:
		cmd := exec.Command(s.decoder[0], s.decoder[1:]...)
		out := bytes.NewBuffer(make([]byte, 0, 10*len(body)))
		cmd.Stdin, cmd.Stdout = bytes.NewReader(body), out
		err := cmd.Run()
		return out.Bytes(), err
	case encoding == "gzip":
		z, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(z)
	}
	return body, nil
}

// add records data, which holds only whole events and took wire bytes to send.
func (s *sink) add(data []byte, wire int) {
	mark, sampleEnd := "\n", bytes.IndexByte(data, '\n')
	if s.binary {
		mark, sampleEnd = idPrefix, min(len(data), 2048)
	}
	n := bytes.Count(data, []byte(mark))

	s.mu.Lock()
	defer s.mu.Unlock()
	t := &s.tally
	if t.events >= len(s.samples)*(s.want/100+1) {
		s.samples = append(s.samples, bytes.Clone(data[:sampleEnd]))
	}
	t.events += n
	t.wireBytes += int64(wire)
	t.last = time.Now()
	if t.first.IsZero() {
		t.first = t.last
	}
	if t.at99.IsZero() && t.events >= s.want-s.want/100 {
		t.at99 = t.last
	}
	for s.seen != nil {
		_, data, _ = bytes.Cut(data, []byte(idPrefix))
		if len(data) < idDigits {
			break
		}
		switch id, err := strconv.Atoi(string(data[:idDigits])); {
		case err != nil || id < 0 || id >= len(s.seen): // damaged: counts as lost
		case s.seen[id]:
			t.duplicated++
		default:
			s.seen[id] = true
			t.unique++
		}
	}
}

func (s *sink) snapshot() (tally, [][]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tally, s.samples
}
