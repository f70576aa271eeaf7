package overview

import (
	"slices"
	"testing"
	"time"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/component/diagnosis"
	"github.com/skidway/skidway/component/observe"
)

func member(name, role string, c ...fleet.Component) fleet.Member {
	return fleet.Member{Name: name, Instance: name + "-data", Report: fleet.Report{Role: role, Host: name + ".example.com", Components: c}}
}

func collector(name, dials string, sent int64) fleet.Member {
	return member(name, "collector", fleet.Component{
		Kind: "output", Name: "out", Type: "zeromq", Ports: []fleet.Port{{Protocol: "zeromq", Host: dials, Port: "5555", Sends: true}},
		Balance: observe.Balance{Received: sent, Delivered: sent},
	})
}

func indexer(name string, stored int64) fleet.Member {
	return member(name, "indexer", fleet.Component{
		Kind: "input", Name: "in", Type: "zeromq", Ports: []fleet.Port{{Protocol: "zeromq", Host: "*", Port: "5555", Listens: true}},
		Balance: observe.Balance{Received: stored, Delivered: stored},
	}, fleet.Component{Kind: "output", Name: "siem"})
}

func TestLinksFollowTheHostThatIsDialed(t *testing.T) {
	byAddress := indexer("idx-3", 0)
	byAddress.Addresses = []string{"10.0.0.3"}
	for host, want := range map[string][]string{
		"idx-1": {"idx-1"}, "idx-2.example.com": {"idx-2"}, "10.0.0.3": {"idx-3"}, "127.0.0.1": nil,
		"balancer.example.com": {"idx-1", "idx-2", "idx-3"},
	} {
		var got []string
		for _, l := range New([]fleet.Member{indexer("idx-1", 0), indexer("idx-2", 0), byAddress, collector("web", host, 0)}).Links {
			got = l.From[0].SendsTo
			if l.Guessed != (len(want) > 1) {
				t.Errorf("%s: guessed is %v", host, l.Guessed)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s leads to %v", host, got)
		}
	}
}

func TestManyCollectorsWithOneCauseMakeOneFinding(t *testing.T) {
	full := indexer("indexer-2", 0)
	full.Findings = []diagnosis.Finding{
		diagnosis.About("output", "siem", "FULL", diagnosis.Critical, "", "destination tcp://siem:514: refused"),
		{State: "HELD", Severity: diagnosis.Warning, Kind: "input", Name: "in", WaitsFor: []string{"siem"}},
	}
	members := []fleet.Member{full}
	for _, name := range []string{"web-1", "web-2", "web-10"} {
		m := collector(name, "indexer-2", 0)
		m.Components[0].Balance.Waiting, m.Findings = 5, []diagnosis.Finding{diagnosis.About("output", "out", "STUCK", diagnosis.Critical, "")}
		members = append(members, m)
	}
	f := New(members)
	if first := f.Findings[0]; first.Summary != "collectors are held because indexer-2's output siem is down" || len(f.Findings) != 4 || f.Well {
		t.Errorf("%+v", f.Findings)
	}
	if !slices.Equal(Titles(f.Processes), []string{"web-1", "web-2", "web-10", "indexer-2"}) {
		t.Errorf("the order is %v", Titles(f.Processes))
	}
}

func TestRepeatsNeverHideWhatASilentReceiverTook(t *testing.T) {
	// Of 1,000 events, 100 were sent twice. The silent indexer took 60 after its last report.
	sender, silent := collector("web", "balancer", 1000), indexer("idx-2", 440)
	sender.Components[0].Resent, silent.Silent, silent.Age = 100, true, time.Minute
	atRisk := func() int64 {
		f := New([]fleet.Member{sender, indexer("idx-1", 600), silent})
		a := NewAudit(f, f)
		if i := slices.IndexFunc(a.Rows, func(r Row) bool { return r.Surplus() != 0 }); i >= 0 {
			t.Errorf("this does not balance: %+v", a.Rows[i])
		}
		return a.AtRisk
	}
	if got := atRisk(); got != 60 {
		t.Errorf("%d are at risk", got)
	}
	sender.Components[0].Idle = time.Hour
	if got := atRisk(); got != 0 {
		t.Errorf("%d are at risk, though nothing was sent since the last report", got)
	}
}

func TestWhatNoReceiverHasCountedIsAtRiskUnlessItWasOnItsWay(t *testing.T) {
	at := func(sent, stored int64) *Fleet {
		return New([]fleet.Member{collector("web", "idx", sent), indexer("idx", stored)})
	}
	if a := NewAudit(at(100, 90), at(200, 150)); !a.Clean {
		t.Errorf("%+v", a)
	}
	if a := NewAudit(at(100, 90), at(100, 90)); a.AtRisk != 10 || a.Clean {
		t.Errorf("%+v", a)
	}
}

func TestNoProcessCanTakeAnothersName(t *testing.T) {
	impostor, twin := member("web", "indexer-1"), member("web", "collector")
	impostor.Host = "indexer-1"
	f := New([]fleet.Member{impostor, twin, indexer("indexer-1", 0)})
	if p, err := f.One("indexer-1"); err != nil || p.Name != "indexer-1" {
		t.Errorf("%+v, %v", p, err)
	}
	if _, err := f.One("web"); err == nil {
		t.Error("a certificate that two share names one")
	}
}

func TestRemovedComponentsAndSharedDirectoriesAreCountedOnce(t *testing.T) {
	renamed, before, receiver := collector("web", "idx", 100), collector("whole", "idx", 60), indexer("idx", 1100)
	old := collector("web", "idx", 1000).Components[0]
	old.Name, old.Removed = "old", true
	renamed.Components = append(renamed.Components, old)
	renamed.DataDir, before.DataDir, before.Silent, before.Age, before.Components[0].Balance.Waiting = "a", "a", true, time.Hour, 40
	f := New([]fleet.Member{before, renamed, receiver})
	a := NewAudit(f, f)
	if link := a.Rows[len(a.Rows)-1]; !a.Clean || link.Balance != (observe.Balance{Received: 1100, Delivered: 1100}) {
		t.Errorf("%+v", a)
	}
	receiver.Silent, receiver.Outdated = true, true
	f = New([]fleet.Member{renamed, receiver})
	if a := NewAudit(f, f); a.Clean {
		t.Errorf("a report from before the broker's crash gives %+v", a)
	}
}

func TestANodeWhoseReportCannotBeReadIsAGapUntilItIsDismissed(t *testing.T) {
	for dismissed, gaps := range map[bool]int64{false: 1, true: 0} {
		f := New([]fleet.Member{{Name: "odd", Unreadable: true, Silent: true, Dismissed: dismissed}})
		if a := NewAudit(f, f); a.Gaps != gaps || a.Clean != dismissed {
			t.Errorf("dismissed is %v, and the audit %+v", dismissed, a)
		}
	}
}

func TestABaselineExcusesOldLossesButNotWhatASilentNodeHolds(t *testing.T) {
	audit := func(lost, gaps int64) *Audit {
		m := member("web", "collector", fleet.Component{Kind: "output", Name: "out", Balance: observe.Balance{Lost: lost, Gaps: gaps, Waiting: 7}})
		m.Silent = true
		f := New([]fleet.Member{m})
		return NewAudit(f, f)
	}
	a := audit(5, 1)
	a.Since(audit(3, 1))
	if a.Lost != 2 || a.Gaps != 0 || a.AtRisk != 7 || a.Clean {
		t.Errorf("%+v", a)
	}
}

func TestRowsOfALargeRoleAreAddedUpButForThoseWithALoss(t *testing.T) {
	var members []fleet.Member
	for _, name := range []string{"web-1", "web-2", "web-3", "web-4", "web-5"} {
		members = append(members, collector(name, "outside", 10))
	}
	members[2].Components[0].Balance.Lost = 1
	f := New(members)
	rows := NewAudit(f, f).Condensed()
	if len(rows) != 2 || rows[0].Node != "collector (4)" || rows[0].Delivered != 40 || rows[1].Node != "web-3" || rows[1].Lost != 1 {
		t.Errorf("%+v", rows)
	}
}

func TestANarrowedFleetHasOnlyWhatIsAboutItsProcesses(t *testing.T) {
	gone := indexer("idx-2", 0)
	gone.Silent = true
	for name, want := range map[string]struct {
		titles []string
		links  int
		well   bool
	}{
		"idx-1": {[]string{"idx-1"}, 1, true}, "idx-2": {[]string{"idx-2"}, 0, false}, "indexer": {[]string{"idx-1", "idx-2"}, 1, false},
	} {
		f := New([]fleet.Member{collector("web", "idx-1", 0), indexer("idx-1", 0), gone})
		err := f.Narrow(name)
		if err != nil || !slices.Equal(Titles(f.Processes), want.titles) || len(f.Links) != want.links || f.Well != want.well {
			t.Errorf("%s leaves %+v, %v", name, f, err)
		}
	}
	if New(nil).Narrow("idx-3") == nil {
		t.Error("a name that nothing has is taken")
	}
}

func TestAStallIsTracedToWhatItsReceiverIsDoing(t *testing.T) {
	held := []diagnosis.Finding{{State: "HELD", Severity: diagnosis.Warning, Kind: "input", Name: "in", WaitsFor: []string{"siem"}}}
	for want, change := range map[string]func(*fleet.Member){
		"idx is silent":                 func(m *fleet.Member) { m.Silent = true },
		"idx is being drained":          func(m *fleet.Member) { m.Draining = true },
		"idx's output siem is too slow": func(m *fleet.Member) { m.Findings = held },
		"idx's output siem is stuck":    func(m *fleet.Member) { m.Findings, m.Components[1].Idle = held, time.Minute },
	} {
		sender, receiver := collector("web", "idx", 0), indexer("idx", 0)
		sender.Components[0].Balance.Waiting, sender.Components[0].Idle = 5, time.Minute
		change(&receiver)
		f := New([]fleet.Member{sender, receiver})
		if !slices.ContainsFunc(f.Findings, func(found Finding) bool { return found.Summary == "web is held because "+want }) {
			t.Errorf("no %q in %+v", want, f.Findings)
		}
	}
}
