package nodes_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/store"
)

const badEvent = `{"message":"bad"}`

var errServer = errors.New("the server answered 500")

// judge has destination "a" fail the sends for which verdict gives an error, and
// store the others. Calls of verdict do not overlap. It returns the count of sends.
func (s *script) judge(verdict func(payloads []string) error) *atomic.Int64 {
	var mu sync.Mutex
	sends := new(atomic.Int64)
	s.setAnswer("a", func(d component.Delivery) {
		mu.Lock()
		defer mu.Unlock()
		sends.Add(1)
		payloads := strings.Split(strings.TrimSuffix(string(d.Lines()), "\n"), "\n")
		err := verdict(payloads)
		for i := 0; i < len(payloads) && err == nil; i++ {
			s.tally.Add(payloads[i])
		}
		d.Done(err)
	})
	return sends
}

func failBad(payloads []string) error {
	if slices.ContainsFunc(payloads, func(p string) bool { return strings.Contains(p, "bad") }) {
		return errServer
	}
	return nil
}

func (s *script) startQuickly(t *testing.T, keys string, extras ...any) *nodetest.Node {
	topology := strings.Replace(scriptedTopology("address = 'a:1'\n"+keys), `"20ms"`, `"1ms"`, 1)
	return nodetest.Start(t, topology, append(extras, s.outputType())...)
}

func wantDead(t *testing.T, n *nodetest.Node, count int) {
	t.Helper()
	dead := n.Dead("out")
	if len(dead) != count || slices.ContainsFunc(dead, func(l nodetest.Letter) bool { return !strings.Contains(l.JSON, "bad") }) {
		t.Errorf("want %d bad events as dead letters, got %d: %.500v", count, len(dead), dead)
	}
}

func awaitSends(t *testing.T, sends *atomic.Int64, more int64) {
	t.Helper()
	enough := sends.Load() + more
	testkit.Eventually(t, "more tries", func() bool { return sends.Load() >= enough })
}

func TestBadEventsAnywhereBecomeDeadLettersAndTheRestKeepTheirOrder(t *testing.T) {
	for _, places := range [][]int{{0}, {1}, {500}, {999}, {1000}, {3, 400, 900}, {0, 1, 2, 3}, {50, 51, 52, 53, 54, 55, 56, 57}} {
		s := new(script)
		s.judge(failBad)
		n, events := s.startQuickly(t, ""), nodetest.Numbered(0, 1000)
		for _, place := range places {
			events = slices.Insert(events, place, badEvent)
		}
		n.Feed("in", events...)
		n.AwaitDrained("out")
		s.tally.Await(t, 1000)
		s.tally.WantNoRepeats(t)
		s.tally.WantOrder(t)
		wantDead(t, n, len(places))
		testkit.Eventually(t, "all to be well", func() bool { return len(n.Output("out").Troubles) == 0 })
	}
}

func TestARunOfBadEventsIsPassed(t *testing.T) {
	t.Parallel()
	for _, keys := range []string{"", "send_buffer = 25", "batch_size = 1"} {
		s := new(script)
		s.judge(failBad)
		n := s.startQuickly(t, keys)
		n.Feed("in", slices.Repeat([]string{badEvent}, 20)...)
		n.Feed("in", nodetest.Numbered(0, 200)...)
		n.AwaitDrained("out")
		s.tally.Await(t, 200)
		wantDead(t, n, 20)
	}
}

func TestABadEventDoesNotFillTheSmallestWindow(t *testing.T) {
	s := new(script)
	s.judge(failBad)
	n := s.startQuickly(t, "send_buffer = 1")
	n.Feed("in", badEvent)
	n.Feed("in", nodetest.Numbered(0, 5)...)
	n.AwaitDrained("out")
	wantDead(t, n, 1)
}

func TestFailuresThatHaveNothingToDoWithEventsMakeNoDeadLetters(t *testing.T) {
	patterns := map[string]func(send int, r *rand.Rand) bool{
		"half at random":   func(_ int, r *rand.Rand) bool { return r.IntN(2) == 0 },
		"most at random":   func(_ int, r *rand.Rand) bool { return r.IntN(5) > 0 },
		"every second":     func(send int, _ *rand.Rand) bool { return send%2 == 0 },
		"five, then five":  func(send int, _ *rand.Rand) bool { return send%10 < 5 },
		"all but each 7th": func(send int, _ *rand.Rand) bool { return send%7 < 6 },
	}
	for name, fails := range patterns {
		for _, err := range []error{errServer, component.Failure{Err: errServer, Kind: component.Rejected}, component.Failure{Err: errServer, Kind: component.TimedOut}} {
			for _, unordered := range []bool{false, true} {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					s, r, send := &script{traits: component.Traits{Unordered: unordered}}, rand.New(rand.NewPCG(1, 2)), 0
					s.judge(func([]string) error {
						send++
						if fails(send, r) {
							return err
						}
						return nil
					})
					n := s.startQuickly(t, "batch_size = 10")
					n.Feed("in", nodetest.Numbered(0, 200)...)
					n.AwaitDrained("out")
					wantDead(t, n, 0)
					s.tally.WantNoRepeats(t)
				})
			}
		}
	}
}

func TestAFlakyDestinationKeepsItsLargeSends(t *testing.T) {
	s, r := new(script), rand.New(rand.NewPCG(3, 4))
	sends := s.judge(func([]string) error { return []error{nil, errServer}[r.IntN(2)] })
	n := s.startQuickly(t, "batch_size = 100")
	n.Feed("in", nodetest.Numbered(0, 20000)...)
	n.AwaitDrained("out")
	if sends.Load() > 1000 { // 400 is the least
		t.Errorf("200 batches took %d sends", sends.Load())
	}
}

func TestABadEventIsFoundAtAFlakyDestination(t *testing.T) {
	s, r := new(script), rand.New(rand.NewPCG(5, 6))
	s.judge(func(payloads []string) error { return []error{failBad(payloads), errServer}[r.IntN(2)] })
	n := s.startQuickly(t, "")
	n.Feed("in", slices.Insert(nodetest.Numbered(0, 500), 250, badEvent)...)
	n.AwaitDrained("out")
	wantDead(t, n, 1)
}

func TestAnOutageKeepsTheOrderAndTheSizeOfSends(t *testing.T) {
	s, outage := new(script), 200
	sends := s.judge(func(payloads []string) error {
		// It ends during a pause, which is followed by the oldest event.
		outage--
		if outage > 0 || s.tally.Distinct() == 0 && !strings.Contains(payloads[0], nodetest.Message(0)) {
			return errServer
		}
		return nil
	})
	n := s.startQuickly(t, "")
	n.Feed("in", nodetest.Numbered(0, 5000)...)
	n.AwaitDrained("out")
	s.tally.WantOrder(t)
	wantDead(t, n, 0)
	if sends.Load() > 210 {
		t.Errorf("the recovery took %d sends", sends.Load()-200)
	}
}

func TestAnOutageThatEndsWithAProbeLetsNoOtherEventPass(t *testing.T) {
	s, isOver := new(script), false
	s.judge(func(payloads []string) error {
		isOver = isOver || !strings.Contains(payloads[0], nodetest.Message(0))
		if isOver {
			return nil
		}
		time.Sleep(10 * time.Millisecond) // longer than the probe will take
		return errServer
	})
	n := s.startQuickly(t, "")
	n.Feed("in", nodetest.Numbered(0, 5000)...)
	n.AwaitDrained("out")
	s.tally.Await(t, 5000)
	s.tally.WantOrderAfter(t, 1)
}

func TestABadEventIsBlamedThoughItFailedAsAProbeAfterTheLastSuccess(t *testing.T) {
	s := &script{traits: component.Traits{Unordered: true}}
	held, probed, delivered := make(chan struct{}), make(chan struct{}), make(chan struct{})
	startProbe := sync.OnceFunc(func() { close(probed) })
	var unluckyTries atomic.Int64
	s.setAnswer("a", func(d component.Delivery) {
		switch text := string(d.Lines()); {
		case strings.Contains(text, "held"): // its success lets the blocker pass the probe
			close(held)
			<-probed
			d.Done(nil)
		case d.Len() > 1:
			d.Done(errServer)
		case strings.Contains(text, "bad"):
			startProbe()
			<-delivered
			d.Done(errServer)
		case unluckyTries.Add(1) <= 2:
			d.Done(errServer)
		default:
			d.Done(nil)
			close(delivered)
		}
	})
	n := s.startQuickly(t, "senders = 2")
	n.Feed("in", `{"message":"held"}`)
	<-held
	n.Feed("in", `{"message":"unlucky"}`, badEvent)
	n.AwaitDrained("out")
	wantDead(t, n, 1)
}

func TestAGoodSuspectDoesNotWaitBehindABadOneWhenNothingElseComes(t *testing.T) {
	s := new(script)
	var badTries int
	sends := s.judge(func(payloads []string) error {
		text := strings.Join(payloads, "")
		if strings.Contains(text, "bad") {
			badTries++
		}
		switch {
		case strings.Contains(text, "unlucky") && badTries == 0:
			return component.Failure{Err: errServer, Kind: component.Unavailable} // which never counts against it
		case strings.Contains(text, "unlucky") && badTries < 3:
			return errServer
		}
		return failBad(payloads)
	})
	n := s.startQuickly(t, "")
	n.Feed("in", `{"message":"unlucky"}`)
	awaitSends(t, sends, 3)
	n.Feed("in", nodetest.Numbered(0, 1)...)
	s.tally.Await(t, 1)
	n.Feed("in", badEvent)
	n.AwaitDrained("out")
	wantDead(t, n, 1)
}

func TestVerdictsAreCappedAndTheRestIsReportedAsAFault(t *testing.T) {
	s := new(script)
	s.judge(failBad)
	n := s.startQuickly(t, "")
	var events []string
	for i := range 100 {
		events = append(append(events, badEvent), nodetest.Numbered(3*i, 3*i+3)...)
	}
	started := time.Now()
	n.Feed("in", events...)
	s.tally.Await(t, 300)
	testkit.Eventually(t, "the fault", func() bool { return strings.Contains(fmt.Sprint(n.Output("out").Troubles), "more than 60 a minute") })
	if dead, minutes := len(n.Dead("out")), 1+int(time.Since(started)/time.Minute); dead > 60*minutes {
		t.Errorf("%d dead letters", dead)
	}
	s.judge(func([]string) error { return nil })
	n.Restart()
	n.AwaitDrained("out")
	s.tally.WantNoRepeats(t)
}

// indexed partitions events by their field `index`.
type indexed struct{ *script }

func (indexed) Partition(dst []byte, e event.Event) []byte {
	return append(dst, e.Text(event.NameOf("index"))...)
}

func TestAForbiddenIndexMakesNoDeadLettersAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	for _, unordered := range []bool{false, true} {
		s := &script{traits: component.Traits{Unordered: unordered}}
		var allowed atomic.Bool
		sends := s.judge(func(payloads []string) error {
			if !allowed.Load() && strings.Contains(strings.Join(payloads, ""), "forbidden") {
				return errServer
			}
			return nil
		})
		kind := component.DeclareOutput(component.OutputType{Name: "scripted", Formats: format.Text, Schemes: []string{"tcp"}},
			func(*struct{}, component.OutputEnv) (component.Sender, error) { return indexed{s}, nil })
		n := s.startQuickly(t, "", kind)
		for i := range 10 {
			n.Feed("in", slices.Insert(nodetest.Numbered(20*i, 20*i+20), 7, `{"index":"forbidden"}`)...)
		}
		s.tally.Await(t, 200)
		awaitSends(t, sends, 500)
		wantDead(t, n, 0)
		if out := n.Output("out"); len(out.Troubles) == 0 {
			t.Errorf("no fault is shown: %+v", out)
		}
		allowed.Store(true)
		n.AwaitDrained("out")
		wantDead(t, n, 0)
		testkit.Eventually(t, "all to be well", func() bool { return len(n.Output("out").Troubles) == 0 })
	}
}

func TestAnEventThatBringsItsDestinationDownIsFound(t *testing.T) {
	s := new(script)
	s.judge(func(payloads []string) error {
		err := failBad(payloads)
		if err != nil {
			s.setDown("a", true)
			time.AfterFunc(10*time.Millisecond, func() { s.setDown("a", false) })
		}
		return err
	})
	n := s.startQuickly(t, "")
	n.Feed("in", slices.Insert(nodetest.Numbered(0, 100), 0, badEvent)...)
	n.AwaitDrained("out")
	wantDead(t, n, 1)
}

func TestSendsShrinkWhenTheyTimeOutAndGrowAgain(t *testing.T) {
	s := new(script)
	var slow atomic.Bool
	slow.Store(true)
	s.setAnswer("a", func(d component.Delivery) {
		if !slow.Load() || d.Len() <= 20 {
			d.Done(nil)
		}
	})
	n := s.startQuickly(t, "ack_timeout = '50ms'")
	n.Feed("in", nodetest.Numbered(0, 200)...)
	n.AwaitDrained("out")
	slow.Store(false)
	testkit.Eventually(t, "a whole batch in one send", func() bool {
		n.Feed("in", nodetest.Numbered(0, 1000)...)
		n.AwaitDrained("out")
		sizes := s.at("a").sizes
		return sizes[len(sizes)-1] == 1000
	})
	wantDead(t, n, 0)
}

func TestADestinationSlowerThanTheTimeoutForAnySendMakesProgress(t *testing.T) {
	t.Parallel()
	s := new(script)
	s.setAnswer("a", func(d component.Delivery) { time.AfterFunc(250*time.Millisecond, func() { d.Done(nil) }) })
	n := s.startQuickly(t, "ack_timeout = '10ms'")
	n.Feed("in", nodetest.Numbered(0, 100)...)
	n.AwaitDrained("out")
	wantDead(t, n, 0)
}

func TestAnOutputsRedactRuleCoversItsDeadLettersAndTaps(t *testing.T) {
	const secret = "hunter2secret"
	s := new(script)
	var mended atomic.Bool
	s.setAnswer("a", func(d component.Delivery) {
		if !mended.Load() {
			d.Refuse(0, "no")
		}
		d.Done(nil)
	})
	n := s.startQuickly(t, `pipeline = "scrub"
		[[pipelines.scrub.rules]]
		type = "redact"
		fields = "password"
		action = "hash"
		key = "0123456789abcdef0123456789abcdef"`)
	taps := map[string]*testkit.Buffer{"in": {}, "main": {}}
	for name, seen := range taps {
		go n.Tap(t.Context(), store.Selection{Name: name}, func(b *event.Batch, _ int64) error { //nolint:errcheck // it ends with the test
			_, err := fmt.Fprint(seen, testkit.JSON(b))
			return err
		})
	}
	testkit.Eventually(t, "both taps", func() bool {
		n.Feed("in", `{"password":"`+secret+`"}`)
		n.AwaitDrained("out")
		return taps["in"].String() != "" && taps["main"].String() != ""
	})
	if shown := fmt.Sprint(n.Dead("out"), taps["in"], taps["main"]); strings.Contains(shown, secret) {
		t.Errorf("the secret shows in %s", shown)
	}

	first := s.at("a").got[0]
	mended.Store(true)
	_, err := n.Replay(t.Context(), store.Selection{Dead: true}, nil)
	testkit.Must(t, err)
	n.AwaitDrained("out")
	if got := s.at("a").got; got[len(got)-1] != first {
		t.Errorf("sent as %s, and replayed as %s", first, got[len(got)-1])
	}
}
