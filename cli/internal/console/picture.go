package console

import (
	"slices"
	"time"

	"github.com/skidway/skidway/cli/internal/overview"
)

// A picture is what the fleet's page shows. It leaves out the components, which would make
// up most of a large fleet's reply.
type picture struct {
	Time     time.Time          `json:"time"`
	Findings []overview.Finding `json:"findings"`
	// Received and Delivered are the events a second that enter and leave the fleet.
	Received  float64       `json:"received"`
	Delivered float64       `json:"delivered"`
	Processes []processView `json:"processes"`
	Links     []linkView    `json:"links"`
	// Journals are the names under which any process stores events.
	Journals []string `json:"journals"`
	layout
}

type processView struct {
	overview.Summary
	Instance string `json:"instance"`
	Role     string `json:"role"`
	Group    string `json:"group"`
	// Stores says that it has journals, as a broker does not.
	Stores  bool   `json:"stores"`
	Version string `json:"version"`
	Config  string `json:"config"`
	Silent  bool   `json:"silent"`
	// Age is how old its report is, in seconds.
	Age float64 `json:"age"`
}

type linkView struct {
	Name    string  `json:"name"`
	Rate    float64 `json:"rate"`
	Guessed bool    `json:"guessed"`
}

func newPicture(all *overview.Fleet) *picture {
	pic := &picture{Time: all.Time, Findings: all.Findings, Processes: []processView{}, Links: []linkView{}, Journals: []string{}, layout: newLayout(all)}
	for _, p := range all.Processes {
		journals := journalsOf(p)
		pic.Journals = append(pic.Journals, journals...)
		pic.Processes = append(pic.Processes, processView{
			Summary: p.Summary, Instance: p.Instance, Role: p.Role, Group: groupOf(p), Stores: len(journals) > 0,
			Version: p.Version, Config: p.Config, Silent: p.Silent, Age: p.Age.Seconds(),
		})
	}
	slices.Sort(pic.Journals)
	pic.Journals = slices.Compact(pic.Journals)
	for _, l := range all.Links {
		pic.Links = append(pic.Links, linkView{l.Name, l.Rate, l.Guessed})
	}
	pic.Received, pic.Delivered = outerRates(all)
	return pic
}

// outerRates leaves out what passes from one of the processes to another, which would count twice.
func outerRates(all *overview.Fleet) (received, delivered float64) {
	shown, inner := all.ByTitle(), map[[2]string]bool{}
	isShown := func(e *overview.End) bool { return shown[e.Node] != nil }
	for _, l := range all.Links {
		if slices.ContainsFunc(l.From, isShown) && slices.ContainsFunc(l.To, isShown) {
			for _, e := range slices.Concat(l.From, l.To) {
				inner[[2]string{e.Node, e.Name}] = true
			}
		}
	}
	rates := map[string]float64{} // by kind
	for _, p := range all.Processes {
		for _, c := range p.Components {
			if !inner[[2]string{p.Title, c.Name}] {
				rates[c.Kind] += c.Rate
			}
		}
	}
	return rates["input"], rates["output"]
}
