package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/skidway/skidway/cli/internal/graph"
	"github.com/skidway/skidway/component/option"
)

var drawings = map[string]func(*graph.Graph) string{"text": (*graph.Graph).Text, "mermaid": (*graph.Graph).Mermaid, "dot": (*graph.Graph).DOT}

func graphCommand(t *target) *cobra.Command {
	var format string
	formats := slices.Sorted(maps.Keys(drawings))
	cmd := &cobra.Command{
		Use:   "graph FILE",
		Short: "Draw the topology across nodes, as text, Mermaid or DOT",
		Long: `Draw the topology across nodes. Outputs, brokers, filters and inputs are joined
by their addresses. No variable need be set, and nothing is started.
With --node, only that node and its neighbours are drawn.`,
		Example: `  skidway graph topology.toml
  skidway graph topology.toml --format mermaid
  skidway graph topology.toml --format dot | dot -Tsvg > topology.svg`,
		RunE: func(_ *cobra.Command, args []string) error {
			draw := drawings[format]
			if draw == nil {
				return badCall{fmt.Errorf("there is no format `%s`; %s", format, option.Suggest(format, formats))}
			}
			topology, err := graph.Load(args[0], t.catalog)
			if err == nil && t.node != "" {
				err = topology.Focus(t.node)
			}
			if err == nil {
				_, err = fmt.Print(draw(topology))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&format, "format", "text", "the `FORMAT`: text, mermaid or dot")
	_ = cmd.RegisterFlagCompletionFunc("format", choices(formats)) // the flag is there
	return cmd
}
