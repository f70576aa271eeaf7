package fleet

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/async"
)

// A rig is a broker on Unix sockets, and a client of it.
type rig struct {
	t                 *testing.T
	frontend, backend *transport.Endpoint
	stateFile         string
	client            *Client
	log               *testkit.Buffer
	stop              func()
}

func newRig(t *testing.T) *rig {
	dir, err := os.MkdirTemp("", "fleet") // one named after the test is too long for a socket
	testkit.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	socket := func(name string) *transport.Endpoint {
		address, err := transport.ParseAddress("unix://" + filepath.Join(dir, name))
		testkit.Must(t, err)
		endpoints, err := transport.Endpoints("address", []transport.Address{address}, nil, transport.Dialing, Schemes...)
		testkit.Must(t, err)
		return endpoints[0]
	}
	r := &rig{t: t, frontend: socket("nodes"), backend: socket("operators"), stateFile: filepath.Join(dir, "state", "members")}
	r.client = &Client{Brokers: []*transport.Endpoint{r.backend}, Operator: "ann"}
	return r
}

func (r *rig) listen(e *transport.Endpoint) *transport.Listener {
	l, err := e.Listen()
	testkit.Must(r.t, err)
	return l
}

func (r *rig) background(run func(context.Context)) (stop func()) {
	stop = sync.OnceFunc(async.Background(run))
	r.t.Cleanup(stop)
	return stop
}

func (r *rig) start() *rig {
	s := &Server{Frontend: r.listen(r.frontend), Backend: r.listen(r.backend), MaxConnections: 100, StateFile: r.stateFile}
	s.Report, r.log = testkit.Reporter(r.t)
	r.stop = r.background(func(ctx context.Context) {
		s.Run(ctx)
		s.Frontend.Close()
		s.Backend.Close()
	})
	return r
}

// report runs a reporter whose calls are greeted and then echoed.
func (r *rig) report(name string) (log *testkit.Buffer, stop func()) {
	reporter := &Reporter{Brokers: []*transport.Endpoint{r.frontend}, Name: name, Instance: "1"}
	reporter.Report, log = testkit.Reporter(r.t)
	reporter.Serve = func(ctx context.Context, conn net.Conn, operator string) {
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		fmt.Fprintf(conn, "%s to %s: ", name, operator)
		_, _ = io.Copy(conn, conn)
	}
	return log, r.background(func(ctx context.Context) {
		reporter.Describe = func() Report { return Report{Role: "indexer", Stopped: ctx.Err() != nil} }
		reporter.Run(ctx)
	})
}

func (r *rig) await(name string, silent bool) (found Member) {
	r.t.Helper()
	testkit.Eventually(r.t, fmt.Sprint(name, " to be listed with silent ", silent), func() bool {
		all, err := r.client.Members(r.t.Context())
		testkit.Must(r.t, err)
		for _, m := range all {
			if m.Name == name {
				found = m
			}
		}
		return found.Name == name && found.Silent == silent
	})
	return found
}

// join makes a member whose reports the test writes itself.
func (r *rig) join(name string, report any) *transport.Conn {
	conn, _, err := ask(r.t.Context(), r.frontend, request{Verb: verbReport, Caller: name})
	testkit.Must(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	testkit.Must(r.t, send(conn, report))
	return conn
}

func awaitLog(t *testing.T, log *testkit.Buffer, part string) {
	t.Helper()
	testkit.Eventually(t, part, func() bool { return strings.Contains(log.String(), part) })
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want %q", err, part)
	}
}

func TestACallReachesTheMemberThatIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t).start()
	r.report("a")
	r.report("b")
	for _, name := range []string{"a", "b"} {
		conn, err := r.client.Call(t.Context(), r.await(name, false))
		testkit.Must(t, err)
		fmt.Fprint(conn, "hello")
		want := name + " to ann: hello"
		got := make([]byte, len(want))
		if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
		conn.Close()
	}
	_, err := r.client.Call(t.Context(), Member{Name: "a", Instance: "2"})
	wantError(t, err, "it does not answer the fleet broker")
}

func TestOnlyTheInvitedMemberTakesACall(t *testing.T) {
	t.Parallel()
	r := newRig(t).start()
	conn := r.join("a", Report{})
	member, called := r.await("a", false), make(chan error, 1)
	go func() {
		call, err := r.client.Call(t.Context(), member)
		if err == nil {
			call.Close()
		}
		called <- err
	}()
	var invited invitation
	testkit.Must(t, receive(conn, maxRequest, &invited))
	for caller, token := range map[string]string{"b": invited.Token, "a": "earlier"} {
		_, _, err := ask(t.Context(), r.frontend, request{Verb: verbAccept, Caller: caller, Token: token})
		wantError(t, err, "the operator has gone")
	}
	call, _, err := ask(t.Context(), r.frontend, request{Verb: verbAccept, Caller: "a", Token: invited.Token})
	testkit.Must(t, err)
	defer call.Close()
	testkit.Must(t, <-called)
}

func TestAMemberServesOnlySoManyCallsAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t).start()
	log, _ := r.report("a")
	member := r.await("a", false)
	for range mostCalls {
		conn, err := r.client.Call(t.Context(), member)
		testkit.Must(t, err)
		defer conn.Close()
	}
	refused := make(chan error, 1)
	go func() {
		_, err := r.client.Call(t.Context(), member)
		refused <- err
	}()
	awaitLog(t, log, "too many are open")
	r.stop()
	wantError(t, <-refused, "cannot use the fleet broker")
}

func TestALastReportAndADismissalOutlastTheBroker(t *testing.T) {
	t.Parallel()
	r := newRig(t).start()
	_, stopA := r.report("a")
	logB, _ := r.report("b")
	r.await("b", false)
	wantError(t, r.client.Dismiss(t.Context(), r.await("a", false)), "only a member that has fallen silent")
	stopA()
	testkit.Must(t, r.client.Dismiss(t.Context(), r.await("a", true)))
	awaitLog(t, r.log, "operator=ann")

	r.stop()
	awaitLog(t, logB, "it is dialed again")
	r.start()
	host, err := os.Hostname()
	testkit.Must(t, err)
	if a := r.await("a", true); !a.Stopped || !a.Dismissed || a.Outdated || a.Role != "indexer" || a.Host != host {
		t.Errorf("a is %+v", a)
	}
	if b := r.await("b", false); b.Stopped || b.Dismissed {
		t.Errorf("b is %+v", b)
	}
}

func TestACopyOfAMemberReportsOnlyOnceTheOriginalHasGone(t *testing.T) {
	t.Parallel()
	r := newRig(t).start()
	_, stop := r.report("a")
	r.await("a", false)
	log, _ := r.report("a")
	awaitLog(t, log, "delete accounts/ID")
	stop()
	awaitLog(t, log, "works again")
	r.await("a", false)
}

func TestABrokerStartsWithAStateFileThatItCannotRead(t *testing.T) {
	t.Parallel()
	var newer, cut strings.Builder
	testkit.Must(t, send(&newer, stateHeader{Version: stateVersion + 1}))
	testkit.Must(t, send(&cut, stateHeader{Version: stateVersion, Saved: time.Now(), Entries: 2}))
	testkit.Must(t, send(&cut, entry{Name: "kept", Report: []byte{0x80}})) // an empty map
	for _, c := range []struct {
		content, cause string
		members        int
	}{
		{"some text", "more than 4096 bytes", 0},
		{newer.String(), "it has version 2, and this Skidway reads 1", 0},
		{cut.String(), "EOF", 1},
	} {
		r := newRig(t)
		testkit.WriteFile(t, r.stateFile, c.content)
		if all, err := r.start().client.Members(t.Context()); err != nil || len(all) != c.members {
			t.Errorf("%s: got %+v and %v", c.cause, all, err)
		}
		awaitLog(t, r.log, c.cause)
	}
}

func TestAReportThatCannotBeReadHidesNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t).start()
	r.join("odd", "not a report")
	r.join("newer", map[string]any{"role": "indexer", "field_of_a_later_version": []int{1}})
	if odd := r.await("odd", false); !odd.Unreadable || len(odd.Findings) != 1 || !odd.Findings[0].IsProblem() || odd.Findings[0].Summary != "its report cannot be read" {
		t.Errorf("got %+v", odd)
	}
	if newer := r.await("newer", false); newer.Role != "indexer" || newer.Findings != nil {
		t.Errorf("got %+v", newer)
	}
}

func TestAPeerAtTheWrongSideOrOfAnotherVersionIsToldSo(t *testing.T) {
	t.Parallel()
	r := newRig(t).start()
	_, err := (&Client{Brokers: []*transport.Endpoint{r.frontend}}).Members(t.Context())
	wantError(t, err, "operators dial the backend")
	_, _, err = ask(t.Context(), r.backend, request{Verb: verbReport})
	wantError(t, err, "nodes report to the frontend")

	conn, err := r.backend.Dial(t.Context())
	testkit.Must(t, err)
	defer conn.Close()
	testkit.Must(t, send(conn, request{Version: protocolVersion + 1, Verb: verbMembers}))
	var a answer
	testkit.Must(t, receive(conn, maxRequest, &a))
	wantError(t, refusal(a.Error), "speaks version 1 of the fleet protocol, not 2")
}

func TestAClientTakesNoPartOfAListForTheWhole(t *testing.T) {
	t.Parallel()
	var cut strings.Builder
	testkit.Must(t, send(&cut, answer{Entries: 2}))
	testkit.Must(t, send(&cut, entry{Name: "a"}))
	for reply, says := range map[string]string{
		cut.String():                           "the fleet broker stopped answering",
		"":                                     "is it a fleet broker?",
		"HTTP/1.1 400 Bad Request\r\n":         "the peer is no part of a fleet",
		"\x00\x00\x00\x05\xdf\xff\xff\xff\xff": "cannot use the fleet broker", // a map that claims more than it has
	} {
		r := newRig(t)
		l := r.listen(r.backend)
		report, _ := testkit.Reporter(t)
		r.background(func(ctx context.Context) {
			l.Serve(ctx, 1, report, func(conn *transport.Conn) {
				if receive(conn, maxRequest, new(request)) == nil {
					fmt.Fprint(conn, reply)
				}
			})
		})
		_, err := r.client.Members(t.Context())
		wantError(t, err, says)
	}
}

func TestAClientAsksTheNextBrokerButDismissesAtAll(t *testing.T) {
	t.Parallel()
	down, r := newRig(t), newRig(t).start()
	r.client.Brokers = []*transport.Endpoint{down.backend, r.backend}
	r.join("a", Report{}).Close()
	wantError(t, r.client.Dismiss(t.Context(), r.await("a", true)), "cannot use the fleet broker "+down.backend.String())
	if !r.await("a", true).Dismissed {
		t.Error("the broker that is up was not told")
	}
}

func TestARateIsTakenSinceTheLastReportAndIsNeverNegative(t *testing.T) {
	const hour = 3600
	r := rates{at: time.Now().Add(-hour * time.Second), events: map[[2]string]int64{{"input", "a"}: hour, {"input", "reloaded"}: hour}}
	components := []Component{{Kind: "input", Name: "a", Events: 11 * hour}, {Kind: "output", Name: "a", Events: hour}, {Kind: "input", Name: "reloaded", Events: 1}}
	r.fill(components)
	for i, want := range []string{"10", "0", "0"} {
		if got := fmt.Sprintf("%.0f", components[i].Rate); got != want {
			t.Errorf("%+v: want a rate of %s", components[i], want)
		}
	}
}
