package journald_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/journald"
	"github.com/skidway/skidway/nodes/journald/journaldtest"
	"github.com/skidway/skidway/nodes/nodetest"
)

var march4 = time.Date(2026, 3, 4, 9, 10, 11, 123456000, time.UTC)

func TestContract(t *testing.T) {
	t.Parallel()
	nodetest.InputContract(t, func(t *testing.T) nodetest.Source {
		d := journaldtest.Start(t)
		return nodetest.Source{
			Input: fmt.Sprintf("type = 'journald'\ndirectory = %q", d.Dir), Stored: true,
			Send: func(messages []string) error {
				for _, message := range messages {
					if err := d.Log("MESSAGE=" + message); err != nil {
						return err
					}
				}
				return nil
			},
			Garbage: func() {
				testkit.WriteFile(t, filepath.Join(d.Dir, "damaged.journal"), strings.Repeat("not a journal", 100))
				testkit.Must(t, d.Log("MESSAGE=\xff\x00\n\n__CURSOR=s=0\n\n"))
			},
		}
	}, journald.Input)
}

func topology(dir, keys string) string {
	if dir != "" {
		keys += fmt.Sprintf("\ndirectory = %q", dir)
	}
	return "outputs.out.type = 'capture'\nroutes.r.path = 'in => out'\n[inputs.in]\ntype = 'journald'\n" + keys
}

func start(t *testing.T, dir, keys string) *nodetest.Node {
	return nodetest.Start(t, topology(dir, keys), journald.Input)
}

// wantMessages waits for the last message, and compares all but journald's own.
func wantMessages(t *testing.T, n *nodetest.Node, gaps int64, want ...string) {
	t.Helper()
	var got []string
	testkit.Eventually(t, want[len(want)-1], func() bool {
		got = nil
		for _, payload := range n.Capture("out").Payloads() {
			var e struct {
				Message   string
				Transport string `json:"_TRANSPORT"`
			}
			testkit.Must(t, json.Unmarshal([]byte(payload), &e))
			if e.Transport != "driver" {
				got = append(got, e.Message)
			}
		}
		return len(got) >= len(want) && got[len(got)-1] == want[len(want)-1]
	})
	if found := n.Count("in", "gaps"); !slices.Equal(got, want) || found != gaps {
		t.Errorf("got %q and %d gaps, want %q and %d", got, found, want, gaps)
	}
}

func log(t *testing.T, d *journaldtest.Daemon, messages ...string) {
	for _, message := range messages {
		testkit.Must(t, d.Log("MESSAGE="+message))
	}
	d.Await(messages[len(messages)-1])
}

// imported returns a directory with one file, of entries from one boot at one time.
func imported(t *testing.T, entries ...[]string) string {
	journaldtest.Need(t)
	dir := t.TempDir()
	add(t, filepath.Join(dir, "a.journal"), 1, march4, entries...)
	return dir
}

func add(t *testing.T, path string, boot int, at time.Time, entries ...[]string) {
	var text strings.Builder
	for _, fields := range entries {
		text.WriteString(journaldtest.Entry(boot, at, time.Second, fields...))
	}
	testkit.Must(t, journaldtest.Import(path, strings.NewReader(text.String())))
}

func saying(message string, fields ...string) []string { return append(fields, "MESSAGE="+message) }

func TestEntriesBecomeEvents(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 5000)
	cases := []struct {
		fields []string
		want   string
	}{
		{saying("paid", "_HOSTNAME=web1", "SYSLOG_IDENTIFIER=shop", "_COMM=java", "_PID=7", "PRIORITY=3", "ORDER=12"),
			`"host":"web1","app":"shop","_COMM":"java","pid":"7","severity":"err","ORDER":"12","message":"paid"`},
		{saying("two\nlines", "_COMM=cron", "PRIORITY=high"), `"_COMM":"cron","PRIORITY":"high","message":"two\nlines","app":"cron"`},
		{[]string{"A=1", "A=\xff", "B=\x00\xfe", "C="}, `"A":["1",[255]],"B":[0,254],"C":""`},
		{saying(long), `"message":"` + long + `"`},
		{[]string{"BIG=" + strings.Repeat("é", 100000), "AFTER=kept"}, `ééé","AFTER":"kept","tags":["_truncated"]`},
	}
	var entries [][]string
	for _, c := range cases {
		entries = append(entries, c.fields)
	}
	for i, got := range start(t, imported(t, entries...), "max_event_size = '8KiB'").Await("out", len(cases)) {
		if !strings.HasPrefix(got, `{"@timestamp":"2026-03-04T09:10:11.123456Z"`) || !strings.Contains(got, cases[i].want+`,"@source":"journald:/`) || len(got) > 9000 {
			t.Errorf("got %.400s\nwant %.400s", got, cases[i].want)
		}
	}
}

func TestTheParserReadsTheMessage(t *testing.T) {
	t.Parallel()
	got := start(t, imported(t, saying(`{"message":"paid","order":12}`)), "parser = 'json'").Await("out", 1)[0]
	if !strings.Contains(got, `"message":"paid","order":12`) {
		t.Error(got)
	}
}

func TestLowercaseTakesNoNameThatIsInUse(t *testing.T) {
	t.Parallel()
	got := start(t, imported(t, saying("m", "_HOSTNAME=web1", "HOST=db", "_UID=7")), "lowercase = true").Await("out", 1)[0]
	if !strings.Contains(got, `"host":"web1","HOST":"db","_uid":"7","message":"m"`) {
		t.Error(got)
	}
}

func TestUnitsAreChosenByWhatJournaldVouchesFor(t *testing.T) {
	t.Parallel()
	dir := imported(t,
		saying("own", "_SYSTEMD_UNIT=nginx.service"), saying("other", "_SYSTEMD_UNIT=nginx2.service"), saying("kernel"),
		saying("about", "UNIT=nginx.service", "_PID=1"), saying("claimed", "UNIT=nginx.service", "_PID=77"),
		saying("core", "COREDUMP_UNIT=nginx.service", "_UID=0"), saying("claimed core", "COREDUMP_UNIT=nginx.service", "_UID=5"),
		saying("escaped", `_SYSTEMD_UNIT=a\x2db.mount`), saying("pattern", "_SYSTEMD_UNIT=getty@tty1.service"))
	wantMessages(t, start(t, dir, `units = ['nginx', 'getty@*', 'a\x2db.mount']`), 0, "own", "about", "core", "escaped", "pattern")

	if err := nodetest.New(t, topology(dir, "units = 'a['"), journald.Input).Start(); !strings.Contains(fmt.Sprint(err), "`a[` is not a unit's name") {
		t.Errorf("got %v", err)
	}
}

func TestEqualEntriesHaveTheirOwnIDsAndKeepThemWhenReadAgain(t *testing.T) {
	t.Parallel()
	n := start(t, imported(t, saying("same"), saying("same"), saying("last")), "")
	wantMessages(t, n, 0, "same", "same", "last")
	n.Stop()
	testkit.WriteFile(t, cursorFile(t, n), `{"version":1,"cursors":{"a":"nonsense"}}`)
	testkit.Must(t, n.Start())
	wantMessages(t, n, 0, "same", "same", "last", "same", "same", "last")
	if ids := n.Capture("out").IDs(); ids[0] == ids[1] || !slices.Equal(ids[:3], ids[3:]) || n.Count("in", "damaged_state") != 1 {
		t.Errorf("the ids are %v, and the log is:\n%s", ids, n.Log)
	}
}

func cursorFile(t *testing.T, n *nodetest.Node) string {
	paths, _ := filepath.Glob(filepath.Join(n.Dir, "*", "*", "in", "cursor.json"))
	if len(paths) != 1 {
		t.Fatalf("the cursor is in %q", paths)
	}
	return paths[0]
}

func TestANewerCursorFileIsRefused(t *testing.T) {
	t.Parallel()
	n := start(t, imported(t, saying("a")), "")
	n.Await("out", 1)
	n.Stop()
	testkit.WriteFile(t, cursorFile(t, n), `{"version":2}`)
	if err := n.Start(); !strings.Contains(fmt.Sprint(err), "from a newer Skidway") {
		t.Errorf("got %v", err)
	}
}

func TestStartAtTheEndSkipsOnlyTheFirstTime(t *testing.T) {
	t.Parallel()
	d := journaldtest.Start(t)
	log(t, d, "old")
	n := start(t, d.Dir, "start = 'end'")
	testkit.Eventually(t, "the end to be found", func() bool {
		saved, _ := filepath.Glob(filepath.Join(n.Dir, "*", "*", "in", "cursor.json"))
		return saved != nil
	})
	n.Stop()
	log(t, d, "while stopped")
	testkit.Must(t, n.Start())
	wantMessages(t, n, 0, "while stopped")
}

func TestRotationsAndReloadsLeaveNoGap(t *testing.T) {
	t.Parallel()
	d := journaldtest.Start(t)
	n := start(t, d.Dir, "")
	log(t, d, "a")
	d.Rotate()
	log(t, d, "b")
	wantMessages(t, n, 0, "a", "b")
	d.Vacuum()
	testkit.Must(t, n.Rewrite(topology(d.Dir, "fields.env = 'prod'")))
	log(t, d, "c")
	wantMessages(t, n, 0, "a", "b", "c")
}

func TestEntriesRemovedWhileStoppedAreAGap(t *testing.T) {
	t.Parallel()
	d := journaldtest.Start(t)
	n := start(t, d.Dir, "")
	log(t, d, "read")
	wantMessages(t, n, 0, "read")
	n.Stop()
	log(t, d, "lost")
	d.Rotate()
	d.Vacuum()
	log(t, d, "first left", "last")
	testkit.Must(t, n.Start())
	wantMessages(t, n, 1, "read", "first left", "last")
	if !strings.Contains(n.Log.String(), "SystemMaxUse") {
		t.Error("the log gives no remedy")
	}
}

// followerOf returns the id of this test's journalctl that follows dir, or 0.
func followerOf(dir string) int {
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			if args, _ := os.ReadFile("/proc/" + child + "/cmdline"); strings.Contains(string(args), "--follow") && strings.Contains(string(args), dir) {
				id, _ := strconv.Atoi(child)
				return id
			}
		}
	}
	return 0
}

// following returns a node whose journalctl is known to be following, and that program's id.
func following(t *testing.T, d *journaldtest.Daemon) (n *nodetest.Node, id int) {
	t.Setenv("PATH", d.AsMachines())
	n = start(t, "", "")
	testkit.Eventually(t, "journalctl to follow", func() bool {
		id = followerOf(d.Dir)
		return id != 0
	})
	log(t, d, "read")
	wantMessages(t, n, 0, "read")
	return n, id
}

func TestEntriesRemovedWhileFollowingAreAGap(t *testing.T) {
	d := journaldtest.Start(t)
	n, id := following(t, d)
	testkit.Must(t, syscall.Kill(id, syscall.SIGSTOP)) // as a full pipe would
	d.Rotate()
	log(t, d, "lost")
	d.Rotate()
	d.Vacuum()
	log(t, d, "left")
	testkit.Must(t, syscall.Kill(id, syscall.SIGCONT))
	wantMessages(t, n, 1, "read", "left")
}

func TestAKilledJournalctlIsStartedAgain(t *testing.T) {
	d := journaldtest.Start(t)
	n, id := following(t, d)
	testkit.Must(t, syscall.Kill(id, syscall.SIGKILL))
	log(t, d, "next")
	wantMessages(t, n, 0, "read", "next")
	if restarts := n.Count("in", "restarts"); restarts != 1 {
		t.Errorf("%d restarts", restarts)
	}
}

func TestEveryBootSinceTheCursorIsRead(t *testing.T) {
	t.Parallel()
	dir := imported(t, saying("read"))
	n := start(t, dir, "")
	wantMessages(t, n, 0, "read")
	n.Stop()
	add(t, filepath.Join(dir, "b.journal"), 2, march4.Add(time.Hour), saying("second boot"))
	add(t, filepath.Join(dir, "c.journal"), 3, march4.Add(2*time.Hour), saying("third boot"))
	testkit.Must(t, n.Start())
	wantMessages(t, n, 0, "read", "second boot", "third boot")
}

func TestANewJournalIsReadEvenIfTheClockWentBack(t *testing.T) {
	t.Parallel()
	dir := imported(t, saying("read"))
	n := start(t, dir, "")
	wantMessages(t, n, 0, "read")
	n.Stop()
	testkit.Must(t, os.Remove(filepath.Join(dir, "a.journal")))
	add(t, filepath.Join(dir, "a.journal"), 2, march4.Add(-time.Hour), saying("early"), saying("last"))
	testkit.Must(t, n.Start())
	wantMessages(t, n, 1, "read", "early", "last")
}

func TestAHostThatLagsBehindAnotherLosesNothing(t *testing.T) {
	t.Parallel()
	journaldtest.Need(t)
	dir := t.TempDir()
	a, b := filepath.Join(dir, "remote-a.journal"), filepath.Join(dir, "remote-[b].journal")
	add(t, b, 2, march4, saying("b1"))
	n := start(t, dir, "")
	wantMessages(t, n, 0, "b1")
	add(t, a, 1, march4.Add(time.Hour), saying("a1"))
	wantMessages(t, n, 0, "b1", "a1")
	add(t, b, 2, march4.Add(time.Second), saying("b2"))
	wantMessages(t, n, 0, "b1", "a1", "b2")
	n.Stop()
	add(t, filepath.Join(dir, "remote-c.journal"), 3, march4.Add(-time.Hour), saying("c1"))
	testkit.Must(t, n.Start())
	wantMessages(t, n, 0, "b1", "a1", "b2", "c1")
}

func TestADirectoryThatComesLateIsReportedAndThenRead(t *testing.T) {
	t.Parallel()
	ready, dir := imported(t, saying("a")), filepath.Join(t.TempDir(), "late")
	n := start(t, dir, "")
	testkit.Eventually(t, "the report", func() bool { return strings.Contains(n.Log.String(), "check `directory`") })
	testkit.Must(t, os.Rename(ready, dir))
	wantMessages(t, n, 0, "a")
}

func TestAnEmptyJournalIsReportedAndThenRead(t *testing.T) {
	t.Parallel()
	ready, dir := imported(t, saying("a")), t.TempDir()
	n := start(t, dir, "")
	testkit.Eventually(t, "the report", func() bool { return strings.Contains(n.Log.String(), "it has no journal files") })
	testkit.Must(t, os.Rename(filepath.Join(ready, "a.journal"), filepath.Join(dir, "a.journal")))
	wantMessages(t, n, 0, "a")
}
