package nodes_test

import (
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/stdio"
)

func TestAnInputTakesIDsFromAField(t *testing.T) {
	const ours = "0123456789abcdef0123456789abcdef"
	lines := []string{
		`{"meta":{"id":"` + ours + `"}}`, `{"meta":{"id":"` + strings.ToUpper(ours) + `"}}`, `{"meta":{"id":"order-1"}}`, `{"meta":{"id":7}}`, `{"meta":{"id":[7]}}`,
		`{"meta":{"id":""}}`, `{"meta":{"id":null}}`, `{"other":1}`, `not JSON`,
	}
	const named = 5
	read := func() []event.ID {
		n := nodetest.Start(t, `inputs.in = { type = "stdin", parser = "json", id_field = "meta.id" }
			outputs.out.type = "capture"
			routes.main.path = "in => out"`, stdio.Input, strings.NewReader(strings.Join(lines, "\n")))
		testkit.Must(t, n.Wait())
		if got := n.Capture("out").Payloads(); len(got) != len(lines) || !strings.Contains(got[0], ours) {
			t.Fatalf("got %q", got)
		}
		return n.Capture("out").IDs()
	}
	first, second := read(), read()
	// The hash is pinned, since stores hold the ids that earlier versions made.
	if first[0].String() != ours || first[2] != event.HashID([]byte("id_field:order-1")) {
		t.Errorf("got %v", first)
	}
	distinct := map[event.ID]bool{}
	for i, id := range first {
		distinct[id] = true
		if (id == second[i]) != (i < named) {
			t.Errorf("%s got %s and then %s", lines[i], id, second[i])
		}
	}
	if len(distinct) != len(lines) {
		t.Errorf("ids are shared: %v", first)
	}
}
