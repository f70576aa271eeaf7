package relp

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/sockettest"
)

const (
	opening = "1 open 30 relp_version=0\ncommands=syslog\n"
	opened  = "1 rsp 59 200 OK\nrelp_version=0\nrelp_software=skidway\ncommands=syslog\n"
	goodbye = "0 serverclose 0\n"
)

// converse sends the text, and returns all that the input says until it hangs up.
func converse(t *testing.T, place sockettest.Place, text string) (string, error) {
	c, err := place.Dial(t.Context())
	if err != nil {
		return "", err
	}
	defer c.Abort()
	go func() { _, _ = io.WriteString(c, text) }() // a failure shows in the answers
	answers, err := io.ReadAll(c)
	return string(answers), err
}

// sendAll sends the messages in a session of their own, and checks every answer.
func sendAll(t *testing.T, place sockettest.Place, messages ...string) error {
	var text, want strings.Builder
	for i, message := range messages {
		fmt.Fprintf(&text, "%d syslog %d %s\n", i+2, len(message), message)
		fmt.Fprintf(&want, "%d rsp 6 200 OK\n", i+2)
	}
	fmt.Fprintf(&text, "%d close 0\n", len(messages)+2)
	fmt.Fprintf(&want, "%d rsp 0\n", len(messages)+2)
	got, err := converse(t, place, opening+text.String())
	if got != opened+want.String()+goodbye {
		return errors.Join(err, fmt.Errorf("the answers were %.300q", got))
	}
	return nil
}

func TestInputContract(t *testing.T) {
	sockettest.Each(t, schemes, func(t *testing.T, scheme string) {
		nodetest.InputContract(t, func(t *testing.T) nodetest.Source {
			place := sockettest.NewPlace(t, scheme)
			return nodetest.Source{
				Input: place.Keys("relp"), Acknowledged: true,
				Send:    func(messages []string) error { return sendAll(t, place, messages...) },
				Garbage: func() { _, _ = converse(t, place, "\xff\x00<13>no") }, // it may be reset
			}
		}, Input)
	})
}

func TestInputAnswersWhatCameBeforeAFault(t *testing.T) {
	t.Parallel()
	const good, answered = opening + "2 syslog 4 kept\n", opened + "2 rsp 6 200 OK\n" + goodbye
	place := sockettest.NewPlace(t, "tcp")
	n := sockettest.Receive(t, place.Keys("relp")+"stall_timeout = '1s'", "{message}", Input)
	for text, want := range map[string]string{
		good + "4 syslog 6 secret\n":  answered,
		good + "3 syslog 2 secret\n":  answered,
		good + "3 open 6 secret\n":    answered,
		good + "3 syslog 90 secret\n": answered,
		"1 syslog 6 secret\n":         "",
	} {
		if got, _ := converse(t, place, text); got != want {
			t.Errorf("%q drew %q, want %q", text, got, want)
		}
	}
	sockettest.Expect(t, n, "kept", "kept", "kept", "kept")
	if faults, stalls := n.Count("in", "protocol_errors"), n.Count("in", "connections_stalled"); faults != 4 || stalls != 1 || strings.Contains(n.Log.String(), "secret") {
		t.Errorf("%d faults and %d stalls, with the log:\n%s", faults, stalls, n.Log)
	}
}

func TestInputFollowsNumbersAroundAndAnswersInTheSendersVersion(t *testing.T) {
	t.Parallel()
	place := sockettest.NewPlace(t, "tcp")
	n := sockettest.Receive(t, place.Keys("relp"), "{message}", Input)
	got, _ := converse(t, place, "999999998 open 14 relp_version=1\n999999999 syslog 1 a\n1 syslog 0\n2 syslog 2 b\n\n3 close 0\n")
	if !strings.Contains(got, "relp_version=1\n") || !strings.HasSuffix(got, "\n999999999 rsp 6 200 OK\n1 rsp 6 200 OK\n2 rsp 6 200 OK\n3 rsp 0\n"+goodbye) {
		t.Errorf("got %q", got)
	}
	sockettest.Expect(t, n, "a", "b")
}

func TestInputTagsAMessageThatIsTooLong(t *testing.T) {
	t.Parallel()
	place, most := sockettest.NewPlace(t, "tcp"), strings.Repeat("x", 1024)
	n := sockettest.Receive(t, place.Keys("relp")+"max_event_size = '1KiB'", "{message} {tags}", Input)
	testkit.Must(t, sendAll(t, place, most+"\r\n", most+"\r\n\x00more", strings.Repeat(most, 2000), "next"))
	sockettest.Expect(t, n, most+" -", most+` ["_truncated"]`, most+` ["_truncated"]`, "next -")
}

func TestLongMessagesFromManySendersAllArrive(t *testing.T) {
	t.Parallel()
	const senders = 2 * heldTotal >> 20
	place, long := sockettest.NewPlace(t, "tcp"), strings.Repeat("x", 1<<20)
	n := sockettest.Receive(t, place.Keys("relp"), "{tags}", Input)
	var all sync.WaitGroup
	for range senders {
		all.Go(func() {
			if err := sendAll(t, place, long); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	sockettest.Expect(t, n, strings.Fields(strings.Repeat("- ", senders))...)
}
