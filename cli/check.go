package cli

import (
	"github.com/spf13/cobra"

	"github.com/skidway/skidway/internal/logging"
	"github.com/skidway/skidway/nodes/config"
)

func checkCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Validate a topology file, and list where events are stored unredacted",
		Long: `Validate a topology file without starting anything. Every mistake is given
with its line and remedy. With --node, only that node's variables need be set.
It takes every flag that run does.`,
		Example: `  skidway check topology.toml
  skidway check topology.toml --node collector`,
		RunE: func(_ *cobra.Command, args []string) error {
			file, err := config.Load(args[0], t.catalog)
			if err != nil {
				return err
			}
			plan, doubts, err := file.Check(t.env())
			if err != nil {
				return err
			}
			for _, doubt := range doubts {
				say("%s:%d: note: %s", doubt.File, doubt.Line, doubt.Text)
			}
			say("%s is valid: %s, %s, %s, %s", args[0], counted(len(plan.Inputs), "input"), counted(len(plan.Routes), "route"),
				counted(len(plan.Outputs), "output"), counted(len(plan.Brokers), "broker"))
			sayExposures(plan)
			return nil
		},
	}
	new(logging.Options).AddFlags(cmd.Flags()) // so that a service can check with the flags it runs with
	return cmd
}

func sayExposures(plan *config.Plan) {
	exposures := plan.Exposures()
	switch {
	case len(exposures) > 0:
		say("Stored with no redact rule on the way:")
	case len(plan.Inputs) > 0:
		say("Every event meets a redact rule before it is stored.")
	}
	for _, e := range exposures {
		if e.Partly {
			say("  some of %s, in the journal of %s (its redact rules have conditions)", e.Input, e.Output)
		} else if e.RedactedLater {
			say("  %s, in the journal of %s (its pipeline redacts only what it sends)", e.Input, e.Output)
		} else {
			say("  %s, in the journal and at the destination of %s", e.Input, e.Output)
		}
	}
}
