package cli

import (
	"bufio"
	"context"
	"os"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/internal/logging"
	"github.com/skidway/skidway/nodes/store"
)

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
