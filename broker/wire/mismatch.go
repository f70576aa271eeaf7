package wire

import (
	"errors"
	"maps"
	"net"
	"sync"
	"time"

	"github.com/skidway/skidway/broker/curve"
	"github.com/skidway/skidway/component/observe"
)

const (
	// A refused peer is news again once it has stayed away for mismatchMemory.
	mismatchMemory = 10 * time.Minute
	// maxMismatches bounds the memory and the log lines that strangers can cause.
	maxMismatches = 64
)

// CountMismatch counts err, and reports true, if it says that a handshake failed
// over a mechanism or a key.
func CountMismatch(report *observe.Reporter, peer string, err error) bool {
	_, mismatch := errors.AsType[curve.Mismatch](err)
	if mismatch {
		report.CountRefusal(peer, err)
	}
	return mismatch
}

// A mismatchLog gives each refused peer one line, however often it tries again.
type mismatchLog struct {
	mu       sync.Mutex
	lastSeen map[[2]string]time.Time // by host and cause
}

func (l *mismatchLog) add(report *observe.Reporter, peer string, cause error) {
	const message = "refused a ZeroMQ peer"
	host, _, _ := net.SplitHostPort(peer) // the peers of a Unix socket have none
	key, now := [2]string{host, cause.Error()}, time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lastSeen == nil {
		l.lastSeen = map[[2]string]time.Time{}
	}
	maps.DeleteFunc(l.lastSeen, func(_ [2]string, seen time.Time) bool { return now.Sub(seen) > mismatchMemory })
	_, known := l.lastSeen[key]
	if !known && len(l.lastSeen) >= maxMismatches {
		report.Warn(message, "peer", peer, "cause", cause.Error())
		return
	}
	l.lastSeen[key] = now
	if !known {
		report.Log.Warn(message, "peer", peer, "cause", cause.Error())
	}
}
