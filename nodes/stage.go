package nodes

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
)

// An output is an open journal, which outlives the stages that drain it.
type output struct {
	journal *journal.Journal
	stage   *stage        // the latest
	held    chan struct{} // if not nil, a new stage waits until it is closed
	leaving bool          // the output is no longer in the file
}

// A stage empties one journal through one sender: it reads (feed.go), prepares
// parcels (prepare.go), gives each to a link (queue.go, dispatch.go, link.go),
// deals with failures (retry.go) and tells the journal what became of the events
// (ledger.go).
type stage struct {
	*config.Output
	fingerprint string
	journal     *journal.Journal
	dead        deadLetters
	graph       atomic.Pointer[graph]
	formatter   format.Formatter
	idField     *event.Ref
	// partitioner is nil unless the destination has parts that fail by themselves.
	partitioner func(dst []byte, e event.Event) []byte
	lastDecoded decodedRecord

	feeding     context.Context // ends when nothing new is to be sent
	stopFeeding context.CancelFunc
	ctx         context.Context // ends when answers are no longer waited for
	abort       context.CancelFunc
	done        chan struct{}

	windowOpen, queueOpen, toBury, changed signal

	mu      sync.Mutex
	groups  map[*group]struct{} // read and not yet settled
	events  int                 // unsettled in groups
	bytes   int                 // in groups, compressed
	queue   []*parcel           // in order
	parcels uint64              // made so far
	links   []*link
	tiers   [][]*link // links by destination group, the preferred first
	burials []burial
	burying int         // how many of them are being written
	watch   *time.Timer // set while answers are outstanding
	starved bool        // the journal has nothing more
	hurry   int         // how many callers are draining it
	// finishing says that every input has ended, and the node waits for the journal.
	finishing bool
	alarm     *time.Timer // set while a retry is waiting for alarmAt
	alarmAt   time.Time

	gathering     context.Context // ends when batch_interval is no longer waited for
	stopGathering context.CancelFunc

	// clock counts sends and failures, and so puts them in order.
	clock       uint64
	lastSuccess uint64 // on that clock
	// retrying says that some unsettled event has failed.
	retrying                       bool
	flakyFailures, flakyRejections flakiness
	suspicion
}

func newStage(g *graph, plan *config.Output) *stage {
	s := &stage{
		Output: plan, fingerprint: stageFingerprint(g.plan, plan), journal: g.outputs[plan.Name].journal, dead: g.dead[plan.Name],
		done: make(chan struct{}), groups: map[*group]struct{}{},
		windowOpen: newSignal(), queueOpen: newSignal(), toBury: newSignal(), changed: newSignal(),
	}
	s.graph.Store(g)
	s.formatter = plan.NewFormatter()
	if plan.IDField != "" {
		ref := event.NewRef(plan.IDField)
		s.idField = &ref
	}
	s.ctx, s.abort = context.WithCancel(context.Background())
	s.feeding, s.stopFeeding = context.WithCancel(s.ctx)
	s.gathering, s.stopGathering = context.WithCancel(s.feeding)
	s.makeLinks()
	return s
}

// stageFingerprint includes the output's steps, so that events prepared under
// old rules are prepared again under new ones.
func stageFingerprint(plan *config.Plan, out *config.Output) string {
	text := out.Name + out.Fingerprint
	for _, name := range out.Pipeline {
		text += "\n" + name + plan.Steps[name].Fingerprint
	}
	return text
}

// run sends until the stage is aborted, once previous has let go of the journal.
func (s *stage) run(previous *stage, held <-chan struct{}) {
	defer close(s.done)
	if previous != nil {
		<-previous.done
		if held != nil {
			select {
			case <-held:
			case <-s.feeding.Done():
				return
			}
		}
		s.journal.Rewind()
	}
	s.forgetOldFaults()
	sender, err := s.NewSender()
	if err != nil { // it was built once already, when the plan was made
		s.Report.Broken("sender", err, "restart the node")
		return
	}
	s.partitioner = partitionerOf(sender)
	var links, own sync.WaitGroup
	for _, l := range s.links {
		links.Go(func() { l.run(sender) })
	}
	own.Go(s.feed)
	own.Go(s.buryAll)
	own.Wait()

	// A write to a pipe that nobody reads cannot be interrupted.
	const stuck = time.Second
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		links.Wait()
		if closer, ok := sender.(io.Closer); ok {
			closer.Close()
		}
	}()
	select {
	case <-closed:
	case <-time.After(stuck):
	}
	s.saveProgress()
}

func partitionerOf(sender component.Sender) func([]byte, event.Event) []byte {
	switch sender := sender.(type) {
	case component.Partitioner:
		return sender.Partition
	case component.FileWriter:
		return func(dst []byte, e event.Event) []byte { return append(dst, sender.PathOf(e)...) }
	}
	return nil
}

// setHurry counts a caller of drain in or out. While there is one, nothing is
// held back in the hope of more events.
func (s *stage) setHurry(change int, finishing bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hurry, s.finishing = s.hurry+change, finishing
	s.stopGathering()
	if s.hurry == 0 {
		s.gathering, s.stopGathering = context.WithCancel(s.feeding)
	}
	s.assign()
}

// drain returns when the journal is empty, or ctx ends, or, unless patient,
// no destination is taking events.
func (s *stage) drain(ctx context.Context, patient bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.setHurry(1, patient)
	defer s.setHurry(-1, false)
	go func() {
		_ = s.journal.Drained(ctx)
		cancel()
	}()
	s.await(ctx, func() bool { return s.feeding.Err() != nil || !patient && !s.reachable() })
}

// stop sends nothing new, waits until ctx ends for answers to what was sent,
// and ends the stage.
func (s *stage) stop(ctx context.Context) {
	s.stopFeeding()
	s.mu.Lock()
	s.assign()
	s.mu.Unlock()
	s.await(ctx, func() bool { return !s.unanswered() && len(s.burials) == 0 })
	s.abort()
	<-s.done
}

// await waits until done, which is called with the lock held, or ctx's end.
func (s *stage) await(ctx context.Context, done func() bool) {
	for ctx.Err() == nil && s.ctx.Err() == nil {
		s.mu.Lock()
		finished := done()
		s.mu.Unlock()
		if finished {
			return
		}
		select {
		case <-s.changed:
		case <-time.After(50 * time.Millisecond): // another waiter may have taken the signal
		case <-ctx.Done():
		}
	}
}
