package main

import (
	"fmt"
	"log"
	"strconv"
	"time"

	"github.com/skidway/skidway/test/campaign/must"
	"github.com/skidway/skidway/test/campaign/sandbox"
)

// flow times a workload with its destination up, for every shipper.
func flow(workload string) func(*lab) {
	return func(l *lab) {
		shippers := l.shippers(workload)
		results := mediansOf(shippers, func(s shipper) result {
			return l.measure(s, workload, "-workload", workload, "-n", strconv.Itoa(*events))
		})
		fmt.Printf("\n| %s | thousand events/s | thousand events per CPU-second | peak MiB | Skidway per CPU-second | Skidway per second |\n", workload)
		fmt.Println("|---|--:|--:|--:|--:|--:|")
		for i, r := range results {
			fmt.Printf("| %s | %.0f | %.0f | %.0f | %.1fx | %.1fx |\n", shippers[i].name, r["events_per_s"]/1000, r["events_per_cpu_s"]/1000, r["peak_rss_mib"],
				results[0]["events_per_cpu_s"]/r["events_per_cpu_s"], results[0]["events_per_s"]/r["events_per_s"])
		}
	}
}

// backlog times the relay workload with its destination down, then through a
// kill -9 and the drain that follows.
func backlog(l *lab) {
	fmt.Println("\n| backlog | intake, thousand events/s | disk bytes an event | peak MiB | ms from restart to delivery | lost to kill -9 |")
	fmt.Println("|---|--:|--:|--:|--:|--:|")
	for _, size := range []int{1e6, 10e6} {
		r := medians(func() result {
			return l.measure(l.skidway(), "relay", "-scenario", "crash", "-idle", "2s", "-n", strconv.Itoa(size))
		})
		fmt.Printf("| %dM events | %.0f | %.1f | %.0f | %.0f | %.0f |\n", size/1e6,
			r["intake_events_per_s"]/1000, r["disk_bytes_per_event"], r["peak_rss_mib"], r["restart_to_delivery_ms"], r["lost"])
	}
}

// scan times relay with a rule that looks for e-mails and cards, and finds none.
func scan(l *lab) { l.besideRelay("looking for e-mails and cards", l.skidway(), "scan") }

// slowDisk times relay with every fsync made 10 ms longer.
func slowDisk(l *lab) {
	gate, err := sandbox.NewGate()
	if err != nil {
		log.Printf("fsync cannot be slowed, so the slow disk is left out: %v", err)
		return
	}
	defer gate.Slow(10 * time.Millisecond)()
	s := l.skidway()
	s.start = gate.Start
	l.besideRelay("fsync slowed by 10 ms", s, "relay")
	if gate.Delayed.Load() == 0 {
		must.Failf("no fsync was slowed")
	}
}

func (l *lab) besideRelay(name string, s shipper, conf string) {
	shippers, confs := []shipper{l.skidway(), s}, []string{"relay", conf}
	r := mediansOf([]int{0, 1}, func(i int) result { return l.measure(shippers[i], confs[i], "-n", strconv.Itoa(*events)) })
	fmt.Println("\n| relay | thousand events/s | thousand events per CPU-second | peak MiB |\n|---|--:|--:|--:|")
	for i, name := range []string{"as it is", name} {
		fmt.Printf("| %s | %.0f | %.0f | %.0f |\n", name, r[i]["events_per_s"]/1000, r[i]["events_per_cpu_s"]/1000, r[i]["peak_rss_mib"])
	}
}
