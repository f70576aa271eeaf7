package main

import (
	"fmt"
	"log"
	"time"

	"github.com/skidway/skidway/test/campaign/must"
	"github.com/skidway/skidway/test/campaign/sandbox"
)

// flow times a workload with its destination up, for every shipper.
func flow(workload string) func(*lab) {
	return func(l *lab) {
		shippers := l.shippers(workload)
		results := mediansOf(shippers, func(s shipper) result { return l.timeFlow(s, workload, workloads[workload]) })
		fmt.Printf("\n| %s | thousand events/s | thousand events per CPU-second | peak MiB | Skidway per CPU-second | Skidway per second |\n", workload)
		fmt.Println("|---|--:|--:|--:|--:|--:|")
		for i, r := range results {
			fmt.Printf("| %s | %.0f | %.0f | %.0f | %.1fx | %.1fx |\n", shippers[i].name, r["per second"]/1000, r["per CPU-second"]/1000, r["peak"],
				results[0]["per CPU-second"]/r["per CPU-second"], results[0]["per second"]/r["per second"])
		}
	}
}

// backlog times the relay workload with its destination down, then through a
// kill -9 and the drain that follows.
func backlog(l *lab) {
	fmt.Println("\n| backlog | intake, thousand events/s | disk bytes an event | peak MiB | ms from restart to delivery | lost to kill -9 |")
	fmt.Println("|---|--:|--:|--:|--:|--:|")
	for _, size := range []int{1e6, 10e6} {
		r := medians(func() result { return l.timeBacklog(size) })
		fmt.Printf("| %dM events | %.0f | %.1f | %.0f | %.0f | %.0f |\n", size/1e6,
			r["per second"]/1000, r["disk"], r["peak"], r["restart"]*1000, r["lost"])
	}
}

// scan times relay with a rule that looks for e-mails and cards, and finds none.
func scan(l *lab) {
	l.besideRelay("looking for e-mails and cards", func() result { return l.timeFlow(l.skidway(), "scan", workloads["relay"]) })
}

// slowDisk times relay with every fsync made 10 ms longer.
func slowDisk(l *lab) {
	gate, err := sandbox.NewGate()
	if err != nil {
		log.Printf("fsync cannot be slowed, so the slow disk is left out: %v", err)
		return
	}
	defer gate.Slow(10 * time.Millisecond)()
	l.besideRelay("fsync slowed by 10 ms", func() (r result) {
		must.Do(gate.Do(func() error { return must.Try(func() { r = l.timeRelay() }) }))
		return r
	})
	if gate.Delayed.Load() == 0 {
		must.Failf("no fsync was slowed")
	}
}

func (l *lab) timeRelay() result { return l.timeFlow(l.skidway(), "relay", workloads["relay"]) }

func (l *lab) besideRelay(name string, job func() result) {
	r := mediansOf([]func() result{l.timeRelay, job}, func(job func() result) result { return job() })
	fmt.Println("\n| relay | thousand events/s | thousand events per CPU-second | peak MiB |\n|---|--:|--:|--:|")
	for i, name := range []string{"as it is", name} {
		fmt.Printf("| %s | %.0f | %.0f | %.0f |\n", name, r[i]["per second"]/1000, r[i]["per CPU-second"]/1000, r[i]["peak"])
	}
}
