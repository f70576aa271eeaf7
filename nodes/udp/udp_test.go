package udp_test

import (
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/sockettest"
	"github.com/skidway/skidway/nodes/udp"
)

func TestInputContract(t *testing.T) {
	t.Parallel()
	nodetest.InputContract(t, func(t *testing.T) nodetest.Source {
		return sockettest.NewPlace(t, "udp").Source("udp", func(message string) string { return message })
	}, udp.Input)
}

func TestSenderContract(t *testing.T) {
	t.Parallel()
	nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
		return sockettest.NewPlace(t, "udp").Peer("udp", nil, stored)
	}, udp.Output)
}

func TestARecordNeverSpansDatagrams(t *testing.T) {
	for framing, want := range map[string][]string{"line": {"a", "b", "c"}, "none": {"a\r\nb", "c"}} {
		place := sockettest.NewPlace(t, "udp")
		n := sockettest.Receive(t, place.Keys("udp")+"framing = '"+framing+"'", "{message}", udp.Input)
		testkit.Must(t, place.Say("a\r\nb", "", "c"))
		sockettest.Expect(t, n, want...)
	}
}
