package diagnosis

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
)

const (
	// Interval is the longest that a process may leave between two examinations.
	Interval = 5 * time.Second
	// recent is how long a drop or a refusal counts as going on.
	recent = 30 * time.Second
	// ShownFor is how long a gap or a loss counts as a problem, since neither heals.
	ShownFor = 24 * time.Hour
)

// An Examiner gathers findings, and remembers from one examination to the next when each
// counter last grew. The zero value is ready. It is for one goroutine at a time.
type Examiner struct {
	// Now is the time of the examination under way.
	Now time.Time

	findings []Finding
	counters map[[3]string]*Activity
	tlsFiles map[[4]option.Path]tlsFiles
}

// An Activity is what has been seen of one counter.
type Activity struct {
	value       int64
	first, last time.Time
	// Idle is how long ago it last grew, or the longest Duration if it never has.
	Idle time.Duration
	// Active is the time from its first growth to its last, and LongestPause the longest
	// time without growth in between.
	Active, LongestPause time.Duration
}

// Begin starts an examination.
func (x *Examiner) Begin(now time.Time) { x.Now, x.findings = now, []Finding{} }

// Add notes a finding.
func (x *Examiner) Add(f Finding) { x.findings = append(x.findings, f) }

// End returns the findings, the worst first.
func (x *Examiner) End() []Finding {
	slices.SortStableFunc(x.findings, Compare)
	return x.findings
}

// Track takes a counter's value. It has to be called in every examination.
func (x *Examiner) Track(kind, name, counter string, value int64) Activity {
	key := [3]string{kind, name, counter}
	if x.counters == nil {
		x.counters = map[[3]string]*Activity{}
	}
	a := x.counters[key]
	if a == nil {
		a = &Activity{Idle: math.MaxInt64}
		x.counters[key] = a
	}
	if value > a.value {
		if a.first.IsZero() {
			a.first, a.last = x.Now, x.Now
		}
		a.Active, a.LongestPause, a.last = x.Now.Sub(a.first), max(a.LongestPause, x.Now.Sub(a.last)), x.Now
	}
	a.value = value
	if !a.last.IsZero() {
		a.Idle = x.Now.Sub(a.last)
	}
	return *a
}

// Lasted returns how long a condition has held in every examination.
func (x *Examiner) Lasted(kind, name, condition string, holds bool) time.Duration {
	key := [3]string{kind, name, condition}
	if !holds {
		delete(x.counters, key)
		return 0
	}
	return x.Track(kind, name, condition, 1).Idle
}

// Causes returns each entry as a line, in order of subject.
func Causes(bySubject map[string]string) (causes []string) {
	for _, subject := range slices.Sorted(maps.Keys(bySubject)) {
		causes = append(causes, subject+": "+bySubject[subject])
	}
	return causes
}

// About returns a finding about a component. Its summary is the component and then text.
func About(kind, name, state string, severity Severity, text string, causes ...string) Finding {
	return Finding{State: state, Severity: severity, Kind: kind, Name: name, Summary: kind + " " + name + text, Causes: causes}
}

// Faults finds what has failed and not healed.
func (x *Examiner) Faults(kind string, h observe.Health) {
	if len(h.Troubles) > 0 {
		x.Add(About(kind, h.Name, "FAULT", Critical, "", Causes(h.Troubles)...))
	}
}

// Drops finds what an input or broker is discarding now, which no rule asked for.
func (x *Examiner) Drops(kind string, h observe.Health) {
	var causes []string
	for name, count := range h.Counts {
		if strings.HasPrefix(name, "dropped_") && x.Track(kind, h.Name, name, count).Idle < recent {
			causes = append(causes, name+": "+humanize.Comma(count))
		}
	}
	if causes != nil {
		slices.Sort(causes)
		x.Add(About(kind, h.Name, "LOSING", Critical, " is discarding events", causes...))
	}
}

// Peers finds refused handshakes, and certificates that state no roles.
func (x *Examiner) Peers(kind string, h observe.Health) {
	if x.Now.Sub(h.LastRefusal.Time) < recent {
		text := fmt.Sprintf(" has failing handshakes (%s so far)", humanize.Comma(h.Counts[observe.HandshakesRefused]))
		x.Add(About(kind, h.Name, "DENIED", Warning, text, h.LastRefusal.Text))
	}
	if h.Counts[observe.PeersWithoutRoles] > 0 {
		x.Add(About(kind, h.Name, "NOTE", Note, " has let in a certificate without roles, which may both send and receive",
			"make new ones with `skidway keygen`, or list the names in `allow`"))
	}
}
