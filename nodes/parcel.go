package nodes

import (
	"slices"
	"sync"

	"github.com/skidway/skidway/event"
)

// A parcel is the events of one send. While it waits for an answer or for another
// try it is packed: it holds only their record, so that many take little memory.
type parcel struct {
	stage   *stage
	group   *group
	order   uint64  // shared with the parcels that were cut from it
	origins []int32 // of each event in the group
	// eventSize is about how much memory each event takes, decoded.
	eventSize int
	retry

	record []byte
	hasIDs bool // the record has id_field already
	// places, if not nil, says which of the record's events are this parcel's.
	places []int32

	// These are nil while it is packed.
	batch    *event.Batch
	payloads *payloads
}

// payloads holds formatted events, each followed by a newline.
type payloads struct {
	lines []byte
	ends  []int
}

var payloadPool = event.Spares[payloads]{Most: 4}

func (p *parcel) untried() bool { return p.firstFailure == 0 }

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
		out := new(payloads)
		if p.places == nil { // a spare is too large for a part of a record
			out = payloadPool.Get()
		}
		out.lines, out.ends = p.stage.formatter.AppendLines(event.Wiped(out.lines), out.ends[:0], p.batch)
		p.payloads = out
	}
	return p.payloads
}

func (p *parcel) encoded() []byte {
	if p.places != nil {
		return p.batch.Encode()
	}
	if p.record == nil || p.stage.idField != nil && !p.hasIDs {
		p.record, p.hasIDs = p.batch.Encode(), true
	}
	return p.record
}

// pack frees all but the record, which it makes only if keep is set.
func (p *parcel) pack(keep bool) {
	if p.batch == nil {
		return
	}
	if keep && p.record == nil {
		p.encoded()
	}
	if p.payloads != nil && cap(p.payloads.lines) <= largestMerge {
		payloadPool.Put(p.payloads)
	}
	p.batch.Release()
	p.batch, p.payloads = nil, nil
}

// unpack undoes pack.
func (p *parcel) unpack() (err error) {
	switch {
	case p.batch != nil:
		return nil
	case p.places == nil:
		p.batch, err = event.Decode(p.record)
	default:
		p.batch, err = p.stage.lastDecoded.pick(p.record, p.places)
	}
	if err == nil {
		p.finish()
	}
	return err
}

// firstPlace orders the parcels that share a record.
func (p *parcel) firstPlace() int32 {
	if p.places == nil {
		return 0
	}
	return p.places[0]
}

// listPlaces packs the parcel, and makes its origins and places safe to change.
func (p *parcel) listPlaces() {
	p.pack(true)
	if p.places != nil {
		return
	}
	p.origins, p.places = slices.Clone(p.origins), make([]int32, len(p.origins))
	for i := range p.places {
		p.places[i] = int32(i)
	}
}

// narrow leaves out the events that are no longer to be sent, which it is told
// by their positions in the parcel.
func (p *parcel) narrow(leave func(i int) bool) {
	p.listPlaces()
	kept := 0
	for i := range p.origins {
		if !leave(i) {
			p.origins[kept], p.places[kept] = p.origins[i], p.places[i]
			kept++
		}
	}
	p.origins, p.places = p.origins[:kept], p.places[:kept]
}

// cut moves the events from up to but not including to into a new parcel. If
// they are the first, they take the count of failures with them, so that an
// outage is narrowed down without starting that count again at each size.
func (p *parcel) cut(from, to int) *parcel {
	p.listPlaces()
	p.unchanged = false
	part := *p
	part.origins, part.places = slices.Clone(p.origins[from:to]), slices.Clone(p.places[from:to])
	if from == 0 {
		p.origins, p.places, p.failures = p.origins[to:], p.places[to:], 0
	} else {
		p.origins, p.places = slices.Delete(p.origins, from, to), slices.Delete(p.places, from, to)
	}
	return &part
}

// rejoin takes back a single event that was cut from the same record.
func (p *parcel) rejoin(single *parcel) {
	p.listPlaces()
	at, _ := slices.BinarySearch(p.places, single.places[0])
	p.origins, p.places = slices.Insert(p.origins, at, single.origins[0]), slices.Insert(p.places, at, single.places[0])
}

// A decodedRecord keeps one record decoded, so that sending its events in many
// small parcels does not decode it for each.
type decodedRecord struct {
	mu     sync.Mutex
	record []byte
	batch  *event.Batch
}

// pick returns a copy of the events at these places in a record.
func (r *decodedRecord) pick(record []byte, places []int32) (*event.Batch, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.batch == nil || &r.record[0] != &record[0] {
		b, err := event.Decode(record)
		if err != nil {
			return nil, err
		}
		r.record, r.batch = record, b
	}
	picked := new(event.Batch).Retain() // a spare one has the buffers of a whole record
	picked.Reset()
	for _, place := range places {
		picked.AddCopy(r.batch.At(int(place)))
	}
	return picked, nil
}

func (r *decodedRecord) drop() { r.dropIfOver(-1) }

func (r *decodedRecord) dropIfOver(bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.batch != nil && r.batch.Footprint() > bytes {
		r.record, r.batch = nil, nil
	}
}
