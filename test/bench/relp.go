package main

import (
	"bufio"
	"bytes"
	"fmt"
	"log"
	"net"
	"path/filepath"
	"strconv"
)

func relpSink(p *post) {
	p.serve(func(c net.Conn) {
		r, w := bufio.NewReaderSize(c, 256<<10), bufio.NewWriterSize(c, 64<<10)
		for answerRELP(r, w, p) {
			if r.Buffered() == 0 {
				_ = w.Flush() // the next read fails too
			}
		}
	})
}

// answerRELP accepts one frame, and reports whether the session goes on.
func answerRELP(r *bufio.Reader, w *bufio.Writer, p *post) bool {
	number, _ := r.ReadString(' ') // a failure shows in the command
	command, _ := r.ReadString(' ')
	answer := "rsp 6 200 OK\n"
	switch command {
	case "open ":
		answer = "rsp 22 200 OK\ncommands=syslog\n"
	case "syslog ":
		p.events.Add(1)
	default:
		return false
	}
	digits, _ := r.ReadSlice(' ')
	length, _ := strconv.Atoi(string(bytes.TrimSpace(digits)))
	_, _ = r.Discard(length + 1)
	_, err := w.WriteString(number + answer)
	return err == nil
}

// relpToRsyslog is the relp input's row with imrelp in its place, which parses the
// same messages and writes them to stdout as JSON, with no journal.
func (s *shipment) relpToRsyslog() {
	peers := s.shippers("relp")
	if modules, _ := filepath.Glob("/usr/lib/*/rsyslog/imrelp.so"); len(modules) == 0 || len(peers) == 0 {
		log.Print("rsyslog's imrelp is left out")
		return
	}
	s.row("relp, rsyslog's imrelp", func() result {
		address := freeAddress()
		receiver := s.start(peers[0], s.settings(peers[0], "relp", address, "", ""))
		defer receiver.close()
		receiver.listening(address)
		return s.sendTo(receiver, fmt.Sprintf("type = 'relp'\naddress = 'tcp://%s'", address))
	})
}
