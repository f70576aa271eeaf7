package tail

import (
	"cmp"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/durable"
)

// restore loads the saved tails and takes the first look at their files.
func (f *follower) restore(env component.InputEnv) {
	f.state = loadState(env.StateDir, env.Report)
	f.inherit(env)
	saved := f.state.header
	f.looked, f.now = saved.Looked, f.system.now()
	f.state.crashed = saved.Boot != "" && saved.Boot != f.system.boot
	f.state.header = header{Version: stateVersion, Running: true, Boot: f.system.boot, Host: f.system.host, Formerly: saved.Formerly}

	for _, rank := range slices.Sorted(maps.Keys(f.state.records)) {
		f.restoreTail(f.state.records[rank])
		f.nextRank = rank + 1
	}
	for _, series := range f.series {
		slices.SortFunc(series, byPlace)
	}
	restored := slices.Clone(f.tails)
	known := make([]int64, len(restored))
	for i, t := range restored {
		known[i] = max(t.Marks.end(), t.sentUpTo())
	}
	f.scan()

	// A key changes on a machine with another name, since that may be a clone whose
	// logs have the same text in the same places. It also changes from version 1.
	// Whatever may have been sent keeps its ids: a container's name changes at
	// every start.
	for i, t := range restored {
		migrated := f.state.version1[t.Rank]
		switch size := t.Size; {
		case migrated && f.state.crashed: // other lines may have the offsets that were its ids
			t.Key = event.NewID()
		case !migrated && (saved.Host == "" || saved.Host == f.system.host):
		case t.Packed:
			t.rekey(math.MaxInt64, migrated)
		case saved.Running || migrated:
			t.rekey(max(size, known[i]), migrated)
		default:
			t.rekey(known[i], migrated)
		}
		if !t.Forgotten { // with its progress, which the scan may have rewound
			f.state.add(t.record)
		}
	}
}

func (f *follower) restoreTail(r record) {
	t := &tail{record: r, ranked: true, syncedEnd: r.Marks.end(), heardAt: time.Unix(0, min(r.Modified, f.now.UnixNano()))}
	if t.Since == 0 { // version 1 did not record these
		t.Since, t.Found, t.HomeInode, t.HomeBorn = min(t.Modified, f.lastLook()), f.looked, t.Inode, t.Born
	}
	switch {
	case !f.matches(t.Source) && !t.Rescued:
		// The settings changed. It counts as gone until a pattern finds it again.
		t.Path, t.Gone, t.loss.from = "", cmp.Or(t.Gone, f.now.Unix()), t.Path
	case t.gone() && (t.unreadBytes() > 0 || t.Unsettled) && !t.Role.unwanted():
		// Its last events were never journaled, or the search for it was cut short.
		t.loss, t.awaitsScan = loss{pending: true, at: f.now, unseen: t.Unsettled, from: t.Home}, true
	case t.Path != "":
		f.byPath[t.Path] = t
	}
	f.tails, f.series[t.Series] = append(f.tails, t), append(f.series[t.Series], t)
	if (t.Role == written || f.origins.byHome[t.Home] == nil && !t.Role.unwanted()) && f.matches(t.Source) {
		o := f.origins.set(t)
		o.since = min(t.Modified, f.lastLook())
		if t.Role == written {
			f.origins.bySource[t.Source] = o
		}
	}
}

// inherit takes over what inputs that have left the topology knew of this one's
// files, so that renaming an input sends nothing again. Their own state stays as
// it is, in case the change is undone.
func (f *follower) inherit(env component.InputEnv) {
	own, parent := f.state, filepath.Dir(env.StateDir)
	var orphans []*state
	for _, name := range namesIn(parent) {
		dir := filepath.Join(parent, name)
		if dir == env.StateDir || slices.Contains(env.AllInputs, name) || !slices.Contains(env.AllInputs, env.Name) {
			continue
		}
		// An input with state of its own takes only what was once its own, and is newer.
		orphan := readOrphan(dir)
		if orphan != nil && (!own.existed || slices.Contains(orphan.header.Formerly, env.Name) && orphan.header.Looked > own.header.Looked) {
			maps.DeleteFunc(orphan.records, func(_ uint64, r record) bool { return !f.matches(r.Source) })
			if len(orphan.records) > 0 {
				orphans = append(orphans, orphan)
			}
		}
	}
	if len(orphans) == 0 {
		return
	}
	slices.SortFunc(orphans, func(a, b *state) int { return cmp.Compare(b.header.Looked, a.header.Looked) })

	// Each series comes from the state that knew it last.
	merged := newState(own.dir, own.report)
	merged.existed, merged.header = true, orphans[0].header
	merged.header.Formerly = nil
	owners := map[string]*state{}
	for _, from := range append(orphans, own) {
		before := len(merged.records)
		for _, rank := range slices.Sorted(maps.Keys(from.records)) {
			r := from.records[rank]
			owners[r.Series] = cmp.Or(owners[r.Series], from)
			if owners[r.Series] == from {
				r.Rank = uint64(len(merged.records))
				merged.records[r.Rank], merged.version1[r.Rank] = r, from.version1[rank]
			}
		}
		if from != own && len(merged.records) > before {
			name := filepath.Base(from.dir)
			merged.header.Formerly = append(append(merged.header.Formerly, from.header.Formerly...), name)
			f.report.Log.Info("carries on from the offsets of an input that has left the file", "from", name)
		}
	}
	slices.Sort(merged.header.Formerly)
	merged.header.Formerly = slices.Compact(merged.header.Formerly)
	f.state = merged
}

// readOrphan returns what can be read of the state in dir, unless a process uses it.
func readOrphan(dir string) *state {
	lock, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer lock.Close()
	if !durable.TryLock(lock) {
		return nil
	}
	s := newState(dir, nil)
	_ = s.read() // what is damaged is read again, as it would have been
	return s
}
