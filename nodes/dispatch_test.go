package nodes_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
)

func awaitUp(t *testing.T, n *nodetest.Node, up ...bool) {
	t.Helper()
	testkit.Eventually(t, "the destinations' state", func() bool {
		var now []bool
		for _, d := range n.Output("out").Destinations {
			now = append(now, d.Up)
		}
		return slices.Equal(now, up)
	})
}

func TestWeightsShareTheEvents(t *testing.T) {
	s := new(script)
	n := s.start(t, `batch_size = 10
		destinations = [{ address = "a:1", weight = 3 }, { address = "b:1" }]`)
	awaitUp(t, n, true, true)
	n.Feed("in", nodetest.Numbered(0, 8000)...)
	s.tally.Await(t, 8000)
	if a := len(s.at("a").got); a < 5600 || a > 6400 {
		t.Errorf("weight 3 of 4 got %d of 8000", a)
	}
}

func TestFirstLiveGroupTakesTheTrafficAndTakesItBack(t *testing.T) {
	s := new(script)
	n := s.start(t, `destinations = [{ address = "main:1", group = "near" }, { address = "spare:1", group = "far" }]`)
	fed := 0
	send := func() {
		n.Feed("in", nodetest.Numbered(fed, fed+10)...)
		fed += 10
		s.tally.Await(t, fed)
		n.AwaitDrained("out")
	}
	send()
	s.setDown("main", true)
	send()
	send()
	s.setDown("main", false)
	awaitUp(t, n, true, true)
	send()
	wantEqual(t, s.at("main").got, slices.Concat(nodetest.Numbered(0, 10), nodetest.Numbered(30, 40))...)
	wantEqual(t, s.at("spare").got, nodetest.Numbered(10, 30)...)
	if log := n.Log.String(); strings.Count(log, "is failing") != 1 || strings.Count(log, "works again") != 1 {
		t.Errorf("want one line for the outage and one for its end:\n%s", log)
	}
}

func TestSilentReceiverHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	const topology = `batch_size = 10
		send_buffer = 600
		address = ["a:1", "b:1", "silent:1"]
		ack_timeout = `
	s := &script{traits: component.Traits{DetectsDeadPeers: true}}
	s.setAnswer("silent", neverAnswer)
	n := s.start(t, topology+`"1h"`)
	awaitUp(t, n, true, true, true)
	for i := range 300 {
		n.Feed("in", nodetest.Numbered(i*10, i*10+10)...)
	}
	s.tally.Await(t, 3000-200) // all but the silent one's share of the window

	testkit.Must(t, n.Rewrite(scriptedTopology(topology+`"100ms"`)))
	s.tally.Await(t, 3000)
	n.AwaitDrained("out")
	s.tally.WantNoRepeats(t)
}

func TestOnlyDestinationIsNotResentToWhileItIsSlow(t *testing.T) {
	s := &script{traits: component.Traits{DetectsDeadPeers: true}}
	held := make(chan component.Delivery, 10)
	s.setAnswer("a", func(d component.Delivery) { held <- d })
	n := s.start(t, "address = 'a:1'\nack_timeout = '1ms'")
	n.Feed("in", nodetest.Numbered(0, 5)...)
	first := <-held
	for i := range 20 {
		n.Feed("in", nodetest.Numbered(5+i, 6+i)...)
		(<-held).Done(nil)
	}
	first.Done(nil)
	n.AwaitDrained("out")
	wantEqual(t, s.at("a").got, nodetest.Numbered(0, 25)...)
}

func TestReturningReceiverGetsAShareAtLowVolume(t *testing.T) {
	s := new(script)
	s.setDown("late", true)
	n := s.start(t, `address = ["a:1", "late:1"]`)
	n.Feed("in", nodetest.Numbered(0, 1000)...)
	n.AwaitDrained("out")
	s.setDown("late", false)
	awaitUp(t, n, true, true)
	n.Feed("in", nodetest.Numbered(1000, 1001)...)
	n.AwaitDrained("out")
	if got := len(s.at("late").got); got != 1 {
		t.Errorf("the newcomer got %d events", got)
	}
}

func TestSendersIsACeiling(t *testing.T) {
	s := &script{traits: component.Traits{Unordered: true}}
	inside, release := make(chan struct{}, 100), make(chan struct{})
	s.setAnswer("a", func(d component.Delivery) {
		inside <- struct{}{}
		<-release
		d.Done(nil)
	})
	n := s.start(t, "address = 'a:1'\nsenders = 3\nbatch_size = 1")
	n.Feed("in", nodetest.Numbered(0, 20)...)
	testkit.Eventually(t, "three sends at once", func() bool { return len(inside) >= 3 })
	n.Feed("in", nodetest.Numbered(20, 21)...)
	if len(inside) != 3 {
		t.Errorf("%d sends at once", len(inside))
	}
	close(release)
	n.AwaitDrained("out")
}
