package nodes

import (
	"github.com/skidway/skidway/event"
)

// A parcel is the events of one send. While it waits for an answer it holds
// only their record, so that many can be in flight.
type parcel struct {
	stage   *stage
	group   *group
	order   uint64
	origins []int32 // of each event in the group

	batch    *event.Batch
	record   []byte
	hasIDs   bool // the record has id_field already
	payloads *payloads
	// wanted, if not nil, says which of the record's events are still to send.
	wanted []int32
}

// payloads holds formatted events, each followed by a newline.
type payloads struct {
	lines []byte
	ends  []int
}

var payloadPool = event.Spares[payloads]{Most: 4}

// finish makes the batch ready to send.
func (p *parcel) finish() {
	if ref := p.stage.idField; ref != nil {
		for _, e := range p.batch.All() {
			ref.Set(e, p.batch.Commit(event.String, e.ID().Append(p.batch.Arena())))
		}
	}
	if p.stage.Traits.Payloads {
		p.formatted()
	}
}

func (p *parcel) formatted() *payloads {
	if p.payloads == nil {
		out := payloadPool.Get()
		out.lines, out.ends = p.stage.formatter.AppendLines(event.Wiped(out.lines), out.ends[:0], p.batch)
		p.payloads = out
	}
	return p.payloads
}

func (p *parcel) encoded() []byte {
	if p.record == nil || p.stage.idField != nil && !p.hasIDs {
		p.record, p.hasIDs = p.batch.Encode(), true
	}
	return p.record
}

// pack frees all but the record, which it makes only if keep is set.
func (p *parcel) pack(keep bool) {
	if keep && p.record == nil {
		p.encoded()
	}
	if p.payloads != nil && cap(p.payloads.lines) <= largestMerge {
		payloadPool.Put(p.payloads)
	}
	p.batch.Release()
	p.batch, p.payloads = nil, nil
}

// narrow leaves out the events that are no longer to be sent, which it is told
// by their places in the parcel.
func (p *parcel) narrow(leave func(i int) bool) {
	origins, wanted := []int32{}, []int32{}
	for i, origin := range p.origins {
		if leave(i) {
			continue
		}
		if origins, wanted = append(origins, origin), append(wanted, int32(i)); p.wanted != nil {
			wanted[len(wanted)-1] = p.wanted[i]
		}
	}
	p.origins, p.wanted = origins, wanted
}

// unpack undoes pack, and applies narrow.
func (p *parcel) unpack() error {
	if p.batch != nil && p.wanted == nil {
		return nil
	} else if p.batch != nil {
		p.pack(true) // the batch may be shared, so it is not narrowed in place
	}
	b, err := event.Decode(p.record)
	if err != nil {
		return err
	}
	if wanted := p.wanted; wanted != nil {
		b.Keep(func(e event.Event) bool {
			keep := len(wanted) > 0 && int(wanted[0]) == e.Index()
			if keep {
				wanted = wanted[1:]
			}
			return keep
		})
		p.record, p.wanted = nil, nil
	}
	p.batch = b
	p.finish()
	return nil
}
