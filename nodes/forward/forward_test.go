package forward_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/file"
	"github.com/skidway/skidway/nodes/forward"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/webtest"
)

func keys(address string) string { return fmt.Sprintf("type = 'forward'\naddress = %q\n", address) }

// exchange sends a whole stream over h2c, and returns the answers.
func exchange(address string, stream []byte, header ...string) ([]byte, error) {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	request, err := http.NewRequest(http.MethodPost, "http://"+address, bytes.NewReader(stream))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/vnd.skidway.forward.v1")
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

func framed(records ...[]byte) (stream []byte) {
	for _, record := range records {
		stream = append(binary.BigEndian.AppendUint32(stream, uint32(len(record))), record...)
	}
	return stream
}

// A sink is an intake that hands over each record and settles it at once.
type sink struct {
	component.Intake
	take func(record []byte) error
}

func (s sink) SubmitRecord(_ context.Context, record []byte, receipt component.Receipt) error {
	err := s.take(record)
	if err == nil {
		receipt(nil)
	}
	return err
}

// serve runs the input with no node behind it.
func serve(t testing.TB, take func(record []byte) error) string {
	address, options := testkit.FreeAddress(t), forward.Input.Options()
	table, err := option.ParseTOML("test", fmt.Appendf(nil, "address = %q", address))
	testkit.Must(t, err)
	testkit.Must(t, option.Decode(table, options))
	in, err := forward.Input.New(options, component.InputEnv{Report: observe.Discard()})
	testkit.Must(t, err)
	testkit.Must(t, in.Open())
	ctx, ended := t.Context(), make(chan error)
	go func() { ended <- in.Run(ctx, sink{take: take}) }()
	t.Cleanup(func() { testkit.Must(t, <-ended) })
	return address
}

func TestInputContract(t *testing.T) {
	t.Parallel()
	nodetest.InputContract(t, func(t *testing.T) nodetest.Source {
		address := testkit.FreeAddress(t)
		return nodetest.Source{
			Input: keys(address) + "busy_timeout = '1h'", Acknowledged: true,
			Send: func(messages []string) error {
				b := event.NewBatch()
				for _, m := range messages {
					b.Add(event.NewID()).Set(event.Message, b.PutString(m))
				}
				answers, err := exchange(address, framed(b.Encode()))
				if err == nil && string(answers) != "\x00" {
					err = fmt.Errorf("got %q", answers)
				}
				return err
			},
			Garbage: func() {
				webtest.Want(t, 505, "http://"+address, "{}")
				for stream, want := range map[string]string{
					string(framed([]byte("junk"), nil, event.NewBatch().Encode())): "\x01\x01\x00", "\xff\xff\xff\xff": "\x02", "\x00\x00\x00\x09cut": "",
				} {
					if got, err := exchange(address, []byte(stream)); string(got) != want {
						t.Errorf("%q: got %q, %v", stream, got, err)
					}
				}
			},
		}
	}, forward.Input)
}

func TestSenderContract(t *testing.T) {
	t.Parallel()
	nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
		return nodetest.Behind(t, serve(t, func(record []byte) error {
			b, err := event.Decode(record)
			if err == nil {
				for _, text := range testkit.JSON(b) {
					stored(text)
				}
			}
			return err
		}), keys)
	}, forward.Output)
}

func TestIDsTypesAndOrderSurviveTLS(t *testing.T) {
	both := keys("https://"+testkit.FreeAddress(t)) + testkit.NewCerts(t).TOML()
	far := webtest.Receiver(t, both+"\ntoken = 'sesame'", forward.Input)
	wrong := webtest.Sender(t, both+"\ntoken = 'barley'", forward.Output)
	wrong.Feed("in", "{}")
	webtest.AwaitTrouble(t, wrong, "401")

	near := webtest.Sender(t, both+"\ntoken = 'sesame'", forward.Output)
	var long strings.Builder // more than one window, even compressed
	for range 40000 {
		long.WriteString(event.NewID().String())
	}
	events := []string{`{"z":18446744073709551615,"s":"1","x":1.50,"o":{"a":[null,true]}}`, `{"m":"` + long.String() + `"}`, "{}"}
	ids := near.Feed("in", events...)
	if got := far.Await("out", 3); !slices.Equal(got, events) || !slices.Equal(far.Capture("out").IDs(), ids) {
		t.Errorf("got %.80q with ids %v", got, far.Capture("out").IDs())
	}
}

func TestManyBatchesAreOnTheirWayAndNoneIsDeliveredBeforeTheFarSync(t *testing.T) {
	address := testkit.FreeAddress(t)
	far, near := webtest.Receiver(t, keys(address), forward.Input), webtest.Sender(t, keys(address)+"batch_size = 1", forward.Output)
	near.Feed("in", nodetest.Numbered(0, 1)...)
	near.AwaitDrained("out")
	far.Disk.Freeze()
	sent := func() int64 { return near.Output("out").Destinations[0].Bytes }
	for i := 1; i < 6; i++ {
		before := sent()
		near.Feed("in", nodetest.Numbered(i, i+1)...)
		testkit.Eventually(t, "a batch to leave with the last unanswered", func() bool { return sent() > before })
	}
	if waiting := near.Output("out").Journal.Events; waiting != 5 {
		t.Errorf("%d events wait", waiting)
	}
	far.Disk.Thaw()
	if got := far.Await("out", 6); !slices.Equal(got, nodetest.Numbered(0, 6)) {
		t.Error(got)
	}
}

func TestACleanRestartOfTheReceiverRepeatsNothing(t *testing.T) {
	address := testkit.FreeAddress(t)
	far, near := webtest.Receiver(t, keys(address), forward.Input), webtest.Sender(t, keys(address)+"batch_size = 5", forward.Output)
	for i := range 3 {
		near.Feed("in", nodetest.Numbered(2000*i, 2000*i+2000)...)
		far.Await("out", 2000*i+1)
		far.Restart()
	}
	near.AwaitDrained("out")
	far.AwaitDrained("out")
	if !slices.Equal(far.Capture("out").Payloads(), nodetest.Numbered(0, 6000)) {
		t.Errorf("%d events arrived, or out of order", far.Capture("out").Len())
	}
}

func TestRefusals(t *testing.T) {
	send := func(address string) *nodetest.Node {
		n := webtest.Sender(t, keys(address), forward.Output)
		n.Feed("in", "{}")
		return n
	}
	webtest.AwaitTrouble(t, send(serve(t, func([]byte) error { return event.ErrVersion })), "upgrade it")
	webtest.AwaitTrouble(t, send(webtest.Discard(t)), "forward input")
	n := send(serve(t, func([]byte) error { return event.ErrTooLarge }))
	n.AwaitDrained("out")
	if len(n.Dead("out")) != 1 {
		t.Error(n.Dead("out"))
	}
}

func TestReadyTopology(t *testing.T) {
	t.Setenv("CENTRAL", testkit.FreeAddress(t))
	t.Setenv("LOGS", testkit.WriteFile(t, filepath.Join(t.TempDir(), "a.log"), "hello\n"))
	n := nodetest.Start(t, webtest.Topology(t, "forward"), forward.Input, forward.Output, file.Input, file.Output)
	testkit.Eventually(t, "the line in the archive", func() bool {
		paths, _ := filepath.Glob(filepath.Join(n.Dir, "archive", "*.jsonl"))
		text, _ := os.ReadFile(strings.Join(paths, ""))
		return bytes.Contains(text, []byte(`"message":"hello"`))
	})
}

func FuzzStream(f *testing.F) {
	address := serve(f, func(record []byte) error {
		_, err := event.Peek(record)
		return err
	})
	f.Add(framed(testkit.Batch(f, `{"a":1}`).Encode(), []byte("junk")))
	f.Fuzz(func(t *testing.T, stream []byte) {
		if answers, err := exchange(address, stream); err != nil || len(answers) > len(stream)/4 {
			t.Errorf("got %q, %v", answers, err)
		}
	})
}

func BenchmarkOutput(b *testing.B) {
	webtest.Benchmark(b, webtest.Sender(b, keys(serve(b, func([]byte) error { return nil })), forward.Output))
}
