package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/cli/internal/operator"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/logging"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/store"
	"github.com/spf13/cobra"
)

// A journalCall is one of the journal commands, with its flags.
type journalCall struct {
	*target
	store.Selection
	json, yes bool
	foundDir  string // the data directory, from the flag or the file
	client    nodeClient
	line      *progressLine
}

// A nodeClient calls one node, or several.
type nodeClient interface {
	Tap(ctx context.Context, s store.Selection, show func(b *event.Batch, missed int64) error) error
	Search(context.Context, store.Selection, func(*store.Found) error) error
	Edit(ctx context.Context, edit admin.Edit, s store.Selection, progress func(int64)) (int64, error)
	Offline() bool
	Close() error
}

func journalCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "journal",
		Short: "Look into, replay and purge journals and dead letters",
		Long: `Look into, replay and purge journals and dead letters, whether or not the node
is running. OUTPUT may be a filter with --dead, and without it all are meant,
even those that the file no longer names. Search and purge with a QUERY and no
OUTPUT reach dead letters too. QUERY is a condition, as in a rule, and
@id:ID finds an event by its id.`,
		Example: `  skidway journal status topology.toml
  skidway journal search topology.toml siem 'status:>=500' --since 1h
  skidway journal replay topology.toml siem --dead
  skidway journal purge topology.toml siem 'level:debug' --dry-run`,
	}
	c := &journalCall{target: t, line: newProgressLine(), Selection: store.Selection{Everywhere: true}}
	status := c.command("status FILE [OUTPUT]", "Show each journal's backlog, disk, last error and dead letters", c.status)
	search := c.command("search FILE [OUTPUT] [QUERY]", "Write stored events to stdout", c.search)
	replay := c.command("replay FILE [OUTPUT] [QUERY]", "Send dead letters, or delivered events kept by journal.retain, again", c.replay)
	purge := c.command("purge FILE [OUTPUT] [QUERY]", "Delete stored events", c.purge)
	for _, sub := range []*cobra.Command{search, replay, purge} {
		flags := sub.Flags()
		flags.Func("since", "only events stored since this `TIME`: 2h, 2026-03-04 or 2026-03-04T09:00:00Z", timeInto(&c.Since))
		flags.Func("until", "only events stored until this `TIME`", timeInto(&c.Until))
		flags.StringVar(&c.State, "state", "", "only events in this `STATE`: waiting, retained or dead")
		flags.StringVar(&c.ReasonPart, "reason", "", "only dead letters whose reason has this `TEXT`")
		flags.Int64Var(&c.Limit, "limit", 0, "at most `N` events")
		flags.BoolVar(&c.DryRun, "dry-run", false, "only count the events")
	}
	search.Flags().Int64Var(&c.Offset, "offset", 0, "pass over the first `N` events")
	replay.Flags().BoolVar(&c.NewIDs, "new-ids", false, "give the events new ids, so that a store takes them as new")
	purge.Flags().BoolVar(&c.yes, "yes", false, "do not ask first")
	for i, sub := range []*cobra.Command{status, search, replay, purge} {
		cmd.AddCommand(sub)
		sub.Example = strings.Split(cmd.Example, "\n")[i]
	}
	return cmd
}

func (c *journalCall) command(use, short string, run func(context.Context) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, RunE: func(cmd *cobra.Command, args []string) error {
		connect := c.connectNode
		if c.fleet.given() {
			connect = c.connectFleet
		}
		if err := connect(cmd, args); err != nil {
			return err
		}
		return errors.Join(run(cmd.Context()), c.client.Close())
	}}
	cmd.Flags().BoolVar(&c.Dead, "dead", false, "dead letters, not the journal")
	cmd.Flags().BoolVar(&c.json, "json", false, "write JSON to stdout, with all details")
	return c.onFileOrFleet(cmd)
}

func (c *journalCall) connectNode(cmd *cobra.Command, args []string) error {
	file, err := config.Load(args[0], c.catalog)
	if err != nil {
		return err
	}
	c.foundDir, _ = file.DataDir(c.env()) // connecting reports the error
	if err := c.readArguments(cmd, args[1:], func(name string) bool { return file.KindOf(name) != "" }); err != nil {
		return err
	}
	c.client, err = admin.ConnectExisting(c.quietConfig(args[0], c.line))
	return err
}

func (c *journalCall) connectFleet(cmd *cobra.Command, args []string) error {
	all, err := c.fleet.look(cmd.Context(), c.node)
	if err != nil {
		return err
	}
	isKnown := func(name string) bool { return len(having(all, name)) > 0 }
	if err := c.readArguments(cmd, args, isKnown); err != nil {
		return err
	}
	if c.Name != "" && !isKnown(c.Name) {
		return badCall{fmt.Errorf("no node has an output, or dead letters, named `%s`", c.Name)}
	}
	action := cmd.Name()
	if action == "status" {
		action = ""
	}
	group, err := operator.Group(c.fleet.client, having(all, c.Name), action)
	if err == nil && c.Offset > 0 && len(group.Members) > 1 {
		err = badCall{errors.New("--offset pages through one node; choose it with --node")}
	}
	c.client = group
	return err
}

// readArguments takes those that follow FILE.
func (c *journalCall) readArguments(cmd *cobra.Command, args []string, isKnown func(name string) bool) error {
	switch len(args) {
	case 2:
		c.Name, c.Query = args[0], args[1]
	case 1:
		c.Name = args[0]
		// A mistyped name must not become a query that changes every journal.
		verb, oneWord := cmd.Name(), config.ValidName.MatchString(c.Name)
		if !isKnown(c.Name) && (verb == "search" || verb != "status" && !oneWord) {
			c.Name, c.Query = "", c.Name
			if oneWord {
				say("# no output is named `%s`, so that word is looked for in all of them", c.Query)
			}
		}
	}
	switch {
	case cmd.Flags().Changed("limit") && c.Limit < 1:
		return badCall{errors.New("--limit must be 1 or more")}
	case !c.Until.IsZero() && c.Since.After(c.Until):
		return badCall{errors.New("--since is later than --until, so nothing can match")}
	}
	return c.readState(cmd)
}

// readState settles the flags that each say which state is meant. An empty value,
// as from an unset variable, must not come to mean everything.
func (c *journalCall) readState(cmd *cobra.Command) error {
	c.Dead = c.Dead || c.State == store.Dead || c.ReasonPart != ""
	switch {
	case cmd.Flags().Changed("state") && !slices.Contains([]string{store.Waiting, store.Retained, store.Dead}, c.State):
		return badCall{errors.New("--state must be waiting, retained or dead")}
	case cmd.Flags().Changed("reason") && c.ReasonPart == "":
		return badCall{errors.New("--reason is empty")}
	case c.Dead && c.State != "" && c.State != store.Dead:
		return badCall{fmt.Errorf("--dead and --reason pick dead letters, so nothing can match --state %s", c.State)}
	}
	return nil
}

// timeInto returns a flag's function that reads an age or a time.
func timeInto(at *time.Time) func(string) error {
	return func(text string) error {
		ago, err := option.ParseDuration(text)
		*at = time.Now().Add(-ago)
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
			if err != nil {
				*at, err = time.ParseInLocation(layout, text, time.Local)
			}
		}
		if err != nil {
			return errors.New("give an age such as 2h, or a time such as 2026-03-04 or 2026-03-04T09:00:00Z")
		}
		return nil
	}
}

func (c *journalCall) replay(ctx context.Context) error {
	count, err := c.edit(ctx, admin.Replay, c.Selection, "replaying")
	switch {
	case err != nil && count > 0:
		return fmt.Errorf("after %s: %w", counted(count, "event"), err)
	case err != nil:
		return err
	case c.DryRun:
		return c.conclude("would replay", count)
	case count == 0 && !c.Dead:
		defer say("Only delivered events that journal.retain keeps are replayed. For dead letters add --dead.")
	case count > 0 && c.client.Offline():
		defer say("They are in the journal, and will be sent when the node starts.")
	}
	return c.conclude("replayed", count)
}

// sayWhatWasLeft names the places outside the selection that may hold matches.
func (c *journalCall) sayWhatWasLeft(ctx context.Context) {
	if !c.Dead && c.State == "" && !c.AlsoDead() {
		dead := c.Selection
		dead.Dead, dead.Limit, dead.Offset = true, 0, 0
		count := 0
		// An error means that the name has no dead letters, or that the node has gone.
		_ = c.client.Search(ctx, dead, func(f *store.Found) error {
			count += f.Events.Len()
			return nil
		})
		if count > 0 {
			say("Left out %s; add --dead to reach them.", counted(count, "matching dead letter"))
		}
	}
	if c.fleet.given() {
		return
	}
	for _, dir := range store.DamagedDirs(c.foundDir) {
		say("Left out the damaged files in %s, which cannot be searched. They can be deleted at any time.", dir)
	}
}

func (c *journalCall) purge(ctx context.Context) error {
	defer c.sayWhatWasLeft(ctx)
	if !c.yes || c.DryRun {
		if now := time.Now(); c.Until.IsZero() || c.Until.After(now) {
			c.Until = now // so that no more goes than was asked about
		}
		counting := c.Selection
		counting.DryRun = true
		count, err := c.edit(ctx, admin.Purge, counting, "counting")
		if err != nil {
			return err
		}
		if c.DryRun {
			return c.conclude("would purge", count)
		}
		// With nothing to ask about, the purge still erases what was delivered.
		if count > 0 && !confirm(ctx, fmt.Sprintf("Delete %s for good?", counted(count, "event"))) {
			return errors.New("nothing was purged; answer y, or pass --yes")
		}
	}
	count, err := c.edit(ctx, admin.Purge, c.Selection, "purging")
	if err != nil && count > 0 {
		return fmt.Errorf("purged %s, but: %w", counted(count, "event"), err)
	} else if err != nil {
		return err
	}
	return c.conclude("purged", count)
}

// edit shows its progress meanwhile.
func (c *journalCall) edit(ctx context.Context, edit admin.Edit, s store.Selection, doing string) (int64, error) {
	if s.DryRun {
		doing = "counting"
	}
	defer c.line.clear()
	return c.client.Edit(ctx, edit, s, func(count int64) { c.line.show(doing + ": " + counted(count, "event")) })
}

func confirm(ctx context.Context, question string) bool {
	fmt.Fprintf(os.Stderr, "%s [y/N] ", question)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		return line == "y" || line == "yes"
	case <-ctx.Done():
		return false
	}
}

func (c *journalCall) conclude(verb string, count int64) error {
	if c.json && (c.DryRun || verb != "found") {
		return json.NewEncoder(os.Stdout).Encode(map[string]any{"events": count, "dry_run": c.DryRun})
	}
	say("%s %s", verb, counted(count, "event"))
	return nil
}

func (c *journalCall) search(ctx context.Context) error {
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	page := c.Selection
	if page.Limit > 0 {
		page.Limit++ // which tells whether there is another page
	}
	var count int64
	var heading string
	var more bool
	err := c.client.Search(ctx, page, func(f *store.Found) error {
		for _, e := range f.Events.All() {
			more = c.Limit > 0 && count == c.Limit
			if more {
				break
			}
			count++
			switch {
			case c.DryRun:
			case c.json:
				_, _ = out.Write(append(admin.AppendFound(out.AvailableBuffer(), f, e), '\n'))
			default:
				if e.Index() == 0 && headingOf(f) != heading {
					heading = headingOf(f)
					say("%s", heading)
				}
				_, _ = out.Write(append(e.AppendJSON(out.AvailableBuffer()), '\n'))
			}
		}
		return out.Flush() // which reports a failed write
	})
	if err == nil && (c.DryRun || count == 0) {
		err = c.conclude("found", count)
	}
	if more && c.fleet.given() {
		say("More events match.")
	} else if more {
		say("More events match; add --offset %d for the next page.", c.Offset+count)
	}
	c.sayWhatWasLeft(ctx)
	return err
}

// headingOf says where the events below it are, and in which state.
func headingOf(f *store.Found) string {
	heading := "# " + f.Name + ": " + f.State
	if f.Node != "" {
		heading = "# " + logging.Printable(f.Node+", "+f.Name+": "+f.State)
	}
	if f.Reason != "" {
		heading += ": " + logging.Printable(f.Reason)
	}
	return heading
}
