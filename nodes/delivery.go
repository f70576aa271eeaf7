package nodes

import (
	"time"

	"github.com/skidway/skidway/event"
)

// A delivery is one try at sending a parcel on one link. It is what a sender
// sees as a component.Delivery.
type delivery struct {
	link   *link
	parcel *parcel
	count  int
	sent   time.Time

	// These are guarded by the stage's lock.
	marked []bool // events that are settled; nil while none is
	over   bool
}

func (d *delivery) Len() int            { return d.count }
func (d *delivery) Batch() *event.Batch { return d.parcel.batch }
func (d *delivery) Lines() []byte       { return d.parcel.formatted().lines }
func (d *delivery) Record() []byte      { return d.parcel.encoded() }

func (d *delivery) Payload(i int) []byte {
	out, start := d.parcel.formatted(), 0
	if i > 0 {
		start = out.ends[i-1]
	}
	return out.lines[start : out.ends[i]-1 : out.ends[i]-1]
}

func (d *delivery) Accept(from, to int) {
	s := d.link.stage
	s.mu.Lock()
	defer s.mu.Unlock()
	if !d.over {
		d.deliver(d.mark(max(from, 0), min(to, d.count)))
	}
}

func (d *delivery) Refuse(i int, reason string) {
	s := d.link.stage
	s.mu.Lock()
	defer s.mu.Unlock()
	if !d.over {
		s.queueBurial(burial{d.parcel.group, reason, d.mark(i, i+1)})
	}
}

func (d *delivery) Done(err error) {
	s := d.link.stage
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case d.over:
	case err != nil:
		d.link.fail(err)
	default:
		origins := d.parcel.origins
		if d.marked != nil {
			origins = d.mark(0, d.count)
		}
		d.over = true
		d.deliver(origins)
		d.link.answered(d)
	}
}

// mark returns the origins of the events in a range that were not yet marked.
func (d *delivery) mark(from, to int) (origins []int32) {
	if d.marked == nil {
		d.marked = make([]bool, d.count)
	}
	for i := from; i < to; i++ {
		if !d.marked[i] {
			d.marked[i], origins = true, append(origins, d.parcel.origins[i])
		}
	}
	return origins
}

func (d *delivery) deliver(origins []int32) {
	s := d.link.stage
	d.link.tally.Events += int64(len(origins))
	s.Report.Counter("sent").Add(int64(len(origins)))
	s.settle(d.parcel.group, origins)
}

// takeBack ends a failed delivery, and queues its unsettled events again.
func (d *delivery) takeBack() {
	d.over = true
	p := d.parcel
	if d.marked != nil {
		p.narrow(func(i int) bool { return d.marked[i] })
	}
	if len(p.origins) > 0 {
		p.stage.Report.Counter("resent").Add(int64(len(p.origins)))
		p.stage.requeue(p)
	}
}
