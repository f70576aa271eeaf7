package nodes

import (
	"hash/maphash"
	"slices"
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
	sentAt uint64 // on the stage's clock

	// These are guarded by the stage's lock.
	fates    []fate // nil while no event is settled
	accepted int
	// partitions has a hash for each event. It is made only for a Partitioner, and
	// only when sends are failing.
	partitions []uint64
	over       bool
}

// A fate is what a sender has said of one event.
type fate uint8

const (
	unsettled fate = iota
	accepted
	refused
)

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
	if !d.over && from < to {
		d.deliver(d.mark(max(from, 0), min(to, d.count), accepted))
		d.link.waitingSince = time.Now()
	}
}

func (d *delivery) Refuse(i int, reason string) {
	s := d.link.stage
	s.mu.Lock()
	defer s.mu.Unlock()
	if !d.over {
		s.queueBurial(burial{d.parcel.group, reason, d.mark(i, i+1, refused)})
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
		if d.fates != nil {
			origins = d.mark(0, d.count, accepted)
		}
		d.over = true
		d.deliver(origins)
		d.link.answered(d)
	}
}

// mark gives a fate to the events in a range that have none, and returns their origins.
func (d *delivery) mark(from, to int, f fate) (origins []int32) {
	if d.fates == nil {
		d.fates = make([]fate, d.count)
	}
	for i := from; i < to; i++ {
		if d.fates[i] == unsettled {
			d.fates[i], origins = f, append(origins, d.parcel.origins[i])
		}
	}
	return origins
}

func (d *delivery) deliver(origins []int32) {
	s := d.link.stage
	d.accepted += len(origins)
	d.link.destination.Events += int64(len(origins))
	s.Report.Counter("sent").Add(int64(len(origins)))
	s.settle(d.parcel.group, origins)
}

// takeBack ends a failed delivery, and leaves in its parcel what is to be sent again.
func (d *delivery) takeBack() {
	d.over = true
	p := d.parcel
	p.pack(true)
	if d.fates != nil {
		p.narrow(func(i int) bool { return d.fates[i] != unsettled })
	}
	p.stage.Report.Counter("resent").Add(int64(len(p.origins)))
}

var partitionSeed = maphash.MakeSeed()

// findPartitions needs the parcel unpacked, and the stage's lock not held.
func (d *delivery) findPartitions() {
	s := d.link.stage
	if s.partitioner == nil || d.partitions != nil {
		return
	}
	var name []byte
	partitions := make([]uint64, d.count)
	for i, e := range d.Batch().All() {
		name = s.partitioner(name[:0], e)
		partitions[i] = maphash.Bytes(partitionSeed, name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	d.partitions = partitions
}

// partitionOfUnsettled returns the partition of the first event that has no fate,
// or 0 if that is not known.
func (d *delivery) partitionOfUnsettled() uint64 {
	if d.partitions == nil {
		return 0
	}
	return d.partitions[max(slices.Index(d.fates, unsettled), 0)]
}
