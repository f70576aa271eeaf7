package main

import (
	"bytes"
	"cmp"
	"encoding/json"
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
	harness   []string              // what shipbench must know of it
	start     func(*exec.Cmd) error // of shipbench, if not the usual way
}

func (l *lab) skidway() shipper {
	return shipper{"skidway", ".toml", []string{l.path("skidway"), "run", "{{CONF}}", "--data-dir", "{{DIR}}"}, nil, nil}
}

// shippers returns those that can run the workload, Skidway first.
func (l *lab) shippers(workload string) (found []shipper) {
	for _, s := range []shipper{
		l.skidway(),
		{"rsyslog", ".conf", []string{"rsyslogd", "-n", "-iNONE", "-f", "{{CONF}}"}, nil, nil},
		{"fluentbit", ".yaml", []string{"fluent-bit", "-c", "{{CONF}}"}, nil, nil},
		// It sends its own compressed blocks, not JSON.
		{"vlagent", ".flags", []string{"sh", "-c", `exec vlagent $(cat "$0")`, "{{CONF}}"}, []string{"-http", "-decoder", "zstd -dc", "-binary", "host-"}, nil},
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

func (l *lab) settings(s shipper, workload string) string {
	return string(must.Get(os.ReadFile(l.conf(s, workload))))
}

// A result is shipbench's figures, by name.
type result map[string]float64

// measure runs shipbench once. A lost or wrong event is an error.
func (l *lab) measure(s shipper, conf string, flags ...string) result {
	args := slices.Concat([]string{"-conf", l.conf(s, conf), "-ext", s.ext, "-timeout", "5m"}, s.harness, flags, []string{"--"}, s.command)
	cmd := exec.Command(l.path("shipbench"), args...)
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, os.Stderr
	if s.start == nil {
		s.start = (*exec.Cmd).Start
	}
	var fields map[string]any
	err := s.start(cmd)
	if err == nil {
		err = cmp.Or(cmd.Wait(), json.Unmarshal(out.Bytes(), &fields))
	}
	if err != nil {
		must.Failf("%s on %s: %w: %s", s.name, conf, err, &out)
	}
	r := result{}
	for name, value := range fields {
		if number, ok := value.(float64); ok {
			r[name] = number
		}
	}
	return r
}

// mediansOf runs a job on each item in turn, again and again, so that a change in the
// machine's speed falls on all alike.
func mediansOf[T any](items []T, job func(T) result) []result {
	all := make([][]result, len(items))
	for range *runs {
		for i, item := range items {
			all[i] = append(all[i], job(item))
		}
	}
	results := make([]result, len(items))
	for i := range results {
		results[i] = medianOf(all[i])
	}
	return results
}

// medians is mediansOf for a job that is compared with no other.
func medians(job func() result) result {
	return mediansOf([]int{0}, func(int) result { return job() })[0]
}

func medianOf(results []result) result {
	values, middle := map[string][]float64{}, result{}
	for _, r := range results {
		for name, value := range r {
			values[name] = append(values[name], value)
		}
	}
	for name, all := range values {
		slices.Sort(all)
		middle[name] = all[len(all)/2]
	}
	return middle
}
