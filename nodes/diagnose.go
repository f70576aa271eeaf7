package nodes

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/skidway/skidway/broker"
	"github.com/skidway/skidway/component/diagnosis"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/nodes/store"
)

const (
	// pausedAfter is how long a counter stands still before a fault is taken for the cause.
	pausedAfter = 900 * time.Millisecond
	// stuckAfter is how long an output with no fault may deliver nothing of its backlog.
	stuckAfter = 10 * time.Second
	// behindAfter is the age at which a moving backlog is worth a mention.
	behindAfter = 30 * time.Second
	// manyUnread is the least that an input which is reading has to be behind by.
	manyUnread = 1 << 20
	// An input is silent once it has had no event for silentAfter, and for silentFactor
	// times its longest pause so far. One burst shorter than steadyAfter sets no habit.
	silentAfter, steadyAfter = 5 * time.Minute, time.Minute
	silentFactor             = 4
)

// An examination finds what needs attention in one Status.
type examination struct {
	*diagnosis.Examiner
	*Status
	// silentFilters have a fault, and pass nothing.
	silentFilters []string
}

// diagnose adds the findings about s to those that x has begun to gather.
func diagnose(x *diagnosis.Examiner, s *Status) {
	e := &examination{Examiner: x, Status: s}
	for _, step := range s.Steps {
		if x.Track("step", step.Name, "events_out", step.Counts["events_out"]).Idle > pausedAfter && len(step.Troubles) > 0 {
			e.silentFilters = append(e.silentFilters, step.Name)
		}
	}
	for i := range s.Outputs {
		out := &s.Outputs[i]
		e.output(out)
		e.losses("output", out.Name, out.Balance.Plus(out.DeadLetterBalance))
		e.deadLetters("output", out.Name, out.DeadLetters.Events)
		x.Peers("output", out.Health)
	}
	for _, step := range s.Steps {
		x.Faults(step.Type, step.Health)
		e.losses(step.Type, step.Name, step.DeadLetterBalance)
		e.deadLetters(step.Type, step.Name, step.DeadLetters.Events)
	}
	for _, in := range s.Inputs {
		e.input(in)
	}
	for _, b := range s.Brokers {
		broker.Diagnose(x, b)
	}
	for _, f := range s.Formers {
		e.losses(f.Kind, f.Name, f.Balance)
	}
	e.losses("rule", "state", s.Summaries)
	e.node()
}

func (e *examination) filtersAmong(steps []string) (filters []string) {
	for _, name := range e.silentFilters {
		if slices.Contains(steps, name) {
			filters = append(filters, "filter "+name)
		}
	}
	return filters
}

func (e *examination) output(out *OutputStatus) {
	j := out.Journal
	out.Idle = e.Track("output", out.Name, "delivered", j.Delivered+out.Counts["sent"]).Idle
	if e.Track("output", out.Name, "dropped_age", j.DroppedAge).Idle < behindAfter {
		e.Add(diagnosis.About("output", out.Name, "LOSING", diagnosis.Critical, " is discarding events", "older than max_age: "+humanize.Comma(j.DroppedAge)))
	}
	f := diagnosis.About("output", out.Name, "", diagnosis.Critical, "", diagnosis.Causes(out.Troubles)...)
	filters := e.filtersAmong(out.Pipeline)
	for _, filter := range filters {
		f.Causes = append(f.Causes, "it waits for "+filter)
	}
	var age time.Duration
	if j.Events > 0 {
		age = e.Now.Sub(j.Oldest)
	}
	late := age - out.Gathers
	connected := slices.ContainsFunc(out.Destinations, func(d observe.Destination) bool { return d.Up })
	blocked := len(filters) > 0 || len(f.Causes) > 0 && !connected || out.DeadLetters.Full
	unanswered := late > stuckAfter && min(out.Idle, e.Now.Sub(e.Started)) > stuckAfter
	stuck := j.Events > 0 && out.Idle > pausedAfter && (blocked || unanswered)
	switch {
	case stuck && !blocked && connected:
		f.Causes = append([]string{"connected, but the destination does not take or answer what is sent"}, f.Causes...)
	case stuck && !blocked:
		f.Causes = []string{"no destination is connected yet"}
	}
	if stuck || late > stuckAfter {
		f.Summary += fmt.Sprintf(": %s waiting, the oldest for %s", humanize.Comma(j.Events), diagnosis.Span(age))
	}
	switch {
	case j.Full:
		f.State = "FULL"
	case stuck:
		f.State = "STUCK"
	case len(f.Causes) > 0 && !connected:
		f.State = "DOWN"
	case len(f.Causes) > 0:
		f.State, f.Severity = "FAULT", diagnosis.Warning
	case late > behindAfter:
		f.State, f.Severity = "BEHIND", diagnosis.Warning
	default:
		return
	}
	e.Add(f)
}

func (e *examination) losses(kind, name string, balance store.JournalBalance) {
	if e.Now.Sub(balance.LastLoss) < diagnosis.ShownFor {
		text := fmt.Sprintf(" has lost stored events (%s so far)", humanize.Comma(balance.Lost))
		e.Add(diagnosis.About(kind, name, "LOST", diagnosis.Critical, text, "files of its journal or dead letters were damaged or deleted; the log says which"))
	}
}

func (e *examination) deadLetters(kind, name string, held int64) {
	if held > 0 {
		e.Add(diagnosis.About(kind, name, "DEAD", diagnosis.Warning, " has dead letters: "+humanize.Comma(held), "`skidway journal status` gives the reasons"))
	}
}

func (e *examination) input(in InputStatus) {
	warn := func(state, text string, causes ...string) {
		e.Add(diagnosis.About("input", in.Name, state, diagnosis.Warning, text, causes...))
	}
	events, unread := e.Track("input", in.Name, "events", in.Counts["events"]), in.Counts[observe.UnreadBytes]
	behind := e.Lasted("input", in.Name, "unread", unread >= manyUnread)
	e.Faults("input", in.Health)
	switch {
	case len(in.Troubles) > 0 || in.Stopped:
	case events.Idle > pausedAfter && e.holdsBack(in):
	case behind > behindAfter:
		warn("BEHIND", fmt.Sprintf(" has %s of its files yet to read", option.Size(unread)))
	case events.Active > steadyAfter && events.Idle > max(silentAfter, silentFactor*events.LongestPause):
		warn("SILENT", " has had no event for "+diagnosis.Span(events.Idle), "its longest pause before was "+diagnosis.Span(events.LongestPause))
	}
	if len(in.Missing) > 0 && !in.Stopped {
		warn("EMPTY", " has a pattern that finds nothing", diagnosis.Causes(in.Missing)...)
	}
	if last, age := in.LastGap, e.Now.Sub(in.LastGap.Time); age < diagnosis.ShownFor {
		text := fmt.Sprintf(" may have missed events %s ago (gaps so far: %s)", diagnosis.Span(age), humanize.Comma(in.Counts[observe.GapCounter]))
		warn("GAP", text, last.Where+": "+last.Cause, last.Remedy)
	}
	e.Drops("input", in.Health)
	e.Peers("input", in.Health)
}

// holdsBack reports whether something on an input's routes takes no events, and says what.
func (e *examination) holdsBack(in InputStatus) bool {
	f := diagnosis.About("input", in.Name, "HELD", diagnosis.Warning, " waits for ")
	obstacles := e.filtersAmong(in.Pipeline)
	for _, r := range e.Routes {
		if slices.Contains(r.Inputs, in.Name) {
			obstacles = append(obstacles, e.filtersAmong(r.Steps)...)
		}
	}
	for _, out := range e.Outputs {
		if out.Journal.Full && out.Journal.DroppedFull == 0 && slices.Contains(in.Outputs, out.Name) {
			obstacles, f.WaitsFor = append(obstacles, "the full journal of "+out.Name), append(f.WaitsFor, out.Name)
		}
	}
	if len(obstacles) == 0 {
		return false
	}
	slices.Sort(obstacles)
	f.Summary += strings.Join(slices.Compact(obstacles), " and ")
	if unread := in.Counts[observe.UnreadBytes]; unread > 0 {
		f.Causes = []string{option.Size(unread).String() + " of its files are yet to be read"}
	}
	e.Add(f)
	return true
}

func (e *examination) node() {
	warn := func(state, summary string, causes ...string) {
		e.Add(diagnosis.Finding{State: state, Severity: diagnosis.Warning, Summary: summary, Causes: causes})
	}
	if problems := e.Reloads.Error; problems != "" {
		warn("STALE", "the saved file was rejected, and the one before it runs", strings.Split(problems, "\n")...)
	}
	for _, o := range e.Orphans {
		warn("ORPHAN", fmt.Sprintf("nothing in the file drains the %s events in %s", humanize.Comma(o.Events), o.Dir))
	}
	if e.Draining {
		warn("DRAIN", "the node is being drained, and takes no events from the network", "`skidway drain --cancel` puts it back in service")
	}
	if len(e.Fleet.Troubles) > 0 {
		warn("FAULT", "the node cannot report to its fleet", diagnosis.Causes(e.Fleet.Troubles)...)
	}
}
