package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/skidway/skidway/cli/internal/demo"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo [LOGFILE]",
		Short: "Send a log through a small cluster, kill a broker, and count what arrives",
		Long: `Run a collector, two brokers, two indexers and a filter on loopback, send a
built-in sample or LOGFILE through them, kill a broker on the way, and count
what the outputs wrote. Nothing is left behind.`,
		Example: `  skidway demo
  skidway demo /var/log/nginx/access.log`,
		RunE: func(cmd *cobra.Command, args []string) error {
			log := demo.Sample()
			if len(args) == 1 {
				var err error
				log, err = demo.Open(args[0])
				if err != nil {
					return badCall{err}
				}
				defer log.Close()
			}
			return demo.Run(cmd.Context(), log, os.Stderr)
		},
	}
}
