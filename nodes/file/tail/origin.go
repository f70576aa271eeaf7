package tail

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// restTime is how long after its last write a copy or an archive counts as
	// complete, and how long a rotation may take.
	restTime = 2 * time.Second
	// clockSlack covers the coarseness of files' times.
	clockSlack  = 50 * time.Millisecond
	mostSchemes = 4
)

// An origin is a path where a log is written. Its rotations are named after it.
type origin struct {
	source, home, series string
	// last is the latest tail that was written there.
	last *tail

	// The rest describes the latest rotation. It was noticed at rotatedAt, and its
	// files are not older than since.
	rotatedAt   time.Time
	rotatedScan int
	since       int64
	// truncated says that it kept the file, and began says that the log is new.
	truncated, began bool
	// relinked is the home that the link at source points to now, if that changed.
	relinked string
}

// origins are indexed by home, by source, and by the stems of home with and
// without its directory. One whose rotations lack its stem is also under its
// directory.
type origins struct {
	byHome, bySource map[string]*origin
	byStem           map[string][]*origin
}

func (o *origin) keys() []string {
	dir, name := filepath.Split(o.home)
	return []string{dir + stem(name), stem(name), dir}
}

// set makes t the last tail of its origin, which it returns.
func (all *origins) set(t *tail) *origin {
	o := all.byHome[t.Home]
	if o == nil {
		o = &origin{source: t.Source, home: t.Home, series: t.Series}
		all.byHome[o.home] = o
		for _, key := range o.keys()[:2] {
			all.byStem[key] = append(all.byStem[key], o)
		}
	}
	o.last = t
	if t.Role == written {
		o.source = t.Source
	}
	all.indexSchemes(o)
	return o
}

func (all *origins) indexSchemes(o *origin) {
	dir, _ := filepath.Split(o.home)
	lacksStem := func(scheme string) bool { return !strings.Contains(scheme, "*") }
	if slices.ContainsFunc(o.last.Schemes, lacksStem) && !slices.Contains(all.byStem[dir], o) {
		all.byStem[dir] = append(all.byStem[dir], o)
	}
}

func (all *origins) remove(o *origin) {
	delete(all.byHome, o.home)
	if all.bySource[o.source] == o {
		delete(all.bySource, o.source)
	}
	for _, key := range o.keys() {
		all.byStem[key] = slices.DeleteFunc(all.byStem[key], func(other *origin) bool { return other == o })
		if len(all.byStem[key]) == 0 {
			delete(all.byStem, key)
		}
	}
}

// of returns the origin whose last tail is t, or nil.
func (all *origins) of(t *tail) *origin {
	if o := all.byHome[t.Home]; o != nil && o.last == t {
		return o
	}
	return nil
}

// possibleOrigins returns the origins in dir that a file of this name may be a rotation
// of. If dir is empty, it returns those in any directory.
func (all *origins) possibleOrigins(dir, name string) []*origin {
	found := slices.Clone(all.byStem[dir])
	for _, stem := range stemsIn(name) {
		found = append(found, all.byStem[dir+stem]...)
	}
	return slices.DeleteFunc(found, func(o *origin) bool { return filepath.Base(o.home) == name })
}

// likeness judges the name of path as that of one of o's rotations.
func (o *origin) likeness(path string) likeness {
	if o.skippedByLink(path) {
		return schemed
	}
	return likenessOf(path, o.home, o.last.Schemes)
}

// likeliest returns the origin among some that path is most like a rotation of.
func likeliest(some []*origin, path string) (best *origin, most likeness) {
	for _, o := range some {
		if l := o.likeness(path); l > most || l == most && best != nil && len(o.home) > len(best.home) {
			best, most = o, l
		}
	}
	return best, most
}

// skippedByLink reports whether path is numbered between the file that o's link
// used to point to and the one that it points to now.
func (o *origin) skippedByLink(path string) bool {
	if o.relinked == "" {
		return false
	}
	path = uncompressed(path)
	return shape(path) == shape(o.home) && shape(path) == shape(o.relinked) && strings.HasPrefix(path, o.linkPrefix()) &&
		compareNumbers(o.home, path) < 0 && compareNumbers(path, o.relinked) < 0
}

// linkPrefix returns what the link's two targets have in common before a number.
func (o *origin) linkPrefix() string {
	same := 0
	for same < min(len(o.home), len(o.relinked)) && o.home[same] == o.relinked[same] {
		same++
	}
	return strings.TrimRight(o.home[:same], "0123456789")
}

// skippedPaths returns the files that skippedByLink holds for. They may be in
// several directories, as with 2026/03/04/app.log.
func (o *origin) skippedPaths() []string {
	prefix := o.linkPrefix()
	dir, start := filepath.Split(prefix)
	pattern := Pattern{dir: dir, rest: wildcard.ReplaceAllString(start, `\$0`) + "*" + strings.Repeat("/*", strings.Count(o.home[len(prefix):], "/"))}
	var paths []string
	pattern.walk(func(string) {}, func(path string) {
		if o.skippedByLink(path) {
			paths = append(paths, path)
		}
	}, func(string, error) {})
	return paths
}

// lastLook returns the time after which a file is new, as a modification time.
func (f *follower) lastLook() int64 {
	if f.looked == 0 {
		return math.MaxInt64
	}
	return f.looked - int64(clockSlack)
}

// noteRotation records that t's file has left its origin, or may have been
// copied and emptied there.
func (f *follower) noteRotation(t *tail) {
	if o := f.origins.of(t); o != nil {
		if !f.justRotated(o) {
			o.since = math.MaxInt64
		}
		o.since, o.began = min(o.since, t.Modified, f.lastLook()), false
		o.rotatedAt, o.rotatedScan = f.now, f.scans
	}
}

func (f *follower) justRotated(o *origin) bool {
	return !o.rotatedAt.IsZero() && (f.now.Sub(o.rotatedAt) < restTime || f.scans <= o.rotatedScan+1)
}

// hasRotated reports whether new files beside o may be its rotations.
func (f *follower) hasRotated(o *origin) bool { return o.last.Path != o.home || f.justRotated(o) }

// learnScheme remembers how the file that t was recognised in is named.
func (f *follower) learnScheme(t *tail) {
	o := f.origins.byHome[t.Home]
	if o == nil || t.Role != written && t.Role != rotated || t.Path == "" || filepath.Dir(t.Path) != filepath.Dir(t.Home) || uncompressed(t.Path) == t.Home {
		return
	}
	if l := o.likeness(t.Path); l >= schemed || l == unrelated && !strings.ContainsAny(shape(filepath.Base(t.Path)), "#@") {
		return
	}
	known := o.last.Schemes
	o.last.Schemes = append(slices.Clone(known[max(0, len(known)-mostSchemes+1):]), schemeOf(t.Path, t.Home))
	f.origins.indexSchemes(o)
	f.save(o.last)
	f.unsaved, f.unsteady = true, true // more files may now be worth a look
}
