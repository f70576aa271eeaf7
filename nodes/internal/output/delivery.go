package output

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/skidway/skidway/event"
)

// A delivery is one try at sending a batch on one connection. It is what a sender
// sees as a component.Delivery.
type delivery struct {
	owner      *dispatcher
	connection *connection
	batch      *sendBatch
	count      int
	sent       time.Time
	sentAt     uint64 // on the scheduler's clock

	// These are guarded by the dispatcher's lock.
	outcomes []outcome // nil while no event is settled
	accepted int
	// partitions has a hash for each event. It is made only for a Partitioner, and
	// only when sends are failing.
	partitions []uint64
	// over says that it has been answered or taken back.
	over bool
}

// An outcome is what a sender has said of one event.
type outcome uint8

const (
	unsettled outcome = iota
	accepted
	refused
)

func (d *delivery) Len() int            { return d.count }
func (d *delivery) Batch() *event.Batch { return d.batch.batch }
func (d *delivery) Lines() []byte       { return d.batch.formatted().lines }
func (d *delivery) Record() []byte      { return d.batch.encodeWith((*event.Batch).Portable) }

func (d *delivery) CompactRecord(history *event.History) []byte {
	if history != nil {
		return d.batch.encodeWith(history.Compact)
	}
	return d.batch.encodeWith((*event.Batch).Compact)
}

func (d *delivery) Payload(i int) []byte {
	out, start := d.batch.formatted(), 0
	if i > 0 {
		start = out.ends[i-1]
	}
	return out.lines[start : out.ends[i]-1 : out.ends[i]-1]
}

func (d *delivery) Accept(from, to int) {
	d.owner.mu.Lock()
	defer d.owner.mu.Unlock()
	if !d.over && from < to {
		d.deliver(d.mark(max(from, 0), min(to, d.count), accepted))
		d.connection.waitingSince = time.Now()
	}
}

func (d *delivery) Refuse(i int, reason string) {
	d.owner.mu.Lock()
	defer d.owner.mu.Unlock()
	if !d.over {
		d.owner.deadLetters.add(refusal{d.batch.group, reason, d.mark(i, i+1, refused)})
	}
}

func (d *delivery) Done(err error) {
	d.owner.mu.Lock()
	defer d.owner.mu.Unlock()
	switch {
	case d.over:
	case err != nil:
		d.connection.fail(err)
	default:
		origins := d.batch.origins
		if d.outcomes != nil {
			origins = d.mark(0, d.count, accepted)
		}
		d.over = true
		d.deliver(origins)
		d.connection.answered(d)
	}
}

func (d *delivery) isOver() bool {
	d.owner.mu.Lock()
	defer d.owner.mu.Unlock()
	return d.over
}

// mark gives an outcome to the events in a range that have none, and returns their origins.
func (d *delivery) mark(from, to int, o outcome) (origins []int32) {
	if d.outcomes == nil {
		d.outcomes = make([]outcome, d.count)
	}
	for i := from; i < to; i++ {
		if d.outcomes[i] == unsettled {
			d.outcomes[i], origins = o, append(origins, d.batch.origins[i])
		}
	}
	return origins
}

// deliver counts and settles events that the destination has taken.
func (d *delivery) deliver(origins []int32) {
	d.accepted += len(origins)
	d.connection.destination.Events += int64(len(origins))
	d.owner.Report.Counter("sent").Add(int64(len(origins)))
	d.owner.window.settle(d.batch.group, origins)
}

// takeBack ends a failed delivery, and leaves in its batch what is to be sent again.
func (d *delivery) takeBack() {
	d.over = true
	b := d.batch
	b.pack(true)
	if d.outcomes != nil {
		b.remove(func(i int) bool { return d.outcomes[i] != unsettled })
	}
	b.output.Report.Counter("resent").Add(int64(len(b.origins)))
}

var partitionSeed = maphash.MakeSeed()

// findPartitions notes each event's partition. The batch is unpacked, and the
// dispatcher's lock is not held.
func (d *delivery) findPartitions() {
	if d.owner.scheduler.partition == nil || d.partitions != nil {
		return
	}
	var name []byte
	partitions := make([]uint64, d.count)
	for i, e := range d.Batch().All() {
		name = d.owner.scheduler.partition(name[:0], e)
		partitions[i] = maphash.Bytes(partitionSeed, name)
	}
	d.owner.mu.Lock()
	defer d.owner.mu.Unlock()
	d.partitions = partitions
}

// partitionOfUnsettled returns the partition of the first event that has no outcome,
// or 0 if that is not known.
func (d *delivery) partitionOfUnsettled() uint64 {
	if d.partitions == nil {
		return 0
	}
	return d.partitions[max(slices.Index(d.outcomes, unsettled), 0)]
}
