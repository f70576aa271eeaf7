package journal

import (
	"context"
	"time"
)

// Next returns the next synced record that has not been handed out, waiting
// for one if need be. The caller owns its Memo, if it has one.
func (j *Journal) Next(ctx context.Context) (Record, error) {
	for {
		r, err := j.next()
		if r.Count > 0 {
			return r, nil
		}
		var retry <-chan time.Time
		if err != nil { // it has been reported
			retry = time.After(longestRetryWait)
		}
		select {
		case <-j.readable:
		case <-retry:
		case <-j.stopped:
			return Record{}, ErrClosed
		case <-ctx.Done():
			return Record{}, ctx.Err()
		}
	}
}

// TryNext is like Next, but does not wait for a record to be written.
func (j *Journal) TryNext() (Record, bool) {
	r, _ := j.next()
	return r, r.Count > 0
}

// next returns the zero Record if there is none to hand out.
func (j *Journal) next() (Record, error) {
	for !j.closed.Load() {
		r, request := j.index.next()
		if request == nil {
			return r, nil
		}
		records, err := j.disk.read(request)
		if err != nil {
			return Record{}, err
		}
		j.index.setReadAhead(request, records)
	}
	return Record{}, nil
}

// Rewind has everything that is unacknowledged handed out again.
func (j *Journal) Rewind() {
	j.index.rewind()
	j.readable.Raise()
}

// IsPending reports whether a record that Next handed out is still to be
// delivered, and has not been dropped for its age or to make room.
func (j *Journal) IsPending(r Record) bool { return j.index.isPending(&r) }

// Ack marks a record that Next handed out as delivered. Records may be
// acknowledged in any order. Any other seq is ignored.
func (j *Journal) Ack(seq uint64) {
	if !j.closed.Load() {
		j.index.ack(seq)
		j.work.Raise()
	}
}
