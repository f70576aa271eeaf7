package relp

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/sockettest"
)

// receive runs a receiver that reads frames without this package's code. It answers
// each message with the status that judge gives. Of the answers that it has when
// nothing more has arrived, it sends the last first.
func receive(t *testing.T, place sockettest.Place, judge func(message string) string) {
	l, err := place.Listen()
	testkit.Must(t, err)
	go l.Serve(t.Context(), 100, observe.Discard(), func(c *transport.Conn) {
		var answers []string
		for r := bufio.NewReaderSize(c, 64<<10); ; {
			var number, length int
			var command string
			if _, err := fmt.Fscan(r, &number, &command, &length); err != nil || command == "close" {
				return
			}
			data := make([]byte, length+2)
			if _, err := io.ReadFull(r, data); err != nil {
				return
			}
			status := "200 OK\nrelp_version=0\ncommands=syslog"
			if command == "syslog" {
				status = judge(string(data[1 : length+1]))
			}
			answers = slices.Insert(answers, 0, fmt.Sprintf("%d rsp %d %s\n", number, len(status), status))
			if r.Buffered() == 0 {
				_, _ = io.WriteString(c, strings.Join(answers, "")) // the next read fails too
				answers = nil
			}
		}
	})
}

func TestSenderContract(t *testing.T) {
	sockettest.Each(t, schemes, func(t *testing.T, scheme string) {
		nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
			place := sockettest.NewPlace(t, scheme)
			receive(t, place, func(message string) string {
				stored(message)
				return "200 OK"
			})
			peer := nodetest.Behind(t, place.Target(), func(address string) string {
				return strings.Replace(place.Keys("relp"), place.Target(), address, 1)
			})
			peer.Refused = fmt.Sprintf(`{"message":%q}`, strings.Repeat("x", 128<<10))
			return peer
		}, Output)
	})
}

func TestOnlyA200DeliversAnEvent(t *testing.T) {
	t.Parallel()
	var tally nodetest.Tally
	place, once := sockettest.NewPlace(t, "tcp"), make(chan struct{}, 1)
	once <- struct{}{}
	receive(t, place, func(message string) string {
		if strings.Contains(message, "secret") {
			return "500 cannot take secret"
		}
		if strings.Contains(message, nodetest.Message(7)) && len(once) > 0 {
			<-once
			return "500 busy"
		}
		tally.Add(message)
		return "200 OK"
	})
	n := sockettest.Transmit(t, place.Keys("relp")+"retry_interval = '20ms'", Output)
	n.Feed("in", slices.Insert(nodetest.Numbered(0, 20), 3, `{"message":"secret"}`)...)
	tally.Await(t, 20)
	tally.WantNoRepeats(t)
	n.AwaitDrained("out")
	if dead := n.Dead("out"); len(dead) != 1 || !strings.Contains(dead[0].Reason, "500 cannot take secret") || strings.Contains(n.Log.String(), "secret") {
		t.Errorf("the dead letters are %v, and the log:\n%s", dead, n.Log)
	}
}

func TestAnswersAreMatchedWhereNumbersStartAgain(t *testing.T) {
	p := &pending{first: lastNumber, events: []int{0, 1}}
	for i, step := range []struct {
		number  int
		awaited bool
	}{{0, false}, {lastNumber - 1, false}, {2, false}, {lastNumber, true}, {1, true}, {1, false}} {
		if p.take(frame{number: step.number, data: []byte(statusOK)}) != step.awaited {
			t.Errorf("step %d: want %v", i, step)
		}
	}
}
