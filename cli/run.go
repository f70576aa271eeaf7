package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/skidway/skidway/cli/internal/operate"
	"github.com/skidway/skidway/internal/hangup"
	"github.com/skidway/skidway/internal/heap"
	"github.com/skidway/skidway/internal/logging"
)

// warmUp is about how long a node takes to connect and to send its first events.
const warmUp = 5 * time.Second

func runCommand(t *target) *cobra.Command {
	var log logging.Options
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run one node of a topology, or all of them",
		Long: `Run one node of a topology, or all of them in one process.

Saving the file, or one that it names, reloads it, as does SIGHUP.
If every input ends (stdin, or follow = false), it exits once all is delivered.
SIGTERM stops it within drain_timeout; what is undelivered stays in the journals.`,
		Example: `  skidway run topology.toml
  skidway run topology.toml --node indexer --data-dir /var/lib/skidway
  skidway run topology.toml --log-format json --log-level warn`,
		RunE: func(cmd *cobra.Command, args []string) error {
			heap.KeepSmall()
			line := newProgressLine()
			process, err := operate.Start(t.config(args[0], log.New(line)))
			if err != nil {
				return err
			}
			heap.ReleaseProgramPages()
			defer time.AfterFunc(warmUp, heap.ReleaseProgramPages).Stop()
			if !log.JSON {
				defer line.followRun(process.Node())()
			}
			return process.Run(cmd.Context(), hangup.Signals)
		},
	}
	log.AddFlags(cmd.Flags())
	return cmd
}
