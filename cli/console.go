package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/cli/internal/console"
	"github.com/skidway/skidway/internal/logging"
	"github.com/skidway/skidway/nodes/config"
)

func consoleCommand(catalog config.Catalog) *cobra.Command {
	t := target{catalog: catalog}
	var port uint16
	cmd := &cobra.Command{
		Use:   "console FILE",
		Short: "Watch a node and edit its rules in a browser",
		Long: `Serve a page with a node's rates, backlogs, live events and journals, and an
editor for its pipelines. It listens on 127.0.0.1 only, and prints the address
to open. Whoever has that address, with its token, can change the rules.`,
		Example: `  skidway console topology.toml
  skidway console topology.toml --node indexer --port 9599`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := t.load(args[0]); err != nil {
				return err
			}
			warnings := logging.Options{Level: slog.LevelWarn}.New(os.Stderr)
			node := t.config(args[0], warnings)
			// A stopped node is waited for, but which of several is meant must be said.
			if client, err := admin.Connect(node, false); err == nil {
				client.Close()
			} else if errors.Is(err, admin.ErrBadRequest) {
				return err
			}
			c, err := console.Listen(node, int(port))
			if err != nil {
				return fmt.Errorf("%w; choose another with --port", err)
			}
			say("Open %s\nPress Ctrl-C to stop the console. The node runs on.", c.URL())
			return c.Serve(cmd.Context())
		},
	}
	t.addFlags(cmd)
	cmd.Flags().Uint16Var(&port, "port", 0, "the `PORT` to listen on (default: a free one)")
	return cmd
}
