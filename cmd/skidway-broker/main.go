// Skidway-broker is a fixed point between Skidway nodes or other ZeroMQ
// programs. It has no settings file and keeps no event on disk.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/skidway/skidway/broker"
	"github.com/skidway/skidway/component/diagnosis"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/heap"
	"github.com/skidway/skidway/internal/metrics"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	signal.Ignore(syscall.SIGHUP) // there is nothing to reload
	heap.KeepSmall()
	heap.ReleaseProgramPages()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	options, err := parseFlags(args, stdout)
	if errors.Is(err, pflag.ErrHelp) {
		return 0
	}
	var b *broker.Broker
	var report *observe.Reporter
	if err == nil {
		report = observe.New(options.log.New(stderr))
		b, err = broker.New(&options.Options, report)
	}
	if err != nil {
		fmt.Fprintf(stderr, "%s\nRun skidway-broker --help for the flags.\n", inFlagTerms(err))
		return exitUsage
	}
	if err := serve(ctx, b, options, report, args); err != nil {
		fmt.Fprintln(stderr, "skidway-broker:", err)
		return exitFailure
	}
	return 0
}

func serve(ctx context.Context, b *broker.Broker, s *settings, report *observe.Reporter, args []string) error {
	if err := b.Open(); err != nil {
		return err
	}
	defer b.Close()
	m := &monitor{settings: s, report: report, started: time.Now()}
	if s.Fleet != nil { // the last report follows the broker's own end
		defer async.Background(func(ctx context.Context) { m.reportToFleet(ctx, strings.Join(args, " ")) })()
	}
	if s.Metrics != nil {
		server := metrics.NewServer(func(scrape metrics.Scrape) {
			health, findings := m.examine()
			scrape.Component("broker", s.Topology, health.Counts, len(health.Troubles))
			scrape.Problems(diagnosis.CountProblems(findings))
		}, func() error {
			if ctx.Err() != nil {
				return errors.New("stopping")
			}
			return nil
		})
		l, err := (&transport.Endpoint{Address: *s.Metrics}).Listen()
		if err != nil {
			return fmt.Errorf("metrics: %w", err)
		}
		server.Serve(transport.Budgeted(l, report))
		defer server.Close()
	}
	report.Log.Info("listening", "topology", s.Topology, "frontend", s.Frontend.Target(), "backend", s.Backend.Target())
	return b.Run(ctx)
}
