package store

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/durable"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
)

// accounts holds each account of one data directory, from its first use on. The lock guards
// the maps, and is taken before an account's own.
type accounts struct {
	mu       sync.Mutex
	dataDir  string
	flows    map[string]*FlowAccount    // by file name
	journals map[string]*journalAccount // by the journal's directory
}

func (all *accounts) setDataDir(dir string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.dataDir = dir
}

// use returns the accounts of a plan's inputs and routes, and closes the files of others.
func (all *accounts) use(plan *config.Plan) (inputs, routes map[string]*FlowAccount) {
	all.mu.Lock()
	defer all.mu.Unlock()
	used := map[*FlowAccount]bool{}
	flow := func(name string) *FlowAccount {
		a := all.flows[name]
		if a == nil {
			a = &FlowAccount{account{path: filepath.Join(all.dataDir, config.AccountsDir, name)}}
			a.loadLocked() // nothing else has it yet
			all.flows[name] = a
		}
		used[a] = true
		return a
	}
	inputs, routes = map[string]*FlowAccount{}, map[string]*FlowAccount{}
	for name, in := range plan.Inputs {
		inputs[name] = flow("input." + name)
		inputs[name].follow(in.Report, inputCounters)
	}
	for _, route := range plan.Routes {
		routes[route.Name] = flow("route." + route.Name)
	}
	for _, a := range all.flows {
		if !used[a] {
			a.close()
		}
	}
	return inputs, routes
}

// accountPath goes by a journal's place within the data directory, which can therefore be moved.
func accountPath(dataDir, journalDir string) string {
	place, _ := filepath.Abs(journalDir) // it fails only without a working directory
	name := event.HashID([]byte(place)).String()
	if within, err := filepath.Rel(dataDir, place); err == nil && filepath.IsLocal(within) && len(within) < 200 {
		name = strings.ReplaceAll(within, string(filepath.Separator), "+")
	}
	return filepath.Join(dataDir, config.AccountsDir, "journal."+name)
}

// HasAccount reports whether a node has ever had a journal in this directory.
func HasAccount(plan *config.Plan, journalDir string) bool {
	_, err := os.Stat(accountPath(string(plan.DataDir), journalDir))
	return err == nil
}

// of returns the account of the journal in a directory.
func (all *accounts) of(dir string) *journalAccount {
	all.mu.Lock()
	defer all.mu.Unlock()
	a := all.journals[dir]
	if a == nil {
		a = &journalAccount{account: account{path: accountPath(all.dataDir, dir)}, dir: dir}
		a.loadLocked() // nothing else has it yet
		all.journals[dir] = a
	}
	return a
}

// open is journal.Open for a journal that is not being sent from.
func (all *accounts) open(options journal.Options) (*journal.Journal, error) {
	if options.Access == journal.ReadOnly { // its owner may be at work
		return journal.Open(options)
	}
	return all.of(options.Dir).open(options, 0)
}

func (all *accounts) close() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, a := range all.flows {
		a.close()
	}
}

// count adds to one of the counters that an open journal's account follows.
func (s *Store) count(j *journal.Journal, counter string, events int) {
	a := s.accounts.of(j.Dir())
	a.mu.Lock()
	defer a.mu.Unlock()
	a.report.Counter(counter).Add(int64(events))
}

// Balance returns what has become of the events in an output's journal.
func (s *Store) Balance(j *journal.Journal) JournalBalance { return s.accounts.of(j.Dir()).balance() }

// DeadLetterBalance returns what has become of an output's or filter's dead letters. A journal
// from a run with another --node counts only while it is open, since that node may own it.
func (s *Store) DeadLetterBalance(d DeadLetters) (sum JournalBalance) {
	for i, lazy := range d.journals {
		if i == 0 || lazy.isOpen() {
			sum = sum.Plus(s.accounts.of(lazy.dir).balance())
		}
	}
	return sum
}

// An Identity tells a data directory from every other, wherever it is moved.
type Identity struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Host is the machine that a node last ran on with it.
	Host string `json:"host"`
}

// ReadIdentity returns a data directory's identity, or the zero value if it has none yet.
func ReadIdentity(dataDir string) (id Identity) {
	content, _ := os.ReadFile(identityPath(dataDir))
	_ = json.Unmarshal(bytes.TrimSpace(content), &id) // a damaged one is replaced
	return id
}

// ClaimIdentity gives a data directory an identity if it has none, and notes this host in it.
func ClaimIdentity(dataDir string) Identity {
	host, _ := os.Hostname() // without it, the directory counts as another host's
	stored := ReadIdentity(dataDir)
	id := Identity{accountVersion, cmp.Or(stored.ID, rand.Text()), host}
	if id == stored {
		return id
	}
	// Nodes that share the directory may start at once, and must agree on the first id.
	path := identityPath(dataDir)
	draft := path + "." + rand.Text()
	content, _ := json.Marshal(id) // strings always encode
	defer os.Remove(draft)
	if durable.MkdirAll(filepath.Dir(path), 0o700) != nil || durable.WriteFile(draft, content, 0o600) != nil {
		os.Remove(draft + ".new")
		return id // on a full disk, it lasts for this run
	}
	if os.Link(draft, path) != nil {
		if other := ReadIdentity(dataDir); stored.ID == "" && other.ID != "" {
			return other
		}
		_ = os.Rename(draft, path)
	}
	return id
}

func identityPath(dataDir string) string { return filepath.Join(dataDir, config.AccountsDir, "ID") }
