//go:build linux

package main

import (
	"context"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/skidway/skidway/test/campaign/must"
)

// withFreshPrograms builds Skidway, and runs this program again with -bin.
func withFreshPrograms() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	bin := must.Get(os.MkdirTemp("", "skidway-campaign-bin"))
	defer os.RemoveAll(bin)
	run := func(program string, args ...string) error {
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
		return cmd.Run()
	}
	if err := run("go", "build", "-o", bin, "github.com/skidway/skidway/cmd/..."); err != nil {
		must.Failf("cannot build Skidway; run this in its repository, or give -bin: %w", err)
	}
	if run(must.Get(os.Executable()), append(os.Args[1:], "-bin", bin)...) != nil {
		must.Failf("did not pass")
	}
}
