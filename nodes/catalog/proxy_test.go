package catalog_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/catalog"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/sockettest"
)

const (
	balancers = "proxy_protocol = ['10.0.0.0/8', '127.0.0.1']\n"
	claim     = "PROXY TCP4 192.0.2.7 10.0.0.1 4000 514\r\n"
)

// hello is how each kind of input is sent one event with that message.
var hello = map[string]string{
	"tcp":        "hello\n",
	"syslog":     "<13>1 - - - - - - hello\n",
	"gelf":       `{"version":"1.1","host":"h","short_message":"hello"}` + "\x00",
	"lumberjack": "2W\x00\x00\x00\x012J\x00\x00\x00\x01\x00\x00\x00\x13" + `{"message":"hello"}`,
	"relp":       "1 open 14 relp_version=0\n2 syslog 23 <13>1 - - - - - - hello\n",
	"fluent":     "\x93\xa1t\x01\x81\xa3log\xa5hello",
	"http":       "POST / HTTP/1.1\r\nHost: h\r\nContent-Type: text/plain\r\nContent-Length: 5\r\n\r\nhello",
	"zeromq": "\xff\x00\x00\x00\x00\x00\x00\x00\x00\x7f\x03\x00NULL" + strings.Repeat("\x00", 48) +
		"\x04\x1a\x05READY\x0bSocket-Type\x00\x00\x00\x04PUSH" + "\x00\x13" + `{"message":"hello"}`,
}

// behindBalancer starts a node with an input of this kind, and returns its address.
func behindBalancer(t *testing.T, kind, scheme, keys string) (*nodetest.Node, sockettest.Place) {
	place := sockettest.NewPlace(t, scheme)
	keys = place.Keys(kind) + keys
	if kind == "http" {
		keys = strings.NewReplacer("tcp://", "http://", "tls://", "https://").Replace(keys)
	}
	return sockettest.Receive(t, keys, "{@source} {message}", catalog.All), place
}

// connect opens a connection that lasts for the test, and sends the text.
func connect(t *testing.T, address, text string) net.Conn {
	c, err := net.Dial("tcp", address)
	testkit.Must(t, err)
	t.Cleanup(func() { c.Close() })
	_, err = io.WriteString(c, text)
	testkit.Must(t, err)
	return c
}

func wantHelloFrom(t *testing.T, n *nodetest.Node, clients ...string) {
	t.Helper()
	for i, got := range n.Await("out", len(clients)) {
		if i >= len(clients) || !strings.HasSuffix(got, "://"+clients[i]+" hello") {
			t.Fatalf("event %d is %q, want hello from each of %v", i, got, clients)
		}
	}
}

func TestProxyHeaderNamesThePeerOfEveryStreamInput(t *testing.T) {
	t.Parallel()
	for kind, text := range hello {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			n, place := behindBalancer(t, kind, "tcp", balancers)
			slow := connect(t, place.Target(), claim[:20])
			connect(t, place.Target(), strings.Replace(claim, "4000", "3000", 1)+text)
			wantHelloFrom(t, n, "192.0.2.7:3000")
			_, err := io.WriteString(slow, claim[20:]+text)
			testkit.Must(t, err)
			wantHelloFrom(t, n, "192.0.2.7:3000", "192.0.2.7:4000")

			_, _ = io.Copy(io.Discard, connect(t, place.Target(), text)) // it ends in a close or a reset
			if !strings.Contains(n.Log.String(), "no valid PROXY header") || n.Count("in", "connections_refused") != 1 {
				t.Errorf("a balancer that sent no header was not reported:\n%s", n.Log)
			}
			own := connect(t, place.Target(), "PROXY UNKNOWN\r\n"+text)
			wantHelloFrom(t, n, "192.0.2.7:3000", "192.0.2.7:4000", own.LocalAddr().String())
		})
	}
}

func TestProxyHeaderNamesThePeerOfABrokersFrontend(t *testing.T) {
	t.Parallel()
	front, back := testkit.FreeAddress(t), testkit.FreeAddress(t)
	keys := fmt.Sprintf("type = 'zeromq'\nmode = 'client'\naddress = 'tcp://%s'\n[brokers.hub]\nbackend = 'tcp://%[1]s'\nfrontend = 'tcp://%s'\n", back, front)
	n := sockettest.Receive(t, keys+balancers, "{@source} {message}", catalog.All)
	connect(t, front, claim+hello["zeromq"])
	wantHelloFrom(t, n, "192.0.2.7:4000")
}

func TestProxyHeaderIsBelievedOnlyFromABalancerAndOnlyOnce(t *testing.T) {
	t.Parallel()
	for _, keys := range []string{"", "proxy_protocol = '127.0.0.2/31'"} {
		n, place := behindBalancer(t, "tcp", "tcp", keys)
		source := "tcp://" + connect(t, place.Target(), claim+"hello\n").LocalAddr().String()
		sockettest.Expect(t, n, source+" "+strings.TrimSpace(claim), source+" hello")
	}
	place := sockettest.NewPlace(t, "tcp")
	n := sockettest.Receive(t, place.Keys("syslog")+balancers, "{host}", catalog.All)
	connect(t, place.Target(), claim+strings.Replace(claim, "192.0.2.7", "192.0.2.8", 1)+hello["syslog"])
	sockettest.Expect(t, n, "192.0.2.7", "192.0.2.7")
}

func TestProxyProtocolMistakesAreRefused(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]string{
		"address = 'tcp://127.0.0.1:1'\nproxy_protocol = 'balancer'": "must be an IP address or a network",
		"address = 'udp://127.0.0.1:1'\n" + balancers:                "applies only to TCP",
	} {
		n := nodetest.New(t, "routes.r.path = 'in => out'\noutputs.out.type = 'capture'\n[inputs.in]\ntype = 'syslog'\n"+keys, catalog.All)
		if err := n.Start(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestHAProxyNamesItsClients(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "apt-get install haproxy", "haproxy", "-v")
	type front struct {
		kind, address string
		node          *nodetest.Node
		place         sockettest.Place
	}
	var fronts []front
	config := "defaults\n mode tcp\n timeout connect 60s\n timeout client 60s\n timeout server 60s\n"
	for _, way := range []string{
		"tcp tcp send-proxy", "syslog tls send-proxy", "http tcp send-proxy", "gelf tcp send-proxy-v2",
		"lumberjack tls send-proxy-v2", "relp tls send-proxy-v2 proxy-v2-options crc32c", "http tls send-proxy-v2", "zeromq tcp send-proxy-v2",
	} {
		words := strings.SplitN(way, " ", 3)
		n, place := behindBalancer(t, words[0], words[1], balancers)
		fronts = append(fronts, front{words[0], testkit.FreeAddress(t), n, place})
		config += fmt.Sprintf("listen l%d\n bind %s\n server s %s %s check inter 100ms fall 1000\n", len(fronts), fronts[len(fronts)-1].address, place.Target(), words[2])
	}
	testkit.Start(t, "haproxy", "-db", "-n", "100", "-f", testkit.WriteFile(t, filepath.Join(t.TempDir(), "haproxy.cfg"), config))
	testkit.Eventually(t, "some health checks", func() bool {
		return !slices.ContainsFunc(fronts, func(f front) bool { return f.node.Count("in", "connections") < 3 })
	})
	for _, f := range fronts {
		c := connect(t, f.address, "")
		if f.place.Secure() {
			settings, err := f.place.ClientTLS()
			testkit.Must(t, err)
			c = tls.Client(c, settings)
		}
		_, err := io.WriteString(c, hello[f.kind])
		testkit.Must(t, err)
		wantHelloFrom(t, f.node, c.LocalAddr().String())
		if strings.Contains(f.node.Log.String(), "WARN") {
			t.Errorf("%s warns of health checks:\n%s", f.kind, f.node.Log)
		}
	}
}
