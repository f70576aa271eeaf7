package main

import (
	"cmp"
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
func bytesAnEvent(l *lab) error {
	lines, err := l.generated("parse", 10000)
	if *sampleLog != "" {
		var text []byte
		text, err = os.ReadFile(*sampleLog)
		lines = strings.FieldsFunc(string(text), func(c rune) bool { return c == '\n' || c == '\r' })
	}
	if err != nil {
		return err
	}
	fmt.Println("\n| bytes an event | forward, s2 | forward | forward, no history | backlog |\n|---|--:|--:|--:|--:|")
	for _, pause := range []time.Duration{0, 10 * time.Millisecond} {
		for _, input := range []string{"file", "tcp"} {
			for _, parser := range []string{"text", *sampleParser} {
				s, name := sample{l, lines, parser, input == "file", pause}, input+", "+parser
				if pause > 0 {
					s.lines, name = lines[:min(len(lines), 500)], name+", trickle"
				}
				if !wanted(name) {
					continue
				}
				s2, err1 := s.overForward("compression = 's2'", "")
				usual, err2 := s.overForward("", "")
				alone, err3 := s.overForward("", "max_histories = 0")
				stored, err4 := s.inBacklog()
				if err := cmp.Or(err1, err2, err3, err4); err != nil {
					return err
				}
				fmt.Printf("| %s | %.1f | %.1f | %.1f | %.1f |\n", name, s2, usual, alone, stored)
			}
		}
	}
	return nil
}

// overForward counts both directions, above TCP.
func (s sample) overForward(outputKeys, inputKeys string) (float64, error) {
	address := freeAddress()
	far, err := s.start(s.skidway(), fmt.Sprintf("[inputs.in]\ntype = 'forward'\naddress = %q\n%s\n[outputs.out]\ntype = 'stdout'\n[routes.r]\npath = 'in => out'", address, inputKeys))
	if err != nil {
		return 0, err
	}
	defer far.close()
	if err := far.listening(address); err != nil {
		return 0, err
	}
	var passed byteCounter
	proxy, err := countingProxy(address, &passed)
	if err != nil {
		return 0, err
	}
	defer proxy.Close()
	near, err := s.feed(proxy.Addr().String(), outputKeys)
	if err != nil {
		return 0, err
	}
	defer near.close()
	err = far.until("every event", func() bool { return far.lines.Load() >= int64(len(s.lines)) })
	return float64(passed.Load()) / float64(len(s.lines)), err
}

// inBacklog counts the files that hold the backlog once a stop has sealed it.
func (s sample) inBacklog() (float64, error) {
	p, err := s.feed(freeAddress(), "")
	if err != nil {
		return 0, err
	}
	defer p.close()
	time.Sleep(2 * time.Second)
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // finish tells if it had gone
	if _, err := p.finish(); err != nil {
		return 0, err
	}
	if !strings.Contains(p.log.String(), fmt.Sprintf("events=%d", len(s.lines))) {
		return 0, fmt.Errorf("the backlog is not of %d events:\n%s", len(s.lines), &p.log)
	}
	segments, _ := filepath.Glob(filepath.Join(p.dir, "stream_output", "out", "*.sst"))
	var size int64
	for _, path := range segments {
		info, err := os.Stat(path)
		if err != nil {
			return 0, err
		}
		size += info.Size()
	}
	return float64(size) / float64(len(s.lines)), nil
}

// feed starts a node that forwards to an address, and gives it the lines.
func (s sample) feed(to, outputKeys string) (_ *process, err error) {
	address, path := freeAddress(), filepath.Join(s.dir, "sample.log")
	input := fmt.Sprintf("type = 'tcp'\naddress = %q", address)
	open := func() (io.WriteCloser, error) { return net.Dial("tcp", address) }
	writes := []string{strings.Join(s.lines, "\n")}
	if s.pause > 0 {
		writes = s.lines
	}
	if s.fromFile {
		input = fmt.Sprintf("type = 'file'\npaths = %q", path)
		open = func() (io.WriteCloser, error) { return os.OpenFile(path, os.O_WRONLY, 0) }
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return nil, err
		}
	}
	p, err := s.start(s.skidway(), fmt.Sprintf("[inputs.in]\n%s\nparser = %q\n[outputs.out]\ntype = 'forward'\naddress = %q\n%s\n[routes.r]\npath = 'in => out'", input, s.parser, to, outputKeys))
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.close()
		}
	}()
	if err := p.running(); err != nil {
		return nil, err
	}
	time.Sleep(200 * time.Millisecond) // for the output to connect, or find that it cannot
	w, err := open()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	for i := 0; i < len(writes) && err == nil; i++ {
		_, err = io.WriteString(w, writes[i]+"\n")
		time.Sleep(s.pause)
	}
	return p, err
}

type byteCounter struct{ atomic.Int64 }

func (c *byteCounter) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

func countingProxy(to string, passed *byteCounter) (net.Listener, error) {
	return serve(func(near net.Conn) {
		far, err := net.Dial("tcp", to)
		if err != nil {
			return
		}
		defer far.Close()
		// Either copy ends with its connection.
		go func() { _, _ = io.Copy(near, io.TeeReader(far, passed)) }()
		_, _ = io.Copy(far, io.TeeReader(near, passed))
	})
}
