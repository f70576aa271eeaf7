package top

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/nodes"
)

const (
	// stuckAfter is how long an output with no fault may deliver nothing of its backlog.
	stuckAfter = 10 * time.Second
	// behindAfter is the age at which a moving backlog is worth a mention.
	behindAfter = 30 * time.Second
	// gapShownFor is how long a gap counts as a problem, since it never heals.
	gapShownFor = 24 * time.Hour
)

// A finding is a component's state, and the reasons for it.
type finding struct {
	state   cell
	subject string
	causes  []string
}

var fine = finding{state: cell{"ok", good}}

func causesOf(h nodes.Health) (causes []string) {
	for _, subject := range slices.Sorted(maps.Keys(h.Troubles)) {
		causes = append(causes, subject+": "+h.Troubles[subject])
	}
	return causes
}

func diagnose(kind string, h nodes.Health) finding {
	if len(h.Troubles) == 0 {
		return fine
	}
	return finding{cell{"FAULT", bad}, kind + " " + h.Name, causesOf(h)}
}

func (v *View) diagnoseInput(in nodes.InputStatus) finding {
	f := diagnose("input", in.Health)
	if len(in.Troubles) > 0 || v.growth("input", in.Name, "events") > 0 {
		return f
	}
	obstacles := v.silentFilters(in.Pipeline)
	for _, r := range v.now.Routes {
		if !slices.Contains(r.Inputs, in.Name) {
			continue
		}
		obstacles = append(obstacles, v.silentFilters(r.Steps)...)
		for _, out := range v.now.Outputs {
			if out.Journal.Full && out.Journal.DroppedFull == 0 && slices.Contains(r.Outputs, out.Name) {
				obstacles = append(obstacles, "the full journal of "+out.Name)
			}
		}
	}
	if len(obstacles) == 0 {
		return f
	}
	slices.Sort(obstacles)
	return finding{cell{"HELD", warning}, fmt.Sprintf("input %s waits for %s", in.Name, strings.Join(slices.Compact(obstacles), " and ")), nil}
}

func (v *View) silentFilters(steps []string) (filters []string) {
	for _, step := range v.now.Steps {
		if len(step.Troubles) > 0 && slices.Contains(steps, step.Name) && v.growth("step", step.Name, "events_out") == 0 {
			filters = append(filters, "filter "+step.Name)
		}
	}
	return filters
}

func (v *View) diagnoseOutput(out nodes.OutputStatus) finding {
	j := out.Journal
	f := finding{subject: "output " + out.Name, causes: causesOf(out.Health)}
	filters := v.silentFilters(out.Pipeline)
	for _, filter := range filters {
		f.causes = append(f.causes, "it waits for "+filter)
	}
	var age time.Duration
	if j.Events > 0 {
		age = v.now.Time.Sub(j.Oldest)
	}
	connected := slices.ContainsFunc(out.Destinations, func(d observe.Destination) bool { return d.Up })
	blocked := len(filters) > 0 || len(f.causes) > 0 && !connected || out.DeadLetters.Full
	silent := age > stuckAfter && v.now.Time.Sub(v.lastDelivery[out.Name]) > stuckAfter
	stuck := j.Events > 0 && v.growth("output", out.Name, "delivered") == 0 && (blocked || silent)
	switch {
	case stuck && !blocked && connected:
		f.causes = append([]string{"connected, but the destination does not take or answer what is sent"}, f.causes...)
	case stuck && !blocked:
		f.causes = []string{"no destination is connected yet"}
	}
	if stuck || age > stuckAfter {
		f.subject += fmt.Sprintf(": %s waiting, the oldest for %s", humanize.Comma(j.Events), span(age))
	}
	switch {
	case j.Full:
		f.state = cell{"FULL", bad}
	case stuck:
		f.state = cell{"STUCK", bad}
	case len(f.causes) > 0 && !connected:
		f.state = cell{"DOWN", bad}
	case len(f.causes) > 0:
		f.state = cell{"FAULT", warning}
	case age > behindAfter:
		f.state = cell{"BEHIND", warning}
	default:
		return fine
	}
	return f
}

func deadLetters(kind, name string, held int64) finding {
	if held == 0 {
		return fine
	}
	return finding{cell{"DEAD", warning}, fmt.Sprintf("%s %s has dead letters: %s", kind, name, humanize.Comma(held)), []string{"`skidway journal status` gives the reasons"}}
}

// losses names what an input or broker is discarding now, which no rule asked for.
func (v *View) losses(kind string, h nodes.Health) finding {
	var causes []string
	for _, name := range slices.Sorted(maps.Keys(h.Counts)) {
		if strings.HasPrefix(name, "dropped_") && v.growth(kind, h.Name, name) > 0 {
			causes = append(causes, name+": "+humanize.Comma(h.Counts[name]))
		}
	}
	if causes == nil {
		return fine
	}
	return finding{cell{"LOSING", bad}, kind + " " + h.Name + " is discarding events", causes}
}

// gap names the latest place where an input may have missed events.
func (v *View) gap(h nodes.Health) finding {
	last, age := h.LastGap, v.now.Time.Sub(h.LastGap.Time)
	if age > gapShownFor {
		return fine
	}
	subject := fmt.Sprintf("input %s may have missed events %s ago (gaps so far: %s)", h.Name, span(age), humanize.Comma(h.Counts[observe.GapCounter]))
	return finding{cell{"GAP", warning}, subject, []string{last.Where + ": " + last.Cause, last.Remedy}}
}

// findings returns all that needs attention, the worst first.
func (v *View) findings() (all []finding) {
	if v.Unreachable != nil {
		return []finding{{cell{"GONE", bad}, "the node does not answer; these are its last figures", []string{v.Unreachable.Error()}}}
	}
	for _, out := range v.now.Outputs {
		all = append(all, v.diagnoseOutput(out), deadLetters("output", out.Name, out.DeadLetters.Events))
	}
	for _, step := range v.now.Steps {
		all = append(all, diagnose(step.Type, step.Health), deadLetters(step.Type, step.Name, step.DeadLetters.Events))
	}
	for _, in := range v.now.Inputs {
		all = append(all, v.diagnoseInput(in), v.losses("input", in.Health), v.gap(in.Health))
	}
	for _, broker := range v.now.Brokers {
		all = append(all, diagnose("broker", broker), v.losses("broker", broker))
	}
	if problems := v.now.Reloads.Error; problems != "" {
		all = append(all, finding{cell{"STALE", warning}, "the saved file was rejected, and the one before it runs", strings.Split(problems, "\n")})
	}
	for _, o := range v.now.Orphans {
		all = append(all, finding{cell{"ORPHAN", warning}, fmt.Sprintf("nothing in the file drains the %s events in %s", humanize.Comma(o.Events), o.Dir), nil})
	}
	all = slices.DeleteFunc(all, func(f finding) bool { return f.state == fine.state })
	slices.SortStableFunc(all, func(a, b finding) int { return int(b.state.tone - a.state.tone) })
	return all
}
