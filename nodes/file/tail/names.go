package tail

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	archiveSuffix = regexp.MustCompile(`\.(?:gz|zstd?|xz|bz2|zip|lz4|7z|Z)$`)
	token         = regexp.MustCompile(`[0-9a-f]{16,}|\d+|[A-Za-z]+`)
	calendarWord  = regexp.MustCompile(`^(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)$`)
	// A date has its year first, so that later ones sort later.
	date        = regexp.MustCompile(`[._-]?(?:19|20)\d\d[._-]?[01]\d(?:[._:T-]?\d+)*`)
	wildcard    = regexp.MustCompile(`[*?\[\]{}\\]`)
	countSuffix = regexp.MustCompile(`\.\d{1,3}$`)
)

// uncompressed returns path without the suffix of an archive.
func uncompressed(path string) string {
	if ext := filepath.Ext(path); archiveSuffix.MatchString(ext) {
		return strings.TrimSuffix(path, ext)
	}
	return path
}

// stem returns path without its extension. One with a digit is a number instead.
func stem(path string) string {
	if ext := filepath.Ext(path); ext != filepath.Base(path) && !strings.ContainsAny(ext, "0123456789") {
		return strings.TrimSuffix(path, ext)
	}
	return path
}

// seriesOf returns path without dates and counts: app.log for app.log.2.gz and
// for app-2026-03-04.log.
func seriesOf(path string) string {
	dir, name := filepath.Split(uncompressed(path))
	return dir + countSuffix.ReplaceAllString(date.ReplaceAllString(name, ""), "")
}

func isDigit(c byte) bool     { return '0' <= c && c <= '9' }
func isSeparator(c byte) bool { return strings.IndexByte("._-~ ", c) >= 0 }

// stemsIn returns the stems of the logs that a file of this name could be a
// rotation of: app is among those for app.log.1, app2.log and 2026-03-04-app.log.
func stemsIn(name string) []string {
	stems := []string{name}
	for i := 1; i < len(name); i++ {
		if isSeparator(name[i]) || isDigit(name[i]) && !isDigit(name[i-1]) {
			stems = append(stems, name[:i])
		}
	}
	if rest := strings.TrimLeft(name, "0123456789._-"); rest != name && rest != "" {
		stems = append(stems, stem(uncompressed(rest)))
	}
	return stems
}

// shape returns text with # for each count or part of a date, and @ for each
// longer number.
func shape(text string) string {
	return token.ReplaceAllStringFunc(text, func(word string) string {
		switch {
		case len(word) >= 4 && strings.ContainsAny(word, "0123456789"):
			return "@"
		case isDigit(word[0]) || calendarWord.MatchString(word):
			return "#"
		}
		return word
	})
}

// schemeOf returns how the name of path is made from that of a log, with * for
// the log's stem: *-@-#-#.log for app-2026-03-04.log.gz.
func schemeOf(path, log string) string {
	name, logStem := uncompressed(filepath.Base(path)), stem(filepath.Base(log))
	if !slices.Contains(stemsIn(name), logStem) {
		return shape(name)
	}
	before, after, _ := strings.Cut(name, logStem)
	return shape(before) + "*" + shape(after)
}

// A likeness is how strongly a file's name suggests that it is a log's rotation.
type likeness uint8

const (
	unrelated likeness = iota
	// similar names, such as app-error.log, make a file worth comparing.
	similar
	// ambiguous names, such as app-2.log, may be a rotation or another program's log.
	ambiguous
	// schemed names are made like that of a rotation that was recognised.
	schemed
	// suffixed names are the log's whole name, then a date, a number or an archive's suffix.
	suffixed
)

func onlyNumbers(shape string) bool {
	return strings.ContainsAny(shape, "#@") && strings.Trim(shape, "#@._-:+ TZ") == ""
}

func likenessOf(path, log string, schemes []string) likeness {
	scheme, ext := schemeOf(path, log), shape(strings.TrimPrefix(log, stem(log)))
	added, whole := strings.CutPrefix(scheme, "*"+ext)
	switch {
	case filepath.Base(uncompressed(path)) == filepath.Base(log):
		return suffixed
	// Without an extension, worker-2 and worker.8080 are more likely other workers.
	case whole && onlyNumbers(added) && isSeparator(added[0]) && (ext != "" || seriesOf(filepath.Base(path)) == filepath.Base(log)):
		return suffixed
	case slices.Contains(schemes, scheme):
		return schemed
	case !strings.Contains(scheme, "*"):
		return unrelated
	case added == ".old", onlyNumbers(strings.Replace(strings.Replace(scheme, "*", "", 1), ext, "", 1)):
		return ambiguous
	}
	return similar
}

// compareNumbers orders names of one shape by the numbers in them.
func compareNumbers(a, b string) int {
	return slices.CompareFunc(token.FindAllString(a, -1), token.FindAllString(b, -1), func(a, b string) int {
		return cmp.Or(len(a)-len(b), strings.Compare(a, b))
	})
}

// An age is what shows when a file's text was written.
type age struct {
	series, path string
	modified     int64
	// live says that it is where its series is written.
	live bool
}

// sortByAge puts files in the order in which their text was written. Times come
// first. But an archive may be dated by its compression, and times may be equal,
// so names correct them within a series.
func sortByAge[T any](files []T, ageOf func(T) age) {
	type entry struct {
		file T
		age
	}
	entries := make([]entry, len(files))
	for i, file := range files {
		entries[i] = entry{file, ageOf(file)}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		switch {
		case a.modified != b.modified || a.series != b.series:
			return cmp.Or(cmp.Compare(a.modified, b.modified), strings.Compare(a.series, b.series))
		case countSuffix.MatchString(uncompressed(a.path)): // app.log.2 is older than app.log.1
			return compareNumbers(b.path, a.path)
		}
		return compareNumbers(a.path, b.path)
	})
	sortGroups(entries, func(e entry) string { return e.series + "\x00" + shape(uncompressed(e.path)) }, func(a, b entry) int {
		plainA, plainB := uncompressed(a.path), uncompressed(b.path)
		if date.MatchString(filepath.Base(plainA)) {
			return compareNumbers(plainA, plainB)
		}
		return falseFirst(plainA == a.path, plainB == b.path)
	})
	sortGroups(entries, func(e entry) string { return e.series }, func(a, b entry) int { return falseFirst(a.live, b.live) })
	for i, e := range entries {
		files[i] = e.file
	}
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// sortGroups sorts each group of items, stably, within the places that it has.
func sortGroups[T any](items []T, groupOf func(T) string, compare func(a, b T) int) {
	places := map[string][]int{}
	for i, item := range items {
		group := groupOf(item)
		places[group] = append(places[group], i)
	}
	for _, at := range places {
		group := make([]T, len(at))
		for i, place := range at {
			group[i] = items[place]
		}
		slices.SortStableFunc(group, compare)
		for i, place := range at {
			items[place] = group[i]
		}
	}
}
