// Command bench times Skidway beside the other shippers that are installed, in
// one run, on Linux and over loopback only:
//
//	go run ./test/bench [flags] [WORKLOAD...]
//
// It runs rsyslogd, fluent-bit and vlagent if they are on PATH, each in its
// fastest, in-memory mode. Skidway runs with its defaults: journal and fsync on.
package main

import (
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
	run  func(*lab) error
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
type lab struct{ root, dir string }

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(flag.Args()); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(names []string) error {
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
			return fmt.Errorf("there is no workload %q; choose from %s, or all", name, strings.Join(known, ", "))
		}
	}
	l, err := newLab()
	if l != nil {
		defer os.RemoveAll(l.dir)
	}
	for _, name := range names {
		if err == nil {
			err = suites[slices.Index(known, name)].run(l)
		}
	}
	return err
}

func newLab() (*lab, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "skidway-bench")
	if err != nil {
		return nil, err
	}
	l := &lab{filepath.Dir(strings.TrimSpace(string(module))), dir}
	// They are installed as a package would be. Straight from the linker, a file is
	// cached in pieces so large that megabytes never used count as resident.
	build := exec.Command("sh", "-ec", `go build -o "$0/built/" ./cmd/... ./test/bench/shipbench; install "$0"/built/* "$0"`, dir)
	build.Dir, build.Env, build.Stderr = l.root, append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	defer syscall.Sync() // or the first fsyncs wait for the new programs to be written
	return l, build.Run()
}

func wanted(row string) bool { return regexp.MustCompile(*rows).MatchString(row) }

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }
