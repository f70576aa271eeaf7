// Package check judges what comes out of a topology by what went in. It knows
// nothing of Skidway's code, and keeps one word for each event.
package check

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
)

// BlockSize is how many events are issued and acknowledged together.
const BlockSize = 50

// A Span is the events from First up to, but not including, End.
type Span struct{ First, End int }

// A Chain names events that must arrive in order. The zero Chain has no order.
type Chain int32

type block struct {
	chain        Chain
	acknowledged bool
	arrived      uint8
}

// A Tally counts events.
type Tally struct {
	Acknowledged int
	Arrived      int // different events, acknowledged or not
	Repeats      int
	// Missing were acknowledged and have not arrived. Nor have Destroyed, but the
	// campaign itself damaged their bytes.
	Missing, Destroyed int
	// Poison events never arrive, and are not Missing. DeadPoisons were found among
	// the dead letters, and LivePoisons are yet to be.
	DeadPoisons, LivePoisons int
}

// A Ledger follows every event from its source to the end. It is safe for
// concurrent use.
type Ledger struct {
	Verdict

	mu       sync.Mutex
	ids      []uint64 // by event; 0 until it arrives
	blocks   []block
	latest   map[Chain]int
	damaged  map[int]bool
	poisons  map[int]poison
	tally    Tally
	owed     int // acknowledged and not arrived
	expected []byte
	// The filter may have failed on events below doubtedUpTo, or on any while there are doubts.
	doubts, doubtedUpTo int
}

// NewLedger returns a Ledger for about so many events.
func NewLedger(events int) *Ledger {
	return &Ledger{ids: make([]uint64, 0, events+events/8), latest: map[Chain]int{}, damaged: map[int]bool{}, poisons: map[int]poison{}}
}

// Issue returns the numbers of new events, to be sent once. They may arrive.
func (l *Ledger) Issue(blocks int, chain Chain) Span {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := len(l.ids)
	l.ids = append(l.ids, make([]uint64, blocks*BlockSize)...)
	l.blocks = append(l.blocks, slices.Repeat([]block{{chain: chain}}, blocks)...)
	return Span{first, len(l.ids)}
}

// Acknowledge notes that the events of an issued span must arrive.
func (l *Ledger) Acknowledge(s Span) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := s.First / BlockSize; i < s.End/BlockSize; i++ {
		l.blocks[i].acknowledged = true
		l.tally.Acknowledged += BlockSize
		l.owed += BlockSize - int(l.blocks[i].arrived)
	}
}

// Damage notes that the stored bytes of these events were damaged. They may be
// lost, or come late from another copy.
func (l *Ledger) Damage(events []int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, n := range events {
		if n < len(l.ids) && l.ids[n] == 0 && !l.poisons[n].dead {
			l.damaged[n] = true
		}
	}
}

// DoubtFilter notes that the filter may fail on the events issued before end is
// called. Those that it sees may come late: a dead letter arrives when it is
// replayed, or when its batch is delivered again.
func (l *Ledger) DoubtFilter() (end func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.doubts++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.doubts, l.doubtedUpTo = l.doubts-1, len(l.ids)
	}
}

// Receive checks whole lines of output, and returns the highest number among
// those of no chain, or -1.
func (l *Ledger) Receive(lines []byte) (highest int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	highest = -1
	for line := range bytes.Lines(lines) {
		n, ok := l.receive(bytes.TrimSuffix(line, []byte("\n")))
		if ok && l.blocks[n/BlockSize].chain == 0 {
			highest = max(highest, n)
		}
	}
	return highest
}

func (l *Ledger) receive(line []byte) (n int, ok bool) {
	n, ok = numberOf(line)
	if !ok || n >= len(l.ids) {
		l.reject(Invented, line)
		return 0, false
	}
	l.expected = appendDelivered(l.expected[:0], n)
	tail, same := bytes.CutPrefix(line, l.expected)
	id, ok := fingerprint(tail)
	switch {
	case !same || !ok:
		l.reject(Altered, line)
		return 0, false
	case l.ids[n] == 0:
		l.ids[n] = id
		l.arrive(n)
	case l.ids[n] == id:
		l.tally.Repeats++
	default:
		l.Fail(NewID, "%.300s", line)
	}
	return n, true
}

func (l *Ledger) reject(breach Breach, line []byte) {
	if bytes.Contains(line, []byte(Secret)) {
		breach = Leaked
	}
	l.Fail(breach, "%.300s", line)
}

// arrive notes an event's first arrival. Repeats may come in any order.
func (l *Ledger) arrive(n int) {
	b := &l.blocks[n/BlockSize]
	b.arrived++
	l.tally.Arrived++
	if b.acknowledged {
		l.owed--
	}
	excused := l.damaged[n]
	delete(l.damaged, n)
	if b.chain == 0 {
		return
	}
	if latest := l.latest[b.chain]; n >= latest {
		l.latest[b.chain] = n
	} else if doubted := filtered(n) && (l.doubts > 0 || n < l.doubtedUpTo); !excused && !doubted {
		l.Fail(Disordered, "event %d came after %d", n, latest)
	}
}

// Reached reports whether some event of the span has arrived.
func (l *Ledger) Reached(s Span) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.blocks[s.First/BlockSize:s.End/BlockSize], func(b block) bool { return b.arrived > 0 })
}

// Settled reports whether every event of the span has arrived or was damaged.
func (l *Ledger) Settled(s Span) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for n := s.First; n < s.End; n++ {
		if l.ids[n] == 0 && !l.damaged[n] {
			return false
		}
	}
	return true
}

// Progress returns how many events were acknowledged, and how many of those are still to arrive.
func (l *Ledger) Progress() (acknowledged, owed int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tally.Acknowledged, max(l.owed-len(l.damaged), 0)
}

// Tally returns the counts so far.
func (l *Ledger) Tally() Tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.tally
	for n := range l.damaged {
		if l.blocks[n/BlockSize].acknowledged {
			t.Destroyed++
		}
	}
	live, dead := l.livePoisons()
	t.LivePoisons, t.DeadPoisons = len(live), dead
	t.Missing = l.owed - t.Destroyed - t.LivePoisons - t.DeadPoisons
	return t
}

// WriteOffMissing returns how many events are missing, and no longer counts them so.
func (l *Ledger) WriteOffMissing() int {
	missing := l.Tally().Missing
	l.mu.Lock()
	defer l.mu.Unlock()
	l.owed -= missing
	return missing
}

// Close makes the checks that need the whole run, given the loss that the nodes
// reported. Nothing may be received afterwards.
func (l *Ledger) Close(reportedLost int) Tally {
	t := l.Tally()
	l.mu.Lock()
	defer l.mu.Unlock()
	if t.Missing > 0 {
		l.Fail(Lost, "%d acknowledged events never arrived, among them %s", t.Missing, l.firstMissing())
	}
	if live, _ := l.livePoisons(); len(live) > 0 {
		l.Fail(Unblamed, "%d of them, among them %v", len(live), live[:min(len(live), 10)])
	}
	if t.Destroyed > reportedLost {
		l.Fail(Unreported, "damage cost %d events, and the nodes' logs own up to %d", t.Destroyed, reportedLost)
	}
	slices.Sort(l.ids)
	for i := 1; i < len(l.ids); i++ {
		if l.ids[i] != 0 && l.ids[i] == l.ids[i-1] {
			l.Fail(SharedID, "two events have an id that folds to %016x", l.ids[i])
		}
	}
	return t
}

func (l *Ledger) firstMissing() string {
	var gaps []Span
	for n, id := range l.ids {
		switch last := len(gaps) - 1; {
		case id != 0 || !l.blocks[n/BlockSize].acknowledged || l.damaged[n] || l.poisons[n].symptom != 0:
		case last >= 0 && gaps[last].End == n:
			gaps[last].End++
		case len(gaps) < 10:
			gaps = append(gaps, Span{n, n + 1})
		}
	}
	return fmt.Sprint(gaps)
}
