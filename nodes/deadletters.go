package nodes

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"sync"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/journal"
)

// deadLetters is what an output or filter failed on for good. New ones go to the
// first vault; the others are a filter's, from runs with another --node or none.
type deadLetters []*vault

// A vault is one journal of dead letters. Most are never needed, so it is made
// only when it is.
type vault struct {
	mu      sync.Mutex
	options journal.Options
	journal *journal.Journal
	closed  bool
}

// An epitaph is stored with dead letters: why they failed and, for a filter's,
// where a replay takes them up.
type epitaph struct {
	Reason string `json:"reason"`
	place
	// Uses is how many times the filter stood from there to the end of its steps.
	Uses int `json:"uses,omitempty"`
}

const maxReason = 1000

func (e epitaph) String() string {
	e.Reason = string(component.Cut([]byte(e.Reason), maxReason))
	text, _ := json.Marshal(e) // strings always encode
	return string(text)
}

func readEpitaph(note string) (e epitaph) {
	_ = json.Unmarshal([]byte(note), &e) // the events matter even if their reason is lost
	return e
}

// deadLettersIn returns the vaults in these directories. The lock is held.
func (n *Node) deadLettersIn(options journal.Options, otherDirs []string) (d deadLetters) {
	options.FS, options.Access = n.config.FS, n.access()
	for _, options.Dir = range append([]string{options.Dir}, otherDirs...) {
		v := cmp.Or(n.vaults[options.Dir], new(vault))
		v.configure(options)
		n.vaults[options.Dir], d = v, append(d, v)
	}
	return d
}

func (d deadLetters) open() (*journal.Journal, error) { return d[0].open() }

// existing returns the journals that have ever had a dead letter, but for
// others that another node is using.
func (d deadLetters) existing() (all []*journal.Journal, _ error) {
	for i, v := range d {
		if j, err := v.existing(); j != nil {
			all = append(all, j)
		} else if err != nil && (i == 0 || !errors.Is(err, journal.ErrLocked)) {
			return all, err
		}
	}
	return all, nil
}

// stats also adds the dead letters' own faults to troubles.
func (d deadLetters) stats(troubles map[string]string) (sum journal.Stats) {
	journals, err := d.existing()
	for i, j := range journals {
		if stats := j.Stats(); i == 0 {
			sum = stats
		} else {
			sum.Events, sum.Disk = sum.Events+stats.Events, sum.Disk+stats.Disk
		}
	}
	if err != nil {
		troubles["dead letters"] = err.Error()
	} else if sum.Full {
		troubles["dead letters"] = "full; replay or purge them"
	}
	return sum
}

func (v *vault) open() (_ *journal.Journal, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.closed {
		return nil, journal.ErrClosed
	}
	if v.journal == nil {
		v.journal, err = journal.Open(v.options)
	}
	return v.journal, err
}

// existing is open, but returns nil if there has never been a dead letter.
func (v *vault) existing() (*journal.Journal, error) {
	v.mu.Lock()
	dir := v.options.Dir
	v.mu.Unlock()
	if _, err := os.Stat(dir); os.IsNotExist(err) {
		return nil, nil
	}
	return v.open()
}

func (v *vault) configure(options journal.Options) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.options = options; v.journal != nil {
		v.journal.Configure(options)
	}
}

func (v *vault) close() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.closed = true; v.journal == nil {
		return nil
	}
	return v.journal.Close()
}
