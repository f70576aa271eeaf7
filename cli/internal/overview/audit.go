package overview

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/component/observe"
)

// An Audit says what has become of every event.
type Audit struct {
	Time time.Time `json:"time"`
	// Clean says that Lost, AtRisk, Gaps and Missed are all 0.
	Clean  bool  `json:"clean"`
	Lost   int64 `json:"lost"`
	AtRisk int64 `json:"at_risk"`
	Gaps   int64 `json:"gaps"`
	Missed int64 `json:"missed"`
	Rows   []Row `json:"rows"`
}

// A Row is the balance of one component of one process, or of a link.
type Row struct {
	Node     string `json:"node,omitempty"`
	Role     string `json:"role,omitempty"`
	Instance string `json:"instance,omitempty"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	observe.Balance
	// Note explains what is at risk, or why a link is not judged.
	Note string `json:"note,omitempty"`
}

// NewAudit accounts for a fleet's events. Every process that is not silent must have
// reported again between earlier and now, so that no event on its way passes for a loss.
func NewAudit(earlier, now *Fleet) *Audit {
	a := &Audit{Time: now.Time, Rows: []Row{}}
	before, counted := countsOnLinks(earlier), map[*fleet.Component]bool{}
	var links []Row
	for _, l := range now.Links {
		if l.isAcknowledged() {
			links = append(links, l.audit(before))
			for _, e := range l.To {
				counted[e.component] = l.isClosed()
			}
		}
	}
	for _, p := range now.Processes {
		if note := whyIncomplete(p); note != "" {
			a.Rows = append(a.Rows, Row{Node: p.Title, Role: p.Role, Instance: p.Instance, Kind: "node", Name: p.Role, Balance: observe.Balance{Gaps: 1}, Note: note})
		}
		for i, c := range p.Components {
			if c.Kind != "broker" { // which holds nothing that its senders do not
				a.Rows = append(a.Rows, rowOf(p, c, counted[&p.Components[i]]))
			}
		}
	}
	a.Rows = append(a.Rows, links...)
	a.Since(new(Audit))
	return a
}

// whyIncomplete says why a process's rows may not show all that it holds, or returns "".
func whyIncomplete(p *Process) string {
	switch {
	case p.Unreadable && !p.Dismissed:
		return "its report cannot be read, so nothing is known of its events"
	case p.Outdated && slices.ContainsFunc(p.Components, func(c fleet.Component) bool { return c.Kind == "output" }):
		return "it has not reported since the fleet broker crashed, so it may have held more than is shown"
	}
	return ""
}

// Since leaves out of the verdict the losses and gaps that an earlier audit has shown, and
// what it found missing on links. What a silent node holds stays at risk until it is dismissed.
func (a *Audit) Since(baseline *Audit) {
	known := map[[3]string]observe.Balance{}
	for _, r := range baseline.Rows {
		known[[3]string{r.Instance, r.Kind, r.Name}] = r.Balance
	}
	a.Lost, a.AtRisk, a.Gaps, a.Missed = 0, 0, 0, 0
	for _, r := range a.Rows {
		old := known[[3]string{r.Instance, r.Kind, r.Name}]
		if r.Kind != "link" {
			old.AtRisk = 0
		}
		a.Lost, a.AtRisk = a.Lost+max(r.Lost-old.Lost, 0), a.AtRisk+max(r.AtRisk-old.AtRisk, 0)
		a.Gaps, a.Missed = a.Gaps+max(r.Gaps-old.Gaps, 0), a.Missed+max(r.Missed-old.Missed, 0)
	}
	a.Clean = a.Lost+a.AtRisk+a.Gaps+a.Missed == 0
}

// Condensed returns the rows for a person. Where a role has many processes, their rows are
// added up, but for those with something wrong.
func (a *Audit) Condensed() (rows []Row) {
	const many = 5
	counts, places, merged := map[[3]string]int{}, map[[3]string]int{}, map[[3]string]int{}
	for _, r := range a.Rows {
		counts[[3]string{r.Role, r.Kind, r.Name}]++
	}
	for _, r := range a.Rows {
		key := [3]string{r.Role, r.Kind, r.Name}
		if counts[key] < many || r.Kind == "link" || r.Lost+r.AtRisk+r.Gaps+r.Missed > 0 {
			rows = append(rows, r)
			continue
		}
		merged[key]++
		if merged[key] == 1 {
			places[key], rows = len(rows), append(rows, r)
			continue
		}
		sum := &rows[places[key]]
		sum.Node, sum.Balance = fmt.Sprintf("%s (%d)", r.Role, merged[key]), sum.Plus(r.Balance)
	}
	return rows
}

// rowOf is told whether a link's row accounts for what an input took after its last report.
func rowOf(p *Process, c fleet.Component, onLink bool) Row {
	r := Row{Node: p.Title, Role: p.Role, Instance: p.Instance, Kind: c.Kind, Name: c.Name, Balance: c.Balance}
	if p.Silent && r.Waiting > 0 {
		r.AtRisk, r.Waiting, r.Note = r.Waiting, 0, "they were waiting when the node fell silent"
	}
	if rate := p.lastRates[c.Name]; c.Kind == "input" && rate > 0 && p.Silent && !p.Stopped && !onLink {
		r.AtRisk = int64(math.Ceil(2 * rate * fleet.ReportInterval.Seconds()))
		r.Received, r.Note = r.Received+r.AtRisk, "an estimate, from its rate, of what it took after its last report"
	}
	return r
}

type endKey struct{ certificate, instance, kind, name string }

func (e *End) key() endKey {
	return endKey{e.process.Name, e.process.Instance, e.component.Kind, e.Name}
}

// count is what an output has had acknowledged, or an input has stored.
func (e *End) count() int64 {
	if e.component.Kind == "output" {
		return e.component.Balance.Delivered
	}
	return e.component.Balance.Received
}

func countsOnLinks(f *Fleet) map[endKey]int64 {
	counts := map[endKey]int64{}
	for _, l := range f.Links {
		for _, e := range slices.Concat(l.From, l.To) {
			counts[e.key()] = e.count()
		}
	}
	return counts
}

// isAcknowledged reports whether each event that is sent on the link is stored once or more.
func (l *Link) isAcknowledged() bool {
	return len(l.From) > 0 && !slices.ContainsFunc(slices.Concat(l.From, l.Via, l.To), func(e *End) bool {
		c := e.component
		return c.Fanout || !slices.Contains([]string{"zeromq", "forward", "pushpull"}, c.Type)
	})
}

// isClosed reports whether all who take events from the link report, as far as can be told.
func (l *Link) isClosed() bool {
	return len(l.To) > 0 && !slices.ContainsFunc(slices.Concat(l.From, l.Via), func(e *End) bool {
		var receivers int64
		for _, next := range e.next {
			if !next.Dismissed {
				receivers++
			}
		}
		return e.leadsOutside && !e.Dismissed || !e.process.Silent && e.component.Receivers > receivers
	})
}

func (l *Link) audit(before map[endKey]int64) Row {
	var sentBefore, sent, storedBefore, stored, resent int64
	lastSend := time.Duration(math.MaxInt64) // how long ago
	for _, e := range l.From {
		sentBefore, sent, resent = sentBefore+before[e.key()], sent+e.count(), resent+e.component.Resent
		lastSend = min(lastSend, e.component.Idle+e.process.Age)
	}
	for _, e := range l.Via {
		resent += e.component.Resent
	}
	var silent, sentToSilent, dismissed bool
	for _, e := range l.To {
		p := e.process
		storedBefore, stored = storedBefore+before[e.key()], stored+e.count()
		dismissed, silent = dismissed || p.Dismissed, silent || p.Silent && !p.Dismissed
		sentToSilent = sentToSilent || p.Silent && !p.Dismissed && !p.Stopped && lastSend < p.Age
	}
	r := Row{Kind: "link", Name: l.Name}
	r.Delivered, r.Repeats = stored, max(storedBefore-sent, 0)
	switch missing := sentBefore - stored; {
	case sentToSilent && missing+resent > 0:
		// Each repeat that a receiver has counted may stand in for an event that the silent one took.
		r.AtRisk, r.Note = missing+resent, "the most that a silent receiver can have taken after its last report"
		r.Repeats = max(r.Repeats, stored+r.AtRisk-sent)
	case missing <= 0:
	case !silent && (dismissed || l.Guessed || !l.isClosed()):
		r.Delivered, r.Note = sentBefore, "some went to receivers that do not report"
	default:
		r.AtRisk, r.Note = missing, "they were acknowledged, but no receiver that reports has counted them"
	}
	r.Received = r.Delivered + r.AtRisk - r.Repeats
	return r
}
