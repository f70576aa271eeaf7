package main

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skidway/skidway/test/campaign/must"
)

// A shipper is a program under test. Its settings for a workload are in
// conf/NAME-WORKLOAD.EXT; it skips a workload that has none.
type shipper struct {
	name, ext string
	command   []string
	// sendsBlocks is set if it sends its own compressed blocks over HTTP, and not JSON lines.
	sendsBlocks bool
}

func (l *lab) skidway() shipper {
	return shipper{"skidway", ".toml", []string{l.path("skidway"), "run", "{{CONF}}", "--data-dir", "{{DIR}}"}, false}
}

// shippers returns those that can run the workload, Skidway first.
func (l *lab) shippers(workload string) (found []shipper) {
	for _, s := range []shipper{
		l.skidway(),
		{"rsyslog", ".conf", []string{"rsyslogd", "-n", "-iNONE", "-f", "{{CONF}}"}, false},
		{"fluentbit", ".yaml", []string{"fluent-bit", "-c", "{{CONF}}"}, false},
		{"vlagent", ".flags", []string{"sh", "-c", `exec vlagent $(cat "$0")`, "{{CONF}}"}, true},
	} {
		if _, err := os.Stat(l.conf(s, workload)); err != nil || *only != "" && !slices.Contains(strings.Split(*only, ","), s.name) {
			continue
		}
		program := s.command[0]
		if program == "sh" {
			program = s.name
		}
		if _, err := exec.LookPath(program); err != nil {
			log.Printf("%s is not on PATH, so it is left out", program)
			continue
		}
		found = append(found, s)
	}
	return found
}

func (l *lab) conf(s shipper, workload string) string {
	return filepath.Join(l.root, "test", "bench", "conf", s.name+"-"+workload+s.ext)
}

// settings returns a shipper's for a workload, to listen at in or read file, and send to out.
// The process's own directory, {{DIR}}, is filled in when it starts.
func (l *lab) settings(s shipper, workload, in, out, file string) string {
	fill := strings.NewReplacer("{{IN_PORT}}", port(in), "{{OUT_PORT}}", port(out), "{{FILE}}", file)
	return fill.Replace(string(must.Get(os.ReadFile(l.conf(s, workload)))))
}

func port(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }
