package nodes_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/store"
)

func TestReplayWithoutRoomSaysSoAndKeepsTheDeadLetters(t *testing.T) {
	t.Parallel() // it mostly waits
	for _, policy := range []string{"block", "drop_newest"} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			s := new(script)
			s.setAnswer("a", func(d component.Delivery) {
				for i := range d.Len() {
					d.Refuse(i, "never")
				}
				d.Done(nil)
			})
			n := s.start(t, fmt.Sprintf("address = 'a:1'\ndead_letters.max_size = '4MiB'\njournal = { max_size = '4MiB', when_full = %q }", policy))
			for i := 0; !n.Output("out").DeadLetters.Full; i++ {
				testkit.Must(t, n.Intake("in").Submit(t.Context(), noise(i*100, 100, 1000), nil))
				testkit.Eventually(t, "the refusals", func() bool {
					dead := n.Output("out").DeadLetters
					return dead.Full || dead.Events == int64(i+1)*100
				})
			}
			s.setDown("a", true)
			if submitted := submitNoise(n, "in", 100); policy != "block" {
				testkit.Must(t, <-submitted)
			}
			testkit.Eventually(t, "the journal to fill", func() bool { return n.Output("out").Journal.Full })
			_, err := n.Replay(t.Context(), store.Selection{Dead: true}, nil)
			if err == nil || !strings.Contains(err.Error(), "no room in the journal of out") || len(n.Dead("out")) == 0 {
				t.Errorf("%d dead letters are left: %v", len(n.Dead("out")), err)
			}
		})
	}
}
