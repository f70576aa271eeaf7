package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/test/campaign/must"
)

// commands times check on a large file, and the journal commands and a start on
// a journal that is full.
func commands(l *lab) {
	fmt.Println("\n| command | seconds | peak MiB |\n|---|--:|--:|")
	row := func(name string, args ...string) {
		r := medians(func() result { return l.command(args...) })
		fmt.Printf("| %s | %.2f | %.0f |\n", name, r["wall"], r["peak"])
	}
	for _, rules := range []int{1000, 10000} {
		file := l.writeLines("rules.toml", rules+1, func(i int) string {
			if i == 0 {
				return "inputs.in.type = 'stdin'\noutputs.out.type = 'stdout'\nroutes.r.path = 'in => p => out'"
			}
			return fmt.Sprintf("[[pipelines.p.rules]]\ntype = 'add'\ncondition = 'app:a%d AND path:~\"^/v%[1]d/[a-z]+\"'\nfields = { team = 't%[1]d' }", i)
		})
		row(fmt.Sprintf("`check`, %d rules", rules), "check", file)
	}

	in, sink := freeAddress(), newPost()
	defer sink.close()
	p := l.start(l.skidway(), fmt.Sprintf("inputs.in = { type = 'syslog', address = 'tcp://%s' }\nroutes.r.path = 'in => out'\n"+
		"outputs.out = { type = 'tcp', address = %q, journal.max_size = '%dMiB' }", in, sink.address, *journalMiB))
	defer p.close()
	p.listening(in)
	events := fillJournal(in, generated("relay"))
	p.Kill()
	size := fmt.Sprintf("%s journal of %.0fM events", option.Size(*journalMiB<<20), float64(events)/1e6)
	conf := filepath.Join(p.dir, "conf.toml")
	row("`journal status`, "+size, "journal", "status", conf, "--data-dir", p.dir)
	row("`journal search` for a field, "+size, "journal", "search", conf, "out", "host:nowhere", "--data-dir", p.dir)
	row("`journal search` for a word, "+size, "journal", "search", conf, "out", "nowhere", "--data-dir", p.dir)

	streamSink('\n')(sink)
	again := startProcess(p.Args...)
	defer again.Kill()
	again.until("a delivery", func() bool { return sink.events.Load() > 0 })
	fmt.Printf("| start after `kill -9` to first delivery, %s | %.2f | %.0f |\n", size, again.spent()["wall"], again.spent()["peak"])
}

// fillJournal feeds a node whose destination is down until its journal is full.
func fillJournal(address string, lines []string) (events int) {
	c := must.Get(net.Dial("tcp", address))
	defer c.Close()
	chunk := []byte(strings.Join(lines, "\n") + "\n")
	for {
		events += len(lines)
		_ = c.SetWriteDeadline(time.Now().Add(3 * time.Second)) // it passes only once the node holds us back
		_, err := c.Write(chunk)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return events
		}
		must.Do(err)
	}
}
