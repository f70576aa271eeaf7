package filter

import (
	"maps"
	"regexp"
	"sync"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/redact"
)

// A Pass is one try at taking a batch through steps. A reload may have the batch
// tried again, so what the steps count stands only if the pass is kept. The zero
// value is ready, and a nil Pass keeps everything at once.
type Pass struct {
	// hashed holds the hashes that the events got as dead letters.
	hashed redact.Hashes
	kept   bool

	// mu guards the two lists, to which the threads that share a batch all add.
	mu       sync.Mutex
	counts   []func()
	admitted []admission
}

// Count has add called if the pass is kept.
func (p *Pass) Count(add func()) {
	if p == nil {
		add()
		return
	}
	p.note(add, nil)
}

func (p *Pass) note(add func(), admitted []admission) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.counts, p.admitted = append(p.counts, add), append(p.admitted, admitted...)
}

// Keep lets the pass stand.
func (p *Pass) Keep() {
	for _, add := range p.counts {
		add()
	}
	p.counts, p.kept = nil, true
}

// End refunds a pass that was not kept.
func (p *Pass) End() {
	if !p.kept {
		p.Refund()
	}
}

// Refund gives throttles back what they let through, as it will come again.
func (p *Pass) Refund() {
	if p == nil {
		return
	}
	for _, a := range p.admitted {
		a.throttle.refund(a.key)
	}
	p.admitted = nil
}

// hashesField lists the hashes in a dead letter. Nothing else tells them from a
// secret of the same shape.
var hashesField = event.NameOf("_skidway_hashes")

var hexRun = regexp.MustCompile(`[0-9a-f]{64,}`)

// Suspend is Redact for events that Resume may later take through the pipelines
// after all.
func (p *Pass) Suspend(b *event.Batch, pipelines ...*Pipeline) {
	made := redact.Hashes{}
	for _, e := range b.All() {
		e.Delete(hashesField)
	}
	redactAhead(b, pipelines, redact.History{Given: p.hashed, Made: made})
	maps.Copy(made, p.hashed)
	if len(made) == 0 {
		return
	}
	for _, e := range b.All() {
		var list []byte
		listed := redact.Hashes{}
		for _, run := range hexRun.FindAll(e.AppendJSON(nil), -1) {
			for ; len(run) >= len(redact.Hash{}); run = run[1:] {
				if hash := redact.Hash(run); made[hash] && !listed[hash] {
					list, listed[hash] = append(append(list, ' '), hash[:]...), true
				}
			}
		}
		if list != nil {
			e.Set(hashesField, b.Put(event.String, list[1:]))
		}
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
		for _, hash := range hexRun.FindAll(e.Text(hashesField), -1) {
			p.hashed[redact.Hash(hash)] = true
		}
		e.Delete(hashesField)
	}
}
