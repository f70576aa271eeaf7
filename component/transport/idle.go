package transport

import (
	"maps"
	"slices"
	"time"
)

// idleness is what an acceptor has seen of one connection's traffic.
type idleness struct {
	bytes int64     // sent and received
	since time.Time // when that last changed, or its handler was last busy
	// warned says that our half is closed, which asks the peer to reconnect.
	warned bool
}

// closeIdle closes idle connections whose descriptors others wait for, in two
// steps so that nothing on its way is lost. It closes the sending half first, and
// the receiving half after a further interval of silence. The handler then reads
// the end of the stream, as if the peer had left.
func (a *acceptor) closeIdle() {
	wanted := a.account.Excess()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.waiting {
		wanted += backlogLength(a.Listener)
	}
	now := time.Now()
	for s, idle := range a.open {
		// A handler that is not reading is held back, which is not the peer's doing.
		received, reading := s.progress()
		bytes := received + s.written.Load()
		if bytes != idle.bytes || !reading {
			idle.bytes, idle.since = bytes, now
		} else if idle.warned {
			s.closeRead()
			wanted--
		}
	}
	if wanted > 0 {
		a.warnIdlest(wanted, now.Add(-a.idleLimit))
	}
	if len(a.open) > 0 {
		a.watch.Reset(idleInterval)
	} else {
		a.watch = nil
	}
}

// warnIdlest closes our half of up to count connections idle since before limit.
func (a *acceptor) warnIdlest(count int, limit time.Time) {
	idle := slices.DeleteFunc(slices.Collect(maps.Keys(a.open)), func(s *socket) bool {
		return a.open[s].warned || !a.open[s].since.Before(limit)
	})
	slices.SortFunc(idle, func(x, y *socket) int { return a.open[x].since.Compare(a.open[y].since) })
	for _, s := range idle[:min(count, len(idle))] {
		a.open[s].warned = true
		_ = s.CloseWrite() // if it is closed already, its handler is ending
		a.report.Counter("connections_closed_idle").Add(1)
		a.report.Warn("closed an idle connection, since others wait for a descriptor", "peer", s.RemoteAddr().String())
	}
}
