package top

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/mattn/go-runewidth"

	"github.com/skidway/skidway/component/diagnosis"
	"github.com/skidway/skidway/nodes"
)

func viewOf(s nodes.Status) *View {
	v := new(View)
	v.Add(s)
	return v
}

func TestAllIsWellOnlyWithoutProblems(t *testing.T) {
	note := diagnosis.About("broker", "hub", "NOTE", diagnosis.Note, " is worth a word")
	stuck := diagnosis.About("output", "siem", "STUCK", diagnosis.Critical, ": 5 waiting", "destination: refused")
	for want, findings := range map[string][]diagnosis.Finding{
		"all is well": nil,
		"all is well(?s:.*)NOTE   broker hub is worth a word":                                          {note},
		"1 problem(?s:.*)STUCK  output siem: 5 waiting\n       destination: refused(?s:.*)siem +STUCK": {stuck, note},
	} {
		v := viewOf(nodes.Status{Findings: findings, Outputs: []nodes.OutputStatus{{Health: nodes.Health{Name: "siem"}}}})
		if got := strings.Join(v.Lines(80, false), "\n"); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("no %q in:\n%s", want, got)
		}
		v.Unreachable = errors.New("frozen")
		if got := v.Lines(80, false); !strings.HasPrefix(got[0], "1 problem") || !strings.HasPrefix(got[2], "GONE") {
			t.Errorf("a node that does not answer shows as %q", got)
		}
	}
}

func TestLinesFitAndHoldTheWholeCauseAsText(t *testing.T) {
	cause := "\x1b[2J\n" + strings.Repeat("語", 100) + " the end"
	name := strings.Repeat("名", 60)
	v := viewOf(nodes.Status{
		Outputs:  []nodes.OutputStatus{{Health: nodes.Health{Name: name}}},
		Findings: []diagnosis.Finding{diagnosis.About("output", name, "DOWN", diagnosis.Critical, "", cause)},
	})
	for width := 1; width <= 200; width++ {
		lines := v.Lines(width, false)
		for _, line := range lines {
			if runewidth.StringWidth(line) > width || strings.ContainsAny(line, "\x1b\n") {
				t.Fatalf("at %d columns: %q", width, line)
			}
		}
		if got := strings.Count(strings.Join(lines, ""), "語"); width >= 20 && got != 100 {
			t.Fatalf("at %d columns only %d of the cause is shown", width, got)
		}
	}
}
