package store

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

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
	// followed are counters of report, whose growth is added to the counts, and last their
	// values when that was last done.
	report   *observe.Reporter
	followed []string
	last     []int64
	file     *os.File
	saved    uint64 // a hash of what the file holds
}

var accountBuffers = sync.Pool{New: func() any { return new([accountSize]byte) }}

// bootID tells one run of the kernel from the next, where the system offers that.
var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return cmp.Or(string(bytes.TrimSpace(id)), unknownBoot)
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

// follow has the account count what these counters gain from now on. It replaces an
// earlier reporter, as when an output has been renamed.
func (a *account) follow(report *observe.Reporter, names []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.followLocked(report, names)
}

func (a *account) followLocked(report *observe.Reporter, names []string) {
	a.updateLocked()
	a.report, a.followed, a.last = report, names, make([]int64, len(names))
	for i, name := range names {
		a.last[i] = report.Count(name)
	}
}

// updateLocked reports whether a followed counter had changed.
func (a *account) updateLocked() (changed bool) {
	for i, name := range a.followed {
		if now := a.report.Count(name); now != a.last[i] {
			a.counts[name], a.last[i], changed = a.counts[name]+now-a.last[i], now, true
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
	buffer := accountBuffers.Get().(*[accountSize]byte)
	defer accountBuffers.Put(buffer)
	b := append(strconv.AppendInt(append(buffer[:0], `{"version":`...), accountVersion, 10), `,"boot":"`...)
	b = append(append(b, a.boot...), `","counts":{`...)
	for _, name := range names {
		if count := a.counts[name]; count != 0 {
			b = append(strconv.AppendInt(append(append(append(b, '"'), name...), `":`...), count, 10), ',')
		}
	}
	b = append(bytes.TrimSuffix(b, []byte(",")), "}}"...)
	hash := xxh3.Hash(b)
	if hash == a.saved {
		return
	}
	a.saved = hash
	if a.write(append(b, accountPadding[min(len(b), accountSize):]...)) != nil {
		a.closeFile()
		a.saved = 0
		os.Remove(a.path) // stale counts would pass for a loss
	}
}

func (a *account) write(content []byte) (err error) {
	if a.file == nil {
		a.file, err = os.OpenFile(a.path, os.O_WRONLY|os.O_CREATE, 0o600)
		if os.IsNotExist(err) && os.MkdirAll(filepath.Dir(a.path), 0o700) == nil {
			a.file, err = os.OpenFile(a.path, os.O_WRONLY|os.O_CREATE, 0o600)
		}
		if err != nil {
			return err
		}
		if openAccounts.Add(1) > MostOpenAccounts {
			defer a.closeFile()
		}
	}
	_, err = a.file.WriteAt(content, 0)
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
