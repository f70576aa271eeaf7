package bigquery_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/bigquery"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/webtest"
)

const (
	private = "private-value"
	invalid = `{"n":"` + private + `"}`
)

func TestSenderContract(t *testing.T) {
	t.Parallel()
	nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
		f := (&fake{stored: stored}).start(t)
		peer := nodetest.BehindHTTP(t, f.Listener.Addr().String(), func(address string) string { return output("http://" + address) })
		peer.Unordered, peer.Refused = true, invalid
		return peer
	}, bigquery.Output)
}

// wantSettled checks where everything ended, and that the log quotes no event.
func (f *fake) wantSettled(t *testing.T, node *nodetest.Node, rows, dead int) []nodetest.Letter {
	t.Helper()
	node.AwaitDrained("out")
	letters := node.Dead("out")
	if taken, _ := f.counts(); taken != rows || len(letters) != dead {
		t.Fatalf("%d rows, want %d; want %d dead letters, got %.200v", taken, rows, dead, letters)
	}
	if strings.Contains(node.Log.String(), private) {
		t.Error("the log quotes an event")
	}
	return letters
}

func awaitLog(t *testing.T, node *nodetest.Node, text string) {
	t.Helper()
	testkit.Eventually(t, text+" in the log", func() bool { return strings.Contains(node.Log.String(), text) })
}

func TestEventBecomesARow(t *testing.T) {
	f := (&fake{columns: schema{
		"timestamp": "TIMESTAMP", "timestamp_2": "INT64", "source": "STRING", "host": "STRING", "host_2": "STRING", "trace": "INT64", "price": "STRING", "text": "STRING",
		"k8s_pod": schema{"app_name": "STRING", "app_name_2": "STRING", "at": "TIMESTAMP", "ports": schema{"_80": "INT64"}},
	}}).start(t)
	node := f.node(t, "time_fields = 'at'")
	id := node.Feed("in", `{"timestamp":5,"@timestamp":"2026-03-04T11:10:11.123456789+02:00","@source":"s","Host":"A","host":"a","none":null,`+
		`"trace":9007199254740993,"price":1.50,"text":"2026-03-04T09:10:11.123456789Z",`+
		`"k8s.pod":{"app/name":"x","app_name":"y","at":"2026-03-04T09:10:11Z","ports":[{"80":-9223372036854775808}]}}`)[0]
	f.wantSettled(t, node, 1, 0)
	want := `{"timestamp_2":5,"timestamp":"2026-03-04 09:10:11.123456 +00:00","source":"s","Host_2":"A","host":"a",` +
		`"trace":"9007199254740993","price":1.50,"text":"2026-03-04T09:10:11.123456789Z",` +
		`"k8s_pod":{"app_name_2":"x","app_name":"y","at":"2026-03-04 09:10:11.000000 +00:00","ports":[{"_80":"-9223372036854775808"}]}}`
	if got := f.row(id); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestOnlyFailedRowsAreSentAgain(t *testing.T) {
	reasons := []string{"timeout", "backendError", "internalError", "rateLimitExceeded"}
	f := (&fake{judge: func(row string) (reason string) {
		if strings.Contains(row, "second") && len(reasons) > 0 {
			reason, reasons = reasons[0], reasons[1:]
		}
		return reason
	}}).start(t)
	node := f.node(t, "")
	ids := node.Feed("in", `{"message":"first"}`, `{"message":"second `+private+`"}`, invalid)
	if letter := f.wantSettled(t, node, 2, 1)[0]; letter.ID != ids[2] || letter.Reason != "invalid n: Cannot convert value: "+private || f.row(ids[1]) == "" {
		t.Errorf("the dead letter is %v, and the second row %q", letter, f.row(ids[1]))
	}
}

func TestRowsThatWouldFailEachTimeAreDeadLetters(t *testing.T) {
	for _, reason := range []string{"invalidQuery", "notImplemented", "parseError"} {
		f := (&fake{judge: func(string) string { return reason }}).start(t)
		node := f.node(t, "")
		node.Feed("in", `{"message":"`+private+`"}`)
		if letter := f.wantSettled(t, node, 0, 1)[0]; !strings.HasPrefix(letter.Reason, reason) {
			t.Errorf("the reason is %q", letter.Reason)
		}
	}
}

func TestStoppedRowsAreSentAgain(t *testing.T) {
	f := (&fake{neverSkips: true}).start(t)
	node := f.node(t, "")
	node.Feed("in", append(nodetest.Numbered(0, 20), invalid, invalid)...)
	f.wantSettled(t, node, 20, 2)
}

func TestFieldWithNoColumn(t *testing.T) {
	const extra = `{"message":"m","extra":1}`
	f := new(fake).start(t)
	node := f.node(t, "")
	node.Feed("in", append(nodetest.Numbered(0, 9), extra)...)
	letter := f.wantSettled(t, node, 9, 1)[0]
	if _, requests := f.counts(); letter.JSON != extra || !strings.Contains(letter.Reason, "no such field: extra") || requests != 1 {
		t.Errorf("after %d requests the dead letter is %v", requests, letter)
	}
	awaitLog(t, node, "dead letter")

	testkit.Must(t, node.Rewrite(topology(f.URL, "unknown_fields = 'drop'")))
	node.Feed("in", extra)
	f.wantSettled(t, node, 10, 1)
}

func TestRequestsStayWithinTheLimit(t *testing.T) {
	f := new(fake).start(t)
	node := f.node(t, "ack_timeout = '1h'")
	sized := func(bytes int) string { return `{"message":"` + strings.Repeat("x", bytes) + `"}` }
	node.Feed("in", append(nodetest.Numbered(0, 47), sized(5_300_000), sized(5_300_000), sized(10_500_000))...)
	if letter := f.wantSettled(t, node, 49, 1)[0]; !strings.Contains(letter.Reason, "10 MB") {
		t.Errorf("the reason is %q", letter.Reason)
	}
}

func TestSmallerLimitOfTheServerIsFoundBySplitting(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge} {
		f := (&fake{gate: func(w http.ResponseWriter, r *http.Request) bool {
			if r.ContentLength > 20000 {
				fail(w, status, "badRequest", "Request payload size exceeds the limit "+private)
			}
			return r.ContentLength > 20000
		}}).start(t)
		node := f.node(t, "")
		node.Feed("in", append(nodetest.Numbered(0, 49), `{"message":"`+strings.Repeat("x", 30000)+`"}`)...)
		if letter := f.wantSettled(t, node, 49, 1)[0]; !strings.Contains(letter.Reason, "exceeds the limit") {
			t.Errorf("the reason is %q", letter.Reason)
		}
	}
}

func TestFailedRequestIsAnOutage(t *testing.T) {
	failWith := func(status int, reason string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { fail(w, status, reason, private) }
	}
	for logged, answer := range map[string]http.HandlerFunc{
		"accessDenied": failWith(403, "accessDenied"), "past a quota": failWith(403, "quotaExceeded"), "table was not found": failWith(404, "notFound"),
		"503": failWith(503, "backendError"), "400": failWith(400, "invalid"),
		"307": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		},
		"no usable reply": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>"+private) },
		"not that of":     func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"insertErrors":[{"index":99}]}`) },
	} {
		t.Run(logged, func(t *testing.T) {
			var mended atomic.Bool
			f := (&fake{gate: func(w http.ResponseWriter, r *http.Request) bool {
				broken := !mended.Load()
				if broken {
					answer(w, r)
				}
				return broken
			}}).start(t)
			node := f.node(t, "")
			node.Feed("in", nodetest.Numbered(0, 50)...)
			webtest.AwaitTrouble(t, node, logged)
			mended.Store(true)
			f.wantSettled(t, node, 50, 0)
			if logged == "past a quota" && strings.Contains(node.Log.String(), "credentials") {
				t.Error("a quota is called a problem of credentials")
			}
		})
	}
}

func TestBadSettings(t *testing.T) {
	for _, c := range [][3]string{
		{"'access'", "'logs.access'", "the table's own id"}, {"'logs'", "'../x'", "the dataset's own id"}, {"'my-project'", "'a/b?'", "the project's own id"},
		{"http://", "tcp://", "use https://"}, {"type = 'bigquery'", "type = 'bigquery'\nformat = 'json'", "no format"},
	} {
		text := strings.Replace(topology("http://"+testkit.FreeAddress(t), ""), c[0], c[1], 1)
		if err := nodetest.New(t, text, bigquery.Output).Start(); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: %v", c[1], err)
		}
	}
}
