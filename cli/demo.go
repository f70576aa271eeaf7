package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/skidway/skidway/cli/internal/demo"
)

func demoCommand() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:   "demo [LOGFILE]",
		Short: "Send a log through a small cluster, kill a broker, and count what arrives",
		Long: `Run a collector, two brokers, two indexers and a filter on loopback, send a
built-in sample or LOGFILE through them, kill a broker on the way, and count
what the outputs wrote. Nothing is left behind.

With --watch, keep the cluster running under a light load, and show it in the
console until Ctrl-C.`,
		Example: `  skidway demo
  skidway demo /var/log/nginx/access.log
  skidway demo --watch`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if watch && len(args) == 1 {
				return badCall{errors.New("--watch makes up its own load, and takes no LOGFILE")}
			} else if watch {
				return demo.Watch(cmd.Context(), os.Stdin, os.Stderr)
			}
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
	cmd.Flags().BoolVar(&watch, "watch", false, "keep the cluster running, and serve its console")
	return cmd
}
