package observe

import "time"

// Lost logs that stored events are gone. Unlike Warn it is never muted: each
// loss has its own place and size, and the counters do not outlive the process.
func (r *Reporter) Lost(message string, events int64, attrs ...any) {
	r.mu.Lock()
	r.last = Failure{message, time.Now()}
	r.mu.Unlock()
	r.Log.Warn(message, append(attrs[:len(attrs):len(attrs)], "events_lost", events)...)
}
