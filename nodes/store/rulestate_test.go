package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/journal"
)

// openRuleState returns the rule state in the first of some directories, and a function
// that leaves it as a killed process would.
func openRuleState(t *testing.T, dirs ...string) (_ *RuleState, kill func()) {
	s := New(t.Context(), Options{})
	s.accounts.setDataDir(filepath.Dir(dirs[0]))
	s.ruleState.use(s.lazyJournals(journal.Options{Dir: dirs[0], Report: observe.Discard()}, dirs[1:]))
	kill = func() {
		for _, j := range s.lazy {
			testkit.Must(t, j.close())
		}
	}
	t.Cleanup(kill)
	return s.ruleState, kill
}

// A save is one event as a rule saves it.
type save struct {
	id, version uint64
	object      string
	changes     bool
}

func (v save) writeTo(t *testing.T, s *RuleState) {
	var w Write
	defer w.Release()
	b := testkit.Batch(t, v.object)
	b.At(0).SetID(event.ID{Hi: 1, Lo: v.id})
	testkit.Must(t, s.AddTo(&w, filter.Saved{Rule: "sum", Version: v.version, Events: b, Changes: v.changes}, SavedNote{Pipeline: "p"}))
	testkit.Must(t, w.Commit(t.Context()))
}

func recovered(t *testing.T, s *RuleState) map[uint64]string {
	t.Helper()
	found := map[uint64]string{}
	testkit.Must(t, s.Recover(t.Context(), func(note SavedNote, b *event.Batch) error {
		for _, e := range b.All() {
			if _, again := found[e.ID().Lo]; again || note.Pipeline != "p" || note.Rule != "sum" {
				t.Errorf("%s came twice, or with the wrong note %+v", e, note)
			}
			found[e.ID().Lo] = e.String()
		}
		return nil
	}))
	return found
}

func TestRecoveryGivesTheNewestSaveOfEachEventThatWasNotEmitted(t *testing.T) {
	for seed := range uint64(10) {
		random, dir := rand.New(rand.NewPCG(seed, 0)), filepath.Join(t.TempDir(), "state")
		s, kill := openRuleState(t, dir)
		want, firsts := map[uint64]string{}, map[uint64]uint64{}
		open := []uint64{1, 2, 3, 4}
		// Passes are stored in any order, but always before the tombstone of what they saved.
		var unwritten []save
		write := func() {
			for _, i := range random.Perm(len(unwritten)) {
				unwritten[i].writeTo(t, s)
			}
			unwritten = nil
		}
		for version := uint64(1); version <= 50; version++ {
			slot := random.IntN(len(open))
			id := open[slot]
			switch step := random.IntN(10); {
			case step < 3 || firsts[id] == 0:
				firsts[id], want[id] = version, fmt.Sprintf(`{"first":%d,"count":%[1]d}`, version)
				unwritten = append(unwritten, save{id, version, want[id], false})
			case step < 7:
				want[id] = fmt.Sprintf(`{"first":%d,"count":%d}`, firsts[id], version)
				unwritten = append(unwritten, save{id, version, fmt.Sprintf(`{"count":%d}`, version), true})
			case step < 8:
				write()
				s.Synced([]event.ID{{Hi: 1, Lo: id}})
				delete(want, id)
				open[slot] = 100 + version
			default:
				write()
				j, err := s.writeTombstones(t.Context())
				testkit.Must(t, err)
				live, err := compact(t.Context(), j)
				if stored := j.Stats().Events; err != nil || stored != live || live > 2*int64(len(want)) {
					t.Fatalf("seed %d: %d saves count and %d are stored, of %d events: %v", seed, live, stored, len(want), err)
				}
			}
		}
		write()
		_, err := s.writeTombstones(t.Context())
		testkit.Must(t, err)
		if own := recovered(t, s); len(own) > 0 {
			t.Errorf("seed %d: recovered %v, which the process's own rules still hold", seed, own)
		}
		for _, start := range []string{"first", "second"} {
			kill()
			s, kill = openRuleState(t, dir)
			if got := recovered(t, s); !maps.Equal(got, want) {
				t.Errorf("seed %d: the %s start recovered %v, want %v", seed, start, got, want)
			}
			clear(want)
		}
	}
}

func TestSavesThatCannotBeEmittedStayForTheNextRecovery(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	s, kill := openRuleState(t, dir)
	save{1, 1, `{"count":7}`, false}.writeTo(t, s)
	kill()

	s, _ = openRuleState(t, dir)
	err := s.Recover(t.Context(), func(SavedNote, *event.Batch) error { return SkipError("its route is gone") })
	if err == nil || s.IsRecovered() {
		t.Fatalf("the recovery counts as complete: %v", err)
	}
	if got := recovered(t, s); got[1] != `{"count":7}` || !s.IsRecovered() {
		t.Errorf("recovered %v", got)
	}
}

func TestSavesOfAnotherNodeAreRecoveredOnlyOnceItHasGone(t *testing.T) {
	data := t.TempDir()
	own, others := filepath.Join(data, "state"), filepath.Join(data, "state@one")
	other, killOther := openRuleState(t, others)
	save{1, 1, `{"count":7}`, false}.writeTo(t, other)

	s, kill := openRuleState(t, own, others)
	if got := recovered(t, s); len(got) > 0 {
		t.Errorf("took %v from a node that runs", got)
	}
	kill()
	killOther()

	s, _ = openRuleState(t, own, others)
	if got := recovered(t, s); got[1] != `{"count":7}` {
		t.Errorf("recovered %v", got)
	}
	// The journal has been let go of, and has nothing left.
	other, _ = openRuleState(t, others)
	if got := recovered(t, other); len(got) > 0 {
		t.Errorf("%v was recovered twice", got)
	}
}

func TestSavesOfANewerSkidwayAreRefusedAndKept(t *testing.T) {
	s, _ := openRuleState(t, filepath.Join(t.TempDir(), "state"))
	j, err := s.all()[0].open()
	testkit.Must(t, err)
	w := Write{Items: []*Item{{Batch: testkit.Batch(t, `{"count":7}`), Journals: []*journal.Journal{j}, Note: `{"version":2}`}}}
	testkit.Must(t, w.Commit(t.Context()))

	_, compactErr := compact(t.Context(), j)
	for _, err := range []error{compactErr, s.Recover(t.Context(), nil)} {
		if err == nil || !strings.Contains(err.Error(), "newer version") {
			t.Errorf("the error is %v", err)
		}
	}
	if stored := j.Stats().Events; stored != 1 {
		t.Errorf("%d saves are left", stored)
	}
}
