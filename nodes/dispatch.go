package nodes

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/skidway/skidway/component"
)

const (
	// unorderedSenders is the default `senders` of a store that keeps no order.
	unorderedSenders = 4
	// weightPatience is how long a parcel waits for the destination whose turn
	// it is by weight, before it goes to another.
	weightPatience = 250 * time.Millisecond
	watchInterval  = 100 * time.Millisecond
)

// destinationPrefix starts the subject of a destination's fault.
const destinationPrefix = "destination "

var errLate = errors.New("no answer within ack_timeout")

func (s *stage) makeLinks() {
	destinations := s.Destinations
	if len(destinations) == 0 || s.Traits.Whole {
		destinations = []*component.Destination{nil}
	}
	each := 1
	if s.Traits.Unordered {
		each = cmp.Or(s.Senders, unorderedSenders)
	}
	var groups []string
	for _, to := range destinations {
		d := &destination{DestinationStatus: DestinationStatus{Name: s.Type, Weight: 1}, pace: newPace(s.AckTimeout)}
		if to != nil {
			d.DestinationStatus = DestinationStatus{Name: to.String(), Group: to.Group, Weight: to.Weight}
		}
		if !slices.Contains(groups, d.Group) {
			groups, s.tiers = append(groups, d.Group), append(s.tiers, nil)
		}
		tier := &s.tiers[slices.Index(groups, d.Group)]
		for range each {
			l := &link{stage: s, to: to, name: destinationPrefix + d.Name, wake: newSignal(), destination: d}
			s.links, *tier = append(s.links, l), append(*tier, l)
		}
	}
}

// forgetOldFaults clears what earlier stages reported, and this one would never heal.
func (s *stage) forgetOldFaults() {
	for subject := range s.Report.Troubles() {
		own := s.anyLink(func(l *link) bool { return l.name == subject })
		if subject == someEvents || strings.HasPrefix(subject, destinationPrefix) && !own {
			s.Report.Forget(subject)
		}
	}
}

// destinationStatuses returns what each destination has been sent.
func (s *stage) destinationStatuses() (all []DestinationStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, l := range s.links {
		if i == 0 || l.destination != s.links[i-1].destination {
			all = append(all, l.destination.DestinationStatus)
		}
		last := &all[len(all)-1]
		last.Up = last.Up || l.trusted()
	}
	return all
}

func (s *stage) anyLink(is func(*link) bool) bool { return slices.ContainsFunc(s.links, is) }

// The methods below are called with the stage's lock held.

// assign gives queued parcels to the links that are ready for them. It is
// called whenever either may have changed.
func (s *stage) assign() {
	feeding := s.feeding.Err() == nil
	for feeding && len(s.queue)+len(s.suspects) > 0 {
		l := s.choose()
		if l == nil {
			break
		}
		p := s.takeFor(l)
		if p == nil {
			break
		}
		s.forgetDropped(p)
		if len(p.origins) == 0 {
			s.removeSuspect(p)
			continue
		}
		s.clock++
		d := &delivery{link: l, parcel: p, count: len(p.origins), sent: time.Now(), sentAt: s.clock}
		if len(l.open) == 0 {
			l.waitingSince = d.sent
		}
		l.next, l.busy, l.lastReady = d, true, d.sent
		l.open, l.openEvents = append(l.open, d), l.openEvents+d.count
		for _, other := range s.links { // one that was passed over is owed nothing
			other.served = max(other.served, l.served)
		}
		l.served += float64(d.count) / float64(l.destination.Weight)
		l.wake.raise()
	}
	if len(s.queue) == 0 {
		s.queueOpen.raise()
	}
	if s.retrying {
		s.windowOpen.raise()
	}
	for _, l := range s.links {
		// While sends are failing, a peer is given its usual time to object.
		if len(l.open) > 0 && !l.busy && (!feeding || s.hurry > 0 && s.starved && len(s.queue) == 0 && !s.retrying) {
			l.flush = true
			l.wake.raise()
		}
	}
	if s.watch == nil && s.unanswered() {
		s.watch = time.AfterFunc(min(watchInterval, s.AckTimeout), s.expire)
	}
	s.changed.raise()
}

// assignAt has assign called again at t, or sooner.
func (s *stage) assignAt(t time.Time) {
	if s.alarm != nil && !t.Before(s.alarmAt) {
		return
	}
	if s.alarm != nil {
		s.alarm.Stop()
	}
	s.alarmAt = t
	s.alarm = time.AfterFunc(time.Until(t), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.alarm = nil
		s.assign()
	})
}

// choose returns the link for the next parcel, or nil if it must wait.
func (s *stage) choose() *link {
	busy, trusted := 0, false
	for _, l := range s.links {
		if trusted = trusted || l.trusted(); l.busy {
			busy++
		}
	}
	if s.Senders > 0 && busy >= s.Senders {
		return nil
	}
	for _, tier := range s.tiers {
		var few [8]*link
		live := few[:0]
		for _, l := range tier {
			switch {
			case l.trusted(), l.state == connecting && !l.failing, l.state == up && !trusted:
				live = append(live, l)
			case l.state == up && len(l.open) == 0 && !l.busy:
				return l // one parcel, to see whether it has recovered
			}
		}
		if len(live) > 0 {
			return s.chooseAmong(live)
		}
	}
	return nil
}

func (s *stage) chooseAmong(live []*link) *link {
	// A destination that is slow to answer may hold only its share of the
	// window, so that the others keep their speed.
	share := max(s.SendBuffer/len(live), 1)
	ready := func(l *link) bool { return l.state == up && !l.busy && l.openEvents < share }
	weighted := slices.ContainsFunc(live, func(l *link) bool { return l.destination.Weight != live[0].destination.Weight })
	var best *link
	for _, l := range live {
		if (ready(l) || weighted && time.Since(l.lastReady) < weightPatience) && (best == nil || l.served < best.served) {
			best = l
		}
	}
	if best == nil || !ready(best) {
		return nil
	}
	return best
}

func (s *stage) unanswered() bool {
	return slices.ContainsFunc(s.links, func(l *link) bool { return len(l.open) > 0 })
}

// reachable reports whether any destination may be taking events.
func (s *stage) reachable() bool {
	return slices.ContainsFunc(s.links, func(l *link) bool { return l.state != down && !l.failing || l.state == up && len(l.open) > 0 })
}

// expire takes back what has gone unanswered for too long.
func (s *stage) expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watch = nil; s.ctx.Err() != nil {
		return
	}
	for _, l := range s.links {
		if len(l.open) == 0 || time.Since(l.waitingSince) < l.destination.timeout {
			continue
		}
		// With nowhere better to go, sending again would only make repeats.
		elsewhere := slices.ContainsFunc(s.links, func(other *link) bool {
			return other.to != l.to && other.trusted() && (len(other.open) == 0 || other.waitingSince.After(l.waitingSince.Add(s.AckTimeout/2)))
		})
		if !s.Traits.Patient || elsewhere {
			l.fail(errLate)
		}
	}
	s.assign()
}
