package main

import (
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/skidway/skidway/test/campaign/must"
)

var (
	sampleLog    = flag.String("log", "", "in bytes, the log `file` to send (default: generated access lines)")
	sampleParser = flag.String("parser", "access", "in bytes, the `parser` for that log")
)

// A sample is some lines, and how they reach a node.
type sample struct {
	*lab
	lines  []string
	parser string
	// fromFile gives ids that are mostly random. Those of a tcp input count up, and take no room.
	fromFile bool
	pause    time.Duration // between lines
}

// bytesAnEvent measures what an event takes on a forward link and in a backlog.
func bytesAnEvent(l *lab) {
	lines := generated("parse")[:10000]
	if *sampleLog != "" {
		lines = strings.FieldsFunc(string(must.Get(os.ReadFile(*sampleLog))), func(c rune) bool { return c == '\n' || c == '\r' })
	}
	fmt.Println("\n| bytes an event | forward, s2 | forward | forward, no history | backlog |\n|---|--:|--:|--:|--:|")
	for _, pause := range []time.Duration{0, 10 * time.Millisecond} {
		for _, input := range []string{"file", "tcp"} {
			for _, parser := range []string{"text", *sampleParser} {
				s, name := sample{l, lines, parser, input == "file", pause}, input+", "+parser
				if pause > 0 {
					s.lines, name = lines[:min(len(lines), 500)], name+", trickle"
				}
				if wanted(name) {
					fmt.Printf("| %s | %.1f | %.1f | %.1f | %.1f |\n", name,
						s.overForward("compression = 's2'", ""), s.overForward("", ""), s.overForward("", "max_histories = 0"), s.inBacklog())
				}
			}
		}
	}
}

// overForward counts both directions, above TCP.
func (s sample) overForward(outputKeys, inputKeys string) float64 {
	address := freeAddress()
	far := s.receive(fmt.Sprintf("type = 'forward'\naddress = %q\n%s", address, inputKeys))
	defer far.close()
	far.listening(address)
	var passed byteCounter
	proxy := newPost()
	defer proxy.close()
	proxy.serve(countingProxy(address, &passed))
	near, feed := s.forwarder(proxy.address, outputKeys)
	defer near.close()
	feed()
	far.until("every event", func() bool { return far.lines.Load() >= int64(len(s.lines)) })
	return float64(passed.Load()) / float64(len(s.lines))
}

// inBacklog counts the files that hold the backlog once a stop has sealed it.
func (s sample) inBacklog() float64 {
	p, feed := s.forwarder(freeAddress(), "")
	defer p.close()
	feed()
	time.Sleep(2 * time.Second)
	p.Signal(syscall.SIGTERM)
	p.finish()
	if !strings.Contains(p.log.String(), fmt.Sprintf("events=%d", len(s.lines))) {
		must.Failf("the backlog is not of %d events:\n%s", len(s.lines), &p.log)
	}
	var size int64
	for _, path := range must.Get(filepath.Glob(filepath.Join(p.dir, "stream_output", "out", "*.sst"))) {
		size += must.Get(os.Stat(path)).Size()
	}
	return float64(size) / float64(len(s.lines))
}

// forwarder starts a node that forwards to an address. Feed gives it the lines.
func (s sample) forwarder(to, outputKeys string) (p *process, feed func()) {
	address, path := freeAddress(), s.path("sample.log")
	input := fmt.Sprintf("type = 'tcp'\naddress = %q", address)
	open := func() (io.WriteCloser, error) { return net.Dial("tcp", address) }
	writes := []string{strings.Join(s.lines, "\n")}
	if s.pause > 0 {
		writes = s.lines
	}
	if s.fromFile {
		input = fmt.Sprintf("type = 'file'\npaths = %q", path)
		open = func() (io.WriteCloser, error) { return os.OpenFile(path, os.O_WRONLY, 0) }
		writeFile(path, "")
	}
	p = s.start(s.skidway(), fmt.Sprintf("[inputs.in]\n%s\nparser = %q\n[outputs.out]\ntype = 'forward'\naddress = %q\n%s\n[routes.r]\npath = 'in => out'", input, s.parser, to, outputKeys))
	return p, func() {
		p.running()
		time.Sleep(200 * time.Millisecond) // for the output to connect, or find that it cannot
		w := must.Get(open())
		defer w.Close()
		for _, text := range writes {
			must.Get(io.WriteString(w, text+"\n"))
			time.Sleep(s.pause)
		}
	}
}

type byteCounter struct{ atomic.Int64 }

func (c *byteCounter) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

func countingProxy(to string, passed *byteCounter) func(net.Conn) {
	return func(near net.Conn) {
		far, err := net.Dial("tcp", to)
		if err != nil {
			return
		}
		defer far.Close()
		// Either copy ends with its connection.
		go func() { _, _ = io.Copy(near, io.TeeReader(far, passed)) }()
		_, _ = io.Copy(far, io.TeeReader(near, passed))
	}
}
