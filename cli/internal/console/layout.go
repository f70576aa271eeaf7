package console

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/skidway/skidway/cli/internal/overview"
	"github.com/skidway/skidway/component/diagnosis"
)

// mostCards is how many processes of one group have a card of their own.
const mostCards = 5

// A layout says which cards a fleet's page has, and which of them are joined.
type layout struct {
	// Stages are the columns, in the order in which events pass through them.
	Stages [][]*group `json:"stages"`
	// Aside are the groups that carry no events, such as the fleet broker.
	Aside []*group `json:"aside"`
	Lines []line   `json:"lines"`
}

// A group is the processes of a role.
type group struct {
	Name string `json:"name"`
	// Cards are the processes that are shown singly. One more card sums up any others.
	Cards []string `json:"cards"`

	processes []*overview.Process
}

// A line joins two cards, each of which is "node NAME" or "group NAME".
type line struct {
	From    string `json:"from"`
	To      string `json:"to"`
	Flowing bool   `json:"flowing"`
	Guessed bool   `json:"guessed"`
}

// ordinal is the number or letter at the end of a name such as web12 or broker-a.
var ordinal = regexp.MustCompile(`[-_]?\d+$|[-_][a-z]$`)

// groupOf returns a process's role. Where that is only its own name, as on a Unix socket,
// web-1 and web-2 are taken together as web.
func groupOf(p *overview.Process) string {
	if p.Name != p.Role {
		return p.Role
	}
	return cmp.Or(ordinal.ReplaceAllString(p.Role, ""), p.Role)
}

func newLayout(all *overview.Fleet) layout {
	var groups []*group
	byName, ofNode := map[string]*group{}, map[string]*group{}
	for _, p := range all.Processes {
		name := groupOf(p)
		if byName[name] == nil {
			byName[name] = &group{Name: name, Cards: []string{}}
			groups = append(groups, byName[name])
		}
		g := byName[name]
		g.processes, ofNode[p.Title] = append(g.processes, p), g
	}
	for _, g := range groups {
		g.chooseCards()
	}
	l := layout{Stages: [][]*group{}, Aside: []*group{}, Lines: []line{}}
	l.arrange(groups, l.join(all, ofNode))
	return l
}

// chooseCards takes all of a small group, and the worst of a large one.
func (g *group) chooseCards() {
	chosen := g.processes
	if len(chosen) > mostCards {
		chosen = slices.DeleteFunc(slices.Clone(chosen), func(p *overview.Process) bool { return p.Severity == "" })
		slices.SortStableFunc(chosen, func(a, b *overview.Process) int {
			return diagnosis.Compare(diagnosis.Finding{Severity: a.Severity}, diagnosis.Finding{Severity: b.Severity})
		})
		chosen = chosen[:min(len(chosen), mostCards-1)]
	}
	g.Cards = append(g.Cards, overview.Titles(chosen)...)
}

func (g *group) cardOf(node string) string {
	if slices.Contains(g.Cards, node) {
		return "node " + node
	}
	return "group " + g.Name
}

// join adds the lines, and returns which group sends to which.
func (l *layout) join(all *overview.Fleet, ofNode map[string]*group) (feeds map[[2]*group]bool) {
	feeds = map[[2]*group]bool{}
	places, processes := map[[2]string]int{}, all.ByTitle()
	for _, link := range all.Links {
		for _, end := range slices.Concat(link.From, link.Via) {
			for _, receiver := range end.SendsTo {
				from, to := ofNode[end.Node], ofNode[receiver]
				if from == nil || to == nil || from == to {
					continue
				}
				feeds[[2]*group{from, to}] = true
				cards := [2]string{from.cardOf(end.Node), to.cardOf(receiver)}
				i, known := places[cards]
				if !known {
					i = len(l.Lines)
					places[cards], l.Lines = i, append(l.Lines, line{From: cards[0], To: cards[1]})
				}
				drawn := &l.Lines[i]
				drawn.Guessed = drawn.Guessed || link.Guessed
				drawn.Flowing = drawn.Flowing || link.Rate > 0 && processes[end.Node].Out > 0 && processes[receiver].In > 0
			}
		}
	}
	return feeds
}

// arrange puts each group in the column after the earlier groups that send to it.
func (l *layout) arrange(groups []*group, feeds map[[2]*group]bool) {
	stages := map[*group]int{}
	for i, g := range groups {
		if !slices.ContainsFunc(g.processes, (*overview.Process).CarriesEvents) {
			l.Aside = append(l.Aside, g)
			continue
		}
		for _, earlier := range groups[:i] {
			if feeds[[2]*group{earlier, g}] {
				stages[g] = max(stages[g], stages[earlier]+1)
			}
		}
		for stages[g] >= len(l.Stages) {
			l.Stages = append(l.Stages, []*group{})
		}
		l.Stages[stages[g]] = append(l.Stages[stages[g]], g)
	}
}
