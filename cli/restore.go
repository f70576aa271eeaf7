package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/cli/internal/archive"
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/logging"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/store"
)

const (
	reconnectInterval = 250 * time.Millisecond
	// loggedProgress is how often progress is written where no line can be redrawn.
	loggedProgress = 10 * time.Second
)

// A restoreCall is the restore command, with its flags.
type restoreCall struct {
	*target
	reader archive.Reader
	to     string
	dryRun bool

	source      component.Archive
	destination nodes.Config
	client      *admin.Client

	line              *progressLine
	logged            time.Time
	events, read, all int64 // read and all count stored bytes
	waited            bool
}

func restoreCommand(t *target) *cobra.Command {
	c := &restoreCall{target: t, line: newProgressLine(), logged: time.Now()}
	cmd := &cobra.Command{
		Use:   "restore FILE ARCHIVE [QUERY]",
		Short: "Send the events in an s3 or file output's archive to another output",
		Long: `Read back what the s3 or file output ARCHIVE has written, and put it in the journal
of another output, whether or not the node is running. Events keep their ids, so
a store that drops repeats keeps one copy. QUERY is a condition, as in a rule.`,
		Example: `  skidway restore topology.toml archive --to search --since 2026-03-04 --until 2026-03-05
  skidway restore topology.toml archive 'user:ann' --dry-run`,
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := c.readArguments(args)
			if err != nil {
				return err
			}
			if !c.dryRun {
				if err := c.connect(file); err != nil {
					return err
				}
				defer func() { _ = c.client.Close() }() // all that was restored is synced
			}
			return c.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&c.to, "to", "", "the `OUTPUT` that gets the events")
	flags.Func("since", "only events whose own time is this `TIME` or later: 2h, 2026-03-04 or 2026-03-04T09:00:00Z", timeInto(&c.reader.Period.Since))
	flags.Func("until", "only events whose own time is before this `TIME`", timeInto(&c.reader.Period.Until))
	flags.BoolVar(&c.dryRun, "dry-run", false, "only count the events, and write the names of the files that have any to stdout")
	return cmd
}

func (c *restoreCall) readArguments(args []string) (*config.File, error) {
	file, err := c.load(args[0])
	if err != nil {
		return nil, err
	}
	switch period := c.reader.Period; {
	case c.to == "" && !c.dryRun:
		return nil, badCall{errors.New("--to is missing; name the output that gets the events, or count them with --dry-run")}
	case c.to == args[1]:
		return nil, badCall{errors.New("--to names the archive itself, which would then hold each event twice")}
	case c.to != "" && file.Outputs.Get(c.to) == nil:
		return nil, badCall{fmt.Errorf("%s has no output `%s`; %s", file.Path, c.to, option.Suggest(c.to, file.Outputs.Keys))}
	case !period.Overlaps(period):
		return nil, badCall{errors.New("--since is not before --until, so nothing can match")}
	}
	c.reader.Condition, err = store.Selection{Query: strings.Join(args[2:], "")}.Condition()
	if err != nil {
		return nil, badCall{err}
	}
	c.reader.Archive = args[1]
	c.source, c.reader.IDField, err = file.Archive(args[1])
	return file, err
}

func (c *restoreCall) connect(file *config.File) error {
	dir, err := file.DataDir(c.env())
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil { // the node may never have run here
		return err
	}
	c.destination = c.config(file.Path, logging.Options{Level: slog.LevelError}.New(c.line))
	c.client, err = admin.Connect(c.destination, true)
	return err
}

// list returns the files that may have events of the period.
func (c *restoreCall) list(ctx context.Context) (files []component.ArchiveFile, err error) {
	listed := 0
	others, err := c.source.List(ctx, func(f component.ArchiveFile) {
		listed++
		c.line.show("listing: " + counted(listed, "file"))
		if f.Times.Overlaps(c.reader.Period) {
			files, c.all = append(files, f), c.all+f.Size
		}
	})
	c.line.clear()
	if err != nil {
		return nil, fmt.Errorf("cannot list the archive: %w", err)
	}
	if others > 0 {
		say("Left out %s that the output's present prefix does not fit.", counted(others, "file"))
	}
	say("reading %d of %s", len(files), counted(listed, "file"))
	return files, nil
}

func (c *restoreCall) run(ctx context.Context) error {
	files, err := c.list(ctx)
	if err != nil {
		return err
	}
	unread := 0
	for _, f := range files {
		before := c.events
		readErr, sendErr := c.restoreFile(ctx, f)
		c.line.clear()
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("interrupted after %s; run the command again for all of them", counted(c.events, "event"))
		case sendErr != nil:
			return fmt.Errorf("after %s: %w", counted(c.events, "event"), sendErr)
		case readErr != nil: // one damaged file holds up no other
			unread++
			say("%s: %v", logging.Printable(f.Name), readErr)
		}
		if c.dryRun && c.events > before {
			fmt.Println(f.Name)
		}
	}
	if c.dryRun {
		say("would restore %s", counted(c.events, "event"))
	} else {
		say("restored %s", counted(c.events, "event"))
	}
	if !c.dryRun && c.events > 0 && c.client.Offline() {
		say("They are in the journal, and will be sent when the node starts.")
	}
	if unread > 0 {
		return fmt.Errorf("%s could not be read to the end", counted(unread, "file"))
	}
	return nil
}

func (c *restoreCall) restoreFile(ctx context.Context, f component.ArchiveFile) (readErr, sendErr error) {
	stored, err := f.Open(ctx)
	if err != nil {
		return err, nil
	}
	defer stored.Close()
	watched := readerFunc(func(p []byte) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		n, err := stored.Read(p)
		c.showProgress(n)
		return n, err
	})
	readErr = c.reader.Read(watched, func(b *event.Batch) error {
		if !c.dryRun {
			sendErr = c.send(ctx, b.Encode())
		}
		if sendErr == nil {
			c.events += int64(b.Len())
			c.showProgress(0)
		}
		return sendErr
	})
	return readErr, sendErr
}

// send waits for room and for the node, however long that takes.
func (c *restoreCall) send(ctx context.Context, record []byte) error {
	for {
		err := c.client.Restore(ctx, c.to, record)
		noRoom := errors.Is(err, store.ErrNoRoom)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case noRoom && c.client.Offline():
			c.tell("The journal of %s has no more room for restored events. Start the node, and the restore goes on.", c.to)
			c.awaitNode(ctx)
		case errors.Is(err, admin.ErrGone):
			c.tell("Waiting for the node to run. The restore then goes on.")
			c.awaitNode(ctx)
		case !noRoom:
			return err
		case !c.waited:
			c.waited = true
			c.tell("Waiting for %s to deliver, since the rest of its journal is kept for live events.", c.to)
		}
	}
}

// awaitNode leaves the journals alone until the node runs, so that it can start.
func (c *restoreCall) awaitNode(ctx context.Context) {
	_ = c.client.Close() // all that was restored is synced
	for async.Sleep(ctx, reconnectInterval) {
		if client, err := admin.Connect(c.destination, false); err == nil {
			c.client = client
			return
		}
	}
}

func (c *restoreCall) tell(format string, args ...any) { fmt.Fprintf(c.line, format+"\n", args...) }

func (c *restoreCall) showProgress(read int) {
	c.read += int64(read)
	text := fmt.Sprintf("%d%% read, %s", min(100, 100*c.read/max(c.all, 1)), counted(c.events, "event"))
	c.line.show(text)
	if !c.line.terminal && time.Since(c.logged) > loggedProgress {
		c.logged = time.Now()
		say("%s", text)
	}
}

// A readerFunc is a function that serves as an io.Reader.
type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
