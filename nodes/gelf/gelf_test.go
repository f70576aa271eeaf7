package gelf_test

import (
	"bufio"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/gelf"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/webtest"
)

func keys(address string) string { return fmt.Sprintf("type = \"gelf\"\naddress = %q\n", address) }

func startInput(t *testing.T, input string) *nodetest.Node {
	return nodetest.Start(t, "outputs.out.type = \"capture\"\nroutes.r.path = \"in => out\"\n[inputs.in]\n"+input, gelf.Input)
}

// noise returns text that compresses only to half.
func noise(size int) string {
	raw := make([]byte, size/2)
	_, _ = rand.NewChaCha8([32]byte{}).Read(raw)
	return hex.EncodeToString(raw)
}

func TestInputContract(t *testing.T) {
	t.Parallel()
	for _, network := range []string{"udp", "tcp"} {
		t.Run(network, func(t *testing.T) {
			nodetest.InputContract(t, func(t *testing.T) nodetest.Source {
				address := testkit.FreeAddress(t)
				write := func(records ...string) error {
					conn, err := net.Dial(network, address)
					if err != nil {
						return err
					}
					defer conn.Close()
					for _, record := range records {
						if _, err := fmt.Fprint(conn, record+"\x00"); err != nil {
							return err
						}
					}
					if stream, ok := conn.(*net.TCPConn); ok { // so that the next connection comes after
						_ = stream.CloseWrite()
						_, _ = stream.Read(make([]byte, 1))
					}
					return nil
				}
				return nodetest.Source{
					Input: keys(network + "://" + address), Lossy: network == "udp",
					Send: func(messages []string) error {
						var records []string
						for _, message := range messages {
							records = append(records, fmt.Sprintf(`{"version":"1.1","host":"h","short_message":%q}`, message))
						}
						return write(records...)
					},
					Garbage: func() { testkit.Must(t, write("\x1f\x8b\x08garbage", "\x1e\x0f12345678\x05\x02", "{")) },
				}
			}, gelf.Input)
		})
	}
}

func TestSenderContractOverTCP(t *testing.T) {
	t.Parallel()
	nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		testkit.Must(t, err)
		t.Cleanup(func() { l.Close() })
		go func() {
			for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
				go func() {
					defer conn.Close()
					r := bufio.NewReader(conn)
					for message, err := r.ReadString(0); err == nil; message, err = r.ReadString(0) {
						stored(message)
					}
				}()
			}
		}()
		peer := nodetest.Behind(t, l.Addr().String(), func(address string) string { return keys("tcp://"+address) + `max_message_size = "4KiB"` })
		peer.OneWay = true
		peer.Refused = fmt.Sprintf(`{"message":%q}`, noise(5000))
		return peer
	}, gelf.Output)
}

func TestSenderContractOverUDP(t *testing.T) {
	t.Parallel()
	nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
		conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		testkit.Must(t, err)
		t.Cleanup(func() { conn.Close() })
		_ = conn.SetReadBuffer(4 << 20)
		go func() {
			datagram := make([]byte, 8192)
			for n, err := conn.Read(datagram); err == nil; n, err = conn.Read(datagram) {
				stored(string(datagram[:n]))
			}
		}()
		return nodetest.Peer{Output: keys(conn.LocalAddr().String()), Refused: fmt.Sprintf(`{"message":%q}`, noise(400000))}
	}, gelf.Output)
}

func TestSenderContractOverHTTP(t *testing.T) {
	t.Parallel()
	nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
		server := webtest.Serve(t, func(w http.ResponseWriter, r *http.Request, body []byte) {
			if r.URL.Path != "/gelf" || r.Header.Get("X-Key") != "k" || !json.Valid(body) {
				t.Errorf("%s got %v and %.100q", r.URL, r.Header, body)
			}
			stored(string(body))
			w.WriteHeader(http.StatusAccepted)
		})
		peer := nodetest.BehindHTTP(t, server, func(address string) string {
			return keys("http://"+address) + "max_message_size = '4KiB'\nheaders = { X-Key = 'k' }"
		})
		peer.Refused = fmt.Sprintf(`{"message":%q}`, noise(5000))
		return peer
	}, gelf.Output)
}

func TestEventsCrossFromOutputToInput(t *testing.T) {
	for _, c := range []struct{ scheme, settings string }{
		{"udp", ""}, {"udp", `compression = "zlib"`}, {"udp", `compression = "none"`}, {"tcp", ""},
	} {
		address := c.scheme + "://" + testkit.FreeAddress(t)
		in := startInput(t, keys(address))
		out := nodetest.Start(t, "inputs.in.type = \"feed\"\nroutes.r.path = \"in => out\"\n[outputs.out]\n"+keys(address)+c.settings, gelf.Output)
		var sent []string
		for _, message := range []string{`a\u0000b`, strings.Repeat("a", 5000), noise(30000)} {
			sent = append(sent, `{"message":"`+message+`","host":"h","@timestamp":"2026-03-04T09:10:11.250001Z","n":1.50,"level":3`)
			out.Feed("in", sent[len(sent)-1]+"}")
		}
		if got := in.Await("out", len(sent)); !slices.EqualFunc(got, sent, strings.HasPrefix) {
			t.Errorf("%v: got %.200q", c, got)
		}
	}
}

const graypyScript = `
import graypy, logging, sys
host, port = sys.argv[1], int(sys.argv[2])
for name, handler in [
    ("zlib", graypy.GELFUDPHandler(host, port)),
    ("plain", graypy.GELFUDPHandler(host, port, compress=False)),
    ("tcp", graypy.GELFTCPHandler(host, port)),
]:
    log = logging.getLogger(name)
    log.addHandler(handler)
    log.error("café " + name, extra={"user": "ann", "n": 7})
    log.error(name + " " + sys.argv[3])
    handler.close()
`

func TestGraypySends(t *testing.T) {
	const python = "/usr/bin/python3" // the one that sees the system's packages
	testkit.Need(t, "apt install python3-graypy", python, "-c", "import graypy")
	address := testkit.FreeAddress(t)
	n := startInput(t, fmt.Sprintf("type = \"gelf\"\naddress = [\"udp://%s\", \"tcp://%[1]s\"]", address))
	host, port, _ := net.SplitHostPort(address)
	long := noise(20000)
	if code := testkit.Start(t, python, "-c", graypyScript, host, port, long).Wait(t); code != 0 {
		t.Fatalf("graypy exited with %d", code)
	}
	got := n.Await("out", 6)
	for _, name := range []string{"zlib", "plain", "tcp"} {
		for _, parts := range [][]string{
			{`"message":"café ` + name + `"`, `"user":"ann"`, `"n":7`, `"level":3`},
			{`"message":"` + name + " " + long + `"`},
		} {
			if !slices.ContainsFunc(got, func(e string) bool {
				return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(e, part) })
			}) {
				t.Errorf("no event has %.60q", parts)
			}
		}
	}
}

func TestOutputSettingsThatWouldBeIgnoredAreRefused(t *testing.T) {
	for settings, want := range map[string]string{
		"address = ['udp://127.0.0.1:1', 'http://127.0.0.1:1']":                    "all HTTP, or none is",
		"address = 'tcp://127.0.0.1:1'\ntoken = 'secret'":                          "need an http:// or https:// address",
		"address = 'http://127.0.0.1:1'\ncompression = 'zlib'":                     `over HTTP, use "gzip" or "none"`,
		"destinations = [{ address = 'udp://127.0.0.1:1', compression = 'none' }]": "one `compression` for all",
	} {
		n := nodetest.New(t, "inputs.in.type = 'feed'\nroutes.r.path = 'in => out'\n[outputs.out]\ntype = 'gelf'\n"+settings, gelf.Output)
		if err := n.Start(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", settings, err, want)
		}
	}
}
