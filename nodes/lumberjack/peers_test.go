package lumberjack_test

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	client "github.com/elastic/go-lumber/client/v2"
	lumberlog "github.com/elastic/go-lumber/log"
	"github.com/elastic/go-lumber/server"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/nodes/lumberjack"
	"github.com/skidway/skidway/nodes/nodetest"
)

func init() { lumberlog.Logger = log.New(io.Discard, "", 0) }

func keys(address string, more ...string) string {
	return fmt.Sprintf("type = \"lumberjack\"\naddress = %q\n%s", address, strings.Join(more, "\n"))
}

func startInput(t *testing.T, input string) *nodetest.Node {
	return nodetest.Start(t, "outputs.out.type = \"capture\"\nroutes.r.path = \"in => out\"\n[inputs.in]\n"+input, lumberjack.Input)
}

func startOutput(t *testing.T, output string) *nodetest.Node {
	return nodetest.Start(t, "inputs.in.type = \"feed\"\nroutes.r.path = \"in => out\"\n[outputs.out]\n"+output, lumberjack.Output)
}

func beats(messages ...string) (events []any) {
	for _, message := range messages {
		events = append(events, map[string]any{"message": message, "@metadata": map[string]any{"beat": "filebeat"}})
	}
	return events
}

// serve runs go-lumber's server, which gives each event to stored as JSON.
func serve(t *testing.T, stored func(string), options ...server.Option) (address string) {
	address = testkit.FreeAddress(t)
	s, err := server.ListenAndServe(address, append([]server.Option{server.V1(true), server.V2(true)}, options...)...)
	testkit.Must(t, err)
	t.Cleanup(func() { s.Close() })
	go func() {
		for batch := range s.ReceiveChan() {
			for _, e := range batch.Events {
				text, _ := json.Marshal(e)
				stored(string(text))
			}
			batch.ACK()
		}
	}()
	return address
}

func TestInputContract(t *testing.T) {
	t.Parallel()
	for _, level := range []int{0, 3} {
		t.Run(fmt.Sprint("zlib level ", level), func(t *testing.T) {
			nodetest.InputContract(t, func(t *testing.T) nodetest.Source {
				address := testkit.FreeAddress(t)
				return nodetest.Source{
					Input: keys(address), Acknowledged: true,
					Send: func(messages []string) error {
						c, err := client.SyncDial(address, client.CompressionLevel(level), client.Timeout(testkit.Patience))
						if err == nil {
							defer c.Close()
							_, err = c.Send(beats(messages...))
						}
						return err
					},
					Garbage: func() {
						conn, err := net.Dial("tcp", address)
						testkit.Must(t, err)
						defer conn.Close()
						fmt.Fprint(conn, "2W\x00\x00\x00\x012C\x00\x00\x00\x07garbage")
						_, _ = io.Copy(io.Discard, conn)
					},
				}
			}, lumberjack.Input)
		})
	}
}

func TestSenderContract(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"version = 2", "version = 1"} {
		t.Run(settings, func(t *testing.T) {
			t.Parallel()
			nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
				return nodetest.Behind(t, serve(t, stored), func(address string) string { return keys(address, settings) })
			}, lumberjack.Output)
		})
	}
}

func TestGoLumberServerReadsEveryForm(t *testing.T) {
	const sent = `{"message":"a \"b\"","n":1.5,"o":{"k":true}}`
	for settings, want := range map[string][]string{
		`compression = "frame"`: {sent, `{}`},
		`compression = "none"`:  {sent, `{}`},
		"version = 1":           {`{"message":"a \"b\"","n":"1.5","o":"{\"k\":true}"}`, `{"message":""}`},
		`format = "message"`:    {`{"message":"a \"b\""}`, `{"message":"{}"}`},
		"version = 1\ncompression = \"none\"\nformat = \"template\"\ntemplate = \"n={n}\"": {`{"message":"n=1.5"}`, `{"message":"n=-"}`},
	} {
		var got testkit.Buffer
		n := startOutput(t, keys(serve(t, func(e string) { fmt.Fprintln(&got, e) }), settings))
		n.Feed("in", sent, `{}`)
		n.AwaitDrained("out")
		if !slices.Equal(got.Lines(), want) {
			t.Errorf("%s: got %q", settings, got.Lines())
		}
	}
}

func TestPipelinedWindowsArriveInOrder(t *testing.T) {
	address := testkit.FreeAddress(t)
	n := startInput(t, keys(address, `parser = "logfmt"`))
	c, err := client.AsyncDial(address, 4, client.CompressionLevel(3), client.Timeout(testkit.Patience))
	testkit.Must(t, err)
	defer c.Close()
	var answers sync.WaitGroup
	const windows, size = 6, 2048
	for w := range windows {
		var messages []string
		for i := range size {
			messages = append(messages, "n="+nodetest.Message(w*size+i)+" pad="+strings.Repeat("x", 200))
		}
		answers.Add(1)
		testkit.Must(t, c.Send(func(acked uint32, err error) {
			defer answers.Done()
			if acked != size || err != nil {
				t.Errorf("window %d: %d acknowledged, %v", w, acked, err)
			}
		}, beats(messages...)))
	}
	answers.Wait()
	for i, got := range n.Await("out", windows*size) {
		if !strings.HasPrefix(got, `{"n":"`+nodetest.Message(i)) {
			t.Fatalf("event %d is %s", i, got)
		}
	}
}

func TestGoLumberClientOutwaitsItsTimeout(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	address := testkit.FreeAddress(t)
	n := startInput(t, keys(address, `keep_alive_interval = "20ms"`))
	c, err := client.SyncDial(address, client.Timeout(timeout))
	testkit.Must(t, err)
	defer c.Close()
	n.Disk.Freeze()
	thawed := make(chan struct{})
	time.AfterFunc(timeout+timeout/4, func() {
		close(thawed)
		n.Disk.Thaw()
	})
	_, err = c.Send(beats("a", "b"))
	testkit.Must(t, err)
	select {
	case <-thawed:
	default:
		t.Error("the window was acknowledged before it was synced")
	}
	n.Await("out", 2)
}

func TestMutualTLSWithGoLumber(t *testing.T) {
	certs := testkit.NewCerts(t)
	address, err := transport.ParseAddress("tls://" + testkit.FreeAddress(t))
	testkit.Must(t, err)
	files := &transport.TLS{CA: option.Path(certs.CA), Cert: option.Path(certs.Cert), Key: option.Path(certs.Key)}
	endpoints, err := transport.Endpoints("address", []transport.Address{address}, files, transport.Dialing, "tls")
	testkit.Must(t, err)
	config, err := endpoints[0].ClientTLS()
	testkit.Must(t, err)

	in := startInput(t, keys(address.String(), certs.TOML()))
	c, err := client.SyncDialWith(func(network, target string) (net.Conn, error) { return tls.Dial(network, target, config) }, address.Target())
	testkit.Must(t, err)
	defer c.Close()
	_, err = c.Send(beats(strings.Repeat("x", 100000)))
	testkit.Must(t, err)
	in.Await("out", 1)

	var tally nodetest.Tally
	startOutput(t, keys("tls://"+serve(t, tally.Add, server.TLS(config)), certs.TOML())).Feed("in", nodetest.Numbered(0, 10)...)
	tally.Await(t, 10)
}

func TestSkidwayPeers(t *testing.T) {
	for _, c := range []struct{ input, output string }{
		{"", ""},
		{"", "version = 1"},
		{`compression = "socket"`, `compression = "socket"`},
		{`compression = "socket"`, "version = 1\ncompression = \"socket\""},
	} {
		address := testkit.FreeAddress(t)
		in := startInput(t, keys(address, c.input))
		out := startOutput(t, keys(address, c.output, `keep_alive_interval = "2ms"`))
		sent := nodetest.Numbered(0, 6000)
		for part := range slices.Chunk(sent, 2999) { // the last is two events, which no buffer may keep
			out.Feed("in", part...)
			out.AwaitDrained("out")
			in.Restart()
		}
		got := in.Await("out", len(sent))
		if !slices.EqualFunc(got, sent, func(got, sent string) bool { return strings.HasPrefix(got, sent[:len(sent)-1]) }) {
			t.Errorf("%v: got %d events, the first %s", c, len(got), got[0])
		}
	}
}
