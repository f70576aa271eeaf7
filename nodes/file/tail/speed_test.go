package tail

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

// reading returns a function that reads a file of 235-byte lines once more.
func reading(t testing.TB, lines int) func() {
	r := newRig(t, "paths", "app.log", "follow", "false")
	r.write("app.log", strings.Repeat(strings.Repeat("x", 234)+"\n", lines))
	f := r.follower()
	file := f.tails[0]
	return func() {
		file.reader, file.progress, file.unread = nil, progress{}, true
		events := 0
		for file.unread {
			f.turn(file)
			if !file.unread {
				f.closeBatch()
			}
			for _, s := range f.outbox {
				events += s.batch.Len()
				s.batch.Release()
			}
			f.outbox = f.outbox[:0]
		}
		if events != lines {
			t.Fatalf("got %d events", events)
		}
	}
}

func TestNothingIsAllocatedPerLine(t *testing.T) {
	const lines = 50_000
	if allocations := testing.AllocsPerRun(3, reading(t, lines)); allocations > lines/20 {
		t.Errorf("%d lines took %v allocations", lines, allocations)
	}
}

func cpuTime() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkRead(b *testing.B) {
	const lines = 200_000
	read := reading(b, lines)
	before := cpuTime()
	for b.Loop() {
		read()
	}
	b.ReportMetric((cpuTime()-before)/float64(b.N)/lines, "cpu-ns/line")
}

func BenchmarkScanOf5000QuietFiles(b *testing.B) {
	r := newRig(b, "paths", "*.log")
	for i := range 5000 {
		testkit.Must(b, os.WriteFile(r.path(fmt.Sprint("app-", i, ".log")), []byte("line\n"), 0o600))
	}
	f := r.follower()
	before := cpuTime()
	for b.Loop() {
		f.scan()
	}
	b.ReportMetric((cpuTime()-before)/float64(b.N)/1e6, "cpu-ms/scan")
}
