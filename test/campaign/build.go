//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// withFreshPrograms builds Skidway, and runs this program again with -bin.
func withFreshPrograms() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	bin, err := os.MkdirTemp("", "skidway-campaign-bin")
	if err != nil {
		return err
	}
	defer os.RemoveAll(bin)
	run := func(program string, args ...string) error {
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
		return cmd.Run()
	}
	if err := run("go", "build", "-o", bin, "github.com/skidway/skidway/cmd/..."); err != nil {
		return fmt.Errorf("cannot build Skidway; run this in its repository, or give -bin: %w", err)
	}
	if run(self, append(os.Args[1:], "-bin", bin)...) != nil {
		return errors.New("did not pass")
	}
	return nil
}
