package output

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/durable"
	"github.com/skidway/skidway/journal"
)

// An uploader is the sink of a component.ObjectStore. It works in rounds:
//
//  1. It gathers records into a set of objects on disk, one for each partition.
//  2. It seals the set: it syncs the objects, and names them in the manifest.
//  3. It puts each object, until that has worked.
//  4. It notes in the manifest that the set's records are sent, and reads the journal
//     again from its start to acknowledge them.
//
// That guarantees that each journaled event is in exactly one object. After a crash
// before step 2 nothing has been put, and the set is gathered anew. After a later
// one the manifest has the same objects put again, or the same records acknowledged.
type uploader struct {
	*shared
	store    component.ObjectStore
	limits   component.ObjectLimits
	manifest manifest
	// lines and ends are reused for each record's payloads.
	lines []byte
	ends  []int

	// mu guards what the runner asks about from other goroutines.
	mu      sync.Mutex
	status  observe.Destination
	putting bool
}

const (
	// A set is sealed early at mostObjects partitions, or at this many times the size
	// of one object, since it takes disk beside the journal.
	mostObjects   = 1024
	setSizeFactor = 8
	subjectSpool  = "gathering objects"
)

func newUploader(s *shared) *uploader {
	return &uploader{shared: s, status: observe.Destination{Name: s.Type, Weight: 1, Up: true}}
}

func (u *uploader) run(r *reader) {
	var err error
	u.store, err = u.NewStore()
	if err != nil { // it was built once already, when the plan was made
		u.Report.Broken("sender", err, "restart the node")
		return
	}
	if closer, ok := u.store.(io.Closer); ok {
		defer closer.Close()
	}
	u.limits = u.store.Limits()
	for backoff := (transport.Backoff{Max: u.RetryInterval}); u.reading.Err() == nil; {
		err := u.round(r)
		u.journal.Rewind()
		if err == nil || u.reading.Err() != nil {
			u.Report.Healed(subjectSpool)
			continue
		}
		if durable.NoSpace(err) { // only delivering makes room, so smaller objects have to do
			u.limits.Size /= 2
		}
		u.Report.Broken(subjectSpool, err, "events wait in the journal; check the disk that holds it")
		backoff.Wait(u.reading)
	}
}

// round takes one set from wherever the manifest says that it has got to.
func (u *uploader) round(r *reader) (err error) {
	u.manifest, err = loadManifest(u.journal.Dir())
	if errors.Is(err, errDamagedManifest) {
		path := filepath.Join(u.manifest.dir(), manifestName)
		u.Report.CountAndWarn("damaged_state", "the record of what was being sent is damaged, so the last objects' events may be archived twice, with the same ids", "path", path)
		return os.Rename(path, path+".damaged")
	}
	if err == nil && u.manifest.Sealed == nil {
		err = u.gather(r)
	}
	if err != nil || u.manifest.Sealed == nil {
		return err
	}
	for backoff := (transport.Backoff{Max: u.RetryInterval}); u.reading.Err() == nil; {
		if err := u.restore(); err != nil {
			return err
		}
		failure := u.putAll()
		if failure == nil {
			u.limits = u.store.Limits()
			return u.manifest.markSent()
		}
		asked, _ := errors.AsType[component.Failure](failure)
		async.Sleep(u.reading, max(backoff.Next(), asked.Wait))
	}
	return nil
}

// gather makes a set and seals it, unless the runner stops before there is any record.
func (u *uploader) gather(r *reader) (err error) {
	set := u.manifest.newSet()
	var passes []*filter.Pass
	defer func() {
		for i := len(passes) - 1; err != nil && i >= 0; i-- {
			passes[i].Undo()
		}
	}()
	for u.reading.Err() == nil && !u.isFull(set) {
		record, ok := u.nextRecord(r, set)
		if !ok {
			break
		}
		p, err := u.decode(record)
		if errors.Is(err, event.ErrVersion) { // a watermark must not pass it
			if len(set.Records) == 0 {
				<-u.reading.Done()
			}
			break
		}
		if err != nil || !u.transform(p) {
			continue
		}
		if p.group.pass != nil {
			passes = append(passes, p.group.pass)
		}
		if len(p.refused) > 0 && !u.storeRefusals(p.refused) {
			return u.ctx.Err()
		}
		if err := u.add(set, p); err != nil {
			return err
		}
	}
	if len(set.Records) == 0 {
		return nil
	}
	return u.manifest.seal(set)
}

// nextRecord acknowledges the records that have been sent, and returns the first that
// has not. It waits for one only as long as the set may stay open.
func (u *uploader) nextRecord(r *reader, set *objectSet) (journal.Record, bool) {
	ctx := u.reading
	if len(set.Records) > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(r.gatheringContext(), set.Oldest.Add(u.limits.Age))
		defer cancel()
	}
	record, ok := r.nextRecord(ctx, true)
	for ; ok && u.manifest.Sent.covers(record); record, ok = r.nextRecord(ctx, true) {
		if record.Memo != nil {
			record.Memo.Release()
		}
		u.journal.Ack(record.Seq)
	}
	return record, ok
}

// isFull reports whether the set has reached a limit. One is a share of the journal,
// which gets no space back until the set is sent.
func (u *uploader) isFull(set *objectSet) bool {
	return len(set.Records) > 0 && (set.largest >= u.limits.Size || set.size >= setSizeFactor*u.limits.Size ||
		len(set.Objects) >= mostObjects || set.journaled >= u.journal.Stats().MaxSize/4)
}

// add appends the payloads of a transformed record to their partitions' objects.
func (u *uploader) add(set *objectSet, p *pendingBatch) error {
	if u.idField != nil {
		u.addIDs(p.writable())
	}
	defer p.batch.Release()
	u.lines, u.ends = u.formatter.AppendLines(u.lines[:0], u.ends[:0], p.batch)
	var name, lastName []byte
	var part *objectPart
	parts, start := map[string]*objectPart{}, 0
	for i, e := range p.batch.All() {
		name = u.store.Partition(name[:0], e)
		at, ok := wellknown.Time(e)
		if !ok {
			at = p.group.records[0].Time
		}
		times := timeRange{at.Unix(), at.Unix()}
		if part == nil || !bytes.Equal(name, lastName) {
			part, lastName = parts[string(name)], append(lastName[:0], name...)
		}
		if part == nil {
			part = &objectPart{times: times}
			parts[string(name)] = part
		}
		part.add(u.lines, start, u.ends[i], times)
		start = u.ends[i]
	}
	return set.add(p.group.records[0], parts)
}

var errPastSet = errors.New("the scan has passed the set")

// restore makes the sealed set's files again from the journal, if a purge has removed
// them or max_age has overtaken some of their events. The objects keep their names.
func (u *uploader) restore() error {
	sealed, maxAge := u.manifest.Sealed, u.graph.Load().Plan.Outputs[u.Name].Queue.MaxAge
	if sealed.isWhole() && (maxAge == 0 || time.Since(sealed.Oldest) < maxAge) {
		return nil
	}
	set := u.manifest.newSet()
	set.Name = sealed.Name
	err := u.journal.Scan(u.reading, func(record journal.Record, delivered bool) error {
		if sealed.Records.isBefore(record) {
			return errPastSet
		}
		if delivered || !sealed.Records.covers(record) || u.manifest.Sent.covers(record) {
			return nil
		}
		p, err := u.decode(record)
		if err != nil || !u.transform(p) {
			return u.reading.Err()
		}
		return u.add(set, p)
	})
	if err != nil && !errors.Is(err, errPastSet) {
		return err
	}
	set.Records = sealed.Records
	set.inheritTimes(sealed)
	return u.manifest.seal(set)
}

// putAll puts the sealed objects that it has not put yet, and reports a failure.
func (u *uploader) putAll() error {
	set, subject := u.manifest.Sealed, destinationPrefix+u.Type
	for _, o := range set.Objects {
		if o.put {
			continue
		}
		u.setStatus(func() { u.putting = true })
		began, err := time.Now(), u.reading.Err()
		if err == nil {
			err = set.open(o, func(whole component.Object) error { return u.store.Put(u.ctx, whole) })
		}
		o.put = err == nil
		u.setStatus(func() { u.putting, u.status.Up = false, o.put })
		if err != nil {
			if u.reading.Err() == nil {
				u.Report.Broken(subject, err, remedyOutage)
			}
			return err
		}
		u.Report.Healed(subject)
		u.Report.Counter("sent").Add(o.Events)
		u.setStatus(func() {
			u.status.Events, u.status.Bytes = u.status.Events+o.Events, u.status.Bytes+o.Size
			u.status.CountAnswer(time.Since(began))
		})
	}
	return nil
}

func (u *uploader) setStatus(change func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	change()
	u.changed.Raise()
}

func (u *uploader) update(draining) {} // the reader's gathering context tells it enough
func (u *uploader) reachable() bool { return u.destinations()[0].Up }

func (u *uploader) idle() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return !u.putting
}

func (u *uploader) destinations() []observe.Destination {
	u.mu.Lock()
	defer u.mu.Unlock()
	return []observe.Destination{u.status}
}
