package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/skidway/skidway/nodes/journald/journaldtest"
	"github.com/skidway/skidway/test/campaign/must"
)

// This file times the inputs that no output of Skidway's can send to.

func (s *shipment) agents() {
	lines := generated("parse")
	s.row("fluent", func() result { return s.fromFluent(lines) })
	s.journald(lines)
}

// fromFluent sends chunks of 1,000 records with Docker's fields, and asks for acknowledgements.
func (s *shipment) fromFluent(lines []string) result {
	const chunkSize = 1000
	var chunks [][]byte
	for part := range slices.Chunk(lines, chunkSize) {
		var entries []any
		for _, line := range part {
			entries = append(entries, []any{time.Now().Unix(), map[string]string{"log": line, "source": "stdout", "container_name": "/web", "container_id": fmt.Sprintf("%064x", 7)}})
		}
		chunks = append(chunks, must.Get(msgpack.Marshal([]any{"docker.web", entries, map[string]string{"chunk": "c"}})))
	}
	address := freeAddress()
	receiver := s.receive(fmt.Sprintf("type = 'fluent'\naddress = %q", address))
	defer receiver.close()
	receiver.listening(address)
	conn := must.Get(net.Dial("tcp", address))
	defer conn.Close()
	go func() { _, _ = io.Copy(io.Discard, conn) }() // the count on stdout shows what arrived
	for i := range s.count / chunkSize {
		must.Get(conn.Write(chunks[i%len(chunks)]))
	}
	return s.spentBy(receiver)
}

// journald reads journal files whose entries have the 20 fields of a service's output.
// journalctl is slow, so there are fewer of them, and its own CPU is not counted.
func (s *shipment) journald(lines []string) {
	if _, err := exec.LookPath(journaldtest.Importer); err != nil || !wanted("journald") {
		log.Print("journald is left out")
		return
	}
	fewer, dir := *s, s.path("journal")
	fewer.count = s.count / 5
	entries, feed := io.Pipe()
	go func() {
		w := bufio.NewWriter(feed)
		for i := range fewer.count {
			_, _ = w.WriteString(journaldtest.Entry(1, time.Now(), time.Duration(i+1)*time.Millisecond, "MESSAGE="+lines[i%len(lines)], // Flush reports a failure
				"PRIORITY=6", "SYSLOG_FACILITY=3", "SYSLOG_IDENTIFIER=nginx", "_TRANSPORT=stdout", "_PID=812", "_UID=33", "_GID=33", "_COMM=nginx",
				"_EXE=/usr/sbin/nginx", "_CMDLINE=nginx: worker process", "_CAP_EFFECTIVE=0", "_SYSTEMD_CGROUP=/system.slice/nginx.service",
				"_SYSTEMD_UNIT=nginx.service", "_SYSTEMD_SLICE=system.slice", fmt.Sprintf("_MACHINE_ID=%032x", 9), "_HOSTNAME=web1"))
		}
		feed.CloseWithError(w.Flush())
	}()
	must.Do(os.Mkdir(dir, 0o700))
	must.Do(journaldtest.Import(filepath.Join(dir, "a.journal"), entries))
	fewer.row("journald", func() result {
		receiver := s.receive(fmt.Sprintf("type = 'journald'\ndirectory = %q", dir))
		defer receiver.close()
		return fewer.spentBy(receiver)
	})
}
