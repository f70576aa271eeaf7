package nodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/skidway/skidway/component/diagnosis"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/durable"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/store"
)

// A node that is being drained stops the inputs that take events from the network, since
// their senders can go elsewhere. The others read on: what lies on this host has no other
// way out. A file in the data directory keeps the node so over a restart.

var errCancelled = errors.New("the drain was cancelled")

// cancelPoll is how often a move looks whether it is still wanted.
const cancelPoll = 100 * time.Millisecond

// A Rescue has a node run only to empty a data directory. It is drained from the start,
// serves no broker and no metrics, and reports to no fleet.
type Rescue struct {
	// Hold has nothing sent, for a backlog that is to be moved.
	Hold bool
}

// Drain begins or, with false, ends the draining of the node.
func (n *Node) Drain(on bool) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	if n.Stopping() {
		return store.ErrStopped
	}
	plan, before := n.Plan(), n.draining.Load()
	if err := markDraining(plan, on); err != nil || on == before {
		return err
	}
	n.draining.Store(on)
	if err := n.apply(plan); err != nil {
		n.draining.Store(before)
		return errors.Join(err, markDraining(plan, before))
	}
	if on {
		n.config.Log.Info("draining; inputs take no events from the network", "remedy", "`skidway drain --cancel` undoes this")
	} else {
		n.config.Log.Info("no longer draining")
	}
	return nil
}

// Drain sets whether the node starts drained.
func (o *Offline) Drain(on bool) error { return markDraining(o.Plan(), on) }

// markDraining says in the data directory whether the node is to start drained.
func markDraining(plan *config.Plan, on bool) error {
	dir := string(plan.DataDir)
	if on { // an empty file fits on a full disk
		return errors.Join(durable.MkdirAll(dir, 0o700), os.WriteFile(plan.DrainMarks[0], nil, 0o600), durable.Sync(dir))
	}
	for _, path := range plan.DrainMarks {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return durable.Sync(dir)
}

func isMarkedDraining(plan *config.Plan) bool {
	return slices.ContainsFunc(plan.DrainMarks, func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	})
}

// isStoppedByDrain accepts nil, for an input that a reload has just removed.
func (n *Node) isStoppedByDrain(in *config.Input) bool {
	return in != nil && n.draining.Load() && (len(in.Ports) > 0 || n.config.Rescue != nil && (in.Type == "stdin" || n.foreign))
}

// A Remainder is something that would be lost if a drained node's host went now.
type Remainder struct {
	// What names it, and Count is its events, or for an input its bytes. It is 0 if unknown.
	What  string `json:"what"`
	Count int64  `json:"count"`
	Unit  string `json:"unit"`
	// Journal is the output or filter whose stored events it is, if it is any.
	Journal string `json:"journal,omitempty"`
	// Remedy is empty if waiting is enough.
	Remedy string `json:"remedy,omitempty"`
}

// Remaining ends the windows of a drained node's rules, and returns all that it still holds.
// It looks in the order in which events flow, so that none slips from one place to the next.
func (n *Node) Remaining(ctx context.Context) (all []Remainder, _ error) {
	if !n.draining.Load() {
		return nil, errCancelled
	}
	ctx, cancel := context.WithTimeout(ctx, inputGrace)
	defer cancel()
	n.changing.Lock()
	g, intakes, leaving := n.router.Graph(), n.intakes, slices.ContainsFunc(n.removed, (*service).isRunning)
	n.changing.Unlock()
	for _, in := range byName(g.Plan.Inputs) {
		if unread := in.Report.Count(observe.UnreadBytes); unread > 0 {
			all = append(all, Remainder{What: "unread by input " + in.Name, Count: unread, Unit: "byte"})
		}
		if faults := in.Report.Troubles(); len(faults) > 0 && !n.isStoppedByDrain(in) {
			all = append(all, Remainder{What: "what input " + in.Name + " cannot read", Remedy: strings.Join(diagnosis.Causes(faults), "; ")})
		}
		if n.foreign && len(in.Ports) == 0 && in.Type != "stdin" {
			all = append(all, Remainder{What: "whatever input " + in.Name + " had not read", Remedy: "that lies on the host " + n.identity.Host + ", where only a node can read it"})
		}
	}
	for _, in := range intakes {
		leaving = !in.Flush(ctx) || leaving
	}
	if leaving {
		all = append(all, Remainder{What: "what inputs have read and not yet stored"})
	}
	g.Recover(ctx)
	if !g.EndWindows(ctx) {
		all = append(all, Remainder{What: "the open windows of rules"})
	} else if !n.store.RuleState().IsRecovered() && ctx.Err() == nil {
		all = append(all, Remainder{What: "summaries from before a crash", Remedy: "put their route back in the file; the log names it"})
	}
	return append(all, n.remainingOnDisk()...), nil
}

func (n *Node) remainingOnDisk() (all []Remainder) {
	add := func(count int64, journal, what, remedy string) {
		if count > 0 {
			all = append(all, Remainder{what, count, "event", journal, remedy})
		}
	}
	const deadRemedy = "move them with --to, or use `skidway journal replay --dead` or `purge --dead`"
	before, _ := n.store.Written()
	s := n.Status()
	for _, out := range s.Outputs {
		add(out.Journal.Events, out.Name, "waiting for output "+out.Name, "")
		add(out.DeadLetters.Events, out.Name, "among the dead letters of "+out.Name, deadRemedy)
	}
	for _, step := range s.Steps {
		add(step.DeadLetters.Events, step.Name, "among the dead letters of "+step.Name, deadRemedy)
	}
	for _, o := range s.Orphans {
		add(o.Events, o.Name, "in the orphan journal "+o.Dir, fmt.Sprintf("move them with --to a node that has `%s`, or use `skidway journal purge`", o.Name))
	}
	after, leaving := n.store.Written()
	add(leaving, "", "waiting for outputs that have left the file", "")
	if len(all) == 0 && after != before { // one journal may have fed another that was looked at first
		all = append(all, Remainder{What: "what is on its way between journals"})
	}
	return all
}

// Move passes all that the node has stored to put. See store.Store.Move.
// It ends when the drain is cancelled, although put may still be waiting then.
func (n *Node) Move(ctx context.Context, put func(*store.Chunk) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for n.draining.Load() && async.Sleep(ctx, cancelPoll) {
		}
		cancel(errCancelled)
	}()
	if !n.draining.Load() {
		return errCancelled
	}
	err := n.store.Move(ctx, func(chunk *store.Chunk) error {
		return store.Await(ctx, func(done func(error)) error {
			go func() { done(put(chunk)) }()
			return nil
		})
	})
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// Put stores a chunk from a node that is being drained. It returns store.ErrNoRoom rather
// than take the room that live events need.
func (n *Node) Put(ctx context.Context, chunk *store.Chunk) error {
	if n.draining.Load() {
		return errors.New("it is being drained itself")
	}
	return n.store.Put(ctx, chunk)
}
