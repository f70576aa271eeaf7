// Skidway-broker is a fixed point between Skidway nodes or other ZeroMQ
// programs. It has no settings file and uses no disk.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/skidway/skidway/broker"
	"github.com/skidway/skidway/internal/observe"
)

const (
	exitFailure = 1
	exitUsage   = 2
	// gcPercent keeps the heap close to buffer_size. Buffers are reused, so
	// collections are rare all the same.
	gcPercent = 25
)

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	report := observe.New(slog.New(slog.NewTextHandler(stderr, nil)))
	options, err := parseFlags(args, stdout)
	if errors.Is(err, pflag.ErrHelp) {
		return 0
	}
	var b *broker.Broker
	if err == nil {
		b, err = broker.New(options, report)
	}
	if err != nil {
		fmt.Fprintf(stderr, "%s\nRun skidway-broker --help for the flags.\n", inFlagTerms(err))
		return exitUsage
	}
	if err = b.Open(); err == nil {
		defer b.Close()
		report.Log.Info("listening", "topology", options.Topology, "frontend", options.Frontend.Target(), "backend", options.Backend.Target())
		err = b.Run(ctx)
	}
	if err != nil {
		fmt.Fprintln(stderr, "skidway-broker:", err)
		return exitFailure
	}
	return 0
}
