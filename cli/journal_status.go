package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/internal/logging"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/store"
)

// journalStatus is what `journal status --json` writes.
type journalStatus struct {
	Node        string               `json:"node,omitempty"`
	Running     bool                 `json:"running"`
	Outputs     []nodes.OutputStatus `json:"outputs"`
	DeadLetters []store.Cause        `json:"dead_letters"`
	Orphans     []store.Orphan       `json:"orphans"`
}

func (c *journalCall) status(ctx context.Context) error {
	group, several := c.client.(*admin.Group)
	if !several {
		return c.statusOf(ctx, admin.Member{Client: c.client.(*admin.Client)})
	}
	errs := []error{group.LeftOut}
	for _, m := range group.Members {
		if err := errors.Join(c.statusOf(ctx, m), m.Close()); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", m.Name, err))
		}
	}
	return errors.Join(errs...)
}

func (c *journalCall) statusOf(ctx context.Context, node admin.Member) error {
	status, err := node.Status(ctx)
	if err != nil {
		return err
	}
	var causes []store.Cause
	if node.Name == "" || slices.Contains(status.Allow, "search") { // a reason may quote an event
		causes, err = node.Causes(ctx, c.Name)
	}
	if err != nil {
		return err
	}
	s := journalStatus{node.Name, status.Running, status.Outputs, causes, status.Orphans}
	if c.Name != "" {
		s.Outputs = slices.DeleteFunc(s.Outputs, func(out nodes.OutputStatus) bool { return out.Name != c.Name })
	}
	if c.json {
		return json.NewEncoder(os.Stdout).Encode(s)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	s.write(table, status.Time)
	return table.Flush()
}

func (s journalStatus) write(w io.Writer, now time.Time) {
	if s.Node != "" {
		fmt.Fprintf(w, "# %s\n", logging.Printable(s.Node))
	}
	if !s.Running {
		fmt.Fprintln(w, "The node is not running.")
	}
	fmt.Fprintln(w, "OUTPUT\tBACKLOG\tOLDEST\tDISK\tRETAINED\tDROPPED\tDAMAGED\tDEAD LETTERS")
	for _, out := range s.Outputs {
		j, age, full := out.Journal, "-", ""
		if j.Events > 0 {
			age = now.Sub(j.Oldest).Round(time.Second).String()
		}
		if j.Full {
			full = ", full"
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s of %s%s\t%s\t%s\t%s\t%s\n", out.Name, humanize.Comma(j.Events), age, option.Size(j.Disk), option.Size(j.MaxSize), full,
			humanize.Comma(j.Retained), humanize.Comma(j.DroppedFull+j.DroppedAge), humanize.Comma(j.Damaged), humanize.Comma(out.DeadLetters.Events))
	}
	for _, out := range s.Outputs {
		for _, subject := range slices.Sorted(maps.Keys(out.Troubles)) {
			fmt.Fprintf(w, "\n%s: %s is failing: %s\n", out.Name, subject, logging.Printable(out.Troubles[subject]))
		}
		if last := out.LastFailure; len(out.Troubles) == 0 && last.Text != "" {
			fmt.Fprintf(w, "\n%s: last error, %s ago: %s\n", out.Name, now.Sub(last.Time).Round(time.Second), logging.Printable(last.Text))
		}
	}
	if len(s.DeadLetters) > 0 {
		fmt.Fprintln(w, "\nDEAD LETTERS OF\tEVENTS\tLATEST\tREASON")
	}
	for _, c := range s.DeadLetters {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", c.Name, humanize.Comma(c.Events), c.Latest.Format(time.DateTime), logging.Printable(c.Reason))
	}
	for _, o := range s.Orphans {
		fmt.Fprintf(w, "\nNothing in the file drains %s: %s, %s.\n", o.Dir, counted(o.Events, "event"), option.Size(o.Disk))
	}
}
