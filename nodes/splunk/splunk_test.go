package splunk

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/web"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/webtest"
)

// The contract's partial refusal allows no repeats, which HEC cannot promise.
// TestInvalidEventsAreDeadLetters takes its place.
func TestSenderContract(t *testing.T) {
	t.Parallel()
	for _, acks := range []bool{false, true} {
		t.Run(fmt.Sprint("acks ", acks), func(t *testing.T) {
			t.Parallel()
			nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
				peer := nodetest.BehindHTTP(t, (&fake{acks: acks, stored: stored}).start(t).address, keysFor)
				peer.Unordered = true
				peer.Output += "indexing_timeout = '2s'" // an acknowledgement is given once, and is gone if its answer is lost
				return peer
			}, Output)
		})
	}
}

func TestEventsAreWrappedWithTheirTimeHostAndIndex(t *testing.T) {
	t.Parallel()
	const object = `{"@timestamp":"2026-03-04T09:10:11.0123Z","host":"web\"1","app":"shop","message":"a\nb"}`
	const start = `{"time":1772615411.012300,"host":"web\"1","index":"shop","sourcetype":"_json","event":`
	for format, want := range map[string]string{"json": start + object + "}", "message": start + `"a\nb"}`} {
		f := new(fake).start(t)
		node := f.node(t, "index = '{app}'\nsource = '{missing}'\nsourcetype = '_json'\ncompression = 'gzip'\nformat = '"+format+"'")
		node.Feed("in", object)
		node.AwaitDrained("out")
		if got := f.received(); len(got) != 1 || got[0] != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestInvalidEventsAreDeadLetters(t *testing.T) {
	t.Parallel()
	for _, acks := range []bool{false, true} {
		f := (&fake{acks: acks}).start(t)
		node := f.node(t, "index = '{index|main}'")
		objects := nodetest.Numbered(0, 50)
		objects[0], objects[20], objects[21], objects[49] = `{"index":"unknown"}`, `{"m":"`+invalid+`"}`, `{"index":"unknown"}`, `{"index":"unknown"}`
		node.Feed("in", objects...)
		node.AwaitDrained("out")
		for i, object := range objects {
			if copies := f.copiesOf(i); strings.Contains(object, nodetest.Message(i)) && (copies < 1 || copies > 2) {
				t.Errorf("event %d was stored %d times", i, copies)
			}
		}
		if dead := fmt.Sprint(node.Dead("out")); len(node.Dead("out")) != 4 || strings.Count(dead, "Incorrect index") != 3 {
			t.Errorf("the dead letters are %s", dead)
		}
		if strings.Contains(node.Log.String(), "private") {
			t.Error("the log quotes an event or the token")
		}
	}
}

func TestFaultsOfTheSettingsAreOutages(t *testing.T) {
	t.Parallel()
	page := webtest.Serve(t, func(w http.ResponseWriter, _ *http.Request, _ []byte) { fmt.Fprint(w, "<html>Log in</html>") })
	keys := keysFor(new(fake).start(t).address)
	for want, keys := range map[string]string{
		"check `index`": keys + "index = 'unknown'", "check `token`": strings.Replace(keys, token, "other", 1), "check the address": keysFor(page),
	} {
		node := webtest.Sender(t, keys, Output)
		node.Feed("in", nodetest.Numbered(0, 5)...)
		webtest.AwaitTrouble(t, node, want)
		if waiting := node.Output("out").Journal.Events; waiting != 5 || len(node.Dead("out")) > 0 {
			t.Errorf("%s: %d events wait", want, waiting)
		}
	}
}

// held returns a node that has sent event 0, and polled for it in vain.
func held(t *testing.T, keys string) (*fake, *nodetest.Node) {
	t.Parallel()
	f := (&fake{acks: true, holding: true}).start(t)
	node := f.node(t, keys)
	node.Feed("in", nodetest.Numbered(0, 1)...)
	f.awaitPolls(t, 1)
	return f, node
}

func (f *fake) awaitPolls(t *testing.T, count int) {
	testkit.Eventually(t, "polls", func() (done bool) {
		f.change(func() { done = f.polls >= count })
		return done
	})
}

func TestEventsStayInTheJournalUntilIndexed(t *testing.T) {
	f, node := held(t, "ack_timeout = '1s'")
	f.awaitPolls(t, 5) // the pauses alone outlast ack_timeout
	if waiting := node.Output("out").Journal.Events; waiting != 1 {
		t.Errorf("%d events wait", waiting)
	}
	f.change(func() { f.holding = false })
	node.AwaitDrained("out")
	if copies := f.copiesOf(0); copies != 1 {
		t.Errorf("sent %d times", copies)
	}
}

func TestAnIDFromARestartedServerAcknowledgesNothingOlder(t *testing.T) {
	f, node := held(t, "")
	f.change(func() { f.channels, f.objects, f.holding = map[string]*channel{}, nil, false })
	node.Feed("in", nodetest.Numbered(1, 2)...)
	node.AwaitDrained("out")
	if f.copiesOf(0) != 1 || f.copiesOf(1) == 0 {
		t.Errorf("the restarted server has %s", f.received())
	}
}

func TestWhatIsNeverAcknowledgedIsSentAgain(t *testing.T) {
	f, node := held(t, "indexing_timeout = '200ms'")
	testkit.Eventually(t, "a second copy", func() bool { return f.copiesOf(0) > 1 })
	f.change(func() { f.holding = false })
	node.AwaitDrained("out")
	if dead := node.Dead("out"); len(dead) > 0 {
		t.Errorf("dead letters: %v", dead)
	}
}

func TestAcknowledgementCanBeSwitchedOff(t *testing.T) {
	f, node := held(t, "")
	f.change(func() { f.acks = false })
	node.AwaitDrained("out")
	if copies := f.copiesOf(0); copies != 2 {
		t.Errorf("sent %d times", copies)
	}
}

func TestABusyServerDoesNotGetEarlierEventsTwice(t *testing.T) {
	f, node := held(t, "")
	f.change(func() {
		f.gate = func(w http.ResponseWriter, r *http.Request) bool {
			busy := f.holding && strings.HasSuffix(r.URL.Path, "/event")
			if busy {
				f.holding = false
				http.Error(w, `{"text":"Server is busy","code":9}`, http.StatusServiceUnavailable)
			}
			return busy
		}
	})
	node.Feed("in", nodetest.Numbered(1, 2)...)
	node.AwaitDrained("out")
	if f.copiesOf(0) != 1 || f.copiesOf(1) != 1 {
		t.Errorf("the server has %s", f.received())
	}
}

func TestPollsCarryALoadBalancersCookie(t *testing.T) {
	t.Parallel()
	f := (&fake{acks: true, gate: func(w http.ResponseWriter, r *http.Request) bool {
		if got := r.Header.Get("Cookie"); strings.HasSuffix(r.URL.Path, "/ack") && got != "server=b; own=1" {
			t.Errorf("the cookies are %q", got)
		}
		w.Header().Set("Set-Cookie", "server=b; Path=/; HttpOnly")
		return false
	}}).start(t)
	node := f.node(t, "headers = { Cookie = 'own=1' }")
	node.Feed("in", nodetest.Numbered(0, 1)...)
	f.awaitPolls(t, 1)
}

func TestPathsKeepAPrefixAndAQuery(t *testing.T) {
	for address, want := range map[string]string{
		"/": "/services/collector/%s", "/services/collector/event/1.0?a=b": "/services/collector/%s?a=b", "/hec/": "/hec/services/collector/%s",
	} {
		if events, acks := paths(address); events != fmt.Sprintf(want, "event") || acks != fmt.Sprintf(want, "ack") {
			t.Errorf("%s gives %s and %s", address, events, acks)
		}
	}
}

// FuzzAnswer checks that no answer can have events skipped, or cut up for ever.
func FuzzAnswer(f *testing.F) {
	f.Add(`{"code":6,"invalid-event-number":3}`, uint8(5))
	f.Add(`{"code":7}`, uint8(0))
	f.Add(`{"code":6,"invalid-event-number":9223372036854775807}`, uint8(0))
	f.Add(`{"acks":{"0":true},"ackID":"2"}`, uint8(1))
	f.Fuzz(func(t *testing.T, body string, size uint8) {
		a := readAnswer(&web.Reply{Status: http.StatusBadRequest, Body: []byte(body)})
		if a.err() == nil {
			t.Fatal("a 400 was taken for success")
		}
		whole, next := span{3, 5 + int(size)}, 3
		for _, part := range whole.around(a.Invalid) {
			if part.from != next || part.to <= part.from || part == whole {
				t.Fatalf("%v has the part %v", whole, part)
			}
			next = part.to
		}
		if next != whole.to {
			t.Fatalf("the parts of %v end at %d", whole, next)
		}
	})
}
