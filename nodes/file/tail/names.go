package tail

import (
	"path/filepath"
	"regexp"
	"strings"
)

// A rotation's suffix is a count or a date. That of worker-2 is neither.
var rotationSuffix = regexp.MustCompile(`(?:\.\d{1,3}|[._-]\d{4}-?\d\d[\dT:._-]*)?(?:\.gz)?$`)

// stem returns path without what rotation adds to its end: app.log for
// app.log.2.gz and for app.log-20260304.
func stem(path string) string {
	dir, name := filepath.Split(path)
	return dir + name[:rotationSuffix.FindStringIndex(name)[0]]
}

// originals returns the paths that path could be a rotated copy of: app.log is
// among those for app.log.1, app.log.old and app-2026-03-04.log.gz.
func originals(path string) (paths []string) {
	dir, name := filepath.Split(path)
	extension := filepath.Ext(strings.TrimSuffix(name, ".gz"))
	for i := 1; i < len(name)-1; i++ {
		if !strings.ContainsRune("._-", rune(name[i])) {
			continue
		}
		paths = append(paths, dir+name[:i])
		if next := name[i+1]; '0' <= next && next <= '9' && !strings.HasPrefix(name[i:], extension) {
			paths = append(paths, dir+name[:i]+extension)
		}
	}
	return paths
}
