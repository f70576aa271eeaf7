package filter_test

import (
	"slices"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/filter"
)

func TestWhatWasSavedIsRecoveredBelowTheRuleMostLikeItsOwn(t *testing.T) {
	const counts, marks = `type="aggregate", fields={n="count"}`, `type="add", fields={below=true}`
	var pass filter.Pass
	defer pass.End()
	compile(t, rules(counts+`, name="orders"`)).RunIn(&pass, filter.Place{}, testkit.Batch(t, `{"@timestamp":"2026-01-01T00:00:00Z"}`, `{}`))
	saved := pass.TakeSaved()[0]
	defer saved.Events.Release()

	const summary = `{"@timestamp":"2026-01-01T00:00:00Z","n":2`
	for table, want := range map[string]string{
		rules(counts+`, name="orders"`, marks):                                       summary + `,"below":true}`,
		rules(counts+`, name="renamed"`, marks):                                      summary + `,"below":true}`,
		rules(counts+`, name="other"`, marks, counts+`, name="orders", window="5m"`): summary + `}`,
	} {
		var again filter.Pass
		if got := results(compile(t, table).Recover(&again, filter.Place{}, saved.Rule, saved.Events)); !slices.Equal(got, out(want)) {
			t.Errorf("%s\n got %s\nwant %s", table, got, want)
		}
		again.End()
	}
	if b, _ := compile(t, rules(marks)).Recover(&pass, filter.Place{}, saved.Rule, saved.Events); b != nil {
		t.Errorf("a pipeline with no such rule recovered %s", testkit.JSON(b))
	}
}
