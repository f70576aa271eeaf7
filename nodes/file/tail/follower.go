package tail

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/internal/budget"
	"github.com/skidway/skidway/internal/container"
)

// subjectReading names the fault of a file or directory that cannot be read.
const subjectReading = "reading"

// A follower reads all the files of one input. Only run and await wait for
// anything; a test can drive the rest step by step, with a system of its own.
type follower struct {
	*Options
	system  system
	report  *observe.Reporter
	state   *state
	watcher *watcher
	// now is the time of the turn or scan in progress.
	now time.Time

	// tails are in order of rank, and each series of place, but for the unranked at their end.
	tails, unranked          []*tail
	byPath                   map[string]*tail
	series                   map[string][]*tail
	origins                  origins
	duplicates               map[inode]duplicate
	nextRank, rankBeforeScan uint64
	// undecided series wait for a file that cannot be judged yet, and may have older lines.
	undecided map[string]bool

	// held have their files open, and descriptors is how many the budget has granted.
	held        []*tail
	budget      *budget.Account
	descriptors int

	// queue has the tails with something to read, in the order of their turns, and
	// parked those that wait for a scan.
	queue, parked []*tail
	unpacking     *tail
	deadlines     map[*tail]time.Time
	deadlinesDue  time.Time
	countedAt     time.Time // when the unread bytes were last added up

	builder   *component.Builder
	unwrapper *container.Unwrapper // nil unless the files are containers' logs
	buffer    []byte
	// touched have progress that goes with the batch being built.
	touched []*tail
	trickle trickle
	patient component.Patient // nil if the intake has no say in gathering
	outbox  []pendingBatch

	// scans counts the scans, and passes those of the present one. looked is when
	// the last began, or 0 if the input has never looked.
	scans, passes int
	looked        int64
	// unsteady says that files have moved under the present pass.
	unsteady, scanWanted bool
	scanAllowed, scanDue time.Time
	// watching says that all changes are announced.
	watching bool
	// unsaved says that something by which a restart knows a file must be synced
	// before any more is sent.
	unsaved bool
	// strayCopies says that a rescued file may no longer be needed.
	strayCopies bool
	// hadUnreadable says that something could not be read since the last scan ended.
	hadUnreadable bool
	failure       error
}

// newFollower loads the saved state and takes a first look at the files.
func newFollower(options *Options, env component.InputEnv, system system, watcher *watcher) *follower {
	f := &follower{
		Options: options, system: system, report: env.Report, watcher: watcher, budget: system.descriptors.NewAccount(env.Report),
		byPath: map[string]*tail{}, series: map[string][]*tail{}, duplicates: map[inode]duplicate{}, deadlines: map[*tail]time.Time{},
		origins: origins{map[string]*origin{}, map[string]*origin{}, map[string][]*origin{}},
		buffer:  make([]byte, fullyMarked/2+windowSize+chunkSize), unsaved: true, strayCopies: true,
	}
	records := *env.Records
	if after := records.AfterContainer; after != nil {
		records.Parser, f.unwrapper = after.Parser, new(container.Unwrapper)
	}
	f.builder = records.NewBuilder("")
	f.restore(env)
	return f
}

func (f *follower) unreadable(path string, err error) {
	f.report.CountAndWarn("read_failures", "a file cannot be read", "file", path, "cause", err.Error(), "remedy", "check it and its permissions, or add it to `exclude`")
	f.hadUnreadable = true
	f.report.Broken(subjectReading, fmt.Errorf("%s: %w", path, err), "what cannot be read is tried again at each scan")
	if !f.Follow && f.failure == nil {
		f.failure = fmt.Errorf("%s was not read to its end: %w", path, err)
	}
}

func (f *follower) run(ctx context.Context, intake component.Intake) error {
	f.patient, _ = intake.(component.Patient)
	c := startSubmitter(ctx, intake, f.state)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil && !c.refused() {
		f.keepUp()
		f.fillOutbox()
		f.countUnread()
		if !f.Follow && f.exhausted() {
			break
		}
		f.await(ctx, c, timer)
	}
	f.drain(func(s pendingBatch) bool {
		c.batches <- s
		return !c.refused()
	})
	c.finish()
	f.finish()
	f.report.Counter(observe.UnreadBytes).Store(0)
	return f.failure
}

// keepUp takes the notices, and scans and wakes tails when it is time.
func (f *follower) keepUp() {
	f.now = f.system.now()
	f.builder.RenewArrival()
	f.watcher.take(f.notice)
	if !f.now.Before(f.nextScan()) {
		f.scan()
	}
	f.wakeDue()
}

// fillOutbox gives turns until there is a batch to hand over, or nothing to read.
func (f *follower) fillOutbox() {
	if !f.saveIfNeeded() {
		return
	}
	f.removeStrayCopies()
	for len(f.outbox) == 0 && f.nextTurn() {
	}
	if len(f.outbox) == 0 && !f.mayGather() {
		f.closeBatch()
	}
	f.saveIfNeeded()
}

// countUnread publishes how much is yet to be handed over, which includes unfinished lines
// and records. While that is more than nothing, it is added up only a few times a second.
func (f *follower) countUnread() {
	const interval = 200 * time.Millisecond
	gauge := f.report.Counter(observe.UnreadBytes)
	busy := len(f.touched)+len(f.outbox)+len(f.queue)+len(f.parked)+len(f.deadlines) > 0
	if !busy {
		gauge.Store(0)
		return
	}
	if gauge.Load() > 0 && f.now.Sub(f.countedAt) < interval {
		return
	}
	f.countedAt = f.now
	unread := int64(len(f.touched) + len(f.outbox))
	for _, t := range slices.Concat(f.queue, f.parked) {
		unread += t.unreadBytes()
	}
	for t := range f.deadlines {
		if t.reader != nil {
			unread += max(t.position()-t.holdsFrom(), 0)
		}
	}
	gauge.Store(unread)
}

// saveIfNeeded reports whether events may be sent.
func (f *follower) saveIfNeeded() bool {
	f.unsaved = f.unsaved && !f.state.save()
	return !f.unsaved
}

// exhausted reports whether all that there is for now has been handed over.
func (f *follower) exhausted() bool {
	return !f.unsaved && !f.scanWanted && len(f.outbox)+len(f.queue)+len(f.parked) == 0
}

func (f *follower) nextScan() time.Time {
	switch {
	case f.scanWanted && f.scanAllowed.Before(f.scanDue):
		return f.scanAllowed
	case !f.Follow && !f.scanWanted && len(f.parked) == 0:
		return f.now.Add(time.Hour)
	}
	return f.scanDue
}

// await hands over a batch, or waits for notices or the clock.
func (f *follower) await(ctx context.Context, c *submitter, timer *time.Timer) {
	var outlet chan<- pendingBatch
	var next pendingBatch
	if len(f.outbox) > 0 && !f.unsaved {
		outlet, next = c.batches, f.outbox[0]
	}
	wait := time.Until(f.nextScan())
	if len(f.deadlines) > 0 {
		wait = min(wait, time.Until(f.deadlinesDue))
	}
	if len(f.touched) > 0 && len(f.outbox) == 0 && !f.unsaved {
		wait = min(wait, time.Until(f.trickle.batchDue))
	}
	if f.unsaved {
		wait = min(wait, saveInterval)
	}
	timer.Reset(wait)
	select {
	case <-ctx.Done():
	case <-c.accepting.Done():
	case <-timer.C:
	case outlet <- next:
		f.outbox = slices.Delete(f.outbox, 0, 1)
	case <-f.watcher.ready:
	}
}

func (f *follower) notice(n notice) {
	t := f.byPath[n.path]
	switch {
	case n.kind != modifiedNotice && n.kind != closedNotice:
		f.scanWanted = true
		if t != nil {
			t.seenAs = ""
		} else if n.kind == createdNotice {
			// This may be the copy before a truncation. If the log then gets its header
			// again, only a scan can tell that its text is new.
			for _, o := range f.origins.possibleOrigins(filepath.Split(n.path)) {
				o.last.awaitsScan = o.last.awaitsScan || o.last.Path == o.home
			}
		}
	case t == nil || t.Packed || t.Role.unwanted():
	case n.kind == closedNotice:
		if t.unfinished() {
			f.wake(t)
		}
	case t.blank():
		f.scanWanted = true
	case t.content == nil && !t.unread: // opened now, since its turn may be long in coming
		t.notices++
		f.refresh(t, false)
	default:
		t.notices++
		f.wake(t)
	}
}

// drain ends the reading. What was deleted is rescued, and then read for as long
// as deliver reports that the node takes batches.
func (f *follower) drain(deliver func(pendingBatch) bool) {
	f.now = f.system.now()
	f.watcher.take(f.notice)
	if f.Follow { // a deleted file may be waiting for it
		f.scan()
	}
	if !f.saveIfNeeded() {
		return
	}
	f.rescueDeleted()
	taking := true
	empty := func() {
		for _, s := range f.outbox {
			taking = deliver(s)
		}
		f.outbox = nil
	}
	for _, t := range f.tails {
		if end := t.Size; t.unlinked() {
			for t.unread && (t.Packed || t.position() < end) && taking && f.serve(t) {
				empty()
			}
			if t.nameless() && !t.unread {
				f.flush(t, true)
			}
		}
		f.stop(t)
		if !f.Follow && t.unfinished() {
			f.report.Log.Warn("an unfinished last line is left for the next run, since a program has the file open", "file", t.Source)
		}
	}
	f.closeBatch()
	empty()
}

// finish saves the state for the last time, once every receipt has come.
func (f *follower) finish() {
	f.accountAtStop()
	f.state.saveAtStop()
	f.removeStrayCopies()
}
