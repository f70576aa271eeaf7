package store

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/internal/durable"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
)

// An input or output that has left the file keeps its account. Without its counts its link
// would not balance, and nobody would notice if its journal were deleted.

// A Former is such a component.
type Former struct {
	Kind  string       `json:"kind"`
	Name  string       `json:"name"`
	Type  string       `json:"type"`
	Ports []fleet.Port `json:"ports"`
	// Dir is an output's journal, relative to the data directory if it is inside.
	Dir     string         `json:"dir,omitempty"`
	Balance JournalBalance `json:"-"`
}

type componentList struct {
	Version    int      `json:"version"`
	Components []Former `json:"components"`
}

// rememberComponents adds the plan's inputs and outputs to the list of all that the node
// has had, and returns the others.
func (all *accounts) rememberComponents(plan *config.Plan, node string) (formers []Former) {
	dataDir := string(plan.DataDir)
	path := filepath.Join(dataDir, config.AccountsDir, "components"+config.NameSuffix+node)
	var list componentList
	stored, _ := os.ReadFile(path)
	if json.Unmarshal(stored, &list) == nil && list.Version > accountVersion || len(plan.Outputs) == 0 {
		return nil
	}
	var current []Former
	for _, name := range slices.Sorted(maps.Keys(plan.Inputs)) {
		if in := plan.Inputs[name]; !in.Fanout {
			current = append(current, Former{Kind: "input", Name: name, Type: in.Type, Ports: config.FleetPorts(in.Ports)})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(plan.Outputs)) {
		out := plan.Outputs[name]
		dir, _ := filepath.Abs(out.Queue.Dir) // it fails only without a working directory
		if within, err := filepath.Rel(dataDir, dir); err == nil && filepath.IsLocal(within) {
			dir = within
		}
		current = append(current, Former{Kind: "output", Name: name, Type: out.Type, Ports: config.FleetPorts(out.Ports), Dir: dir})
	}
	formers = slices.DeleteFunc(list.Components, func(f Former) bool {
		return slices.ContainsFunc(current, func(c Former) bool { return c.Dir == f.Dir && (c.Dir != "" || c.Name == f.Name) })
	})
	content, _ := json.Marshal(componentList{accountVersion, slices.Concat(formers, current)}) // strings always encode
	if !bytes.Equal(content, stored) {
		_ = durable.WriteFile(path, content, 0o600) // on a full disk, the next start tries again
	}
	for i, f := range formers {
		if f.Kind == "input" {
			a := &FlowAccount{account{path: filepath.Join(dataDir, config.AccountsDir, "input."+f.Name), readOnly: true}}
			a.loadLocked() // nothing else has it
			formers[i].Balance.Balance = a.Balance()
			continue
		}
		if !filepath.IsAbs(f.Dir) {
			formers[i].Dir = filepath.Join(dataDir, f.Dir)
		}
		all.followRename(all.of(formers[i].Dir), plan)
	}
	return formers
}

// followRename notices a journal's directory that was renamed together with its output. That
// has turned up, without an account, with just the events that are missing here.
func (all *accounts) followRename(old *journalAccount, plan *config.Plan) {
	old.mu.Lock()
	missing := old.counts["waiting"]
	old.mu.Unlock()
	if missing == 0 || journal.Exists(old.dir) {
		return
	}
	for _, out := range plan.Outputs {
		a := all.of(out.Queue.Dir)
		a.mu.Lock()
		found := a.inherited == missing
		if found {
			a.inherited = 0
		}
		a.mu.Unlock()
		if found {
			old.mu.Lock()
			defer old.mu.Unlock()
			old.counts["waiting"], old.counts[movedCounter] = 0, old.counts[movedCounter]+missing
			old.saveLocked(journalCounts, true)
			return
		}
	}
}

// Formers returns the inputs and outputs that have left the file, with their balances.
func (s *Store) Formers() []Former {
	formers := slices.Clone(s.Journals().formers)
	for i, f := range formers {
		if f.Kind == "output" {
			formers[i].Balance = s.accounts.of(f.Dir).balance()
		}
	}
	return formers
}

// SummaryBalance returns how many saves of open summaries are on disk, and how many were lost.
func (s *Store) SummaryBalance() (b JournalBalance) {
	if journals := s.ruleState.all(); len(journals) > 0 {
		all := s.accounts.of(journals[0].dir)
		b = all.balance()
		b.Balance = observe.Balance{Received: b.Lost, Lost: b.Lost}
		if journal.Exists(all.dir) {
			all.mu.Lock()
			defer all.mu.Unlock()
			b.Waiting, b.Received = all.counts["waiting"], b.Lost+all.counts["waiting"]
		}
	}
	return b
}
