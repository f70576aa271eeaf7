package nodetest

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

// A Source is something that sends to an input, set up by a test.
type Source struct {
	// Input is the keys of an input that reads it, `type` included.
	Input string
	// Send sends an event with each text as its message, in order, connecting if
	// need be and retrying what the input turns away. It may be called from
	// another goroutine than the test's.
	Send func(messages []string) error
	// Acknowledged says that Send returns only when the input has acknowledged.
	Acknowledged bool
	// Garbage, if not nil, sends something that the protocol does not allow.
	Garbage func()
	// Stored says that the source keeps what is not read yet, as a file does, so
	// that Send never waits. Lossy says that it discards that, as UDP does.
	Stored, Lossy bool
	// Once says that the source does not outlive the node, as stdin does not.
	Once bool
	// Extras are passed to Start.
	Extras []any
}

// InputContract tests what every input owes the node. setUp prepares a new
// source. The extras are as for Start.
func InputContract(t *testing.T, setUp func(t *testing.T) Source, extras ...any) {
	for name, test := range map[string]func(*inputTest){
		"acknowledges only after the journal": (*inputTest).acknowledgesAfterSync, "stops reading under pressure": (*inputTest).pressure,
		"stops cleanly": (*inputTest).stopsCleanly, "survives bad input": (*inputTest).badInput,
	} {
		t.Run(name, func(t *testing.T) {
			in := &inputTest{T: t, Source: setUp(t), random: rand.NewChaCha8([32]byte{})}
			t.Parallel()
			in.node = Start(t, `drain_timeout = "60s"
				outputs.out.type = "capture"
				routes.main.path = "in => out"
				[inputs.in]
				`+in.Input, append(in.Extras, extras...)...)
			testkit.Must(t, in.Send(in.next(10, 0)))
			in.wantAll()
			test(in)
		})
	}
}

type inputTest struct {
	*testing.T
	Source
	node   *Node
	sent   int
	random *rand.ChaCha8
}

func (in *inputTest) next(count, padding int) (messages []string) {
	noise := make([]byte, padding/2) // text that compresses would take no room in the journal
	for range count {
		_, _ = in.random.Read(noise)
		messages = append(messages, fmt.Sprintf("%s.%x", Message(in.sent), noise))
		in.sent++
	}
	return messages
}

// wantAll checks that every event sent has arrived once, in order, with its own id.
func (in *inputTest) wantAll() {
	in.Helper()
	var tally Tally
	out, read := in.node.Capture("out"), 0
	testkit.Eventually(in, "every event", func() bool {
		for _, payload := range out.Payloads()[read:] {
			tally.Add(payload)
			read++
		}
		return tally.Distinct() >= in.sent
	})
	tally.WantNoRepeats(in)
	tally.WantOrder(in)
	ids := map[any]bool{}
	for _, id := range out.IDs()[:read] {
		ids[id] = true
	}
	if len(ids) != read {
		in.Errorf("%d events have %d ids", read, len(ids))
	}
}

// whileFrozen sends with the disk frozen, and reports whether Send returned
// before it thawed.
func (in *inputTest) whileFrozen(send func() error) (early bool) {
	in.node.AwaitDrained("out")
	in.node.Disk.Freeze()
	done := make(chan error, 1)
	go func() { done <- send() }()
	testkit.Eventually(in, "the journal to try an fsync", in.node.Disk.Syncing)
	time.Sleep(300 * time.Millisecond) // a slow machine can hide a fault here, but not invent one
	early = len(done) > 0
	in.node.Disk.Thaw()
	testkit.Eventually(in, "the source to finish", func() bool { return len(done) > 0 })
	testkit.Must(in, <-done)
	in.wantAll()
	return early
}

func (in *inputTest) acknowledgesAfterSync() {
	messages := in.next(20, 0)
	if in.whileFrozen(func() error { return in.Send(messages) }) && in.Acknowledged {
		in.Error("events were acknowledged before the journal had synced them")
	}
}

func (in *inputTest) pressure() {
	if in.Lossy {
		in.Skip("this source cannot be held back")
	}
	// More than the node, and the kernel's buffers, can hold.
	var rounds [][]string
	for range 48 {
		rounds = append(rounds, in.next(128, 8000))
	}
	early := in.whileFrozen(func() error {
		for _, messages := range rounds {
			if err := in.Send(messages); err != nil {
				return err
			}
		}
		return nil
	})
	if early && !in.Stored {
		in.Error("the input went on reading while the journal took nothing")
	}
}

func (in *inputTest) stopsCleanly() {
	testkit.Must(in, in.Send(in.next(50, 0)))
	if !in.Acknowledged {
		in.wantAll()
	}
	in.node.Stop()
	if !in.Once {
		testkit.Must(in, in.node.Start())
		testkit.Must(in, in.Send(in.next(50, 0)))
	}
	in.wantAll()
}

func (in *inputTest) badInput() {
	if in.Garbage == nil {
		in.Skip("any bytes are valid here")
	}
	in.Garbage()
	testkit.Must(in, in.Send(in.next(10, 0)))
	in.wantAll()
}
