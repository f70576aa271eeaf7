package main

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const crowd = 5000

// quiet measures a node that has nothing to do.
func quiet(l *lab) error {
	sink, err := countingSink(new(lineCounter))
	if err != nil {
		return err
	}
	defer sink.Close()
	files := filepath.Join(l.dir, "quiet")
	err = os.Mkdir(files, 0o700)
	for i := 0; i < crowd && err == nil; i++ {
		err = os.WriteFile(filepath.Join(files, fmt.Sprint(i, ".log")), fmt.Appendln(nil, "file", i), 0o600)
	}
	fmt.Println("\n| quiet node | % of a core | peak MiB |\n|---|--:|--:|")
	row := func(name string, outputs, connections int, input string) error {
		address, names := freeAddress(), []string{}
		settings := "[inputs.in]\n" + cmp.Or(input, fmt.Sprintf("type = 'syslog'\naddress = 'tcp://%s'", address))
		for i := range outputs {
			names = append(names, fmt.Sprint("out", i))
			settings += fmt.Sprintf("\n[outputs.out%d]\ntype = 'tcp'\naddress = %q", i, sink.Addr())
		}
		p, err := l.start(l.skidway(), settings+"\n[routes.r]\npath = 'in => "+strings.Join(names, ", ")+"'")
		if err != nil {
			return err
		}
		defer p.close()
		err = p.running()
		for i := 0; i < connections && err == nil; i++ {
			var c net.Conn
			c, err = net.Dial("tcp", address)
			if err == nil {
				defer c.Close()
				_, err = fmt.Fprintln(c, "<30>1 - web1 app - - - hello")
			}
		}
		const settle, watch = 8 * time.Second, 10 * time.Second
		time.Sleep(settle)
		before := p.cpu()
		time.Sleep(watch)
		fmt.Printf("| %s | %.2f | %.0f |\n", name, 100*(p.cpu()-before)/watch.Seconds(), float64(p.status("VmHWM:"))/1024)
		return err
	}
	return cmp.Or(err,
		row("one output", 1, 1, ""), row("ten outputs", 10, 1, ""), row("5,000 connections", 1, crowd, ""),
		row("5,000 files", 1, 0, fmt.Sprintf("type = 'file'\npaths = '%s/*.log'", files)))
}

// trickle has 1,000 connections send a line at a time, 20 times a second each.
func trickle(l *lab) error {
	const connections, rounds, pause = 1000, 200, 50 * time.Millisecond
	lines, err := l.generated("relay", 50000)
	if err != nil {
		return err
	}
	shippers := slices.DeleteFunc(l.shippers("relay"), func(s shipper) bool { return s.harness != nil })
	var jobs []func() (result, error)
	for _, s := range shippers {
		jobs = append(jobs, func() (result, error) {
			var received lineCounter
			sink, err := countingSink(&received)
			if err != nil {
				return nil, err
			}
			defer sink.Close()
			address := freeAddress()
			settings, err := os.ReadFile(l.conf(s, "relay"))
			if err != nil {
				return nil, err
			}
			p, err := l.start(s, strings.NewReplacer("{{IN_PORT}}", port(address), "{{OUT_PORT}}", port(sink.Addr().String())).Replace(string(settings)))
			if err != nil {
				return nil, err
			}
			defer p.close()
			conns := make([]net.Conn, connections)
			err = p.listening(address)
			for i := 0; i < connections && err == nil; i++ {
				conns[i], err = net.Dial("tcp", address)
				if err == nil {
					defer conns[i].Close()
				}
				time.Sleep(200 * time.Microsecond) // rsyslog's accept queue is short
			}
			before, began := p.cpu(), time.Now()
			for i := 0; i < connections*rounds && err == nil; i++ {
				time.Sleep(time.Until(began.Add(time.Duration(i) * pause / connections)))
				_, err = fmt.Fprintln(conns[i%connections], lines[i%len(lines)])
			}
			if err == nil {
				err = p.until("every line", func() bool { return received.Load() >= connections*rounds })
			}
			r := p.spent()
			r["cpu"] -= before
			return r, err
		})
	}
	results, err := medians(jobs...)
	fmt.Println("\n| 1,000 connections, 20,000 lines a second | thousand events per CPU-second | peak MiB |\n|---|--:|--:|")
	for i, r := range results {
		fmt.Printf("| %s | %.0f | %.0f |\n", shippers[i].name, connections*rounds/r["cpu"]/1000, r["peak"])
	}
	return err
}

func port(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }
