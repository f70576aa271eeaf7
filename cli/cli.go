// Package cli is the skidway command, with one file for each of its subcommands. It
// is the top layer: a program that adds components passes them to Main, and gets
// every command for them, the console's forms included.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/internal/hangup"
	"github.com/skidway/skidway/internal/logging"
	"github.com/skidway/skidway/internal/plaintext"
	"github.com/skidway/skidway/internal/version"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/config"
)

// The exit codes.
const (
	exitFailure = 1
	exitBadCall = 2
)

// A badCall is a mistake on the command line.
type badCall struct{ error }

// Main runs a command line, without the program's name, and returns its exit code.
// Topology files may use the types in catalog.
func Main(catalog config.Catalog, args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	return execute(ctx, catalog, args)
}

// execute is Main, with the end of ctx in place of a signal.
func execute(ctx context.Context, catalog config.Catalog, args []string) int {
	t := &target{catalog: catalog}
	run := t.onFile(runCommand(t))
	root := &cobra.Command{
		Use:   "skidway",
		Short: "Move logs over a ZeroMQ topology without losing them",
		Example: `  skidway demo
  skidway init two-brokers
  skidway check topology.toml
  skidway run topology.toml --node collector
  skidway top topology.toml`,
		Version: version.Long(), SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(
		demoCommand(),
		initCommand(),
		importCommand(catalog),
		run,
		t.onFile(checkCommand(t)),
		t.onFile(tryCommand(t)),
		t.onFile(testCommand(t)),
		t.onFile(graphCommand(t)),
		t.onFileOrFleet(topCommand(t)),
		t.onFileOrFleet(tapCommand(t)),
		t.onFileOrFleet(consoleCommand(t)),
		journalCommand(t),
		t.onFile(restoreCommand(t)),
		t.onFileOrFleet(auditCommand(t)),
		t.onFileOrFleet(drainCommand(t)),
		dismissCommand(),
		keygenCommand(catalog),
	)
	began := false
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		began = cmd.ValidateRequiredFlags() == nil // which cobra checks only after this
		if cmd != run {
			hangup.Release()
		}
	}
	cobra.EnableCommandSorting = false
	root.InitDefaultCompletionCmd()
	declareArguments(root)
	root.SetArgs(args)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if _, ok := errors.AsType[*config.Error](err); ok {
		fmt.Fprintln(os.Stderr, err)
		return exitBadCall
	}
	fmt.Fprintln(os.Stderr, "skidway:", err)
	if _, ok := errors.AsType[badCall](err); ok || errors.Is(err, admin.ErrBadRequest) {
		return exitBadCall
	}
	if !began {
		fmt.Fprintf(os.Stderr, "Usage: %s\nSee '%s --help'.\n", cmd.UseLine(), cmd.CommandPath())
		return exitBadCall
	}
	return exitFailure
}

// A target is the flags of every command that takes a FILE. Only one command runs, so
// they share it.
type target struct {
	catalog       config.Catalog
	node, dataDir string

	fleet fleetFlags
}

// onFile gives a command the flags that go with its FILE.
func (t *target) onFile(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&t.node, "node", "", "the `NAME` of one node in the file (default: all of them in one process)")
	cmd.Flags().StringVar(&t.dataDir, "data-dir", "", "the `DIR` for journals and offsets (default: NAME.data beside NAME.toml)")
	return cmd
}

// onFileOrFleet also lets --fleet take the place of FILE.
func (t *target) onFileOrFleet(cmd *cobra.Command) *cobra.Command {
	t.onFile(cmd).Flags().Lookup("node").Usage += "; with --fleet, a node or a role"
	t.fleet.add(cmd)
	return cmd
}

// load reads the file, which must have the node that is named.
func (t *target) load(path string) (*config.File, error) {
	file, err := config.Load(path, t.catalog)
	if err != nil {
		return nil, err
	}
	return file, file.CheckNode(t.node)
}

func (t *target) env() config.Env {
	return config.Env{Node: t.node, DataDir: t.dataDir}
}

func (t *target) config(path string, log *slog.Logger) nodes.Config {
	return nodes.Config{Path: path, Node: t.node, DataDir: t.dataDir, Catalog: t.catalog, Log: log, Stdin: plaintext.NewReader(os.Stdin)}
}

// quietConfig is for a node that a command opens, and of which only faults are of interest.
func (t *target) quietConfig(path string, log io.Writer) nodes.Config {
	return t.config(path, logging.Options{Level: slog.LevelWarn}.New(log))
}

// say writes a line for a person. Stdout is for events.
func say(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

// counted returns "1 event" or "1,200 events".
func counted[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}
