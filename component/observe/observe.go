// Package observe is how a component tells its operator what is going on:
// named counters, and a log that says once when something breaks and once when
// it heals.
package observe

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"
)

// A Reporter belongs to one component. Nothing given to it may quote an event
// or a credential. It is safe for concurrent use.
type Reporter struct {
	Log *slog.Logger

	mu       sync.Mutex
	counters map[string]*atomic.Int64
	troubles map[string]string
	outages  map[string]*outages
	notices  map[string]*notice
	missing  map[string]string

	last, lastRefusal Failure

	lastGap    Gap
	gapsSince  time.Time
	recentGaps int // since then
}

// A Failure is something that went wrong, and when.
type Failure struct {
	Text string    `json:"text"`
	Time time.Time `json:"time"`
}

type notice struct {
	logged time.Time
	muted  int
	// causes are those logged since then.
	causes []string
}

// outages is what the log has been told of one subject's faults.
type outages struct {
	open  bool // its last line says that it is failing
	since time.Time
	told  int // since then
}

const (
	// noticeInterval is how long a repeated warning stays out of the log.
	noticeInterval = time.Minute
	// mostCauses is how many different causes of one warning are logged in that time.
	mostCauses = 4
	// mostOutages is how many are logged in that time, of a subject that flaps.
	mostOutages = 3
)

// New returns a Reporter that writes to log.
func New(log *slog.Logger) *Reporter {
	return &Reporter{
		Log:      log,
		counters: map[string]*atomic.Int64{},
		troubles: map[string]string{},
		missing:  map[string]string{},
		outages:  map[string]*outages{},
		notices:  map[string]*notice{},
	}
}

// Discard returns a Reporter that counts but logs nothing.
func Discard() *Reporter { return New(slog.New(slog.DiscardHandler)) }

// Counter returns the counter with this snake_case name, which comes from the
// code and never from data. Keep the result when counting on a hot path.
func (r *Reporter) Counter(name string) *atomic.Int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.counters[name]
	if c == nil {
		c = new(atomic.Int64)
		r.counters[name] = c
	}
	return c
}

// Count returns a counter's value, and does not make the counter if it is not there.
func (r *Reporter) Count(name string) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.counters[name]; c != nil {
		return c.Load()
	}
	return 0
}

// Counts returns every counter's value.
func (r *Reporter) Counts() map[string]int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	counts := make(map[string]int64, len(r.counters))
	for name, c := range r.counters {
		counts[name] = c.Load()
	}
	return counts
}

// Broken reports a lasting fault of subject, such as a destination or a disk.
// Only the first call is logged, until Healed, and only a few faults a minute.
func (r *Reporter) Broken(subject string, cause error, remedy string) {
	r.mu.Lock()
	r.troubles[subject] = cause.Error()
	r.last = Failure{subject + ": " + cause.Error(), time.Now()}
	o := r.outages[subject]
	if o == nil || !o.open && time.Since(o.since) >= noticeInterval {
		o = &outages{since: time.Now()}
		r.outages[subject] = o
	}
	news := !o.open && o.told < mostOutages
	if news {
		o.open, o.told = true, o.told+1
	}
	r.mu.Unlock()
	if news {
		r.Log.Warn(subject+" is failing", "cause", cause.Error(), "remedy", remedy)
	}
}

// Healed ends a fault reported with Broken. Without one it does nothing.
func (r *Reporter) Healed(subject string) {
	r.mu.Lock()
	delete(r.troubles, subject)
	o := r.outages[subject]
	news := o != nil && o.open
	if news {
		o.open = false
	}
	r.mu.Unlock()
	if news {
		r.Log.Info(subject + " works again")
	}
}

// SetFault reports how the latest try went: it is Broken, or with a nil cause Healed.
func (r *Reporter) SetFault(subject string, cause error, remedy string) {
	if cause != nil {
		r.Broken(subject, cause, remedy)
	} else {
		r.Healed(subject)
	}
}

// Forget ends a fault in silence, because its subject is no longer in use.
func (r *Reporter) Forget(subject string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.troubles, subject)
	delete(r.outages, subject)
}

// ForgetAll forgets the faults of a component that has been removed. Its reporter
// lives on, and would show them under the next component of its name.
func (r *Reporter) ForgetAll() {
	for subject := range r.Troubles() {
		r.Forget(subject)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.missing)
}

// Warn logs a passing fault, such as a peer that sent garbage. The same
// message, which must be a constant, is logged once a minute, and again for each of
// a few other values of the attribute "cause".
func (r *Reporter) Warn(message string, attrs ...any) {
	r.mu.Lock()
	n := r.notices[message]
	if n == nil {
		n = new(notice)
		r.notices[message] = n
	}
	now := time.Now()
	r.last = Failure{message, now}
	cause := causeIn(attrs)
	if now.Sub(n.logged) >= noticeInterval {
		n.logged, n.causes = now, nil
	} else if len(n.causes) == mostCauses || slices.Contains(n.causes, cause) {
		n.muted++
		r.mu.Unlock()
		return
	}
	if n.muted > 0 {
		attrs = append(attrs, "repeats", n.muted)
	}
	n.muted, n.causes = 0, append(n.causes, cause)
	r.mu.Unlock()
	r.Log.Warn(message, attrs...)
}

// CountAndWarn is Warn for a fault that also has a counter, which misses none of those
// that the log leaves out.
func (r *Reporter) CountAndWarn(counter, message string, attrs ...any) {
	r.Counter(counter).Add(1)
	r.Warn(message, attrs...)
}

// causeIn leaves out digits, so that ports and sizes make no cause a new one.
func causeIn(attrs []any) string {
	for i := 0; i+1 < len(attrs); i += 2 {
		if text, isText := attrs[i+1].(string); isText && attrs[i] == "cause" {
			return strings.Join(strings.FieldsFunc(text, unicode.IsDigit), "")
		}
	}
	return ""
}

// Troubles returns the cause of each fault that has not healed, by subject.
func (r *Reporter) Troubles() map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.troubles)
}

// LastFailure returns the latest fault, healed or not.
func (r *Reporter) LastFailure() Failure {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last
}

// Lost logs that stored events are gone. Unlike Warn it is never muted: each
// loss has its own place and size, and the counters do not outlive the process.
func (r *Reporter) Lost(message string, events int64, attrs ...any) {
	r.mu.Lock()
	r.last = Failure{message, time.Now()}
	r.mu.Unlock()
	r.Log.Warn(message, append(attrs[:len(attrs):len(attrs)], "events_lost", events)...)
}
