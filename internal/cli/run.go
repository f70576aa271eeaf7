package cli

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/skidway/skidway/internal/admin"
	"github.com/skidway/skidway/nodes"
)

func runCommand() *cobra.Command {
	var t target
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run one node of a topology, or all of them",
		Long: `Run one node of a topology, or all of them in one process.

If every input ends (stdin, or follow = false), it exits once all is delivered.
SIGTERM stops it within drain_timeout; what is undelivered stays in the journals.`,
		Example: `  skidway run topology.toml
  skidway run topology.toml --node indexer --data-dir /var/lib/skidway`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			log := slog.New(slog.NewTextHandler(os.Stderr, nil))
			node, err := nodes.Start(t.config(args[0], log))
			if err != nil {
				return err
			}
			if stop, err := admin.Serve(node, t.node); err != nil {
				log.Warn("other skidway commands cannot reach this node", "cause", err.Error())
			} else {
				defer stop()
			}
			log.Info("running", "file", args[0], "data_dir", node.Plan().DataDir)
			return node.Run(cmd.Context())
		},
	}
	t.addFlags(cmd)
	return cmd
}
