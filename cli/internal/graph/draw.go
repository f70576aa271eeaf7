package graph

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/skidway/skidway/internal/logging"
)

// Text returns the graph for a terminal.
func (g *Graph) Text() string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i := range cells {
			cells[i] = logging.Printable(cells[i])
		}
		fmt.Fprintln(w, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	for _, node := range g.Nodes {
		row(strings.TrimSpace("node " + node.name))
		for _, r := range node.routes {
			row("  route "+r.name, r.path())
		}
		for _, edge := range node.edges {
			if edge[1].kind == "stream" {
				row("  rule in "+edge[0].name, "=> "+edge[1].name)
			}
		}
		for _, v := range node.vertices {
			if v.kind == "broker" {
				row("  broker "+v.name, v.detail)
			}
		}
		row()
	}
	if len(g.links) > 0 {
		row("connections")
	}
	for _, l := range g.links {
		row("  "+l.from.fullName(), "-> "+l.to.fullName(), l.label())
	}
	w.Flush()
	return strings.TrimRight(out.String(), "\n") + "\n"
}

func (r route) path() string {
	var stages []string
	for _, stage := range r.stages {
		var names []string
		for _, v := range stage {
			names = append(names, strings.TrimSuffix(v.name+" ("+v.detail+")", " ()"))
		}
		stages = append(stages, strings.Join(names, ", "))
	}
	return strings.Join(stages, " => ")
}

func (v *vertex) fullName() string {
	if v.node == nil || v.node.name == "" {
		return v.name
	}
	return v.node.name + "/" + v.name
}

func (l link) label() string {
	if l.guessed {
		return l.address + " (same port)"
	}
	return l.address
}

// A notation is a language for diagrams. Its strings are format strings.
type notation struct {
	open, close         string
	openNode, closeNode string
	shapes              map[string]string // by kind, with "" for the rest
	edge, link, guess   string
	lineBreak           string
	escape              func(string) string
}

// Mermaid takes a character as #CODE;, which then means nothing but itself.
var notPlain = regexp.MustCompile(`[^\pL\pN .,()/-]`)

var mermaid = notation{
	open: "flowchart LR\n", openNode: "  subgraph n%d[\"%s\"]\n", closeNode: "  end\n",
	shapes: map[string]string{
		"": `v%d["%s"]`, "input": `v%d(["%s"])`, "output": `v%d[("%s")]`, "broker": `v%d{{"%s"}}`, "outside": `v%d>"%s"]`,
	},
	edge: "v%d --> v%d", link: `v%d ==>|"%[3]s"| v%[2]d`, guess: `v%d -.->|"%[3]s"| v%[2]d`, lineBreak: "<br>",
	escape: func(text string) string {
		return notPlain.ReplaceAllStringFunc(text, func(c string) string { return fmt.Sprintf("#%d;", []rune(c)[0]) })
	},
}

var dot = notation{
	open: "digraph topology {\n  rankdir=LR\n", close: "}\n", openNode: "  subgraph cluster_%d {\n    label=\"%s\"\n", closeNode: "  }\n",
	shapes: map[string]string{
		"": `v%d [label="%s" shape=box]`, "input": `v%d [label="%s" shape=box style=rounded]`, "output": `v%d [label="%s" shape=cylinder]`,
		"broker": `v%d [label="%s" shape=hexagon]`, "outside": `v%d [label="%s" shape=plaintext]`,
	},
	edge: "v%d -> v%d", link: `v%d -> v%d [label="%s" style=bold]`, guess: `v%d -> v%d [label="%s" style=dashed]`, lineBreak: `\n`,
	escape: strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;").Replace,
}

// Mermaid returns the graph as a Mermaid flowchart.
func (g *Graph) Mermaid() string { return g.draw(mermaid) }

// DOT returns the graph for Graphviz.
func (g *Graph) DOT() string { return g.draw(dot) }

func (g *Graph) draw(n notation) string {
	var out strings.Builder
	quoted := func(text string) string { return n.escape(logging.Printable(text)) }
	declare := func(indent string, v *vertex) {
		label := quoted(v.name)
		if v.detail != "" {
			label += n.lineBreak + quoted(v.detail)
		}
		fmt.Fprintf(&out, indent+cmp.Or(n.shapes[v.kind], n.shapes[""])+"\n", v.id, label)
	}
	out.WriteString(n.open)
	for i, node := range g.Nodes {
		fmt.Fprintf(&out, n.openNode, i, quoted(node.Title()))
		for _, v := range node.vertices {
			declare("    ", v)
		}
		for _, edge := range node.edges {
			fmt.Fprintf(&out, "    "+n.edge+"\n", edge[0].id, edge[1].id)
		}
		out.WriteString(n.closeNode)
	}
	var outside []*vertex
	for _, l := range g.links {
		for _, v := range []*vertex{l.from, l.to} {
			if v.node == nil && !slices.Contains(outside, v) {
				outside = append(outside, v)
				declare("  ", v)
			}
		}
		switch {
		case l.guessed:
			fmt.Fprintf(&out, "  "+n.guess+"\n", l.from.id, l.to.id, quoted(l.label()))
		case l.address != "":
			fmt.Fprintf(&out, "  "+n.link+"\n", l.from.id, l.to.id, quoted(l.label()))
		default:
			fmt.Fprintf(&out, "  "+n.edge+"\n", l.from.id, l.to.id)
		}
	}
	return out.String() + n.close
}
