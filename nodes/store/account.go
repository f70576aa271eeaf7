package store

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/skidway/skidway/component/observe"
)

const (
	accountVersion = 1
	// accountSize is written whole at first, so that later saves need no free disk.
	accountSize = 1024
)

// MostOpenAccounts is how many accounts of a process keep their file open. The others open
// it for each save.
const MostOpenAccounts = 16

var openAccounts atomic.Int32

// An account is counts that outlive the process. Its file is overwritten in place after
// each change, and is never synced: it is exact after any end of the process, and may lag
// after a power cut. A failure to save holds up no event.
//
// The lock guards all of it, and is held while the file is written.
type account struct {
	path string

	mu     sync.Mutex
	counts map[string]int64
	// boot is the run of the kernel in which it was last saved, or "" if it was closed.
	boot     string
	readOnly bool
	// followed are a reporter's counters, whose growth is added to the counts.
	followed map[string]*followedCounter
	file     *os.File
	saved    []byte
	buffer   []byte
}

type followedCounter struct {
	load func() int64
	last int64
}

// bootID tells one run of the kernel from the next, where the system offers that.
var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if len(id) == 0 {
		return unknownBoot
	}
	return string(bytes.TrimSpace(id))
})

const unknownBoot = "unknown"

// loadLocked starts from nothing if the file is missing or damaged, and leaves alone one
// that a newer Skidway has written.
func (a *account) loadLocked() {
	var stored struct {
		Version int              `json:"version"`
		Boot    string           `json:"boot"`
		Counts  map[string]int64 `json:"counts"`
	}
	content, _ := os.ReadFile(a.path)
	a.counts, a.boot = map[string]int64{}, ""
	if json.Unmarshal(content, &stored) == nil && stored.Version == accountVersion {
		maps.Copy(a.counts, stored.Counts)
		a.boot = stored.Boot
	}
	a.readOnly = a.readOnly || stored.Version > accountVersion
}

// isExactLocked reports whether the file, as it was loaded, had every save that was made.
func (a *account) isExactLocked() bool {
	return a.boot == "" || a.boot == bootID() && a.boot != unknownBoot
}

// followLocked has the account count what these counters gain from now on.
func (a *account) followLocked(report *observe.Reporter, names ...string) {
	a.updateLocked()
	a.followed = map[string]*followedCounter{}
	for _, name := range names {
		load := func() int64 { return report.Count(name) }
		a.followed[name] = &followedCounter{load, load()}
	}
}

// updateLocked reports whether a followed counter had changed.
func (a *account) updateLocked() (changed bool) {
	for name, c := range a.followed {
		if now := c.load(); now != c.last {
			a.counts[name], c.last, changed = a.counts[name]+now-c.last, now, true
		}
	}
	return changed
}

// saveLocked writes the counts with these names, unless the file has them already.
func (a *account) saveLocked(names []string, closed bool) {
	a.updateLocked()
	if a.readOnly {
		return
	}
	a.boot = bootID()
	if closed {
		a.boot = ""
		defer a.closeFile()
	}
	// This runs for every batch, so it does without reflection.
	b := append(strconv.AppendInt(append(a.buffer[:0], `{"version":`...), accountVersion, 10), `,"boot":"`...)
	b = append(append(b, a.boot...), `","counts":{`...)
	for _, name := range names {
		if count := a.counts[name]; count != 0 {
			b = append(strconv.AppendInt(append(append(append(b, '"'), name...), `":`...), count, 10), ',')
		}
	}
	a.buffer = append(bytes.TrimSuffix(b, []byte(",")), "}}"...)
	if bytes.Equal(a.buffer, a.saved) {
		return
	}
	a.saved = append(a.saved[:0], a.buffer...)
	if a.write() != nil {
		a.closeFile()
		a.saved = a.saved[:0]
		os.Remove(a.path) // stale counts would pass for a loss
	}
}

func (a *account) write() (err error) {
	a.buffer = append(a.buffer, accountPadding[min(len(a.buffer), accountSize):]...)
	if a.file == nil {
		_ = os.MkdirAll(filepath.Dir(a.path), 0o700) // opening reports a failure
		a.file, err = os.OpenFile(a.path, os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		if openAccounts.Add(1) > MostOpenAccounts {
			defer a.closeFile()
		}
	}
	_, err = a.file.WriteAt(a.buffer, 0)
	return err
}

var accountPadding = bytes.Repeat([]byte(" "), accountSize)

func (a *account) closeFile() {
	if a.file != nil {
		a.file.Close()
		a.file = nil
		openAccounts.Add(-1)
	}
}
