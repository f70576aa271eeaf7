package budget

import (
	"math"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
)

func takeAll(a *Account) (taken int) {
	for a.TryTake() {
		taken++
	}
	return taken
}

func TestAccountsLeaveTheReservationAndEachOthersGuarantee(t *testing.T) {
	synctest.Test(t, accountsLeaveTheReservation)
}

func accountsLeaveTheReservation(t *testing.T) {
	d := NewDescriptors(1024)
	reservation := d.NewReservation()
	testkit.Must(t, reservation.Grow(500))
	greedy, other := d.NewAccount(observe.Discard()), d.NewAccount(observe.Discard())
	defer greedy.Close()
	defer other.Close()
	first, second := takeAll(greedy), takeAll(other)
	if first < 300 || second != mostGuaranteed || first+second > 1024-500-processDescriptors {
		t.Errorf("the accounts took %d and %d", first, second)
	}
	testkit.Must(t, reservation.Grow(520)) // the headroom is for this
	if err := reservation.Grow(700); err == nil || !strings.Contains(err.Error(), "when fewer are open") {
		t.Errorf("descriptors in use were reserved: %v", err)
	}
	if err := reservation.Grow(1000); err == nil || !strings.Contains(err.Error(), "ulimit -n") {
		t.Errorf("more than the limit was reserved: %v", err)
	}
	reservation.Shrink(0)
	// The greedy account still wants more, so the other may only draw level with it.
	more := takeAll(other)
	if lead := second + more - first; lead > 2 {
		t.Errorf("an account got %d ahead of one that waits", lead)
	}
	time.Sleep(wantTime)
	more += takeAll(other)
	if more < 400 {
		t.Errorf("only %d came free", more)
	}
}

func TestWhatComesFreeGoesToThePoorerAccount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := NewDescriptors(1024)
		rich := d.NewAccount(observe.Discard())
		held := takeAll(rich)
		report, log := testkit.Reporter(t)
		poor := d.NewAccount(report)
		if takeAll(poor) != 1 || rich.Excess() != (held-1)/2 {
			t.Fatalf("of %d, the rich account should close %d", held, rich.Excess())
		}
		got := make(chan error)
		go func() { got <- poor.Take(t.Context()) }()
		synctest.Wait()
		rich.Release()
		rich.Release()
		if rich.TryTake() {
			t.Error("the rich account took its descriptor back")
		}
		testkit.Must(t, <-got)
		if report.Troubles()[ShortageSubject] == "" || strings.Count(log.String(), "is failing") != 1 {
			t.Errorf("the shortage is not one fault:\n%s", log)
		}
		time.Sleep(calmTime + time.Second)
		if len(report.Troubles()) > 0 || rich.Excess() > 0 {
			t.Error("the shortage did not end")
		}
	})
}

func TestCgroupLimitIsTheLowestOnTheWayToTheRoot(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"none": {nil, math.MaxInt64},
		"a slice above the service": {map[string]string{
			"proc/self/cgroup": "0::/a.slice/b.service\n", "sys/fs/cgroup/a.slice/b.service/memory.max": "max\n", "sys/fs/cgroup/a.slice/memory.max": "1000\n",
		}, 1000},
		"version 1 in a container": {map[string]string{
			"proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/abc\n0::/\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "2000\n",
		}, 2000},
		"version 1 without a limit": {map[string]string{
			"proc/self/cgroup": "4:memory:/\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n",
		}, math.MaxInt64},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := cgroupLimit(root); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
