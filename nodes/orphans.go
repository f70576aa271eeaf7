package nodes

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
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
	n.mu.Lock()
	known := n.orphans
	n.mu.Unlock()
	var found []Orphan
	for _, d := range journalDirs(string(plan.DataDir)) {
		o := Orphan{Name: d.name, Dir: d.path, Dead: d.dead}
		if n.owns(plan, o, d.suffix) {
			continue
		}
		if i := slices.IndexFunc(known, func(k Orphan) bool { return k.Dir == o.Dir }); i >= 0 {
			found = append(found, known[i])
			continue
		}
		n.measure(&o)
		if o.Events == 0 {
			continue
		}
		found = append(found, o)
		remedy := "to deliver them, set journal.dir to that directory in an output"
		if o.Dead {
			remedy = "to replay them, rename the directory after an output or filter in the file"
		}
		n.config.Log.Warn("kept a journal that nothing in the file drains",
			"name", o.Name, "dir", o.Dir, "events", o.Events, "disk", option.Size(o.Disk).String(), "remedy", remedy)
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
	j := n.stillOpen(o.Dir)
	if j == nil {
		options := n.strayOptions(o.Dir)
		options.Access = journal.WriteIfAllowed
		var err error
		if j, err = journal.Open(options); err != nil {
			return
		}
		defer j.Close()
	}
	stats := j.Stats()
	o.Events, o.Disk = stats.Events, stats.Disk
}
