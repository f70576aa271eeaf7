package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/cli/internal/console"
)

func consoleCommand(t *target) *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use:   "console FILE",
		Short: "Watch a node or a fleet in a browser, and edit a node's rules",
		Long: `Serve a page with a node's rates, backlogs, live events and journals, and an
editor for its pipelines. It listens on 127.0.0.1 only, and prints the address
to open. Whoever has that address, with its token, can change the rules.
With --fleet, show every process that reports to a fleet broker, without the editor.`,
		Example: `  skidway console topology.toml
  skidway console topology.toml --node indexer --port 9599
  skidway console --fleet unix:///run/skidway/fleet.sock`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if t.fleet.given() {
				return serveFleetConsole(cmd.Context(), t, int(port))
			}
			return serveNodeConsole(cmd.Context(), t, args[0], int(port))
		},
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "the `PORT` to listen on (default: a free one)")
	return cmd
}

func serveNodeConsole(ctx context.Context, t *target, path string, port int) error {
	if _, err := t.load(path); err != nil {
		return err
	}
	node := t.quietConfig(path, os.Stderr)
	// A stopped node is waited for, but which of several is meant must be said.
	if client, err := admin.Connect(node, false); err == nil {
		client.Close()
	} else if errors.Is(err, admin.ErrBadRequest) {
		return err
	}
	c, err := console.Listen(node, port)
	if err != nil {
		return fmt.Errorf("%w; choose another with --port", err)
	}
	say("Open %s\nPress Ctrl-C to stop the console. The node runs on.", c.URL())
	return c.Serve(ctx)
}

func serveFleetConsole(ctx context.Context, t *target, port int) error {
	// A broker that does not answer is waited for, but a wrong flag is refused.
	if _, err := t.fleet.look(ctx, t.node); errors.As(err, new(badCall)) {
		return err
	} else if err != nil {
		say("%v", err)
	}
	c, err := console.ListenFleet(console.FleetConfig{Broker: t.fleet.client, Title: strings.Join(t.fleet.addresses, ", "), Node: t.node}, port)
	if err != nil {
		return fmt.Errorf("%w; choose another with --port", err)
	}
	say("Open %s\nPress Ctrl-C to stop the console. The fleet runs on.", c.URL())
	return c.Serve(ctx)
}
