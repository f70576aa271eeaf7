package nodes

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/diagnosis"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/pki"
	"github.com/skidway/skidway/journal"
)

// A patient is one input that feeds one output, on a clock of its own.
type patient struct {
	examiner diagnosis.Examiner
	status   Status
}

func newPatient() *patient {
	now := time.Now()
	return &patient{status: Status{
		Started: now.Add(-time.Hour), Time: now,
		Inputs:  []InputStatus{{Health: Health{Name: "web", Counts: map[string]int64{}}, Outputs: []string{"siem"}}},
		Outputs: []OutputStatus{{Health: Health{Name: "siem"}, Destinations: []observe.Destination{{Up: true}}}},
	}}
}

// after returns the findings some time later, one a line.
func (p *patient) after(d time.Duration, certificates ...transport.TLS) (text string) {
	p.status.Time = p.status.Time.Add(d)
	p.examiner.Begin(p.status.Time)
	diagnose(&p.examiner, &p.status)
	p.examiner.Certificates(certificates)
	for _, f := range p.examiner.End() {
		text += fmt.Sprintf("%s %s: %s\n", f.State, f.Summary, strings.Join(f.Causes, "; "))
	}
	return text
}

func wantFindings(t *testing.T, got string, want ...string) {
	t.Helper()
	lines := strings.Split(got, "\n")
	for i := range max(len(lines)-1, len(want)) {
		if i >= len(want) || i >= len(lines) || !strings.HasPrefix(lines[i], want[i]) {
			t.Fatalf("want %q, got:\n%s", want, got)
		}
	}
}

func TestTheStateOfAnOutput(t *testing.T) {
	refused := map[string]string{"destination": "refused"}
	for _, c := range []struct {
		want         []string
		troubles     map[string]string
		up           bool
		stats        journal.Stats
		age, gathers time.Duration
	}{
		{nil, nil, true, journal.Stats{}, 0, 0},
		{nil, nil, true, journal.Stats{Events: 5}, time.Second, 0},
		{nil, nil, true, journal.Stats{Events: 5}, time.Minute, 5 * time.Minute},
		{[]string{"DOWN output siem: destination: refused"}, refused, false, journal.Stats{}, 0, 0},
		{[]string{"FAULT output siem: "}, refused, true, journal.Stats{Events: 5, Delivered: 9}, time.Second, 0},
		{[]string{"STUCK output siem: 5 waiting, the oldest for 1s: destination: refused"}, refused, false, journal.Stats{Events: 5}, time.Second, 0},
		{[]string{"STUCK output siem: 5 waiting, the oldest for 1m00s: connected, but"}, nil, true, journal.Stats{Events: 5}, time.Minute, 0},
		{[]string{"BEHIND output siem: 5 waiting, the oldest for 2h00m"}, nil, true, journal.Stats{Events: 5, Delivered: 9}, 2 * time.Hour, 0},
		{[]string{"FULL", "HELD input web waits for the full journal of siem"}, refused, false, journal.Stats{Events: 5, Full: true}, time.Hour, 0},
		{[]string{"FULL"}, refused, false, journal.Stats{Events: 5, Full: true, DroppedFull: 1}, time.Hour, 0},
		{[]string{"LOSING output siem is discarding events: older than max_age: 3"}, nil, true, journal.Stats{DroppedAge: 3}, 0, 0},
	} {
		p := newPatient()
		out := &p.status.Outputs[0]
		out.Troubles, out.Destinations[0].Up, out.Journal, out.Gathers = c.troubles, c.up, c.stats, c.gathers
		out.Journal.Oldest = p.status.Time.Add(-c.age)
		wantFindings(t, p.after(0), c.want...)
	}
}

func TestDropsGapsAndRefusalsAreProblemsForAWhile(t *testing.T) {
	p := newPatient()
	in := &p.status.Inputs[0]
	p.status.Outputs[0].DeadLetters.Events = 1200
	in.Counts = map[string]int64{"dropped_by_kernel": 7, observe.GapCounter: 2, observe.HandshakesRefused: 4}
	in.LastGap = observe.Gap{Where: "app.log", Cause: "it vanished", Remedy: "keep it", Time: p.status.Time}
	in.LastRefusal = observe.Failure{Text: "10.0.0.1:1: expired", Time: p.status.Time}
	const dead = "DEAD output siem has dead letters: 1,200"
	wantFindings(t, p.after(0), "LOSING input web is discarding events: dropped_by_kernel: 7", dead, "GAP", "DENIED input web has failing handshakes (4 so far): 10.0.0.1")
	wantFindings(t, p.after(time.Hour), dead, "GAP input web may have missed events 1h00m ago (gaps so far: 2): app.log: it vanished; keep it")
	wantFindings(t, p.after(24*time.Hour), dead)
}

func TestAnInputIsSilentOnlyAgainstItsOwnHabit(t *testing.T) {
	for _, c := range []struct {
		pause, silence time.Duration
		want           []string
	}{
		{5 * time.Second, 4 * time.Minute, nil},
		{5 * time.Second, 6 * time.Minute, []string{"SILENT input web has had no event for 6m"}},
		{time.Hour, 3 * time.Hour, nil},
		{time.Hour, 5 * time.Hour, []string{"SILENT"}},
		{time.Second, 24 * time.Hour, nil}, // one burst
	} {
		p := newPatient()
		for range 20 {
			p.status.Inputs[0].Counts["events"]++
			wantFindings(t, p.after(c.pause))
		}
		wantFindings(t, p.after(c.silence), c.want...)
	}
}

func TestFilesThatAreNotThereOrNotReadAreProblems(t *testing.T) {
	p := newPatient()
	in := &p.status.Inputs[0]
	in.Counts[observe.UnreadBytes] = 3 << 20
	wantFindings(t, p.after(0))
	in.Missing = map[string]string{"/logs/*.log": "no file matches"}
	wantFindings(t, p.after(time.Minute), "BEHIND input web has 3 MiB of its files yet to read", "EMPTY input web has a pattern that finds nothing: /logs/*.log: no file matches")
	in.Counts[observe.UnreadBytes], in.Missing = 100, nil
	wantFindings(t, p.after(time.Minute))
}

func TestACertificateIsAProblemNearItsEnd(t *testing.T) {
	const day = 24 * time.Hour
	authority, err := pki.NewAuthority("authority", 3650*day)
	testkit.Must(t, err)
	old, err := pki.NewAuthority("the one before", day)
	testkit.Must(t, err)
	pair, err := authority.Issue("node", 825*day, nil)
	testkit.Must(t, err)
	var files transport.TLS
	files.CA = option.Path(testkit.WriteFile(t, filepath.Join(t.TempDir(), "ca.pem"), string(old.Cert)+string(authority.Cert)))
	files.Cert = option.Path(testkit.WriteFile(t, filepath.Join(t.TempDir(), "node.pem"), string(pair.Cert)))
	files.Key = option.Path(testkit.WriteFile(t, filepath.Join(t.TempDir(), "node.key"), string(pair.Key)))
	p := newPatient()
	wantFindings(t, p.after(790*day, files, files))
	wantFindings(t, p.after(10*day, files, files), "CERT the certificate in "+string(files.Cert)+" expires in 2")
	wantFindings(t, p.after(30*day, files), "CERT the certificate in "+string(files.Cert)+" expired ")
	files.CRL = files.Key
	wantFindings(t, newPatient().after(0, files), "CERT TLS files cannot be used, so what they last held still applies: "+string(files.Key)+" is not a list")
}
