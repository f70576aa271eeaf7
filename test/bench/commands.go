package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/skidway/skidway/component/option"
)

// commands times check on a large file, and the journal commands and a start on
// a journal that is full.
func commands(l *lab) error {
	fmt.Println("\n| command | seconds | peak MiB |\n|---|--:|--:|")
	row := func(name string, args ...string) error {
		results, err := medians(func() (result, error) {
			p, err := startProcess(append([]string{filepath.Join(l.dir, "skidway")}, args...)...)
			if err != nil {
				return nil, err
			}
			return p.finish()
		})
		if err == nil {
			fmt.Printf("| %s | %.2f | %.0f |\n", name, results[0]["wall"], results[0]["peak"])
		}
		return err
	}
	for _, rules := range []int{1000, 10000} {
		file, err := l.writeLines("rules.toml", rules+1, func(i int) string {
			if i == 0 {
				return "inputs.in.type = 'stdin'\noutputs.out.type = 'stdout'\nroutes.r.path = 'in => p => out'"
			}
			return fmt.Sprintf("[[pipelines.p.rules]]\ntype = 'add'\ncondition = 'app:a%d AND path:~\"^/v%[1]d/[a-z]+\"'\nfields = { team = 't%[1]d' }", i)
		})
		if err := cmp.Or(err, row(fmt.Sprintf("`check`, %d rules", rules), "check", file)); err != nil {
			return err
		}
	}

	address := freeAddress()
	p, events, err := l.fillJournal(address)
	if err != nil {
		return err
	}
	defer p.close()
	size := fmt.Sprintf("%s journal of %.0fM events", option.Size(*journalMiB<<20), float64(events)/1e6)
	conf := filepath.Join(p.dir, "conf.toml")
	if err := cmp.Or(
		row("`journal status`, "+size, "journal", "status", conf, "--data-dir", p.dir),
		row("`journal search` for a field, "+size, "journal", "search", conf, "out", "host:nowhere", "--data-dir", p.dir),
		row("`journal search` for a word, "+size, "journal", "search", conf, "out", "nowhere", "--data-dir", p.dir),
	); err != nil {
		return err
	}
	var received lineCounter
	sink, err := countingSink(&received)
	if err != nil {
		return err
	}
	defer sink.Close()
	settings, err := os.ReadFile(conf)
	if err := cmp.Or(err, os.WriteFile(conf, []byte(strings.Replace(string(settings), address, sink.Addr().String(), 1)), 0o600)); err != nil {
		return err
	}
	again, err := startProcess(p.cmd.Args...)
	if err != nil {
		return err
	}
	defer again.kill()
	err = again.until("a delivery", func() bool { return received.Load() > 0 })
	fmt.Printf("| start after `kill -9` to first delivery, %s | %.2f | %.0f |\n", size, again.spent()["wall"], again.spent()["peak"])
	return err
}

// fillJournal feeds a node whose destination is down until its journal is
// full, and kills it.
func (l *lab) fillJournal(destination string) (_ *process, events int, err error) {
	lines, err := l.generated("relay", 50000)
	if err != nil {
		return nil, 0, err
	}
	in := freeAddress()
	p, err := l.start(l.skidway(), fmt.Sprintf("inputs.in = { type = 'syslog', address = 'tcp://%s' }\nroutes.r.path = 'in => out'\n"+
		"outputs.out = { type = 'tcp', address = %q, journal.max_size = '%dMiB' }", in, destination, *journalMiB))
	if err != nil {
		return nil, 0, err
	}
	defer p.kill()
	if err := p.listening(in); err != nil {
		return nil, 0, err
	}
	c, err := net.Dial("tcp", in)
	if err != nil {
		return nil, 0, err
	}
	defer c.Close()
	for chunk := []byte(strings.Join(lines, "\n") + "\n"); err == nil; events += len(lines) {
		_ = c.SetWriteDeadline(time.Now().Add(3 * time.Second)) // it passes only once the node holds us back
		_, err = c.Write(chunk)
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, 0, err
	}
	return p, events, nil
}
