package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/cli/internal/operator"
	"github.com/skidway/skidway/cli/internal/overview"
	"github.com/skidway/skidway/internal/logging"
	"github.com/skidway/skidway/internal/plaintext"
)

func auditCommand(t *target) *cobra.Command {
	var asJSON bool
	var baselinePath string
	cmd := &cobra.Command{
		Use:   "audit FILE",
		Short: "Account for every event, and say whether any was lost",
		Long: `Show what has become of the events of each input, route, output and link, over
all restarts. It exits with 1 if any is lost or at risk, or an input knows of a gap.
For one FILE the node need not be running.`,
		Example: `  skidway audit topology.toml
  skidway audit --fleet unix:///run/skidway/fleet.sock --json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			baseline, err := readBaseline(baselinePath)
			if err != nil {
				return badCall{err}
			}
			var audit *overview.Audit
			if t.fleet.given() {
				audit, err = operator.Audit(cmd.Context(), func() (*overview.Fleet, error) { return t.fleet.look(cmd.Context(), t.node) })
			} else {
				audit, err = auditNode(cmd.Context(), t, args[0])
			}
			if err != nil {
				return err
			}
			audit.Since(baseline)
			if asJSON {
				err = json.NewEncoder(os.Stdout).Encode(audit)
			} else {
				err = writeAudit(os.Stdout, audit)
			}
			if err != nil || audit.Clean {
				return err
			}
			return fmt.Errorf("%s lost, %s at risk; inputs know of %s and %s", counted(audit.Lost, "event"), humanize.Comma(audit.AtRisk),
				counted(audit.Gaps, "gap"), counted(audit.Missed, "missed event"))
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON to stdout")
	cmd.Flags().StringVar(&baselinePath, "baseline", "", "fail only for what is new since the audit in this JSON `FILE`")
	return cmd
}

func readBaseline(path string) (*overview.Audit, error) {
	baseline := new(overview.Audit)
	if path == "" {
		return baseline, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := json.NewDecoder(plaintext.NewReader(file)).Decode(baseline); err != nil || baseline.Rows == nil {
		return nil, fmt.Errorf("%s is not what `skidway audit --json` writes", path)
	}
	return baseline, nil
}

func auditNode(ctx context.Context, t *target, path string) (*overview.Audit, error) {
	client, err := admin.ConnectExisting(t.quietConfig(path, os.Stderr))
	if err != nil {
		return nil, err
	}
	report, err := client.Audit(ctx)
	if err := errors.Join(err, client.Close()); err != nil {
		return nil, err
	}
	node := overview.New([]fleet.Member{{Name: report.Role, Report: report}})
	node.Links = nil // their other ends are not known
	return overview.NewAudit(node, node), nil
}

func writeAudit(w io.Writer, audit *overview.Audit) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODE\tPART\tRECEIVED\tADDED\tREPEATS\tDELIVERED\tWAITING\tREMOVED\tDEAD\tDROPPED\tMOVED\tLOST\tAT RISK")
	var notes []string
	links := 0
	for _, r := range audit.Condensed() {
		part := logging.Printable(r.Kind + " " + r.Name)
		if r.Kind == "link" {
			links++
			part = fmt.Sprint("link ", links) // its name is too long for a column
		}
		fmt.Fprintf(table, "%s\t%s", logging.Printable(r.Node), part)
		for _, count := range []int64{r.Received, r.Added, r.Repeats, r.Delivered, r.Waiting, r.Removed, r.DeadLetters, r.Dropped, r.Moved, r.Lost, r.AtRisk} {
			fmt.Fprint(table, "\t", humanize.Comma(count))
		}
		fmt.Fprintln(table)
		switch {
		case r.Kind == "link":
			notes = append(notes, strings.TrimSuffix(part+" is "+r.Name+": "+r.Note, ": "))
		case r.Note != "":
			notes = append(notes, fmt.Sprintf("%s, %s: %s", r.Node, part, r.Note))
		}
		if r.Gaps+r.Missed > 0 {
			notes = append(notes, fmt.Sprintf("%s, %s: %s, and %s known to be missed", r.Node, part, counted(r.Gaps, "gap"), counted(r.Missed, "event")))
		}
	}
	fmt.Fprintln(table)
	for _, note := range notes {
		fmt.Fprintln(table, logging.Printable(note))
	}
	if audit.Clean {
		fmt.Fprintln(table, "Nothing is lost or at risk, and no input knows of a gap.")
	}
	return table.Flush()
}
