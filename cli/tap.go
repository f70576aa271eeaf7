package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/cli/internal/operator"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/store"
)

var errEnough = errors.New("the limit is reached")

func tapCommand(t *target) *cobra.Command {
	var limit uint
	cmd := &cobra.Command{
		Use:   "tap FILE NAME [QUERY]",
		Short: "Show the live events that leave an input, step, route or output",
		Long: `Show the live events that leave an input, pipeline, filter, route or output, as
JSON Lines. QUERY is a condition, as in a rule.

Events have been through the redact rules that lie ahead of them. The node never
waits for a tap: what goes by too fast is skipped, and counted on stderr.`,
		Example: `  skidway tap topology.toml web
  skidway tap topology.toml siem 'status:>=500' --limit 10`,
		RunE: func(cmd *cobra.Command, args []string) error {
			client, args, err := tappedNodes(cmd.Context(), t, args)
			if err != nil {
				return err
			}
			defer client.Close()
			selection := store.Selection{Name: args[0], Query: strings.Join(args[1:], "")}
			printer := tapPrinter{limit: limit}
			defer printer.tellSkipped()
			if err := client.Tap(cmd.Context(), selection, printer.show); !errors.Is(err, errEnough) && cmd.Context().Err() == nil {
				return err
			}
			return nil
		},
	}
	cmd.Flags().UintVar(&limit, "limit", 0, "exit after `N` events")
	return cmd
}

// tappedNodes also returns the arguments that follow FILE.
func tappedNodes(ctx context.Context, t *target, args []string) (_ nodeClient, rest []string, _ error) {
	const mostTapped = 100
	if !t.fleet.given() {
		client, err := admin.Connect(t.config(args[0], nil), false)
		return client, args[1:], err
	}
	all, err := t.fleet.look(ctx, t.node)
	if err != nil {
		return nil, nil, err
	}
	processes := having(all, args[0])
	if len(processes) == 0 { // reports do not name steps
		processes = having(all, "")
	}
	group, err := operator.Group(t.fleet.client, processes, "tap")
	if err != nil {
		return nil, nil, err
	}
	if len(group.Members) > mostTapped {
		return nil, nil, badCall{fmt.Errorf("at most %d nodes can be tapped at once; choose some with --node", mostTapped)}
	}
	if group.LeftOut != nil {
		say("# %s", strings.ReplaceAll(group.LeftOut.Error(), "\n", "\n# "))
	}
	return group, args, nil
}

type tapPrinter struct {
	limit, shown uint
	lines        []byte
	skipped      int64
	told         time.Time
}

func (p *tapPrinter) show(b *event.Batch, missed int64) (outcome error) {
	p.skipped += missed
	if time.Since(p.told) > time.Second {
		p.tellSkipped()
	}
	p.lines = p.lines[:0]
	for _, e := range b.All() {
		p.lines = append(e.AppendJSON(p.lines), '\n')
		p.shown++
		if p.shown == p.limit {
			outcome = errEnough
			break
		}
	}
	_, err := os.Stdout.Write(p.lines)
	return cmp.Or(err, outcome)
}

func (p *tapPrinter) tellSkipped() {
	if p.skipped > 0 {
		say("# %s went by too fast to look at", counted(p.skipped, "event"))
		p.skipped, p.told = 0, time.Now()
	}
}
