package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/cli/internal/operator"
	"github.com/skidway/skidway/cli/internal/overview"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/store"
)

// socketDir is short enough for a socket's path, which one named after a test is not.
func socketDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "fleet")
	testkit.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// A fleetSite is a fleet broker that does not report to itself.
type fleetSite struct {
	t                 *testing.T
	frontend, backend string
}

func newFleet(t *testing.T) *fleetSite {
	inNewDir(t)
	dir := socketDir(t)
	f := &fleetSite{t, "unix://" + dir + "/nodes", "unix://" + dir + "/operators"}
	testkit.WriteFile(t, "watch.toml", fmt.Sprintf(`brokers.fleet = { topology = "fleet", frontend = %q, backend = %q }
		nodes.watch.brokers = ["fleet"]`, f.frontend, f.backend))
	(&site{t: t, name: "watch", path: "watch.toml"}).start()
	return f
}

func (f *fleetSite) call(line string) *command { return call(f.t, line+" --fleet "+f.backend) }

// join starts a node, and waits until the broker lists it.
func (f *fleetSite) join(name, allow string) *site {
	s := newSite(f.t, name, fmt.Sprintf("fleet = { address = %q, allow = [%s] }", f.frontend, allow)).start()
	f.await(name, false)
	return s
}

func (f *fleetSite) await(name string, silent bool) (m fleet.Member) {
	flags := fleetFlags{addresses: []string{f.backend}}
	testkit.Eventually(f.t, fmt.Sprint(name, " to be listed with silent ", silent), func() bool {
		p, err := flags.one(f.t.Context(), name)
		if err == nil {
			m = p.Member
		}
		return err == nil && p.Silent == silent
	})
	return m
}

const everyAction = `"tap", "search", "replay", "purge", "drain"`

func TestALimitHoldsForAFleetAsAWhole(t *testing.T) {
	f := newFleet(t)
	a, b, c := f.join("a", everyAction).fill(), f.join("b", everyAction).fill(), f.join("c", everyAction).fill()
	f.call("journal search message:first").want(0, "# a, out: waiting", "# b, out: waiting", "# c, out: waiting").finds("first", "first", "first")
	f.call("journal search out --state waiting --limit 3").want(0, "More events match.\n").finds("first", "second", "first")
	f.call("journal search out --state waiting --offset 1").want(2, "--offset pages through one node")
	f.call("journal search out --state waiting --offset 1 --node b --json").want(0).finds("second").prints(`{"node":"b","name":"out"`)
	f.call("journal purge otu --yes").want(2, "no node has an output, or dead letters, named `otu`")
	f.call("journal purge out --limit 0").want(2, "--limit must be 1 or more")
	f.call("journal purge out --node d").want(2, "the fleet has no node `d`")

	f.call("journal purge out --state waiting --limit 3 --yes").want(0, "purged 3 events")
	f.call("journal replay out --dead --limit 1").want(0, "replayed 1 event").omits("when the node starts")
	a.await(1, 2, 0)
	b.await(1, 2, 1)
	c.await(2, 2, 1)
	wantParts(t, "the log", a.log.String(), "an operator's call", "action=purge")
	if strings.Contains(a.log.String(), "message:first") {
		t.Error("the log has a query, which may name a person")
	}

	f.call("drain --node c --to d").want(2, "--to d: the fleet has no node `d`")
	f.call("drain --node d").want(2, "the fleet has no node `d`")
	f.call("drain --node c --to b").want(0, "Moved 3 events to b.", "its host can go")
	b.await(3, 2, 2)
}

func TestANodeDoesOnlyWhatItsFileAllows(t *testing.T) {
	f := newFleet(t)
	open, closed := f.join("open", everyAction).fill(), f.join("closed", "").fill()
	const leftOut = `left out what lacks "%s" in its ` + "`fleet.allow`: closed"
	f.call("journal search message:first").want(1, fmt.Sprintf(leftOut, "search")).finds("first")
	f.call("journal purge message:first --yes").want(1, "purged 1 event, but: ", fmt.Sprintf(leftOut, "purge"))
	f.call("journal replay out --dead").want(1, "after 1 event: ", fmt.Sprintf(leftOut, "replay"))
	f.call("drain --node closed").want(1, fmt.Sprintf(leftOut, "drain"))
	f.call("tap out --node closed").want(1, fmt.Sprintf(leftOut, "tap"))
	// The reason for a dead letter may quote its event.
	f.call("journal status --node closed").want(0).prints("# closed\n", "\nout 2 ").omits("REASON")
	f.call("top").want(0).prints("2 processes", "\nopen ", "\nclosed ")

	f.call("tap mian --node open").want(2, "`mian`")
	tap := begin(t, "", "tap in --limit 1 --fleet "+f.backend)
	testkit.Eventually(t, "the tap to show an event", func() bool {
		open.send("live")
		return tap.stdout() != ""
	})
	tap.want(0, "# "+fmt.Sprintf(leftOut, "tap")).finds("live")

	// The commands go by a node's latest report, but the node itself has the last word.
	broker, err := (&fleetFlags{addresses: []string{f.backend}}).connect()
	testkit.Must(t, err)
	client := operator.ClientOf(broker, &overview.Process{Member: f.await("closed", false)})
	defer client.Close()
	_, err = client.Edit(t.Context(), admin.Purge, store.Selection{Name: "out"}, nil)
	wantParts(t, "the purge", fmt.Sprint(err), "its `fleet.allow` does not allow purge")
	wantParts(t, "the log", closed.log.String(), "refused an operator's call")
	closed.await(2, 2, 1)
	client = operator.ClientOf(broker, &overview.Process{Member: f.await("open", false)})
	defer client.Close()
	wantParts(t, "the reload", fmt.Sprint(client.Reload(t.Context())), "does not allow reload")
}

func TestWhatASilentNodeHeldIsAtRiskUntilItIsDismissed(t *testing.T) {
	f := newFleet(t)
	f.call("audit").want(1, "no process reports to this fleet broker")
	f.call("journal status").want(1, "no node that handles events reports to this fleet broker")
	a := f.join("a", everyAction).fill()
	f.call("dismiss a").want(2, "a still reports")
	a.stop()
	f.await("a", true)

	f.call("journal search out").want(1, "left out what is silent: a")
	f.call("top --json").want(0).prints(`"silent":true`)
	f.call("audit").want(1, "0 events lost, 3 at risk").prints("a output out 4 0 0 1 0 0 1 0 0 0 2\n", "a, output out: they were waiting when the node fell silent")
	testkit.WriteFile(t, "baseline.json", f.call("audit --json").want(1).stdout())
	f.call("audit --baseline baseline.json").want(1, "3 at risk")
	f.call("dismiss a").want(0, "dismissed a, which held 3 events")
	f.call("top --node a").want(2, "the fleet has no node `a`")
}
