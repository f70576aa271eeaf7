package filter

import (
	"errors"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/redact"
)

// ErrClosed is the error of a pass that came to a pipeline after its Close.
var ErrClosed = errors.New("the pipeline is closed")

// A Pass is one try at taking a batch through steps. A reload may have the batch
// tried again, so what the steps count and remember stands only if the pass is
// kept. The zero value is ready, and End must be called in any case.
type Pass struct {
	// hashed holds the hashes that the events got as dead letters.
	hashed  redact.Hashes
	kept    bool
	saved   []Saved
	unsaved []event.ID

	// mu guards the rest, to which the threads that share a batch all add.
	mu      sync.Mutex
	err     error
	rules   []*persistentRule // that it is using
	counts  []func()
	undo    []deferredCall
	emitted int
}

// Count has add called if the pass is kept. A nil Pass calls it at once.
func (p *Pass) Count(add func()) {
	if p == nil {
		add()
		return
	}
	p.note(add, nil, 0)
}

func (p *Pass) note(add func(), undo []deferredCall, emitted int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.counts, p.undo, p.emitted = append(p.counts, add), append(p.undo, undo...), p.emitted+emitted
}

// use notes that the pass is using a rule. It returns false if the rule is closed.
func (p *Pass) use(rule *persistentRule, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !rule.enter(p, now) {
		p.err = ErrClosed
	}
	return p.err == nil
}

func (p *Pass) hashes() redact.Hashes {
	if p == nil {
		return nil
	}
	return p.hashed
}

// Emitted returns how many events of their own the rules have made so far.
func (p *Pass) Emitted() int { return p.emitted }

// Err returns ErrClosed if a pipeline did not run, and the pass must not be kept.
func (p *Pass) Err() error { return p.err }

// Keep lets the pass stand.
func (p *Pass) Keep() {
	for _, add := range p.counts {
		add()
	}
	p.counts, p.kept = nil, true
}

// End undoes a pass that was not kept, and lets go of its rules.
func (p *Pass) End() {
	if !p.kept {
		p.Undo()
	}
	for _, rule := range p.rules {
		rule.leave(p)
	}
	for _, saved := range p.TakeSaved() {
		saved.Events.Release()
	}
	p.rules = nil
}

// Undo has the rules forget the pass's events, as those will come again. It
// accepts a nil Pass.
func (p *Pass) Undo() {
	if p == nil {
		return
	}
	for _, undo := range slices.Backward(p.undo) {
		undo.call(undo.key)
	}
	p.undo = nil
}

// hashesField lists the hashes in a dead letter. Nothing else tells them from a
// secret of the same shape.
var hashesField = event.NameOf("_skidway_hashes")

var hexRun = regexp.MustCompile(`[0-9a-f]{64,}`)

// Suspend is Redact for events that Resume may later take through the pipelines
// after all.
func (p *Pass) Suspend(b *event.Batch, pipelines ...*Pipeline) {
	for _, e := range b.All() {
		e.Delete(hashesField)
	}
	p.suspend(b, departure{}, pipelines)
}

func (p *Pass) suspend(b *event.Batch, from departure, pipelines []*Pipeline) {
	made := redact.Hashes{}
	redactAhead(b, from, pipelines, redact.History{Given: p.hashed, Made: made})
	if len(made)+len(p.hashed) == 0 {
		return
	}
	for _, e := range b.All() {
		listHashes(e, appendHashes(nil, e.AppendJSON(nil), made, p.hashed))
	}
}

// appendHashes appends each hash in text that one of the sets has, once, after a space.
func appendHashes(list, text []byte, made, given redact.Hashes) []byte {
	if len(made)+len(given) == 0 {
		return list
	}
	listed := redact.Hashes{}
	for _, run := range hexRun.FindAll(text, -1) {
		for ; len(run) >= len(redact.Hash{}); run = run[1:] {
			if hash := redact.Hash(run); (made[hash] || given[hash]) && !listed[hash] {
				list, listed[hash] = append(append(list, ' '), hash[:]...), true
			}
		}
	}
	return list
}

// listHashes puts the result of appendHashes in e.
func listHashes(e event.Event, list []byte) {
	if len(list) > 0 {
		e.Set(hashesField, e.Batch().Put(event.String, list[1:]))
	}
}

// Suspended reports whether b may hold events that Resume must take up. It only reads.
func Suspended(b *event.Batch) bool {
	_, found := b.Find(hashesField)
	return found
}

// Resume takes up suspended events, whose hashes this pass will not hash again.
func (p *Pass) Resume(b *event.Batch) {
	p.hashed = redact.Hashes{}
	for _, e := range b.All() {
		p.resume(e)
	}
}

func (p *Pass) resume(e event.Event) {
	if list := e.Text(hashesField); list != nil && p.hashed != nil {
		for _, hash := range hexRun.FindAll(list, -1) {
			p.hashed[redact.Hash(hash)] = true
		}
	}
	e.Delete(hashesField)
}
