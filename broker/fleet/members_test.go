package fleet

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
)

func newMembers() *members { return &members{all: map[memberKey]*member{}} }

// report has a member join and report, and returns its connection.
func (ms *members) report(t *testing.T, name, report string) *transport.Conn {
	conn := new(transport.Conn)
	testkit.Must(t, ms.join(memberKey{name: name}, conn))
	testkit.Must(t, ms.update(memberKey{name: name}, conn, []byte(report)))
	return conn
}

func (ms *members) byName() map[string]entry {
	all, _ := ms.entries()
	named := map[string]entry{}
	for _, e := range all {
		named[e.Name] = e
	}
	return named
}

func TestAMemberThatReportsIsNeitherReplacedNorDismissed(t *testing.T) {
	ms, key := newMembers(), memberKey{name: "a"}
	conn := ms.report(t, "a", "first")
	if err := ms.join(key, new(transport.Conn)); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Errorf("a second process got %v", err)
	}
	if ms.dismiss(key) == nil || ms.connection(key) != conn {
		t.Error("it was dismissed, or lost its connection")
	}

	ms.leave(key, conn)
	testkit.Must(t, ms.dismiss(key))
	if e := ms.byName()["a"]; !e.Silent || !e.Dismissed || string(e.Report) != "first" || ms.connection(key) != nil {
		t.Errorf("after it left: %+v", e)
	}

	ms.report(t, "a", "second")
	if ms.update(key, conn, []byte("late")) == nil {
		t.Error("its old connection could still report")
	}
	if e := ms.byName()["a"]; e.Silent || e.Dismissed || string(e.Report) != "second" {
		t.Errorf("after it came back: %+v", e)
	}
}

func TestAMemberThatComesBackIsSilentUntilItReports(t *testing.T) {
	ms, key, conn := newMembers(), memberKey{name: "a"}, new(transport.Conn)
	ms.leave(key, ms.report(t, "a", "stopped"))
	testkit.Must(t, ms.join(key, conn))
	if e := ms.byName()["a"]; !e.Silent {
		t.Errorf("the report of its last run passes for a current one: %+v", e)
	}

	_, before := ms.entries()
	testkit.Must(t, ms.update(key, conn, []byte("running")))
	all, after := ms.entries()
	if all[0].Silent || string(all[0].Report) != "running" {
		t.Errorf("after it reported: %+v", all[0])
	}
	if after == before {
		t.Error("its return is not saved at once, so after a crash its old report would pass for its last")
	}
}

func TestReportsAreBoundedTogether(t *testing.T) {
	ms, large := newMembers(), make([]byte, maxMessage)
	var err error
	for i := 0; err == nil && i <= maxStored/maxMessage; i++ {
		key, conn := memberKey{name: strconv.Itoa(i)}, new(transport.Conn)
		testkit.Must(t, ms.join(key, conn))
		err = ms.update(key, conn, large)
		ms.leave(key, conn)
	}
	const fit = maxStored / (maxMessage + memberOverhead)
	if !errors.Is(err, errFleetFull) || len(ms.all) != fit || ms.stored != fit*(maxMessage+memberOverhead) {
		t.Errorf("%d members hold %d bytes, and the last got %v", len(ms.all), ms.stored, err)
	}
}

func TestOnlyACrashMakesSavedReportsOutdated(t *testing.T) {
	before := newMembers()
	before.report(t, "connected", "one")
	before.leave(memberKey{name: "silent"}, before.report(t, "silent", "two"))
	entries, _ := before.entries()
	for _, final := range []bool{true, false} {
		path, after := filepath.Join(t.TempDir(), "members"), newMembers()
		testkit.Must(t, saveState(path, entries, final))
		testkit.Must(t, after.load(path))
		got := after.byName()
		if e := got["connected"]; string(e.Report) != "one" || !e.Silent || e.Outdated == final {
			t.Errorf("final %v: %+v", final, e)
		}
		if e := got["silent"]; string(e.Report) != "two" || e.Outdated || after.stored != before.stored {
			t.Errorf("final %v: %+v, with %d bytes counted", final, e, after.stored)
		}
	}
}
