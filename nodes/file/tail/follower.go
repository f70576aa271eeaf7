package tail

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/skidway/skidway/internal/container"
	"github.com/skidway/skidway/internal/observe"
	"github.com/skidway/skidway/nodes/component"
)

const (
	// gatherTime is the least time between two wakings by notices, so that a
	// writer's every line does not cost a read of its own.
	gatherTime = 5 * time.Millisecond
	// deadlineGrain is how often deadlines are looked at, while there are any.
	deadlineGrain = 25 * time.Millisecond
)

// A follower reads all the files of one input.
type follower struct {
	*Options
	workshop
	report  *observe.Reporter
	state   *state
	watcher *watcher

	tails    []*tail
	byPath   map[string]*tail
	byStem   map[string][]*tail
	nextRank uint64
	// held have their files open, and lost have lost them since the last scan.
	held, lost []*tail
	waiting    map[inode]wait
	// queue has the tails with something to read, in the order of their turns.
	queue     []*tail
	unpacking *tail
	deadlines map[*tail]time.Time

	// touched have progress that goes with the batch being built.
	touched []*tail
	outbox  []shipment

	scanWanted, skipExisting bool
	scanAllowed, scanDue     time.Time
	deadlinesDue, wokenAt    time.Time
	// unsaved says that a generation must be synced before any more is read.
	unsaved bool
	failure error

	buffer     []byte
	headBuffer [markSize]byte
}

func newFollower(options *Options, env component.InputEnv) *follower {
	f := &follower{
		Options: options, report: env.Report, watcher: newWatcher(options.Follow, env.Report),
		byPath: map[string]*tail{}, byStem: map[string][]*tail{}, deadlines: map[*tail]time.Time{},
		buffer: make([]byte, markSize+chunkSize), unsaved: true,
	}
	records := *env.Records
	if after := records.AfterContainer; after != nil {
		records.Parser, f.unwrapper = after.Parser, new(container.Unwrapper)
	}
	f.builder, f.rule = records.NewBuilder(""), options.Multiline

	var ranBefore bool
	f.state, ranBefore = loadState(env.StateDir, env.Report)
	f.skipExisting = options.Start == "end" && !ranBefore
	for _, rank := range slices.Sorted(maps.Keys(f.state.records)) {
		t := &tail{record: f.state.records[rank], searchUntil: time.Now().Add(searchTime)}
		if f.excluded(t.Source) || !slices.ContainsFunc(f.Paths, func(p Pattern) bool { return p.matches(t.Source) }) {
			// The settings changed. It counts as gone until a pattern finds it again.
			t.Path, t.Sought, t.Gone = "", false, cmp.Or(t.Gone, time.Now().Unix())
			f.state.add(t.record)
		}
		f.index(t)
		f.nextRank = rank + 1
	}
	return f
}

func (f *follower) index(t *tail) {
	f.tails = append(f.tails, t)
	if t.Path != "" {
		f.byPath[t.Path] = t
	}
	for _, key := range t.stems() {
		f.byStem[key] = append(f.byStem[key], t)
	}
}

func (f *follower) unreadable(path string, err error) {
	f.report.Counter("read_failures").Add(1)
	f.report.Warn("a file cannot be read", "file", path, "cause", err.Error(), "remedy", "check it and its permissions, or add it to `exclude`")
	if !f.Follow && f.failure == nil {
		f.failure = fmt.Errorf("%s was not read to its end: %w", path, err)
	}
}

func (f *follower) run(ctx context.Context, intake component.Intake) error {
	c := startCourier(ctx, intake, f.state)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil && !c.refused() {
		f.keepTime()
		if f.unsaved && f.state.save(false) {
			f.unsaved = false
		}
		if !f.unsaved {
			for len(f.outbox) == 0 && f.nextTurn() {
			}
			if len(f.outbox) == 0 {
				f.ship()
			}
		}
		if !f.Follow && !f.unsaved && len(f.outbox) == 0 && !f.scanWanted {
			break
		}
		f.await(ctx, c, timer)
	}
	if f.scanWanted { // a deleted file may be waiting for it
		f.scan()
	}
	if !f.unsaved || f.state.save(false) {
		f.drain(c)
	}
	c.finish()
	return f.failure
}

// keepTime scans, and wakes the tails whose deadline has come, when it is time.
func (f *follower) keepTime() {
	now := time.Now()
	if !now.Before(f.nextScan()) {
		f.scan()
	}
	if now.Before(f.deadlinesDue) {
		return
	}
	f.now, f.deadlinesDue = now, now.Add(deadlineGrain)
	for t, due := range f.deadlines {
		if !now.Before(due) {
			delete(f.deadlines, t)
			f.wake(t)
		}
	}
}

func (f *follower) nextScan() time.Time {
	switch {
	case f.scanWanted && f.scanAllowed.Before(f.scanDue):
		return f.scanAllowed
	case !f.Follow && !f.scanWanted:
		return time.Now().Add(f.PollInterval)
	}
	return f.scanDue
}

// await hands over a batch, takes notices or waits for the clock.
func (f *follower) await(ctx context.Context, c *courier, timer *time.Timer) {
	var outlet chan<- shipment
	var next shipment
	if len(f.outbox) > 0 && !f.unsaved {
		outlet, next = c.shipments, f.outbox[0]
	}
	wait := time.Until(f.nextScan())
	if len(f.deadlines) > 0 {
		wait = min(wait, deadlineGrain)
	}
	if f.unsaved {
		wait = min(wait, saveInterval)
	}
	timer.Reset(wait)
	select {
	case <-ctx.Done():
	case <-c.stopped:
	case <-timer.C:
	case outlet <- next:
		f.outbox = slices.Delete(f.outbox, 0, 1)
	case <-f.watcher.missed:
		f.scanWanted = true
	case notice := <-f.watcher.notices:
		if outlet == nil || len(c.shipments) == cap(c.shipments) {
			time.Sleep(gatherTime - time.Since(f.wokenAt))
		}
		f.takeNotices(notice)
	}
}

func (f *follower) takeNotices(first fsnotify.Event) {
	f.now = time.Now()
	queued := len(f.queue)
	f.notice(first)
	for range len(f.watcher.notices) {
		f.notice(<-f.watcher.notices)
	}
	if len(f.queue)-queued < noticeBuffer/4 { // with many files busy, a pause would only delay
		f.wokenAt = f.now
	}
}

func (f *follower) notice(n fsnotify.Event) {
	t := f.byPath[n.Name]
	switch {
	case n.Has(fsnotify.Create | fsnotify.Remove | fsnotify.Rename):
		f.scanWanted = true
		if f.watcher.forget(n.Name); t != nil {
			t.seenAs = ""
		}
	case t == nil || t.Packed:
	case t.blank():
		f.scanWanted = true
	case t.content == nil && !t.unread: // opened now, since its turn may be long in coming
		f.refresh(t)
	default:
		f.wake(t)
	}
}

// wake gives a tail a turn.
func (f *follower) wake(t *tail) {
	if t.unread = true; !t.queued {
		t.queued, f.queue = true, append(f.queue, t)
	}
}

// nextTurn reads for the first tail in the queue, if there is one.
func (f *follower) nextTurn() bool {
	if len(f.queue) == 0 {
		return false
	}
	t := f.queue[0]
	f.queue, t.queued = f.queue[1:], false
	if t.unread {
		if f.serve(t); t.unread {
			f.wake(t)
		}
	}
	return true
}

// serve gives a turn to t, or to the tail that must be read before it.
func (f *follower) serve(t *tail) {
	for f.waitsForElder(t) {
		t = t.elder
	}
	if t.Packed && f.unpacking != nil {
		t = f.unpacking
	}
	f.turn(t)
}

// waitsForElder keeps a path's lines in order across a rotation. Once the new
// file has text its writer is done with the old, so the old one's size then is
// all there is to wait for, however much other writers add.
func (f *follower) waitsForElder(t *tail) bool {
	if !t.ordered {
		t.ordered = true
		for _, other := range f.byStem[stem(t.Source)] {
			if other.precedes(t) && !other.gone() && !other.blank() && (t.elder == nil || t.elder.precedes(other)) {
				t.elder = other
			}
		}
		if t.elderEnd = math.MaxInt64; t.elder != nil && !t.elder.Packed {
			f.refresh(t.elder)
			t.elderEnd = t.elder.Size
		}
	}
	elder := t.elder
	if elder == nil {
		return false
	}
	if elder.unread && elder.position() < t.elderEnd {
		return true
	}
	if t.elder = nil; elder.Path != elder.Home && !elder.gone() && elder.position() >= elder.Size {
		f.flush(elder)
	}
	return false
}

// drain ends the run. What was deleted cannot be read later, so it is read now.
func (f *follower) drain(c *courier) {
	deliver := func() {
		for _, s := range f.outbox {
			c.shipments <- s
		}
		f.outbox = nil
	}
	slices.SortFunc(f.tails, func(a, b *tail) int { return cmp.Compare(a.Rank, b.Rank) })
	for _, t := range f.tails {
		if t.content != nil {
			if info, err := t.content.file.Stat(); err == nil && (deleted(info) || t.Path == "") && !t.blank() {
				for t.unread = true; t.unread && (t.Packed || t.position() < info.Size()) && !c.refused(); deliver() {
					f.turn(t)
				}
				f.flush(t)
			}
		}
		f.stop(t)
	}
	f.ship()
	deliver()
}
