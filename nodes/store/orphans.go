package store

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

// linkJournalDir leaves a link to a journal that is kept elsewhere, so that it is
// still found when the file no longer names it.
func linkJournalDir(plan *config.Plan, out *config.Output) {
	if journals := filepath.Join(string(plan.DataDir), config.JournalsDir); filepath.Dir(out.Queue.Dir) != journals {
		link := out.Name + config.NameSuffix + event.HashID([]byte(out.Queue.Dir)).String()[:8]
		_ = os.MkdirAll(journals, 0o700) // without the link, only the report is lost
		_ = os.Symlink(out.Queue.Dir, filepath.Join(journals, link))
	}
}

// Orphans returns what FindOrphans last found.
func (s *Store) Orphans() []Orphan {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.orphans
}

// FindOrphans looks through the data directory, and logs each orphan once.
func (s *Store) FindOrphans() {
	plan, known := s.Journals().Plan, s.Orphans()
	var found []Orphan
	for _, d := range journalDirs(string(plan.DataDir)) {
		o := Orphan{Name: d.name, Dir: d.dir, Dead: d.dead}
		if s.owns(plan, o, d.suffix) {
			continue
		}
		if i := slices.IndexFunc(known, func(k Orphan) bool { return k.Dir == o.Dir }); i >= 0 {
			found = append(found, known[i])
			continue
		}
		s.measure(&o)
		if o.Events == 0 {
			continue
		}
		found = append(found, o)
		remedy := "to deliver them, set journal.dir to that directory in an output"
		if o.Dead {
			remedy = "to replay them, rename the directory after an output or filter in the file"
		}
		s.options.Log.Warn("kept a journal that nothing in the file drains",
			"name", o.Name, "dir", o.Dir, "events", o.Events, "disk", option.Size(o.Disk).String(), "remedy", remedy)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.orphans = found
}

// owns reports whether this node, or another of the file, uses o's directory.
func (s *Store) owns(plan *config.Plan, o Orphan, suffix string) bool {
	if o.Dead {
		isFilters := plan.File.Filters.Get(o.Name) != nil && (suffix == "" || plan.File.Nodes.Get(suffix) != nil)
		return isFilters || suffix == "" && plan.File.Outputs.Get(o.Name) != nil
	}
	elsewhere := s.options.Node != "" && plan.Outputs[o.Name] == nil && plan.File.Outputs.Get(o.Name) != nil
	return elsewhere || s.output(o.Dir) != nil
}

// measure fills in o's size. A journal that another process holds has none.
func (s *Store) measure(o *Orphan) {
	j := s.stillOpen(o.Dir)
	if j == nil {
		options := s.unusedOptions(o.Dir)
		options.Access = journal.WriteIfAllowed
		opened, err := s.accounts.open(options)
		if err != nil {
			return
		}
		defer opened.Close()
		j = opened
	}
	stats := j.Stats()
	o.Events, o.Disk = stats.Events, stats.Disk
}
