// Package diagnosis turns what components report into findings for an operator. A process
// diagnoses itself, so top, the console, the metrics and a fleet all say the same.
//
// This package has the checks that fit any component. Packages nodes and broker add theirs.
package diagnosis

import (
	"fmt"
	"slices"
	"time"
)

// A Severity says how much a finding matters.
type Severity string

// The severities. All is well while there are only notes.
const (
	Note     Severity = "note"
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// A Finding is something that needs attention.
type Finding struct {
	// State is one word in capitals, such as STUCK.
	State    string   `json:"state"`
	Severity Severity `json:"severity"`
	// Kind and Name are the component's, or empty for the process as a whole.
	Kind    string   `json:"kind,omitempty"`
	Name    string   `json:"name,omitempty"`
	Summary string   `json:"summary"`
	Causes  []string `json:"causes,omitempty"`
	// WaitsFor are the outputs that hold an input back.
	WaitsFor []string `json:"waits_for,omitempty"`
}

// IsProblem is false for a note.
func (f Finding) IsProblem() bool { return f.Severity != Note }

// StopsDelivery reports whether it is about an output that delivers nothing.
func (f Finding) StopsDelivery() bool {
	return f.Kind == "output" && (f.State == "FULL" || f.State == "STUCK" || f.State == "DOWN")
}

// Compare puts the worse finding first.
func Compare(a, b Finding) int {
	order := []Severity{Critical, Warning, Note}
	return slices.Index(order, a.Severity) - slices.Index(order, b.Severity)
}

// Of returns the first finding about a component, or the zero Finding.
func Of(findings []Finding, kind, name string) Finding {
	if i := slices.IndexFunc(findings, func(f Finding) bool { return f.Kind == kind && f.Name == name && f.IsProblem() }); i >= 0 {
		return findings[i]
	}
	return Finding{}
}

// Span gives a duration in its two largest units.
func Span(d time.Duration) string {
	switch s := int(max(d, 0).Seconds()); {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s/3600%24)
	}
}

// CountProblems counts them by state, severity, kind and name, for the metrics.
func CountProblems(findings []Finding) map[[4]string]int {
	counts := map[[4]string]int{}
	for _, f := range findings {
		if f.IsProblem() {
			counts[[4]string{f.State, string(f.Severity), f.Kind, f.Name}]++
		}
	}
	return counts
}
