package nodes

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

// A journalDir is a journal that was found in the data directory, or linked
// from it. A stray is one that the running plan does not use: its output was
// renamed or removed, or belongs to another node.
type journalDir struct {
	name, path string
	suffix     string // what follows the name in its directory entry
	dead       bool
}

// journalDirs returns every journal of a data directory, each once.
func journalDirs(dataDir string) (all []journalDir) {
	seen := dirSet{}
	for _, part := range []string{config.JournalsDir, config.DeadLettersDir} {
		entries, _ := os.ReadDir(filepath.Join(dataDir, part)) // there may be none yet
		for _, entry := range entries {
			d := journalDir{path: filepath.Join(dataDir, part, entry.Name()), dead: part == config.DeadLettersDir}
			d.name, d.suffix, _ = strings.Cut(entry.Name(), config.NameSuffix)
			if d.suffix != "" && !d.dead {
				d.path, _ = os.Readlink(d.path) // if that fails, no journal exists there
			}
			if journal.Exists(d.path) && seen.add(d.path) {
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
		dir := filepath.Join(d.path, journal.DamagedDir)
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// strayShelves returns the journals that s reaches beside the plan's own, not
// yet opened.
func (n *Node) strayShelves(s Selection, own []shelf) (strays []shelf) {
	seen := dirSet{}
	for _, shelf := range own {
		seen.add(shelf.dir)
	}
	for _, d := range journalDirs(string(n.Plan().DataDir)) {
		if s.reaches(d.name, d.dead) && seen.add(d.path) {
			strays = append(strays, shelf{name: d.name, dir: d.path, dead: d.dead})
		}
	}
	return strays
}

// strayOptions have limits so wide that opening a journal discards nothing.
func (n *Node) strayOptions(dir string) journal.Options {
	return journal.Options{
		Dir: dir, FS: n.config.FS, Report: observe.Discard(), MaxSize: 1 << 60, Retain: 100 * 365 * 24 * time.Hour,
		Access: journal.ReadOnly,
	}
}

// openStray opens a stray's journal until release is called. To read it takes no
// lock, and so works beside its owner. To change it does, and the context ends
// if a node starts and wants its journals.
func (n *Node) openStray(ctx context.Context, dir string, change bool) (_ context.Context, _ *journal.Journal, release func(), _ error) {
	if j := n.stillOpen(dir); j != nil {
		return ctx, j, func() {}, nil
	}
	options := n.strayOptions(dir)
	if change {
		options.Access = journal.ReadWrite
	}
	j, err := journal.Open(options)
	if errors.Is(err, journal.ErrLocked) {
		err = fmt.Errorf("%w; run the command again with that process's --node", err)
	}
	if err != nil {
		return nil, nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	if change {
		go func(since time.Time) {
			if n.awaitKnock(ctx, since) {
				cancel(errors.New("a node is starting and needs its journals; run the command again"))
			}
		}(time.Now())
	}
	return ctx, j, func() {
		cancel(nil)
		n.recountOrphan(dir, j.Stats())
		j.Close()
	}, nil
}

// stillOpen returns the journal in dir if this node has it open, as it has for a
// while after a reload removed its output.
func (n *Node) stillOpen(dir string) *journal.Journal {
	n.mu.Lock()
	out, v := n.outputs[dir], n.vaults[dir]
	n.mu.Unlock()
	if out != nil {
		return out.journal
	}
	if v != nil {
		j, _ := v.existing() // opening it as a stray gives the error again
		return j
	}
	return nil
}

func (n *Node) recountOrphan(dir string, stats journal.Stats) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if i := slices.IndexFunc(n.orphans, func(o Orphan) bool { return o.Dir == dir }); i >= 0 {
		n.orphans = slices.Clone(n.orphans) // a Status may have the old list
		n.orphans[i].Events, n.orphans[i].Disk = stats.Events, stats.Disk
		n.orphans = slices.DeleteFunc(n.orphans, func(o Orphan) bool { return o.Events == 0 })
	}
}
