package observe

import (
	"maps"
	"time"
)

// These counters and gauges have a meaning for the diagnosis.
const (
	// HandshakesRefused counts the calls of Refused.
	HandshakesRefused = "handshakes_refused"
	// PeersWithoutRoles counts connections whose certificate states no roles.
	PeersWithoutRoles = "peers_without_roles"
	// UnreadBytes is how much an input knows that it has yet to read.
	UnreadBytes = "unread_bytes"
	// Receivers is how many peers a broker has at its backend.
	Receivers = "receivers"
)

// Health is what every component reports.
type Health struct {
	Name        string            `json:"name"`
	Type        string            `json:"type"`
	Counts      map[string]int64  `json:"counts"`
	Troubles    map[string]string `json:"troubles"`
	Missing     map[string]string `json:"missing,omitempty"`
	LastFailure Failure           `json:"last_failure,omitzero"`
	LastRefusal Failure           `json:"last_refusal,omitzero"`
	LastGap     Gap               `json:"last_gap,omitzero"`
}

// Health returns all that was reported, for a component with this name and type.
func (r *Reporter) Health(name, kind string) Health {
	counts := r.Counts()
	r.mu.Lock()
	defer r.mu.Unlock()
	return Health{name, kind, counts, maps.Clone(r.troubles), maps.Clone(r.missing), r.last, r.lastRefusal, r.lastGap}
}

// SetMissing says why something that the settings name is not there, as when a pattern
// matches no file. That is no fault, since it may yet appear. An empty cause ends it.
func (r *Reporter) SetMissing(subject, cause string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if cause == "" {
		delete(r.missing, subject)
	} else {
		r.missing[subject] = cause
	}
}

// Refused counts and logs a peer that was not let in, for its certificate or its key.
func (r *Reporter) Refused(peer string, cause error) {
	r.CountRefusal(peer, cause)
	r.Warn("refused a connection: TLS failed", "peer", peer, "cause", cause.Error())
}

// CountRefusal is Refused for a caller that writes to the log itself.
func (r *Reporter) CountRefusal(peer string, cause error) {
	r.Counter(HandshakesRefused).Add(1)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastRefusal = Failure{peer + ": " + cause.Error(), time.Now()}
}
