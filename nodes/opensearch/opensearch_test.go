package opensearch_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/webtest"
	"github.com/skidway/skidway/nodes/opensearch"
)

const private = "private-value"

func refusePrivate(source string) (int, string) {
	if !strings.Contains(source, private) {
		return 0, ""
	}
	return http.StatusBadRequest, `{"type":"mapper_parsing_exception","reason":"failed to parse field [n]","caused_by":` + failureOf("illegal_argument_exception", "For input string: "+private) + "}"
}

func TestSenderContract(t *testing.T) {
	t.Parallel()
	nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
		f := (&fake{stored: stored, judge: refusePrivate}).start(t)
		peer := nodetest.BehindHTTP(t, f.Listener.Addr().String(), func(address string) string { return fmt.Sprintf("type = 'opensearch'\naddress = %q", address) })
		peer.Unordered, peer.Refused = true, `{"n":"`+private+`"}`
		return peer
	}, opensearch.Output)
}

// wantSettled checks where everything ended, and that the log quotes no event.
func wantSettled(t *testing.T, node *nodetest.Node, f *fake, stored, dead int) []nodetest.Letter {
	t.Helper()
	node.AwaitDrained("out")
	letters := node.Dead("out")
	if len(f.documents()) != stored || len(letters) != dead {
		t.Fatalf("%d stored and %d dead, want %d and %d", len(f.documents()), len(letters), stored, dead)
	}
	if strings.Contains(node.Log.String(), private) {
		t.Error("the log quotes an event or a credential")
	}
	return letters
}

func TestOnlyFailedItemsAreSentAgain(t *testing.T) {
	busy := 2
	f := (&fake{judge: func(source string) (int, string) {
		if strings.Contains(source, "second") && busy > 0 {
			busy--
			return http.StatusTooManyRequests, failureOf("rejected_execution_exception", private)
		}
		return refusePrivate(source)
	}}).start(t)
	node := f.node(t, "")
	ids := node.Feed("in", `{"m":"first"}`, `{"m":"second"}`, `{"n":"`+private+`"}`)
	letter := wantSettled(t, node, f, 2, 1)[0]
	if first, second, third := f.offers("first"), f.offers("second"), f.offers(private); first != 1 || second != 3 || third != 1 {
		t.Errorf("sent %d, %d and %d times", first, second, third)
	}
	if letter.ID != ids[2] || letter.Reason != "mapper_parsing_exception: failed to parse field [n]; caused by illegal_argument_exception: For input string: "+private {
		t.Errorf("the dead letter is %v", letter)
	}
	if got := f.documents()[ids[1].String()].source; got != `{"m":"second"}` {
		t.Errorf("under its id is %q", got)
	}
}

func TestWhatAnIngestPipelineFailsIsADeadLetter(t *testing.T) {
	f := (&fake{judge: func(string) (int, string) { return 500, failureOf("fail_processor_exception", private) }}).start(t)
	node := f.node(t, "")
	node.Feed("in", "{}")
	wantSettled(t, node, f, 0, 1)
}

func TestOversizedEventIsFoundBySplitting(t *testing.T) {
	f := (&fake{gate: func(w http.ResponseWriter, r *http.Request) bool {
		if r.ContentLength > 20000 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
		return r.ContentLength > 20000
	}}).start(t)
	node := f.node(t, "")
	node.Feed("in", append(append(nodetest.Numbered(0, 30), `{"m":"`+strings.Repeat("x", 30000)+`"}`), nodetest.Numbered(30, 49)...)...)
	if letter := wantSettled(t, node, f, 49, 1)[0]; !strings.Contains(letter.Reason, "413") || f.offers("evt-") != 49 {
		t.Errorf("the reason is %q, after %d offers", letter.Reason, f.offers("evt-"))
	}
}

func TestFailedRequestIsAnOutage(t *testing.T) {
	for trouble, reply := range map[string]struct {
		status int
		body   string
	}{
		"401": {401, private}, "403": {403, private}, "429": {429, ""}, "503": {503, ""}, "400": {400, private},
		"not that of a bulk": {200, "<html>Log in</html>"}, "or broke off": {200, `{"errors":true,"items":[{"create":{"status":201}}]}`}, "port 9200": {200, "{}"},
	} {
		t.Run(trouble, func(t *testing.T) {
			var mended atomic.Bool
			f := (&fake{gate: func(w http.ResponseWriter, r *http.Request) bool {
				if user, password, _ := r.BasicAuth(); mended.Load() && user == "ann" && password == private {
					return false
				}
				http.Error(w, reply.body, reply.status)
				return true
			}}).start(t)
			node := f.node(t, "user = 'ann'\npassword = '"+private+"'")
			node.Feed("in", nodetest.Numbered(0, 50)...)
			webtest.AwaitTrouble(t, node, trouble)
			mended.Store(true)
			wantSettled(t, node, f, 50, 0)
		})
	}
}

func TestFaultOfTheClusterInAnItemIsAnOutage(t *testing.T) {
	for _, c := range []struct {
		status               int
		kind, reason, remedy string
	}{
		{403, "security_exception", "no permissions for [indices:data/write/bulk]", "give the user"},
		{400, "illegal_argument_exception", "Validation Failed: 1: this action would add [2] total shards", "limit of shards"},
		{503, "unavailable_shards_exception", "primary shard is not active", "a primary shard is not active"},
		{500, "Not " + private, "", "500 Internal Server Error"},
	} {
		t.Run(c.remedy, func(t *testing.T) {
			var mended atomic.Bool
			f := (&fake{judge: func(string) (int, string) {
				if mended.Load() {
					return 0, ""
				}
				return c.status, failureOf(c.kind, c.reason+private)
			}}).start(t)
			node := f.node(t, "")
			node.Feed("in", nodetest.Numbered(0, 5)...)
			webtest.AwaitTrouble(t, node, c.remedy)
			mended.Store(true)
			wantSettled(t, node, f, 5, 0)
		})
	}
}

func TestAddressKeepsItsPathAndQuery(t *testing.T) {
	for _, path := range []string{"/search?pipeline=p", "/search/?pipeline=p", "/search/_bulk?pipeline=p"} {
		f := (&fake{gate: func(_ http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path != "/search/_bulk" || r.URL.Query().Get("pipeline") != "p" || r.Header.Get("Content-Encoding") != "gzip" {
				t.Errorf("%s gave %s with %v", path, r.URL, r.Header)
			}
			return false
		}}).start(t)
		node := nodetest.Start(t, topology(f.URL+path, `compression = "gzip"`), opensearch.Output)
		node.Feed("in", `{}`)
		wantSettled(t, node, f, 1, 0)
	}
}

func TestIndexAndFieldNamesAreMadeLegal(t *testing.T) {
	const dotted = `{"app":"a","app.name":1,"_id":2,"o":{"_id":3,"":4,".a..b":5}}`
	for _, c := range []struct{ keys, event, index, source string }{
		{"", `{"@timestamp":"2026-03-04T23:10:11-02:00"}`, "skidway-2026.03.05", ""},
		{"index = 'Logs-{app}'", `{"app":"A b/É,\"}}\n*"}`, "logs-a_b_é__}}__", ""},
		{"index = '{app}'", `{"app":".kibana"}`, "x.kibana", ""},
		{"index = '{app}'", `{"app":"<a>"}`, "x_a_", ""},
		{"index = '{app}'", `{"app":""}`, "x", ""},
		{"index = '{app}'", `{}`, "x-", ""},
		{"index = '{app}'", `{"app":"` + strings.Repeat("é", 200) + `"}`, strings.Repeat("é", 127), ""},
		{"index = '{app}'", dotted, "a", `{"app":"a","app_name":1,"__id":2,"o":{"_id":3,"_":4,"_a__b":5}}`},
		{"index = '{app}'\ndotted_keys = 'keep'", dotted, "a", `{"app":"a","app.name":1,"__id":2,"o":{"_id":3,"_":4,"_.a._.b":5}}`},
	} {
		f := new(fake).start(t)
		node := f.node(t, c.keys)
		id := node.Feed("in", c.event)[0].String()
		wantSettled(t, node, f, 1, 0)
		if c.source == "" {
			c.source = c.event
		}
		if got, want := f.documents()[id], (document{c.index, id, c.source}); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestBadSettings(t *testing.T) {
	for keys, want := range map[string]string{
		"index = 'my logs'": "no space", "index = 'logs-*'": "'*'", "index = '_logs'": "cannot start", "index = ''": "needs a name",
		"index = 'l-{@timestamp:%Y/%m'": "closing", "password = 'p'": "needs a `user`", "user = 'a:b'": "colon", "user = 'a'\ntoken = 't'": "one or the other",
	} {
		if err := nodetest.New(t, topology(testkit.FreeAddress(t), keys), opensearch.Output).Start(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", keys, err)
		}
	}
}
