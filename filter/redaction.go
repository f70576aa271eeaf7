package filter

import "github.com/skidway/skidway/event"

// Redact applies only the redact rules, uncounted.
func (p *Pipeline) Redact(b *event.Batch) {
	r := p.begin(b)
	for _, e := range b.All() {
		for _, rule := range p.redactions {
			rule.apply(r, e)
		}
	}
	r.end()
}
