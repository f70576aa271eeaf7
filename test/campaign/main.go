//go:build linux

// Campaign runs a topology of real processes through seeded faults, and checks
// Skidway's promises from outside. See docs/proof.md.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/skidway/skidway/test/campaign/must"
	"github.com/skidway/skidway/test/campaign/sandbox"
)

type options struct {
	seed                 uint64
	faults, events, rate int
	duration, patience   time.Duration
	without              []string
	bin                  string
	keep                 bool
}

func parseFlags() (o options, err error) {
	flag.Uint64Var(&o.seed, "seed", 1, "decides the faults, their order, targets and lengths")
	flag.IntVar(&o.faults, "faults", 60, "how many faults, spread evenly over the events")
	flag.IntVar(&o.events, "events", 0, "how many events to have acknowledged (default rate × duration)")
	flag.IntVar(&o.rate, "rate", 0, "most events a second (default events ÷ duration, or 20000)")
	flag.DurationVar(&o.duration, "duration", 0, "how long to send for, if the topology keeps up (default 1m)")
	flag.DurationVar(&o.patience, "patience", 90*time.Second, "how long nothing may happen before the topology counts as stuck")
	flag.StringVar(&o.bin, "bin", "", "a `directory` with skidway and skidway-broker (default: build them)")
	flag.BoolVar(&o.keep, "keep", false, "keep the logs of a run that passes too")
	flag.Func("without", "`kinds` of fault to leave out, from "+strings.Join(kindNames(), ","), func(text string) error {
		o.without = strings.Split(text, ",")
		for _, name := range o.without {
			if !slices.Contains(kindNames(), name) {
				return fmt.Errorf("there is no kind %q", name)
			}
		}
		return nil
	})
	flag.Parse()
	switch {
	case flag.NArg() > 0 || min(o.faults, o.events, o.rate, int(o.duration)) < 0:
		return o, errors.New("there are only flags, and none is negative")
	case o.events > 0 && o.rate > 0 && o.duration > 0:
		return o, errors.New("give at most two of -events, -rate and -duration")
	case o.events > 0 && o.duration > 0:
		o.rate = int(float64(o.events)/o.duration.Seconds()) + 1
	}
	o.rate = cmp.Or(o.rate, 20000)
	o.events = cmp.Or(o.events, int(float64(o.rate)*cmp.Or(o.duration, time.Minute).Seconds())+1)
	return o, nil
}

func main() {
	log.SetFlags(log.Ltime | log.Lmicroseconds)
	if len(os.Args) == 2 && os.Args[1] == filterArgument {
		log.Fatal(serveFilter())
	}
	o, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, "campaign:", err)
		os.Exit(2)
	}
	if err := buildAndRun(o); err != nil {
		fmt.Fprintln(os.Stderr, "campaign:", err)
		os.Exit(1)
	}
}

func buildAndRun(o options) error {
	if o.bin == "" { // out here, where modules can be downloaded
		return must.Try(withFreshPrograms)
	}
	box, noBox := sandbox.Enter()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	c := newCampaign(o, box, noBox)
	return c.close(must.Try(func() {
		c.setUp()
		c.run(ctx)
	}))
}
