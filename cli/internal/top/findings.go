package top

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/skidway/skidway/component/diagnosis"
)

var severityTones = map[diagnosis.Severity]tone{diagnosis.Note: faint, diagnosis.Warning: warning, diagnosis.Critical: bad}

// stateOf takes a finding without a severity for none at all.
func stateOf(f diagnosis.Finding) cell {
	if f.Severity == "" {
		return cell{"ok", good}
	}
	return cell{f.State, severityTones[f.Severity]}
}

// gone is the one finding that is left when nothing answers.
func gone(summary string, cause error) []diagnosis.Finding {
	return []diagnosis.Finding{{State: "GONE", Severity: diagnosis.Critical, Summary: summary, Causes: []string{cause.Error()}}}
}

// findings writes the verdict, and then each finding with its causes.
func (p *page) findings(all []diagnosis.Finding, title, details string) {
	verdict := cell{"all is well", good}
	if problems := len(slices.DeleteFunc(slices.Clone(all), func(f diagnosis.Finding) bool { return !f.IsProblem() })); problems > 0 {
		verdict = cell{fmt.Sprint(problems, " ", english.PluralWord(problems, "problem", "")), stateOf(all[0]).tone}
	}
	p.line(verdict, cell{"   " + title, strong}, cell{"   " + details, faint})
	if len(all) > 0 {
		p.line()
	}
	for _, f := range all {
		p.paragraph(cell{fmt.Sprintf("%-6s ", f.State), stateOf(f).tone}, cell{f.Summary, strong})
		for _, cause := range f.Causes {
			p.paragraph(cell{text: "       "}, cell{text: cause})
		}
	}
}
