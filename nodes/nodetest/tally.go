package nodetest

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

var numberPattern = regexp.MustCompile(`evt-(\d{7})`)

// A Tally notes which numbered events have arrived.
type Tally struct {
	mu     sync.Mutex
	firsts []int // in order of first arrival
	seen   map[int]bool
	total  int
}

// Add notes the event whose Message text holds. It ignores other text.
func (y *Tally) Add(text string) {
	match := numberPattern.FindStringSubmatch(text)
	if match == nil {
		return
	}
	i, _ := strconv.Atoi(match[1])
	y.mu.Lock()
	defer y.mu.Unlock()
	if y.seen == nil {
		y.seen = map[int]bool{}
	}
	y.total++
	if !y.seen[i] {
		y.seen[i], y.firsts = true, append(y.firsts, i)
	}
}

// Distinct returns how many different events have arrived.
func (y *Tally) Distinct() int {
	y.mu.Lock()
	defer y.mu.Unlock()
	return len(y.firsts)
}

// Await waits for count different events.
func (y *Tally) Await(t testing.TB, count int) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("%d of %d events arrived", y.Distinct(), count)
		}
	}()
	testkit.Eventually(t, fmt.Sprint(count, " different events"), func() bool { return y.Distinct() >= count })
}

// WantNoRepeats fails the test if an event came twice.
func (y *Tally) WantNoRepeats(t testing.TB) {
	t.Helper()
	y.mu.Lock()
	defer y.mu.Unlock()
	if y.total != len(y.firsts) {
		t.Errorf("%d arrivals of %d events", y.total, len(y.firsts))
	}
}

// WantOrder fails the test unless events first came in order.
func (y *Tally) WantOrder(t testing.TB) {
	t.Helper()
	y.WantOrderAfter(t, 0)
}

// WantOrderAfter is WantOrder for the events after so many early ones.
func (y *Tally) WantOrderAfter(t testing.TB, early int) {
	t.Helper()
	y.mu.Lock()
	defer y.mu.Unlock()
	if !slices.IsSorted(y.firsts[early:]) {
		t.Error("events arrived out of order")
	}
}
