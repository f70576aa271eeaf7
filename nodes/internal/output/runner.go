// Package output carries events from one output's journal to its sender.
//
// A Runner joins the parts, in the order in which an event meets them:
//
//   - The reader takes records from the journal (reader.go). They are merged, go
//     through the output's pipeline, and are cut into batches of one send each
//     (prepare.go).
//   - The window counts the events that have been read and are not settled, and
//     acknowledges a record when all of its events are (window.go).
//   - The dispatcher gives batches to connections (dispatcher.go). Its balancer says
//     which connection is next, and its scheduler which batch, and what follows a
//     failure. Neither of those does I/O.
//   - A connection calls the sender, with one delivery for each try (connection.go).
//   - The dead letter writer stores what is refused for good (dead_letters.go).
//
// The dispatcher, the dead letter writer and the window each have a lock, and are
// locked in that order. None is held while a sender or the disk is waited for.
//
// For a component.ObjectStore, the uploader takes the place of the window, the
// dispatcher and the connections (uploader.go).
package output

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/internal/route"
)

// A Runner empties one journal through one sender, under one configuration. It is
// safe for concurrent use.
type Runner struct {
	*shared
	// StopReading has nothing new sent. It does not wait.
	StopReading context.CancelFunc

	fingerprint string
	reader      *reader
	sink        sink
	abort       context.CancelFunc
	done        chan struct{}
}

// shared is what all the parts of a runner have. It needs no lock.
type shared struct {
	*config.Output
	journal   *journal.Journal
	graph     atomic.Pointer[route.Graph]
	formatter format.Formatter
	idField   *event.Ref

	reading context.Context // ends when nothing new is to be sent
	ctx     context.Context // ends when answers are no longer waited for
	// changed is raised when a sink may have become idle or unreachable.
	changed async.Signal
}

// A sink takes what the reader reads to the destinations.
type sink interface {
	// run returns once the runner's context has ended and the journal is let go of.
	run(*reader)
	// update tells it of a change in draining, or that reading has stopped.
	update(draining)
	// reachable reports whether any destination may be taking events.
	reachable() bool
	// idle reports whether all that was sent has been answered and dealt with.
	idle() bool
	destinations() []observe.Destination
}

// Start starts the runner of one of the graph's outputs. If previous is not nil,
// the runner first waits until that one has ended, and in any case until resume, if
// that is not nil, is closed.
func Start(g *route.Graph, name string, previous *Runner, resume <-chan struct{}) *Runner {
	s := &shared{Output: g.Plan.Outputs[name], journal: g.Outputs[name], changed: async.NewSignal()}
	s.graph.Store(g)
	s.formatter = s.NewFormatter()
	if s.IDField != "" {
		s.idField = new(event.NewRef(s.IDField))
	}
	r := &Runner{shared: s, fingerprint: fingerprint(g, name), done: make(chan struct{})}
	s.ctx, r.abort = context.WithCancel(context.Background())
	s.reading, r.StopReading = context.WithCancel(s.ctx)
	if s.NewStore != nil {
		r.sink = newUploader(s)
	} else {
		r.sink = newDispatcher(s)
	}
	r.reader = newReader(s, r.sink.update)
	go func() {
		defer close(r.done)
		if previous != nil {
			<-previous.done
		}
		if resume != nil && !async.Wait(s.reading, resume) {
			return
		}
		if previous != nil {
			s.journal.Rewind()
		}
		r.sink.run(r.reader)
	}()
	return r
}

// fingerprint includes the output's steps, so that events prepared under old rules
// are prepared again under new ones.
func fingerprint(g *route.Graph, name string) string {
	out := g.Plan.Outputs[name]
	text := name + out.Fingerprint
	for _, step := range out.Pipeline {
		text += "\n" + step + g.Plan.Steps[step].Fingerprint
	}
	return text
}

// MoveTo has the runner go on under another graph, and returns true, if its output
// is unchanged there and has this name.
func (r *Runner) MoveTo(g *route.Graph, name string) bool {
	same := r.fingerprint == fingerprint(g, name)
	if same {
		r.graph.Store(g)
	}
	return same
}

// Detach lets the runner go on under its graph after that is retired.
func (r *Runner) Detach() { r.graph.Store(r.graph.Load().Detach(r.ctx)) }

// Destinations returns what each destination has been sent.
func (r *Runner) Destinations() []observe.Destination { return r.sink.destinations() }

// Drain sends without waiting for more events. It returns when the journal is empty
// or ctx ends. Unless finishing is set, which says that every input has ended, it
// also returns when no destination is taking events.
func (r *Runner) Drain(ctx context.Context, finishing bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.reader.countDrain(1, finishing)
	defer r.reader.countDrain(-1, false)
	go func() {
		_ = r.journal.Drained(ctx) // it fails only when ctx ends or the journal is closed
		cancel()
	}()
	r.await(ctx, func() bool { return !r.IsReading() || !finishing && !r.sink.reachable() })
}

// IsReading reports whether neither StopReading nor Stop has been called.
func (r *Runner) IsReading() bool { return r.reading.Err() == nil }

// Stop sends nothing new, waits until ctx ends for answers to what was sent, and
// ends the runner.
func (r *Runner) Stop(ctx context.Context) {
	r.StopReading()
	r.reader.countDrain(0, false)
	r.await(ctx, r.sink.idle)
	r.abort()
	r.Wait()
}

// Wait returns when the runner has ended.
func (r *Runner) Wait() { <-r.done }

func (r *Runner) await(ctx context.Context, done func() bool) {
	for ctx.Err() == nil && r.ctx.Err() == nil && !done() {
		select {
		case <-r.changed:
		case <-time.After(50 * time.Millisecond): // another waiter may have taken the signal
		case <-ctx.Done():
		}
	}
}
