package check

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// A Breach is a way to break a promise.
type Breach string

// The breaches that a campaign looks for.
const (
	Lost       Breach = "lost"
	Unreported Breach = "lost to damage and not reported"
	Misaudited Breach = "the audit is wrong"
	Unsynced   Breach = "acknowledged without an fsync"
	Invented   Breach = "invented"
	Altered    Breach = "altered"
	NewID      Breach = "repeated with a new id"
	SharedID   Breach = "id shared"
	Disordered Breach = "out of order"
	Blamed     Breach = "a good event is a dead letter"
	Unblamed   Breach = "a poison event is no dead letter"
	Exhausted  Breach = "out of descriptors"
	Leaked     Breach = "leaked"
	Unbounded  Breach = "unbounded"
	Crashed    Breach = "ended by itself"
	Stuck      Breach = "stuck"
)

const examplesKept = 5

// A Finding is all that was seen of one breach.
type Finding struct {
	Breach   Breach
	Count    int
	Examples []string
}

// A Verdict gathers breaches. It is safe for concurrent use.
type Verdict struct {
	mu    sync.Mutex
	found map[Breach]Finding
}

// Fail notes a breach.
func (v *Verdict) Fail(b Breach, format string, args ...any) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.found == nil {
		v.found = map[Breach]Finding{}
	}
	f := v.found[b]
	f.Breach, f.Count = b, f.Count+1
	if f.Count <= examplesKept {
		f.Examples = append(f.Examples, time.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
	}
	v.found[b] = f
}

// Findings returns the breaches so far.
func (v *Verdict) Findings() (all []Finding) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, b := range slices.Sorted(maps.Keys(v.found)) {
		all = append(all, v.found[b])
	}
	return all
}
