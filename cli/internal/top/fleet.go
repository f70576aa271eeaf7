package top

import (
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/skidway/skidway/cli/internal/overview"
	"github.com/skidway/skidway/component/diagnosis"
)

// A FleetView turns the latest picture of a fleet into lines of text.
type FleetView struct {
	// Title names the fleet broker.
	Title string
	// Unreachable is why the broker did not answer last time, if it did not.
	Unreachable error
	Fleet       *overview.Fleet
}

// Lines returns the view for a width, with or without colours.
func (v *FleetView) Lines(width int, colour bool) []string {
	p := &page{width: width, colour: colour}
	var findings []diagnosis.Finding
	for _, f := range v.Fleet.Findings {
		findings = append(findings, f.Finding)
	}
	if v.Unreachable != nil {
		findings = gone("the fleet broker does not answer; these are its last figures", v.Unreachable)
	}
	p.findings(findings, v.Title, english.Plural(len(v.Fleet.Processes), "process", "processes")+"   "+v.Fleet.Time.Format(time.TimeOnly))
	links := newTable("LINK", ">EVENTS/S", ">SENDERS", ">RECEIVERS")
	for _, l := range v.Fleet.Links {
		links.add(cell{text: l.Name}, perSecond(l.Rate), number(shown(l.From), plain), number(shown(l.To), plain))
	}
	p.table(links)
	for _, role := range v.Fleet.Roles {
		p.table(v.processes(role))
	}
	return p.lines
}

func shown(ends []*overview.End) (count int64) {
	for _, e := range ends {
		if !e.Dismissed {
			count++
		}
	}
	return count
}

func (v *FleetView) processes(role string) table {
	t := newTable("ROLE", "STATE", ">IN/S", ">OUT/S", ">BACKLOG", ">DEAD", "CONFIG", "VERSION?", ">UP?", "HOST?")
	t.rows[0][0].text = role
	t.columns[0].width = max(nameWidth, min(len(role), 40))
	for _, p := range v.Fleet.Processes {
		if p.Role != role {
			continue
		}
		up := cell{diagnosis.Span(p.Uptime), faint}
		if p.Silent {
			up.text = "-"
		}
		t.add(cell{text: p.Title}, stateOf(diagnosis.Finding{State: p.State, Severity: p.Severity}), perSecond(p.In), perSecond(p.Out),
			number(p.Waiting, plain), number(p.DeadLetters, warning), cell{p.Config, faint}, cell{p.Version, faint}, up, cell{p.Host, faint})
	}
	return t
}
