package console

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/cli/internal/overview"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/nodes/store"
)

// A fleetSite is a real fleet broker and its console. Its site has no node, and only makes calls.
type fleetSite struct {
	*site
	dir        string // of the broker's sockets
	stopBroker func()
}

// newFleetSite narrows the console to a node, unless that is empty.
func newFleetSite(t *testing.T, node string) *fleetSite {
	dir, err := os.MkdirTemp("", "fleet") // a test's own directory may be too long for a socket
	testkit.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	endpoints := func(name string, role transport.Role) []*transport.Endpoint {
		address, err := transport.ParseAddress("unix://" + filepath.Join(dir, name))
		testkit.Must(t, err)
		all, err := transport.Endpoints(name, []transport.Address{address}, nil, role, fleet.Schemes...)
		testkit.Must(t, err)
		return all
	}
	broker := &fleet.Server{MaxConnections: transport.DefaultMaxConnections}
	broker.Report, _ = testkit.Reporter(t)
	broker.Frontend, err = endpoints("front", transport.Listening)[0].Listen()
	testkit.Must(t, err)
	broker.Backend, err = endpoints("back", transport.Listening)[0].Listen()
	testkit.Must(t, err)
	stopBroker := async.Background(broker.Run)
	t.Cleanup(stopBroker)

	console, err := ListenFleet(FleetConfig{Broker: &fleet.Client{Brokers: endpoints("back", transport.Dialing)}, Title: "shop", Node: node}, 0)
	testkit.Must(t, err)
	t.Cleanup(async.Background(func(ctx context.Context) {
		if err := console.Serve(ctx); err != nil {
			t.Error(err)
		}
	}))
	return &fleetSite{&site{T: t, console: &Console{server: console.server}}, dir, stopBroker}
}

// join starts a node whose events stay in its journal, and waits until the console shows it.
func (f *fleetSite) join(name, allow string) *site {
	s := newSite(f.T, fmt.Sprintf("%s[nodes.%s]\nroutes = ['main']\n[fleet]\naddress = 'unix://%s/front'\nallow = [%s]\n", twoRules, name, f.dir, allow))
	s.config.Node, s.config.ServeOperator = name, admin.ServeOperator
	s.answer.Store(http.StatusServiceUnavailable)
	s.startNode()
	f.await(name, false)
	return s
}

func (f *fleetSite) await(name string, silent bool) (found processView) {
	f.Helper()
	testkit.Eventually(f, name+" in the picture", func() bool {
		return slices.ContainsFunc(call[fleetReply](f.site, "fleet", nil).Picture.Processes, func(p processView) bool {
			found = p
			return p.Role == name && p.Silent == silent
		})
	})
	return found
}

func numbered(node string, count int) (events []string) {
	for i := range count {
		events = append(events, fmt.Sprintf(`{"n":"%s%d"}`, node, i))
	}
	return events
}

func TestASearchOfAFleetPagesAcrossNodesAndNamesThoseLeftOut(t *testing.T) {
	t.Parallel()
	f := newFleetSite(t, "")
	const each = maxFound - 50
	var want []string
	for _, node := range [][2]string{{"a", "'search'"}, {"b", "'search'"}, {"closed", "'tap'"}} {
		f.join(node[0], node[1]).send(numbered(node[0], each)...)
	}
	for _, node := range []string{"a", "b"} {
		for i := range each {
			want = append(want, fmt.Sprintf("%s has %[1]s%d", node, i))
		}
	}

	var got []string
	for _, offset := range []int64{0, maxFound} {
		page := call[searchReply](f.site, "search", store.Selection{Name: "store", Offset: offset})
		for _, e := range page.Events {
			var fields struct{ N string }
			testkit.Must(t, json.Unmarshal([]byte(e.Event), &fields))
			got = append(got, e.Node+" has "+fields.N)
		}
		if page.More != (offset == 0) {
			t.Errorf("from %d, more: %v", offset, page.More)
		}
		wantText(t, page.LeftOut, `lacks "search"`, "closed")
	}
	if !slices.Equal(got, want) {
		t.Errorf("the pages have %q", got)
	}
	f.wantRefusal("search", store.Selection{Query: "("}, http.StatusBadRequest, "")
	f.wantRefusal("search", store.Selection{Name: "other"}, http.StatusInternalServerError, "no node")
}

func TestThroughAFleetANodeDoesOnlyWhatItAllows(t *testing.T) {
	t.Parallel()
	f := newFleetSite(t, "")
	a := f.join("a", "'search'")
	a.send(`{"password":"hunter2"}`)

	if reply := call[statusReply](f.site, "nodes/a/status", nil); reply.Status == nil || reply.Status.Node != "a" {
		t.Errorf("status: %+v", reply)
	}
	found := call[searchReply](f.site, "nodes/a/search", nil).Events
	if len(found) != 1 {
		t.Fatalf("found %+v", found)
	}
	wantText(t, call[string](f.site, "nodes/a/event", found[0]), `"password":"[REDACTED]"`)
	f.wantRefusal("nodes/a/replay", nil, http.StatusForbidden, "lacks `replay`")
	if line := call[tapLine](f.site, "nodes/a/tap", store.Selection{Name: "app"}); line.Retry || line.Error == "" {
		t.Errorf("a tap gave %+v", line)
	}
	for _, verb := range []string{"pipelines", "preview", "save"} {
		f.wantRefusal("nodes/a/"+verb, nil, http.StatusNotFound, "cannot be done through a fleet")
	}
	for _, verb := range []string{"status", "search"} {
		f.wantRefusal("nodes/b/"+verb, nil, http.StatusInternalServerError, "the fleet has no node `b`")
	}
}

func TestAStoppedNodeIsAuditedAndThenDismissed(t *testing.T) {
	t.Parallel()
	f := newFleetSite(t, "")
	a := f.join("a", "'search'")
	a.send("{}", "{}", "{}")
	it := dismissal{"a", f.await("a", false).Instance}
	f.wantRefusal("dismiss", it, http.StatusInternalServerError, "only a member that has fallen silent")
	a.stopNode()
	f.await("a", true)

	if reply := call[statusReply](f.site, "nodes/a/status", nil); reply.Status != nil || !reply.Unresponsive {
		t.Errorf("status: %+v", reply)
	}
	f.wantRefusal("search", nil, http.StatusInternalServerError, "left out what is silent: a")
	if audit := call[overview.Audit](f.site, "audit", nil); audit.Clean || audit.AtRisk != 3 || audit.Lost != 0 {
		t.Errorf("audit: %+v", audit)
	}

	f.wantRefusal("dismiss", dismissal{"a", "the one before"}, http.StatusNotFound, "no longer on the list")
	call[struct{}](f.site, "dismiss", it)
	if left := call[fleetReply](f.site, "fleet", nil).Picture.Processes; len(left) != 0 {
		t.Errorf("it still shows %+v", left)
	}
}

func TestAFleetsPageIsToldOfAnUnknownNodeAndAnAbsentBroker(t *testing.T) {
	t.Parallel()
	f := newFleetSite(t, "typo")
	f.wantRefusal("fleet", nil, http.StatusInternalServerError, "the fleet has no node `typo`")
	f.stopBroker()
	if reply := call[fleetReply](f.site, "fleet", nil); reply.Title != "shop" || reply.Picture != nil || reply.Absent == "" {
		t.Errorf("%+v", reply)
	}
	for _, verb := range []string{"search", "audit", "dismiss", "nodes/a/status"} {
		f.wantRefusal(verb, nil, http.StatusInternalServerError, "the fleet broker does not answer")
	}
}
