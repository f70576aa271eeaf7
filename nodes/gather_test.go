package nodes_test

import (
	"testing"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
)

func mayGather(n *nodetest.Node) bool { return n.Intake("in").(component.Patient).MayGather() }

func TestInputsDoNotGatherWhileTheFileHasAThrottle(t *testing.T) {
	n := nodetest.Start(t, oneRoute)
	for rule, want := range map[string]bool{
		`{ type = "sample", rate = 0.5 }`:                   true,
		`{ type = "throttle", limit = 100 }`:                false,
		`{ type = "${UNSET_RULE:-throttle}", limit = 100 }`: false,
	} {
		// The pipeline is in no route here, as when it is an indexer's.
		testkit.Must(t, n.Rewrite("pipelines.later.rules = ["+rule+"]\n"+oneRoute))
		if got := mayGather(n); got != want {
			t.Errorf("with %s, gathering is %v", rule, got)
		}
	}
}

func TestInputsDoNotGatherWhileTheNodeIsDrained(t *testing.T) {
	n := nodetest.Start(t, oneRoute)
	for _, drained := range []bool{true, false} {
		testkit.Must(t, n.Drain(drained))
		if got := mayGather(n); got == drained {
			t.Errorf("drained is %v, and gathering is %v", drained, got)
		}
	}
}
