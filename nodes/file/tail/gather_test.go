package tail

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
)

// A trickler writes to app.log, and drives a follower on a clock of its own.
type trickler struct {
	*rig
	f       *follower
	now     time.Time
	written []string
	batches int
}

const linePause = 10 * time.Millisecond

func newTrickler(t *testing.T) *trickler {
	tr := &trickler{rig: newRig(t, "paths", "app.log"), now: time.Now()}
	tr.system.now = func() time.Time { return tr.now }
	tr.write("app.log", "")
	tr.f = tr.follower()
	if tr.f.watcher.notify == nil {
		t.Skip("this system does not announce changes to files")
	}
	return tr
}

func (tr *trickler) pass(d time.Duration) {
	tr.now = tr.now.Add(d)
	before := len(tr.got())
	tr.f.keepUp()
	tr.readAll(tr.f)
	if len(tr.got()) > before {
		tr.batches++
	}
}

func (tr *trickler) trickle(lines int) {
	for range lines {
		tr.written = append(tr.written, fmt.Sprint("line ", len(tr.written)))
		tr.writeLines("app.log", tr.written[len(tr.written)-1:])
		tr.pass(linePause)
	}
}

// leaveGathered writes until some lines wait in the open batch, and will for a while.
func (tr *trickler) leaveGathered() {
	for tr.trickle(300); len(tr.written)-len(tr.got()) != 5; {
		tr.trickle(1)
	}
}

func TestASteadyTrickleIsGatheredForLessThanASecond(t *testing.T) {
	tr := newTrickler(t)
	tr.trickle(300)
	tr.batches = 0
	for range 1000 {
		tr.trickle(1)
		if waiting := len(tr.written) - len(tr.got()); time.Duration(waiting)*linePause >= time.Second {
			t.Fatalf("%d lines are waiting", waiting)
		}
	}
	if tr.batches > 12 {
		t.Errorf("ten seconds took %d batches", tr.batches)
	}
	tr.pass(longestGathering)
	tr.want(tr.written)
}

func TestTheFirstLineAfterASilenceGoesAtOnce(t *testing.T) {
	tr := newTrickler(t)
	tr.trickle(1)
	tr.want(tr.written)
	tr.leaveGathered()
	tr.pass(silence)
	tr.trickle(1)
	tr.want(tr.written)
}

type impatient struct{ component.Patient }

func (impatient) MayGather() bool { return false }

func TestNothingIsGatheredAgainstTheIntakesWish(t *testing.T) {
	tr := newTrickler(t)
	tr.leaveGathered()
	tr.f.patient = impatient{}
	for range 3 {
		tr.trickle(1)
		tr.want(tr.written)
	}
}

func TestTheEndOfABacklogGoesAtOnce(t *testing.T) {
	tr := newTrickler(t)
	tr.leaveGathered()
	backlog := numbered("a line of the backlog ", chunkSize/10)
	tr.writeLines("app.log", backlog)
	tr.pass(linePause)
	tr.want(tr.written, backlog)
}

func TestGatheredLinesGoAtOnceWhenTheirFileChanges(t *testing.T) {
	for name, change := range map[string]func(*trickler){
		"truncated":    func(tr *trickler) { tr.truncate("app.log") },
		"copytruncate": func(tr *trickler) { tr.copyTruncate("app.log", "app.log.1") },
		"renamed":      func(tr *trickler) { tr.rename("app.log", "app.log.1") },
		"deleted":      func(tr *trickler) { tr.remove("app.log") },
		"replaced":     func(tr *trickler) { tr.write("new", ""); tr.rename("new", "app.log") },
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTrickler(t)
			tr.leaveGathered()
			change(tr)
			tr.pass(0)
			tr.want(tr.written)
		})
	}
}

func TestGatheredLinesCountAsUnreadAndGoAtAStop(t *testing.T) {
	tr := newTrickler(t)
	tr.leaveGathered()
	tr.f.countUnread()
	if tr.count(observe.UnreadBytes) == 0 {
		t.Error("a drain would take the input for empty")
	}
	tr.f.drain(func(s pendingBatch) bool {
		return tr.Submit(context.Background(), s.batch, func(error) {}) == nil
	})
	tr.want(tr.written)
}

func TestGatheredLinesKeepTheTimesAtWhichTheyWereRead(t *testing.T) {
	tr := newTrickler(t)
	tr.leaveGathered()
	before := time.Now().Truncate(time.Microsecond)
	tr.trickle(1)
	var times []time.Time
	for _, e := range tr.f.builder.Batch().All() {
		at, err := time.Parse(component.TimeLayout, string(e.Text(event.Timestamp)))
		testkit.Must(t, err)
		times = append(times, at)
	}
	if len(times) != 6 || !slices.IsSortedFunc(times, time.Time.Compare) || times[5].Before(before) {
		t.Errorf("the last line was read after %v, and the times are %v", before, times)
	}
}
