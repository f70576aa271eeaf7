package main

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/skidway/skidway/test/campaign/must"
)

const crowd = 5000

// quiet measures a node that has nothing to do.
func quiet(l *lab) {
	sink := countLines()
	defer sink.close()
	files := l.path("quiet")
	must.Do(os.Mkdir(files, 0o700))
	for i := range crowd {
		writeFile(filepath.Join(files, fmt.Sprint(i, ".log")), fmt.Sprintln("file", i))
	}
	fmt.Println("\n| quiet node | % of a core | peak MiB |\n|---|--:|--:|")
	row := func(name string, outputs, connections int, input string) {
		address, names := freeAddress(), []string{}
		settings := "[inputs.in]\n" + cmp.Or(input, fmt.Sprintf("type = 'syslog'\naddress = 'tcp://%s'", address))
		for i := range outputs {
			names = append(names, fmt.Sprint("out", i))
			settings += fmt.Sprintf("\n[outputs.out%d]\ntype = 'tcp'\naddress = %q", i, sink.address)
		}
		p := l.start(l.skidway(), settings+"\n[routes.r]\npath = 'in => "+strings.Join(names, ", ")+"'")
		defer p.close()
		p.running()
		for range connections {
			c := must.Get(net.Dial("tcp", address))
			defer c.Close()
			must.Get(fmt.Fprintln(c, "<30>1 - web1 app - - - hello"))
		}
		const settle, watch = 8 * time.Second, 10 * time.Second
		time.Sleep(settle)
		before := p.cpu()
		time.Sleep(watch)
		fmt.Printf("| %s | %.2f | %.0f |\n", name, 100*(p.cpu()-before)/watch.Seconds(), p.peak())
	}
	row("one output", 1, 1, "")
	row("ten outputs", 10, 1, "")
	row("5,000 connections", 1, crowd, "")
	row("5,000 files", 1, 0, fmt.Sprintf("type = 'file'\npaths = '%s/*.log'", files))
}
