package journald

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/skidway/skidway/internal/async"
	"golang.org/x/sys/unix"
)

const (
	// journalctl writes an entry at a time. After a read that empties the pipe, a
	// pause of gatherTime lets more gather in it.
	gatherTime    = 15 * time.Millisecond
	flushInterval = 250 * time.Millisecond
	// checkInterval is the least time from a look that finds no gap to the next.
	checkInterval = time.Second
)

// A follower turns one writer's entries into batches, from one run of journalctl to the next.
//
// It reads every entry and filters by unit itself. With --unit, a pattern would
// miss units that appear later, and a quiet unit could not be told from a gap.
type follower struct {
	*input
	events eventMaker

	// writer is empty for this machine's journal. For any other, files are its files as
	// they were at lookedAt, and failure is why they could not be read then.
	writer   string
	files    []journalFile
	lookedAt time.Time
	failure  error

	skipToEnd bool
	// last is the cursor of the last entry read, and moved says that no batch has carried it.
	last    cursor
	moved   bool
	checked time.Time
}

// newFollower is told whether the writer was there when the input started.
func (in *input) newFollower(writer string, atStart bool) *follower {
	f := &follower{input: in, writer: writer, events: eventMaker{lowercase: in.Lowercase}, skipToEnd: atStart && in.state.isNew && in.Start == "end"}
	f.last.parse([]byte(in.state.cursorOf(writer)))
	return f
}

// findStart settles where to read from.
func (f *follower) findStart(ctx context.Context) (err error) {
	if f.skipToEnd {
		f.last, err = f.firstCursor(ctx, "--lines=1")
		if err != nil {
			return err
		}
		f.skipToEnd = false
		f.state.advance(f.writer, string(f.last.text))
	}
	if f.last.isSet() && f.isReplaced(ctx) {
		f.reportGap()
		f.last = cursor{}
	}
	return nil
}

// follow reads this machine's journal until journalctl fails or ctx ends.
func (f *follower) follow(ctx context.Context) error {
	if err := f.checkAccess(ctx); err != nil {
		return err
	}
	if err := f.findStart(ctx); err != nil {
		return err
	}
	f.state.save() // or a crash would skip to a later end
	// In systemd 250 to 257, --follow leaves out all but the latest boot.
	if err := f.read(ctx); err != nil {
		return err
	}
	f.tell(nil)
	return cmp.Or(f.read(ctx, "--follow"), errors.New(program+" ended"))
}

// read takes the entries after the last from one run of journalctl. It asks for
// the last one again, since --after-cursor skips an unread entry if that one is gone.
func (f *follower) read(ctx context.Context, args ...string) error {
	resuming := f.last.isSet()
	if resuming {
		args = append(args, "--cursor="+string(f.last.text))
	}
	defer f.flush(ctx)
	return f.journalctl(ctx, func(output *os.File) error {
		entries := newEntryReader(&flushingReader{follower: f, ctx: ctx, output: output}, f.builder.MaxEventSize)
		for first := true; f.refused == nil; first, resuming = false, false {
			if err := entries.next(); err != nil {
				return err
			}
			if first && f.files != nil && !f.stillOpensAll() {
				return errRotated
			}
			if resuming && entries.cursor.sameEntry(&f.last) {
				continue
			}
			if f.last.isSet() && !entries.cursor.follows(&f.last) && (resuming || f.lastIsGone(ctx)) {
				f.reportGap()
			}
			f.add(ctx, entries)
		}
		return f.refused
	}, append(args, "--no-tail", export)...)
}

func (f *follower) reportGap() {
	f.env.Report.Gap(filepath.Join(f.source(), f.writer), "journald removed the entry at the cursor, and perhaps later ones that had not been read",
		"raise SystemMaxUse or MaxRetentionSec in journald.conf, or keep the journal on disk with Storage=persistent")
}

// isReplaced reports whether the journal holds just one boot that has not been read,
// as it does after a restart if it is kept in memory. journalctl would then seek
// by the cursor's time, and skip entries if the clock has gone back.
func (f *follower) isReplaced(ctx context.Context) bool {
	oldest, err := f.firstCursor(ctx)
	if err != nil || !oldest.isSet() || bytes.Equal(oldest.series, f.last.series) || bytes.Equal(oldest.boot, f.last.boot) {
		return false
	}
	newest, err := f.firstCursor(ctx, "--lines=1")
	return err == nil && bytes.Equal(newest.boot, oldest.boot) && f.lastIsGone(ctx)
}

// lastIsGone tells whether a jump in the entries' numbers is a gap. They also jump
// between files that count apart, so it asks journalctl, but not often.
func (f *follower) lastIsGone(ctx context.Context) bool {
	if time.Since(f.checked) < checkInterval {
		return false
	}
	found, err := f.firstCursor(ctx, "--cursor="+string(f.last.text))
	if err == nil && !found.sameEntry(&f.last) {
		return true
	}
	f.checked = time.Now()
	return false
}

func (f *follower) add(ctx context.Context, entries *entryReader) {
	if f.units.keeps(&entries.entry) {
		f.events.add(f.builder, &entries.entry)
	}
	f.last, entries.cursor, f.moved = entries.cursor, f.last, true // the two trade buffers
	if f.builder.Full() {
		f.flush(ctx)
	}
}

// flush submits the events so far, and has the cursor saved once they are synced.
func (f *follower) flush(ctx context.Context) {
	if !f.moved || f.refused != nil {
		return
	}
	f.moved = false
	position := string(f.last.text)
	f.refused = f.receipts.Submit(ctx, f.intake, f.builder.Take(), func() { f.state.advance(f.writer, position) })
}

// A flushingReader submits the events read so far before it waits for more, and at
// least every flushInterval.
type flushingReader struct {
	follower *follower
	ctx      context.Context
	output   *os.File
	short    bool
	flushed  time.Time
}

func (r *flushingReader) Read(p []byte) (int, error) {
	if r.short {
		async.Sleep(r.ctx, gatherTime)
	}
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(r.output.Fd()), Events: unix.POLLIN}}, 0) // a failure only flushes early
	if ready <= 0 || time.Since(r.flushed) > flushInterval {
		r.follower.flush(r.ctx)
		r.flushed = time.Now()
	}
	n, err := r.output.Read(p)
	r.short = n < len(p)
	return n, err
}
