package store

import (
	"cmp"
	"slices"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/journal"
)

// These counters are on a journal's reporter. The first two are raised before their events
// leave the journal, and the last after they have entered it, so a crash shows no false loss.
const (
	purgedCounter = "dropped_purged"
	movedCounter  = "moved"
	// storedAgainCounter is for replays, restores and what a drain has moved here.
	storedAgainCounter = "stored_again"
)

var (
	outputCounters = []string{
		"sent", "resent", "added", "dropped_by_pipeline", "dead_letters", "dropped_no_payload", "dropped_no_subscriber",
		purgedCounter, movedCounter, storedAgainCounter,
	}
	journalCounts = slices.Concat([]string{"written", "waiting", "dropped", "lost", "lost_at", "repeats", "generation"}, outputCounters)
)

// A journalAccount counts the events that have entered and left one journal. Its file is
// outside the journal's directory, so it shows a loss even if that directory is deleted.
type journalAccount struct {
	account
	dir     string
	journal *journal.Journal // nil while it is closed
	// counted is what has been taken from the journal's counts since it was opened.
	counted journal.Stats
	// inherited is what the journal held when its account was begun.
	inherited int64
	missedAt  time.Time // when its directory was first found missing
}

// open opens the journal, and compares what it holds with what it should.
func (a *journalAccount) open(options journal.Options, mostUnanswered int) (*journal.Journal, error) {
	existed := journal.Exists(options.Dir)
	j, err := journal.Open(options)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.followed, a.readOnly, a.saved = nil, j.IsReadOnly(), 0
	a.loadLocked() // only now, since the journal's lock also guards its account
	a.journal, a.counted = j, j.Durable()
	a.followLocked(j.Report(), outputCounters)
	c, found := a.counts, a.counted.Events
	lost := a.counted.Damaged
	// A Skidway that keeps no accounts may have delivered from the journal since.
	usedByAnother := c["generation"] > 0 && j.FoundGeneration() > c["generation"]
	if a.isExactLocked() && !usedByAnother || !existed {
		lost = max(lost, c["waiting"]-found)
	}
	if lost > a.counted.Damaged {
		j.Report().Lost("events that were waiting are missing from the journal", lost-a.counted.Damaged, "dir", options.Dir)
	}
	switch {
	case len(c) == 0: // the journal is older than its account
		c["written"], a.inherited = found+lost, found+lost
	case a.boot != "": // whatever was on its way at the crash is sent again
		c["resent"] += min(found, int64(mostUnanswered))
	}
	c["waiting"], c["generation"] = found, a.counted.Generation
	a.loseLocked(lost)
	a.reconcileLocked()
	a.saveLocked(journalCounts, false)
	a.closeFile() // until the journal is used
	j.Observe(a.saveCounts)
	return j, nil
}

// loseLocked counts events as lost, and notes when that was found.
func (a *journalAccount) loseLocked(events int64) {
	if events > 0 {
		a.counts["lost"], a.counts["lost_at"] = a.counts["lost"]+events, time.Now().Unix()
	}
}

// reconcileLocked corrects the counts of a journal that has just been opened, so that the
// events that came in equal those that have left or still wait.
//
// An event that was counted as sent and is still in the journal will be sent again, and so
// counts as a repeat. If instead events are missing from the counts, they are first taken
// off "added", which counts a pipeline's new events even if a stop kept them from being
// sent. The rest were sent just before a power cut, which lost their count.
func (a *journalAccount) reconcileLocked() {
	c := a.counts
	c["repeats"] += a.balanceLocked().Surplus()
	if uncounted := -c["repeats"]; uncounted > 0 {
		addedTwice := min(uncounted, c["added"])
		c["added"], c["sent"], c["repeats"] = c["added"]-addedTwice, c["sent"]+uncounted-addedTwice, 0
	}
}

// saveCounts is the journal's observer. It saves the journal's counts if they have changed,
// and notes a clean close.
func (a *journalAccount) saveCounts(closed bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.journal == nil || !a.countLocked() && !closed {
		return
	}
	a.saveLocked(journalCounts, closed)
	if closed {
		a.journal, a.followed = nil, nil
	}
}

// countLocked takes over the journal's counts, and reports whether they had changed.
func (a *journalAccount) countLocked() bool {
	c, before, now := a.counts, a.counted, a.journal.Durable()
	if now == before {
		return false
	}
	c["written"] += now.Written + now.DroppedNew - before.Written - before.DroppedNew
	c["dropped"] += now.DroppedFull + now.DroppedAge - before.DroppedFull - before.DroppedAge
	c["waiting"], c["generation"], a.counted = now.Events, now.Generation, now
	a.loseLocked(now.Damaged - before.Damaged)
	return true
}

func (a *journalAccount) balanceLocked() observe.Balance {
	c := a.counts
	return observe.Balance{
		Received: c["written"] - c[storedAgainCounter], Added: c["added"] + c[storedAgainCounter], Repeats: c["repeats"],
		Delivered: c["sent"] - c["dropped_no_subscriber"], Waiting: c["waiting"], Removed: c["dropped_by_pipeline"],
		DeadLetters: c["dead_letters"], Moved: c[movedCounter], Lost: c["lost"],
		Dropped: c["dropped"] + c["dropped_no_payload"] + c["dropped_no_subscriber"] + c[purgedCounter],
	}
}

// A JournalBalance is what has become of a journal's events, by its account.
type JournalBalance struct {
	observe.Balance
	// Resent is the most events that can have been sent more than once.
	Resent int64 `json:"resent"`
	// LastLoss is when a loss was last found.
	LastLoss time.Time `json:"last_loss,omitzero"`
}

// Plus returns the balance of two journals together.
func (b JournalBalance) Plus(other JournalBalance) JournalBalance {
	return JournalBalance{b.Balance.Plus(other.Balance), b.Resent + other.Resent, slices.MaxFunc([]time.Time{b.LastLoss, other.LastLoss}, time.Time.Compare)}
}

// balance brings the account up to date, and returns what it says.
func (a *journalAccount) balance() JournalBalance {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.journal != nil && a.countLocked() {
		defer a.saveLocked(journalCounts, false)
	}
	a.updateLocked()
	b := JournalBalance{Balance: a.balanceLocked(), Resent: a.counts["resent"] + a.counts["repeats"]}
	if at := a.counts["lost_at"]; at != 0 {
		b.LastLoss = time.Unix(at, 0)
	}
	if a.journal == nil && b.Waiting > 0 && !journal.Exists(a.dir) { // some journals are opened only if they are there
		a.missedAt = cmp.Or(a.missedAt, time.Now())
		b.Lost, b.Waiting, b.LastLoss = b.Lost+b.Waiting, 0, a.missedAt
	}
	// A record waits in the journal until the last of its events is settled, though the
	// others have been counted, and its pipeline may have made more of them.
	surplus := b.Surplus()
	settled := min(surplus, b.Waiting)
	b.Waiting, b.Repeats = b.Waiting-settled, b.Repeats+surplus-settled
	return b
}
