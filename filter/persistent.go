package filter

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/skidway/skidway/event"
)

// TickInterval is how often a State gets a Tick.
const TickInterval = 100 * time.Millisecond

// A persistentRule is a rule with a State or a client. A reload hands it on from one
// pipeline to the next if its fingerprint is the same.
//
// Its lock guards the fields under it, and is held during every call of a State.
// The rule knows each pass that is using it, which guarantees two things: it is
// not closed under a pass, and no Tick ends a window that a pass has added to
// while that pass may still be undone.
type persistentRule struct {
	Rule
	fingerprint string

	mu     sync.Mutex
	left   sync.Cond           // a pass has ended
	passes map[*Pass]time.Time // and when each came
	states map[string]State    // by place
	closed bool
}

// makePersistent has the rule work through r.persistent, which Open may replace.
func (r *pipelineRule) makePersistent(files []string) {
	l := &persistentRule{Rule: r.Rule, fingerprint: string(r.table.AppendJSON(nil)), passes: map[*Pass]time.Time{}, states: map[string]State{}}
	l.left.L = &l.mu
	for _, path := range files {
		content, _ := os.ReadFile(path) // the constructor has reported any error
		l.fingerprint += event.HashID(content).String()
	}
	r.persistent, r.Emits = l, r.Emits || r.NewState != nil
	r.savedAs = strings.Join(r.savedName(), " ")
	r.Apply = func(run *Run, e event.Event) Outcome { return r.persistent.apply(run, e) }
}

func (l *persistentRule) apply(run *Run, e event.Event) Outcome {
	if l.NewState == nil {
		return l.Apply(run, e)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	state := l.states[run.place.Name]
	if state == nil {
		state = l.NewState()
		l.states[run.place.Name] = state
	}
	defer l.lockCalls(run, len(run.undo), len(run.kept))
	return state.Apply(run, e)
}

// tick gives the state at the run's place a time that no open pass is behind.
func (l *persistentRule) tick(run *Run, last bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if state := l.states[run.place.Name]; state != nil {
		run.now = slices.MinFunc(slices.Collect(maps.Values(l.passes)), time.Time.Compare)
		defer l.lockCalls(run, len(run.undo), len(run.kept))
		state.Tick(run, last)
	}
}

// lockCalls has the functions that a State has just given to Undo and Keep take the lock.
func (l *persistentRule) lockCalls(run *Run, undoFrom, keptFrom int) {
	for _, calls := range [...][]deferredCall{run.undo[undoFrom:], run.kept[keptFrom:]} {
		for i := range calls {
			unlocked := calls[i].call
			calls[i].call = func(key uint64) {
				l.mu.Lock()
				defer l.mu.Unlock()
				unlocked(key)
			}
		}
	}
}

// enter notes that a pass is using the rule. It returns false if the rule is closed.
func (l *persistentRule) enter(pass *Pass, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, known := l.passes[pass]; !known && !l.closed {
		l.passes[pass] = now
		pass.rules = append(pass.rules, l)
	}
	return !l.closed
}

func (l *persistentRule) leave(pass *Pass) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.passes, pass)
	l.left.Broadcast()
}

// awaitPasses waits for the passes that are using the rule now, but for the caller's own,
// which may be nil. With closing set, no other pass may follow them.
func (l *persistentRule) awaitPasses(own *Pass, closing bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = l.closed || closing
	for pass := range maps.Clone(l.passes) {
		for pass != own && !l.passes[pass].IsZero() {
			l.left.Wait()
		}
	}
}

// has reports whether l is one of p's rules. A nil pipeline has none.
func (p *Pipeline) has(l *persistentRule) bool {
	return p != nil && slices.ContainsFunc(p.persistent, func(r *pipelineRule) bool { return r.persistent == l })
}

// Open readies the pipeline to run in the place of previous, which may be nil. It
// takes over the rules that have not changed, with their state, and opens the
// others. If it fails, it leaves none of those open.
func (p *Pipeline) Open(previous *Pipeline) error {
	for i, r := range p.persistent {
		if same := previous.handOver(r.persistent.fingerprint, p); same != nil {
			r.persistent = same
		} else if r.Open != nil {
			if err := r.Open(); err != nil {
				closeRules(p.persistent[:i], previous)
				return fmt.Errorf("rule %s: %w", r.name, err)
			}
		}
	}
	return nil
}

// handOver returns a rule with this fingerprint that next does not have yet, or nil.
func (p *Pipeline) handOver(fingerprint string, next *Pipeline) *persistentRule {
	for i := 0; p != nil && i < len(p.persistent); i++ {
		if l := p.persistent[i].persistent; l.fingerprint == fingerprint && !next.has(l) {
			return l
		}
	}
	return nil
}

// Close closes the rules that successor, which may be nil, does not share. It
// first waits for the passes that are using them.
func (p *Pipeline) Close(successor *Pipeline) { closeRules(p.persistent, successor) }

func closeRules(rules []*pipelineRule, except *Pipeline) {
	for _, r := range rules {
		if l := r.persistent; !except.has(l) {
			l.awaitPasses(nil, true)
			if l.Close != nil {
				l.Close()
			}
		}
	}
}

// Ticks reports whether the pipeline has a rule with a State.
func (p *Pipeline) Ticks() bool {
	return slices.ContainsFunc(p.persistent, func(r *pipelineRule) bool { return r.NewState != nil })
}

// Tick returns the events that are due from the states at a place, after they have
// been through the rules below.
func (p *Pipeline) Tick(pass *Pass, place Place) (*event.Batch, []Diverted) {
	return p.tick(pass, place, p.persistent, false)
}

// Flush is the last Tick of the states that do not go on in successor, which is
// the pipeline that now stands at the place, or nil.
func (p *Pipeline) Flush(pass *Pass, place Place, successor *Pipeline) (*event.Batch, []Diverted) {
	ending := slices.DeleteFunc(slices.Clone(p.persistent), func(r *pipelineRule) bool { return r.NewState == nil || successor.has(r.persistent) })
	for _, r := range ending {
		r.persistent.awaitPasses(pass, false)
	}
	return p.tick(pass, place, ending, true)
}

func (p *Pipeline) tick(pass *Pass, place Place, rules []*pipelineRule, last bool) (*event.Batch, []Diverted) {
	b := event.NewBatch()
	return b, p.runIn(pass, place, b, func(run *Run) {
		for _, r := range rules {
			run.current = r
			r.persistent.tick(run, last)
			run.followDue(r)
		}
	})
}
