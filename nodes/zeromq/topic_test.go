package zeromq_test

import (
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/zeromq"
)

func wantTopics(t *testing.T, n *nodetest.Node, topics ...string) {
	t.Helper()
	for i, got := range n.Await("out", len(topics)) {
		if !strings.Contains(got, `"zmq":{"topic":"`+topics[i]+`"}`) {
			t.Errorf("%s lacks the topic %s", got, topics[i])
		}
	}
}

func TestAStockPublishersTopicIsKeptOnRequest(t *testing.T) {
	t.Parallel()
	python.need(t)
	direct := address(t)
	_, frontend, backend := hub(t, "pubsub", "")
	for from, input := range map[string]string{direct: keys("pubsub", "server", direct), frontend: keys("pubsub", "client", backend)} {
		n := indexer(t, input+"topic_field = 'zmq.topic'")
		testkit.Must(t, python.send(t, "XPUB", "connect", from)("web\t{\"n\":1}", "db\tnot JSON"))
		wantTopics(t, n, "web", "db")
	}
}

func TestAnotherNodesTopicIsKeptOnRequest(t *testing.T) {
	t.Parallel()
	at := address(t)
	n := indexer(t, keys("pubsub", "server", at)+"topic_field = 'zmq.topic'")
	collector(t, keys("pubsub", "client", at)+"topic = '{@metadata.to}'").Feed("in", `{"@metadata":{"to":"web"}}`, `{"@metadata":{"to":"db"}}`)
	wantTopics(t, n, "web", "db")

	err := nodetest.New(t, "outputs.out.type = 'capture'\nroutes.main.path = 'in => out'\n[inputs.in]\n"+keys("pushpull", "server", at)+"topic_field = 't'", zeromq.Input).Start()
	if err == nil || !strings.Contains(err.Error(), "pubsub") {
		t.Errorf("topic_field without topics: %v", err)
	}
}

func TestStockPeersAreNotSentMetadata(t *testing.T) {
	t.Parallel()
	python.need(t)
	const with, without = `{"@metadata":{"a":1},"n":1}`, `{"n":1}`
	_, frontend, backend := hub(t, "pushpull", "")
	a, b, c := address(t), address(t), address(t)
	for _, link := range []struct{ output, side, to, want string }{
		{keys("pushpull", "client", a), "bind", a, without},
		{keys("pushpull", "server", b), "connect", b, without},
		{keys("pushpull", "client", frontend), "connect", backend, without},
		{keys("pushpull", "server", c) + "metadata = true", "connect", c, with},
	} {
		collector(t, link.output).Feed("in", with)
		wantEqual(t, awaitLines(t, python.receive(t, "PULL", link.side, link.to, ""), 1), []string{link.want})
	}
}
