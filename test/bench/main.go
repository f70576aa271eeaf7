// Command bench times Skidway beside the other shippers that are installed, in
// one run, on Linux and over loopback only:
//
//	go run ./test/bench [flags] [WORKLOAD...]
//
// It runs rsyslogd, fluent-bit and vlagent if they are on PATH, each in its
// fastest, in-memory mode. Skidway runs with its defaults: journal and fsync on.
package main

import (
	"bufio"
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/skidway/skidway/test/campaign/must"
)

var (
	runs       = flag.Int("runs", 3, "runs of each shipper; the median is shown")
	events     = flag.Int("n", 3000000, "events in a run")
	only       = flag.String("shippers", "", "comma-separated `names` to run (default: all that are installed)")
	rows       = flag.String("rows", "", "in everyday, outputs, inputs and wide, run only the rows whose names match this `regexp`")
	journalMiB = flag.Int("journal", 5120, "in commands, the size of the full journal in `MiB`")
)

// A suite is a workload, or another set of measurements, that can be asked for.
type suite struct {
	name string
	run  func(*lab)
}

var suites = []suite{
	{"relay", flow("relay")},
	{"parse", flow("parse")},
	{"json", flow("json")},
	{"tail", flow("tail")},
	{"backlog", backlog},
	{"scan", scan},
	{"slow-disk", slowDisk},
	{"quiet", quiet},
	{"everyday", everyday},
	{"latency", latency},
	{"outputs", outputs},
	{"inputs", inputs},
	{"wide", wide},
	{"commands", commands},
	{"bytes", bytesAnEvent},
}

// A lab is the built programs, and a place to work.
type lab struct {
	root, dir string
	// failedRow is the first that failed, of a table that goes on with its other rows.
	failedRow error
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := must.Try(func() { run(flag.Args()) }); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(names []string) {
	var known []string
	for _, s := range suites {
		known = append(known, s.name)
	}
	if len(names) == 0 {
		names = known[:4]
	} else if names[0] == "all" {
		names = known
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			must.Failf("there is no workload %q; choose from %s, or all", name, strings.Join(known, ", "))
		}
	}
	module := must.Get(exec.Command("go", "env", "GOMOD").Output())
	l := &lab{root: filepath.Dir(strings.TrimSpace(string(module))), dir: must.Get(os.MkdirTemp("", "skidway-bench"))}
	defer os.RemoveAll(l.dir)
	l.build()
	for _, name := range names {
		err := must.Try(func() { suites[slices.Index(known, name)].run(l) })
		if err := cmp.Or(l.failedRow, err); err != nil {
			must.Failf("%s: %w", name, err)
		}
	}
}

func (l *lab) build() {
	// They are installed as a package would be. Straight from the linker, a file is
	// cached in pieces so large that megabytes never used count as resident.
	build := exec.Command("sh", "-ec", `go build -o "$0/built/" ./cmd/...; install "$0"/built/* "$0"`, l.dir)
	build.Dir, build.Env, build.Stderr = l.root, append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	must.Do(build.Run())
	syscall.Sync() // or the first fsyncs wait for the new programs to be written
}

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

func wanted(row string) bool { return regexp.MustCompile(*rows).MatchString(row) }

func writeFile(path, text string) { must.Do(os.WriteFile(path, []byte(text), 0o600)) }

// writeLines makes a file of count lines.
func (l *lab) writeLines(name string, count int, line func(i int) string) string {
	f := must.Get(os.Create(l.path(name)))
	w := bufio.NewWriter(f)
	for i := range count {
		fmt.Fprintln(w, line(i))
	}
	must.Do(cmp.Or(w.Flush(), f.Close()))
	return f.Name()
}
