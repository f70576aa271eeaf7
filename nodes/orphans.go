package nodes

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/config"
	"github.com/skidway/skidway/internal/observe"
	"github.com/skidway/skidway/internal/option"
	"github.com/skidway/skidway/journal"
)

// An Orphan is a journal with undelivered events that nothing in the file
// drains, as after its output is renamed.
type Orphan struct {
	Name   string `json:"name"`
	Dir    string `json:"dir"`
	Dead   bool   `json:"dead_letters"`
	Events int64  `json:"events"`
	Disk   int64  `json:"disk"`
}

// noteJournalDir leaves a link to a journal that is kept elsewhere, so that it is
// still found when the file no longer names it.
func noteJournalDir(plan *config.Plan, out *config.Output) {
	if journals := filepath.Join(string(plan.DataDir), config.JournalsDir); filepath.Dir(out.Queue.Dir) != journals {
		link := out.Name + config.NameSuffix + event.HashID([]byte(out.Queue.Dir)).String()[:8]
		_ = os.MkdirAll(journals, 0o700) // without the link, only the report is lost
		_ = os.Symlink(out.Queue.Dir, filepath.Join(journals, link))
	}
}

// findOrphans reports each orphan once. The changing lock is held, and not
// mu, since measuring a journal takes time.
func (n *Node) findOrphans() {
	plan := n.Plan()
	var found []Orphan
	for _, part := range []string{config.JournalsDir, config.DeadLettersDir} {
		entries, _ := os.ReadDir(filepath.Join(string(plan.DataDir), part)) // there may be none yet
		for _, entry := range entries {
			o := Orphan{Dir: filepath.Join(string(plan.DataDir), part, entry.Name()), Dead: part == config.DeadLettersDir}
			var suffix string
			if o.Name, suffix, _ = strings.Cut(entry.Name(), config.NameSuffix); suffix != "" && !o.Dead {
				o.Dir, _ = os.Readlink(o.Dir)
			}
			listed := slices.ContainsFunc(found, func(other Orphan) bool { return other.Dir == o.Dir })
			if listed || n.owns(plan, o, suffix) || !journal.Exists(o.Dir) {
				continue
			}
			if i := slices.IndexFunc(n.orphans, func(known Orphan) bool { return known.Dir == o.Dir }); i >= 0 {
				found = append(found, n.orphans[i])
			} else if n.measure(&o); o.Events > 0 {
				found = append(found, o)
				remedy := "to deliver them, set journal.dir to that directory in an output"
				if o.Dead {
					remedy = "to replay them, rename the directory after an output or filter in the file"
				}
				n.config.Log.Warn("kept a journal that nothing in the file drains",
					"name", o.Name, "dir", o.Dir, "events", o.Events, "disk", option.Size(o.Disk).String(), "remedy", remedy)
			}
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.orphans = found
}

// owns reports whether this node, or another of the file, uses o's directory.
func (n *Node) owns(plan *config.Plan, o Orphan, suffix string) bool {
	if o.Dead {
		isFilters := plan.File.Filters.Get(o.Name) != nil && (suffix == "" || plan.File.Nodes.Get(suffix) != nil)
		return isFilters || suffix == "" && plan.File.Outputs.Get(o.Name) != nil
	}
	elsewhere := n.config.Node != "" && plan.Outputs[o.Name] == nil && plan.File.Outputs.Get(o.Name) != nil
	return elsewhere || n.outputs[o.Dir] != nil
}

// measure fills in o's size. A journal that another process holds has none.
func (n *Node) measure(o *Orphan) {
	// With limits so wide, opening it discards nothing.
	untouched := journal.Options{Dir: o.Dir, FS: n.config.FS, Report: observe.Discard(), MaxSize: 1 << 60, Retain: 100 * 365 * 24 * time.Hour}
	var stats journal.Stats
	if v := n.vaults[o.Dir]; v != nil {
		if j, _ := v.existing(); j != nil {
			stats = j.Stats()
		}
	} else if j, err := journal.Open(untouched); err == nil {
		stats = j.Stats()
		j.Close()
	}
	o.Events, o.Disk = stats.Events, stats.Disk
}
