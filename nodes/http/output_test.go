package http_test

import (
	"bytes"
	"cmp"
	"fmt"
	nethttp "net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/http"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/webtest"
	"github.com/skidway/skidway/nodes/stdio"
)

const poison = `{"message":"poison"}`

func send(t testing.TB, address, keys string) *nodetest.Node {
	return webtest.Sender(t, fmt.Sprintf("type = 'http'\naddress = %q\n%s", address, keys), http.Output)
}

// A store refuses poison and bodies past 20 kB, and answers status while it is set.
type store struct {
	address          string
	status, requests atomic.Int32
}

func newStore(t *testing.T, stored func(string)) *store {
	s := new(store)
	s.address = webtest.Serve(t, func(w nethttp.ResponseWriter, _ *nethttp.Request, body []byte) {
		s.requests.Add(1)
		switch {
		case s.status.Load() != 0:
			w.WriteHeader(int(s.status.Load()))
		case len(body) > 20000:
			w.WriteHeader(nethttp.StatusRequestEntityTooLarge)
		case bytes.Contains(body, []byte("poison")):
			nethttp.Error(w, "cannot take poison", nethttp.StatusBadRequest)
		default:
			for line := range bytes.Lines(body) {
				stored(string(line))
			}
		}
	})
	return s
}

func TestSenderContract(t *testing.T) {
	t.Parallel()
	nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
		peer := nodetest.BehindHTTP(t, newStore(t, stored).address, func(address string) string { return fmt.Sprintf("type = 'http'\naddress = %q", address) })
		peer.Refused = poison
		return peer
	}, http.Output)
}

func TestWhatARequestHolds(t *testing.T) {
	for keys, want := range map[string]string{
		"":                                       "/a?b=c application/x-ndjson Basic dTpwQHNz {\"message\":\"x\\ny\"}\n{\"message\":\"z\"}\n",
		"framing = 'array'\ntoken = 't'":         `/a?b=c application/json Bearer t [{"message":"x\ny"},{"message":"z"}]`,
		"format = 'message'\ncompression='gzip'": "/a?b=c text/plain; charset=utf-8 Basic dTpwQHNz x\\ny\nz\n",
		"framing = 'single'\nbatch_size = 9\nheaders = { content-type = 'x/y', Authorization = 'k' }": `/a?b=c x/y k {"message":"x\ny"}/a?b=c x/y k {"message":"z"}`,
	} {
		var got testkit.Buffer
		address := webtest.Serve(t, func(_ nethttp.ResponseWriter, r *nethttp.Request, body []byte) {
			fmt.Fprintf(&got, "%s %s %s %s", r.URL, r.Header.Get("Content-Type"), r.Header.Get("Authorization"), body)
		})
		n := send(t, "http://u:p%40ss@"+address+"/a?b=c", keys)
		n.Feed("in", `{"message":"x\ny"}`, `{"message":"z"}`)
		n.AwaitDrained("out")
		if got.String() != want {
			t.Errorf("%s:\ngot  %q\nwant %q", keys, got.String(), want)
		}
	}
}

func TestAnOversizeEventIsRefusedAlone(t *testing.T) {
	var tally nodetest.Tally
	n := send(t, newStore(t, tally.Add).address, "")
	huge := `{"message":"` + strings.Repeat("x", 2<<20) + `"}`
	n.Feed("in", huge)
	n.AwaitDrained("out")
	n.Feed("in", append(append(nodetest.Numbered(0, 30), huge), nodetest.Numbered(30, 49)...)...)
	n.AwaitDrained("out")
	tally.WantNoRepeats(t)
	tally.WantOrder(t)
	if dead := n.Dead("out"); tally.Distinct() != 49 || len(dead) != 2 || !strings.HasPrefix(dead[1].Reason, "413") {
		t.Errorf("%d arrived; dead letters: %.60v", tally.Distinct(), dead)
	}
}

func TestRefusingEverythingIsAnOutage(t *testing.T) {
	for _, status := range []int32{302, 400, 401, 403, 404, 408, 429, 500, 503} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			var tally nodetest.Tally
			s := newStore(t, tally.Add)
			n := send(t, s.address, "")
			n.Feed("in", nodetest.Numbered(0, 1)...)
			n.AwaitDrained("out")
			s.status.Store(status)
			n.Feed("in", nodetest.Numbered(1, 2)...)
			n.Feed("in", nodetest.Numbered(2, 100)...)
			webtest.AwaitTrouble(t, n, fmt.Sprint("answered ", status))
			enough := s.requests.Load() + 5
			if status == 400 {
				enough += 150 // for many events to be rejected alone
			}
			testkit.Eventually(t, "more tries", func() bool { return s.requests.Load() > enough })
			s.status.Store(0)
			n.AwaitDrained("out")
			tally.WantNoRepeats(t)
			if tally.Distinct() != 100 || len(n.Dead("out")) > 0 {
				t.Errorf("%d arrived; dead letters: %v", tally.Distinct(), n.Dead("out"))
			}
		})
	}
}

func TestBadEventsWithNoGoodOnesBesideThemBlockNothing(t *testing.T) {
	for _, count := range []int{1, 70} {
		var tally nodetest.Tally
		n := send(t, newStore(t, tally.Add).address, "")
		n.Feed("in", strings.Fields(strings.Repeat(poison+" ", count))...)
		webtest.AwaitTrouble(t, n, "400 Bad Request")
		n.Feed("in", nodetest.Numbered(0, 5)...)
		n.AwaitDrained("out")
		dead := n.Dead("out")
		tally.WantNoRepeats(t)
		if tally.Distinct() != 5 || len(dead) != count || dead[0].Reason != "400 Bad Request: cannot take poison" {
			t.Errorf("%d arrived; dead letters: %v", tally.Distinct(), dead)
		}
		if strings.Contains(n.Log.String(), "poison") {
			t.Error("the log quotes the reply")
		}
	}
}

func TestABadEventWaitsUntilAnotherSucceeds(t *testing.T) {
	t.Parallel()
	s := newStore(t, func(string) {})
	n := send(t, s.address, "")
	n.Feed("in", poison)
	testkit.Eventually(t, "many tries", func() bool { return s.requests.Load() > 15 })
	if dead := n.Dead("out"); len(dead) != 0 {
		t.Fatal(dead)
	}
	n.Feed("in", "{}")
	n.AwaitDrained("out")
	if dead := n.Dead("out"); len(dead) != 1 || dead[0].JSON != poison {
		t.Error(dead)
	}
}

func TestARunEndsThoughItsLastEventIsRejected(t *testing.T) {
	topology := fmt.Sprintf("inputs.in.type = 'stdin'\nroutes.r.path = 'in => out'\noutputs.out = { type = 'http', address = %q }", newStore(t, nil).address)
	n := nodetest.Start(t, topology, http.Output, stdio.Input, strings.NewReader("poison\n"))
	testkit.Must(t, n.Wait())
	if dead := n.Count("out", "dead_letters"); dead != 1 {
		t.Errorf("%d dead letters", dead)
	}
}

// Loki keeps the good lines of a request that it answers with 400.
func TestWhatAServerKeepsOfARejectedRequestIsRepeatedOnce(t *testing.T) {
	var tally nodetest.Tally
	var copies atomic.Int32
	n := send(t, webtest.Serve(t, func(w nethttp.ResponseWriter, _ *nethttp.Request, body []byte) {
		for line := range bytes.Lines(body) {
			tally.Add(string(line))
		}
		copies.Add(int32(bytes.Count(body, []byte(nodetest.Message(199)))))
		if bytes.Contains(body, []byte("poison")) {
			w.WriteHeader(nethttp.StatusBadRequest)
		}
	}), "")
	n.Feed("in", slices.Concat(nodetest.Numbered(0, 100), []string{poison}, nodetest.Numbered(100, 200), []string{poison}, nodetest.Numbered(200, 300))...)
	n.AwaitDrained("out")
	if tally.Distinct() != 300 || copies.Load() != 2 || len(n.Dead("out")) != 2 {
		t.Errorf("%d arrived, one of them %d times; dead letters: %v", tally.Distinct(), copies.Load(), n.Dead("out"))
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	t.Parallel()
	times := make(chan time.Time, 2)
	n := send(t, webtest.Serve(t, func(w nethttp.ResponseWriter, _ *nethttp.Request, _ []byte) {
		times <- time.Now()
		if len(times) == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(nethttp.StatusTooManyRequests)
		}
	}), "")
	n.Feed("in", "{}")
	n.AwaitDrained("out")
	if first, second := <-times, <-times; second.Sub(first) < time.Second {
		t.Errorf("tried again after %v", second.Sub(first))
	}
}

func TestOnlyTheDestinationsOwnAnswerCountsAfterARedirect(t *testing.T) {
	var tally nodetest.Tally
	other := newStore(t, tally.Add)
	type redirect struct {
		status int
		to     string
	}
	followed := map[string]redirect{"/moved": {308, "/here"}, "/in": {307, "/in/"}}
	outages := map[string]redirect{
		"/get": {303, "/here"}, "/loop": {308, "/loop"}, "/away": {308, "http://" + other.address + "/x"},
		"/sso": {307, "/quiet?next=sesame"}, "/wall": {308, "/login"}, "/text": {308, "/words"},
	}
	address := webtest.Serve(t, func(w nethttp.ResponseWriter, r *nethttp.Request, body []byte) {
		switch next := cmp.Or(followed[r.URL.Path], outages[r.URL.Path]); {
		case next.status != 0:
			nethttp.Redirect(w, r, next.to, next.status)
		case r.URL.Path == "/login":
			fmt.Fprint(w, "<html>")
		case r.URL.Path == "/words":
			fmt.Fprint(w, "Please log in.")
		case r.URL.Path != "/quiet":
			tally.Add(string(body))
		}
	})
	for path, next := range outages {
		n := send(t, address+path, "token = 'sesame'")
		n.Feed("in", nodetest.Numbered(0, 1)...)
		target, _, _ := strings.Cut(strings.TrimPrefix(next.to, "http://"), "?")
		webtest.AwaitTrouble(t, n, target+"; check the credentials")
		if n.Count("out", "sent") != 0 || strings.Contains(n.Log.String(), "sesame") {
			t.Errorf("%s: %+v", path, n.Output("out"))
		}
	}
	for path := range followed {
		n := send(t, address+path, "")
		n.Feed("in", nodetest.Numbered(len(path), len(path)+1)...)
		n.AwaitDrained("out")
	}
	if tally.Distinct() != len(followed) || other.requests.Load() > 0 {
		t.Errorf("%d events arrived, and the other server had %d requests", tally.Distinct(), other.requests.Load())
	}
}

func TestSecretsInTheAddressAreNeverShown(t *testing.T) {
	broken := webtest.Serve(t, func(nethttp.ResponseWriter, *nethttp.Request, []byte) { panic(nethttp.ErrAbortHandler) })
	for _, host := range []string{testkit.FreeAddress(t), broken} {
		n := send(t, "http://me:sesame@"+host+"/sesame?key=sesame", "")
		n.Feed("in", "{}")
		webtest.AwaitTrouble(t, n, host)
		if shown := fmt.Sprintf("%+v %s", n.Status(), n.Log); strings.Contains(shown, "sesame") {
			t.Error(shown)
		}
	}
}

func TestTLSVerifiesTheServer(t *testing.T) {
	certs, url := testkit.NewCerts(t), "https://"+testkit.FreeAddress(t)
	far := webtest.Receiver(t, fmt.Sprintf("type = 'http'\naddress = %q\n%s", url, certs.TOML()), http.Input)
	webtest.AwaitTrouble(t, send(t, url, testkit.NewCerts(t).TOML()), "certificate")
	send(t, url, certs.TOML()).Feed("in", "{}")
	far.Await("out", 1)
}

func TestReadyTopology(t *testing.T) {
	var tally nodetest.Tally
	url := "http://" + testkit.FreeAddress(t)
	t.Setenv("LISTEN", url)
	t.Setenv("ENDPOINT", newStore(t, tally.Add).address)
	nodetest.Start(t, webtest.Topology(t, "http"), http.Input, http.Output)
	webtest.Want(t, 200, url, nodetest.Message(0)+"\n"+nodetest.Numbered(1, 2)[0])
	tally.Await(t, 2)
}

func BenchmarkOutput(b *testing.B) {
	for _, compression := range []string{"none", "gzip"} {
		b.Run(compression, func(b *testing.B) {
			webtest.Benchmark(b, send(b, webtest.Discard(b), "compression = '"+compression+"'"))
		})
	}
}
