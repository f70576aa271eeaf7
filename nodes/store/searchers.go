package store

import (
	"cmp"
	"context"
	"runtime"

	"golang.org/x/sync/semaphore"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/async"
)

const (
	// jobSize is how much of small records is gathered into one job. To hand over
	// each by itself would take longer than to search it.
	jobSize = 128 << 10
	// batchOverhead is about what a batch takes besides its values.
	batchOverhead = 4 << 10
)

// searchers work on records on every core, and finish them in the order in which
// they were added. One goroutine calls the methods.
type searchers struct {
	work   func(*Found)
	finish func(*Found) error

	// ctx ends at the first error of finish. No record is begun or finished after that.
	ctx     context.Context
	end     context.CancelCauseFunc
	failure error

	jobs     async.Ordered
	mostJobs int
	room     *semaphore.Weighted
	mostSize int64

	next     []*Found // the job that is being gathered
	nextSize int64
}

// newSearchers returns searchers that hold about memory bytes of records at most.
// A record that is larger than that is worked on alone.
func newSearchers(ctx context.Context, memory int, work func(*Found), finish func(*Found) error) *searchers {
	s := &searchers{
		work: work, finish: finish,
		mostJobs: 2 * runtime.GOMAXPROCS(0), // a core has a job to go on with while its last awaits its turn
		room:     semaphore.NewWeighted(int64(memory)), mostSize: int64(memory),
	}
	s.ctx, s.end = context.WithCancelCause(ctx)
	return s
}

// add takes the next record. It waits while too many are unfinished.
func (s *searchers) add(f *Found) {
	header, _ := event.Peek(f.record.Data) // a record that fails this is not unpacked
	s.next = append(s.next, f)
	s.nextSize += int64(len(f.record.Data) + header.RawSize + batchOverhead)
	if s.nextSize >= jobSize {
		s.flush()
	}
}

// flush starts on the records that have been gathered.
func (s *searchers) flush() {
	if len(s.next) == 0 {
		return
	}
	job, size := s.next, min(s.nextSize, s.mostSize)
	s.next, s.nextSize = nil, 0
	_ = s.room.Acquire(context.Background(), size) // once ctx ends, the jobs give up their room
	s.jobs.Do(s.mostJobs, func() {
		for _, f := range job {
			if s.ctx.Err() == nil {
				s.work(f)
			}
		}
	}, func() {
		defer s.room.Release(size)
		for _, f := range job {
			s.finishOne(f)
		}
	})
}

func (s *searchers) finishOne(f *Found) {
	defer f.release()
	s.failure = cmp.Or(s.failure, context.Cause(s.ctx))
	if s.failure != nil {
		return
	}
	s.failure = s.finish(f)
	if s.failure != nil {
		s.end(s.failure)
	}
}

// wait finishes the remaining records, and returns why any was not finished.
func (s *searchers) wait() error {
	defer s.end(nil)
	s.flush()
	s.jobs.Wait()
	return s.failure
}
