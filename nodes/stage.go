package nodes

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/config"
	"github.com/skidway/skidway/internal/format"
	"github.com/skidway/skidway/journal"
)

// An output is an open journal, which outlives the stages that drain it.
type output struct {
	journal *journal.Journal
	stage   *stage        // the latest
	held    chan struct{} // if not nil, a new stage waits until it is closed
	leaving bool          // the output is no longer in the file
}

// A stage empties one journal through one sender: it reads (feed.go), prepares
// parcels (prepare.go), gives each to a link (dispatch.go, link.go) and tells
// the journal what became of them (ledger.go).
type stage struct {
	*config.Output
	fingerprint string
	journal     *journal.Journal
	dead        deadLetters
	graph       atomic.Pointer[graph]
	formatter   format.Formatter
	idField     *event.Ref

	feeding       context.Context // ends when nothing new is to be sent
	stopFeeding   context.CancelFunc
	gathering     context.Context // ends when batch_interval is no longer waited for
	stopGathering context.CancelFunc
	ctx           context.Context // ends when answers are no longer waited for
	abort         context.CancelFunc
	done          chan struct{}

	windowOpen, queueOpen, toBury, changed signal

	mu      sync.Mutex
	groups  map[*group]struct{} // read and not yet settled
	events  int                 // in groups
	bytes   int                 // in groups, compressed
	queue   []*parcel           // in order
	parcels uint64              // made so far
	links   []*link
	tiers   [][]*link // links by destination group, the preferred first
	burials []burial
	burying int         // how many of them are being written
	watch   *time.Timer // set while answers are outstanding
	starved bool        // the journal has nothing more
	hurry   bool        // nothing more will come
}

func newStage(g *graph, plan *config.Output) *stage {
	s := &stage{
		Output: plan, fingerprint: stageFingerprint(g.plan, plan), journal: g.outputs[plan.Name].journal, dead: g.dead[plan.Name],
		done: make(chan struct{}), groups: map[*group]struct{}{},
		windowOpen: newSignal(), queueOpen: newSignal(), toBury: newSignal(), changed: newSignal(),
	}
	s.graph.Store(g)
	s.formatter = format.New(plan.Format, plan.Template, s.Traits.OneLine)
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
		for subject := range s.Report.Troubles() {
			if previous.isDestination(subject) && !s.isDestination(subject) {
				s.Report.Forget(subject)
			}
		}
	}
	sender, err := s.NewSender()
	if err != nil { // it was built once already, when the plan was made
		s.Report.Broken("sender", err, "restart the node")
		return
	}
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

// drain returns when the journal is empty, or ctx ends, or, unless patient,
// no destination is taking events.
func (s *stage) drain(ctx context.Context, patient bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.stopGathering()
	s.mu.Lock()
	s.hurry = true
	s.assign()
	s.mu.Unlock()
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
