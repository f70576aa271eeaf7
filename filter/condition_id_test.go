package filter_test

import (
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
)

func TestAConditionFindsAnEventByItsID(t *testing.T) {
	e := testkit.Batch(t, `{"@id":"own"}`).At(0)
	e.SetID(event.NewID())
	id, other := e.ID().String(), e.ID().Plus(1).String()
	for query, want := range map[string]bool{
		"@id:" + id: true, `@id:"` + strings.ToUpper(id) + `"`: true, "@id:(" + other + " OR " + id + ")": true, "@@id:own": true,
		"@id:" + other: false, "NOT @id:" + id: false,
	} {
		condition, err := filter.ParseCondition(query)
		testkit.Must(t, err)
		if got := condition.Sieve()([]byte("own")) && condition.Match(e); got != want {
			t.Errorf("%s gave %v", query, got)
		}
	}
	if _, err := filter.ParseCondition("@id:own"); err == nil || !strings.Contains(err.Error(), "@@id") {
		t.Errorf("a value that is no id gave %v", err)
	}
}
