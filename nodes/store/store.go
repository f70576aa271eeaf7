// Package store is the journals of one node, seen as events: one journal for each
// output, and the dead letters of outputs and filters.
//
// Routing stores events with a Write, and each output reads its own journal.
// Operators search, replay and purge with a Selection. A Store starts no input and
// no sender, so a command can open one by itself while the node is stopped.
//
// Each input, route and journal also has an account: a small file of counts that outlives
// the process. A balance is what an account says has become of the events, and is what
// `skidway audit` shows.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/semaphore"

	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/durable"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
)

// ErrStopped is the error of work that a stop has cut short.
var ErrStopped = errors.New("the node is stopping")

// Options configure a Store.
type Options struct {
	// Node is the node in the topology file; empty means all of them.
	Node string
	Log  *slog.Logger
	// FS holds the journals; nil is the disk.
	FS vfs.FS
	// Access is journal.ReadWrite for a running node, which also asks a command that
	// holds its journals to let go of them.
	Access journal.Access
	// Pause, if set, stops an output, or all if the name is empty, until resume is
	// called. A purge uses it so that no purged event is sent from memory.
	Pause func(output string) (resume func())
}

// A Store is safe for concurrent use, except that Open, Use, CloseOutput and
// FindOrphans are called by one goroutine at a time.
type Store struct {
	options Options
	stopped context.Context
	current atomic.Pointer[Journals]
	// editing is held through a purge or replay, since two edits of one record would
	// undo each other.
	editing   *semaphore.Weighted
	ruleState *RuleState
	accounts  accounts

	// mu guards what is open, which includes the journals of outputs that a reload
	// has removed and that are still delivering. It is never held during I/O.
	mu      sync.Mutex
	outputs map[string]*journal.Journal // by directory
	lazy    map[string]*lazyJournal     // dead letters and rule state, by directory
	orphans []Orphan
}

// Journals are those that one plan uses. They never change once they are in use.
type Journals struct {
	Plan    *config.Plan
	Outputs map[string]*journal.Journal
	// DeadLetters are by the name of an output or filter.
	DeadLetters map[string]DeadLetters
	// InputAccounts and RouteAccounts are by name.
	InputAccounts, RouteAccounts map[string]*FlowAccount

	formers []Former
}

// New returns a Store with nothing open. Searches and edits end when stopped does.
func New(stopped context.Context, o Options) *Store {
	s := &Store{
		options: o, stopped: stopped, editing: semaphore.NewWeighted(1),
		outputs: map[string]*journal.Journal{}, lazy: map[string]*lazyJournal{}, ruleState: newRuleState(),
		accounts: accounts{flows: map[string]*FlowAccount{}, journals: map[string]*journalAccount{}},
	}
	s.current.Store(&Journals{Plan: new(config.Plan)})
	return s
}

// Journals returns those that are in use.
func (s *Store) Journals() *Journals { return s.current.Load() }

// Open opens the journals that a plan needs and that are not open yet. The caller
// then calls either Use or Discard.
func (s *Store) Open(plan *config.Plan) (*Journals, error) {
	next := &Journals{Plan: plan, Outputs: map[string]*journal.Journal{}, DeadLetters: map[string]DeadLetters{}}
	s.accounts.setDataDir(string(plan.DataDir))
	// In one order, or two starting processes could each hold what the other waits for.
	for _, name := range slices.Sorted(maps.Keys(plan.Outputs)) {
		j, err := s.openOutput(plan, plan.Outputs[name])
		if err != nil {
			s.Discard(next)
			return nil, err
		}
		next.Outputs[name] = j
	}
	return next, nil
}

func (s *Store) openOutput(plan *config.Plan, out *config.Output) (*journal.Journal, error) {
	if err := durable.MkdirAll(string(plan.DataDir), 0o700); err != nil && !durable.NoSpace(err) {
		return nil, fmt.Errorf("%w; choose another data directory with --data-dir", err)
	}
	if j := s.output(out.Queue.Dir); j != nil {
		return j, nil
	}
	j, err := s.openWhenUnlocked(plan, out)
	if errors.Is(err, journal.ErrLocked) {
		return nil, fmt.Errorf("output %s: %w; give each process its own --data-dir", out.Name, err)
	} else if err != nil {
		return nil, fmt.Errorf("output %s: %w", out.Name, err)
	}
	return j, nil
}

func (s *Store) output(dir string) *journal.Journal {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.outputs[dir]
}

// Discard closes what Open opened for a plan that was then refused.
func (s *Store) Discard(refused *Journals) {
	for name, j := range refused.Outputs {
		if s.output(refused.Plan.Outputs[name].Queue.Dir) == nil {
			j.Close()
		}
	}
}

// Use puts the result of Open in use. Journals that it lacks stay open until
// CloseOutput.
func (s *Store) Use(next *Journals) {
	for name, out := range next.Plan.Outputs {
		linkJournalDir(next.Plan, out)
		next.Outputs[name].Configure(out.Queue)
		s.accounts.of(out.Queue.Dir).follow(out.Report, outputCounters)
	}
	next.InputAccounts, next.RouteAccounts = s.accounts.use(next.Plan)
	next.formers = s.accounts.rememberComponents(next.Plan, s.options.Node)
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, out := range next.Plan.Outputs {
		s.outputs[out.Queue.Dir] = next.Outputs[name]
		next.DeadLetters[name] = DeadLetters{s.lazyJournals(out.DeadQueue, nil)}
	}
	for name, step := range next.Plan.Steps {
		if step.Filter != nil {
			next.DeadLetters[name] = DeadLetters{s.lazyJournals(step.DeadLetters, step.OtherDeadLetters)}
		}
	}
	s.ruleState.use(s.lazyJournals(next.Plan.RuleState, next.Plan.OtherRuleState))
	s.current.Store(next)
}

// CloseOutput closes the journal in a directory that the plan no longer uses.
func (s *Store) CloseOutput(dir string) error {
	s.mu.Lock()
	j := s.outputs[dir]
	delete(s.outputs, dir)
	s.mu.Unlock()
	return j.Close()
}

// Close closes every journal.
func (s *Store) Close() (err error) {
	s.ruleState.close()
	for _, j := range s.outputs {
		err = errors.Join(err, j.Close())
	}
	for _, j := range s.lazy {
		err = errors.Join(err, j.close())
	}
	s.accounts.close()
	return err
}

// Totals returns how many events have been written to the outputs' journals, and
// how many are waiting there. It first lets a purge or replay finish.
func (s *Store) Totals(ctx context.Context) (written, waiting int64, _ error) {
	if err := s.editing.Acquire(ctx, 1); err != nil {
		return 0, 0, err
	}
	defer s.editing.Release(1)
	for _, j := range s.Journals().Outputs {
		stats := j.Stats()
		written, waiting = written+stats.Written, waiting+stats.Events
	}
	return written, waiting, nil
}

// Written returns how many events have been written to the open journals of outputs, and
// how many wait in those whose output a reload has removed.
func (s *Store) Written() (written, leaving int64) {
	s.mu.Lock()
	open := slices.Collect(maps.Values(s.outputs))
	s.mu.Unlock()
	used := slices.Collect(maps.Values(s.Journals().Outputs))
	for _, j := range open {
		stats := j.Stats()
		written += stats.Written
		if !slices.Contains(used, j) {
			leaving += stats.Events
		}
	}
	return written, leaving
}

// ReadAll reads every record of the plan's journals and dead letters.
func (s *Store) ReadAll(ctx context.Context) error {
	journals, err := s.journalsOf(Selection{})
	dead, deadErr := s.journalsOf(Selection{Dead: true})
	err = errors.Join(err, deadErr)
	for _, j := range append(journals, dead...) {
		err = errors.Join(err, j.Scan(ctx, func(journal.Record, bool) error { return nil }))
	}
	return err
}

// A journal has one user at a time. A node that starts while a command holds its
// journals asks for them by writing a file, and the command then ends early.

const (
	// lockWait is how long a start waits for a journal that another process has.
	lockWait     = 5 * time.Second
	lockInterval = 50 * time.Millisecond
)

func startRequestPath(plan *config.Plan) string {
	return filepath.Join(string(plan.DataDir), "starting")
}

// openWhenUnlocked waits for a lock only for the first plan: a reload never waits.
func (s *Store) openWhenUnlocked(plan *config.Plan, out *config.Output) (*journal.Journal, error) {
	options := out.Queue
	options.FS, options.Access = s.options.FS, s.options.Access
	deadline, isFirst := time.Now().Add(lockWait), s.Journals().Plan.File == nil
	account := s.accounts.of(options.Dir)
	j, err := account.open(options, out.SendBuffer)
	for errors.Is(err, journal.ErrLocked) && isFirst && time.Now().Before(deadline) {
		out.Report.Warn("waiting for another process to let go of the journal", "dir", options.Dir)
		if options.Access == journal.ReadWrite {
			_ = os.WriteFile(startRequestPath(plan), nil, 0o600) // the holder may yet finish by itself
			defer os.Remove(startRequestPath(plan))
		}
		time.Sleep(lockInterval)
		j, err = account.open(options, out.SendBuffer)
	}
	return j, err
}

// AwaitStartRequest reports whether a starting node asked for its journals after
// since, and before ctx ended.
func (s *Store) AwaitStartRequest(ctx context.Context, since time.Time) bool {
	for async.Sleep(ctx, lockInterval) {
		if request, err := os.Stat(startRequestPath(s.Journals().Plan)); err == nil && request.ModTime().After(since) {
			return true
		}
	}
	return false
}
