package kafka_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/kafka"
	"github.com/skidway/skidway/nodes/nodetest"
)

// A cluster is franz-go's imitation of one, on loopback.
type cluster struct {
	*kfake.Cluster
	t *testing.T
	// direct is how the test's own clients connect.
	direct []kgo.Opt
}

func newCluster(t *testing.T, options ...kfake.Opt) *cluster {
	c, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(1)}, options...)...)
	testkit.Must(t, err)
	t.Cleanup(c.Close)
	return &cluster{c, t, []kgo.Opt{kgo.SeedBrokers(c.ListenAddrs()...)}}
}

// An aliased listener has a broker advertise another address than its own.
type aliased struct {
	net.Listener
	alias net.Addr
}

func (l aliased) Addr() net.Addr { return l.alias }

// newClusterBehindProxy returns a broker that nodes reach only through faults.
func newClusterBehindProxy(t *testing.T, more string, options ...kfake.Opt) (*cluster, nodetest.Peer) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	var alias *net.TCPAddr
	peer := nodetest.Behind(t, l.Addr().String(), func(address string) string {
		alias, _ = net.ResolveTCPAddr("tcp", address)
		return keys(address, more)
	})
	c := newCluster(t, append(options, kfake.ListenFn(func(string, string) (net.Listener, error) { return aliased{l, alias}, nil }))...)
	c.direct = append(c.direct, kgo.Dialer(func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", l.Addr().String()) }))
	return c, peer
}

func keys(broker string, more ...string) string {
	return fmt.Sprintf("type = \"kafka\"\nbrokers = %q\n%s\n", broker, strings.Join(more, "\n"))
}

func (c *cluster) keys(more ...string) string { return keys(c.ListenAddrs()[0], more...) }

func (c *cluster) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, c.direct...)...)
	testkit.Must(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

// follow gives each record of the topics to take, in the background.
func (c *cluster) follow(take func(*kgo.Record), topics ...string) {
	client := c.client(kgo.ConsumeTopics(topics...))
	go func() {
		for c.t.Context().Err() == nil {
			client.PollFetches(c.t.Context()).EachRecord(take)
		}
	}()
}

// produce spreads values over the partitions of the topic "logs".
func (c *cluster) produce(values ...string) error {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.DefaultProduceTopic("logs"), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
	}, c.direct...)...)
	if err != nil {
		return err
	}
	defer client.Close()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, kgo.StringRecord(value))
	}
	return client.ProduceSync(c.t.Context(), records...).FirstErr()
}

const consuming = "topics = \"logs\"\ngroup = \"g\""

func inputTopology(input string) string {
	return "outputs.out.type = \"capture\"\nroutes.r.path = \"in => out\"\n[inputs.in]\n" + input
}

func outputTopology(output string) string {
	return "inputs.in.type = \"feed\"\nroutes.r.path = \"in => out\"\n[outputs.out]\nretry_interval = \"50ms\"\n" + output
}

func startInput(t *testing.T, input string) *nodetest.Node {
	return nodetest.Start(t, inputTopology(input), kafka.Input)
}

func startOutput(t *testing.T, output string) *nodetest.Node {
	return nodetest.Start(t, outputTopology(output), kafka.Output)
}

func awaitLog(t *testing.T, n *nodetest.Node, text string) {
	t.Helper()
	testkit.Eventually(t, "the log to say "+text, func() bool { return strings.Contains(n.Log.String(), text) })
}

func TestEventsAndIDsCrossWithTLSAndEachSASL(t *testing.T) {
	certs := testkit.NewCerts(t)
	pair, err := tls.LoadX509KeyPair(certs.Cert, certs.Key)
	testkit.Must(t, err)
	for mechanism, compression := range map[string]string{"plain": "gzip", "scram-sha-256": "lz4", "scram-sha-512": "zstd"} {
		t.Run(mechanism, func(t *testing.T) {
			c := newCluster(t, kfake.NumBrokers(3), kfake.SeedTopics(3, "logs"), kfake.EnableSASL(), kfake.Superuser(strings.ToUpper(mechanism), "ann", "right"),
				kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert}))
			login := func(password string, more ...string) string {
				return keys("tls://"+c.ListenAddrs()[0], append(more, certs.TOML(), fmt.Sprintf("sasl = %q\nuser = \"ann\"\npassword = %q", mechanism, password))...)
			}
			producing := fmt.Sprintf("topic = \"logs\"\ncompression = %q", compression)
			out, in := startOutput(t, login("mistyped", producing)), startInput(t, login("mistyped", consuming))
			sent := nodetest.Numbered(0, 100)
			ids := out.Feed("in", sent...)
			for _, n := range []*nodetest.Node{out, in} {
				awaitLog(t, n, "SASL")
				if strings.Contains(n.Log.String(), "mistyped") {
					t.Error("the log has the password")
				}
			}
			testkit.Must(t, out.Rewrite(outputTopology(login("right", producing))))
			testkit.Must(t, in.Rewrite(inputTopology(login("right", consuming))))
			for i, got := range in.Await("out", len(sent)) {
				if !strings.HasPrefix(got, strings.TrimSuffix(sent[i], "}")+`,"@source":"kafka://logs/`) || in.Capture("out").IDs()[i] != ids[i] {
					t.Fatalf("event %d is %s, or has another id", i, got)
				}
			}
		})
	}
}

func TestMistakesInSettingsAreNamed(t *testing.T) {
	const broker = "127.0.0.1:1" // never dialed
	for want, topology := range map[string]string{
		"`topic`: a topic's name":  outputTopology(keys(broker, `topic = "my logs/{app}"`)),
		"`topics`: a topic's name": inputTopology(keys(broker, `topics = "logs-*"`, `group = "g"`)),
		"needs `sasl`":             outputTopology(keys(broker, `topic = "t"`, `user = "ann"`)),
		"needs both":               inputTopology(keys(broker, consuming, `sasl = "plain"`)),
		"mixes tls://":             outputTopology("type = \"kafka\"\ntopic = \"t\"\nbrokers = [\"127.0.0.1:1\", \"tls://127.0.0.1:2\"]"),
	} {
		if err := nodetest.New(t, topology, kafka.Input, kafka.Output).Start(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
