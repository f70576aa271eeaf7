package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
)

// This file reaches the journals that the running plan does not use, because their
// output was renamed or removed, or belongs to another node.

// A journalDir is a journal that was found in the data directory, or linked from it. It is not open.
type journalDir struct {
	namedJournal
	suffix string // what follows the name in its directory entry
}

// journalDirs returns every journal of a data directory, each once.
func journalDirs(dataDir string) (all []journalDir) {
	seen := dirSet{}
	for _, part := range []string{config.JournalsDir, config.DeadLettersDir} {
		entries, _ := os.ReadDir(filepath.Join(dataDir, part)) // there may be none yet
		for _, entry := range entries {
			d := journalDir{namedJournal: namedJournal{dir: filepath.Join(dataDir, part, entry.Name()), dead: part == config.DeadLettersDir}}
			d.name, d.suffix, _ = strings.Cut(entry.Name(), config.NameSuffix)
			if d.suffix != "" && !d.dead {
				d.dir, _ = os.Readlink(d.dir) // if that fails, no journal exists there
			}
			if journal.Exists(d.dir) && seen.add(d.dir) {
				all = append(all, d)
			}
		}
	}
	return all
}

// A dirSet holds directories, however their paths are spelt.
type dirSet map[string]bool

// add reports whether the directory is new to the set.
func (s dirSet) add(path string) bool {
	absolute, _ := filepath.Abs(path) // it fails only without a working directory
	if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
		path = resolved
	}
	isNew := !s[path]
	s[path] = true
	return isNew
}

// DamagedDirs returns the directories in which a data directory's journals have
// kept damaged files. No search or purge looks into those.
func DamagedDirs(dataDir string) (dirs []string) {
	for _, d := range journalDirs(dataDir) {
		dir := filepath.Join(d.dir, journal.DamagedDir)
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// unusedJournals returns the journals that sel reaches beside the plan's own, not
// yet opened.
func (s *Store) unusedJournals(sel Selection, own []namedJournal) (unused []namedJournal) {
	seen := dirSet{}
	for _, j := range own {
		seen.add(j.dir)
	}
	for _, d := range journalDirs(string(s.Journals().Plan.DataDir)) {
		if sel.reaches(d.name, d.dead) && seen.add(d.dir) {
			unused = append(unused, d.namedJournal)
		}
	}
	return unused
}

// unusedOptions have limits so wide that opening a journal discards nothing.
func (s *Store) unusedOptions(dir string) journal.Options {
	return journal.Options{
		Dir: dir, FS: s.options.FS, Report: observe.Discard(), MaxSize: 1 << 60, Retain: 100 * 365 * 24 * time.Hour,
		Access: journal.ReadOnly,
	}
}

// ensureOpen opens j until release is called, unless the node has it open. To read it
// takes no lock, and so works beside its owner. To change it does, and the context ends
// if a node starts and wants its journals.
func (s *Store) ensureOpen(ctx context.Context, j *namedJournal, change bool) (_ context.Context, release func(), err error) {
	if j.Journal == nil {
		j.Journal = s.stillOpen(j.dir)
	}
	if j.Journal != nil {
		return ctx, func() {}, nil
	}
	options := s.unusedOptions(j.dir)
	if change {
		options.Access = journal.ReadWrite
	}
	j.Journal, err = s.accounts.open(options)
	if errors.Is(err, journal.ErrLocked) {
		err = fmt.Errorf("%w; run the command again with that process's --node", err)
	}
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	if change {
		go func(since time.Time) {
			if s.AwaitStartRequest(ctx, since) {
				cancel(errors.New("a node is starting and needs its journals; run the command again"))
			}
		}(time.Now())
	}
	return ctx, func() {
		cancel(nil)
		s.recountOrphan(j.dir, j.Stats())
		j.Close()
	}, nil
}

// stillOpen returns the journal in dir if this node has it open, as it has for a
// while after a reload removed its output.
func (s *Store) stillOpen(dir string) *journal.Journal {
	s.mu.Lock()
	j, dead := s.outputs[dir], s.lazy[dir]
	s.mu.Unlock()
	if j == nil && dead != nil {
		j, _ = dead.existing() // opening it as an unused one gives the error again
	}
	return j
}

func (s *Store) recountOrphan(dir string, stats journal.Stats) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.orphans, func(o Orphan) bool { return o.Dir == dir }); i >= 0 {
		s.orphans = slices.Clone(s.orphans) // a Status may have the old list
		s.orphans[i].Events, s.orphans[i].Disk = stats.Events, stats.Disk
		s.orphans = slices.DeleteFunc(s.orphans, func(o Orphan) bool { return o.Events == 0 })
	}
}
