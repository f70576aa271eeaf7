package appender

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/skidway/skidway/component"
)

// This file makes the sender a component.Archive.

// rotationMark is the number or the date that rotation adds to a name.
const rotationMark = `(?:[-._]\d[-\w.:]*)?`

// withRotation returns a regular expression for the end of a path, which allows for a
// rotationMark before any extension or after the last, and for later compression.
func withRotation(tail string) string {
	dir, name := path.Split(tail)
	parts := strings.Split(name, ".")
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part) + rotationMark
	}
	return regexp.QuoteMeta(dir) + strings.Join(parts, `\.`) + `(?:\.gz|\.zst)?`
}

// List finds the files that the path can have named, and their rotated forms. It looks
// twice, since one look can miss a file that is being rotated.
func (s *sender) List(ctx context.Context, visit func(component.ArchiveFile)) (int, error) {
	seen := map[fileID]bool{}
	if err := s.listUnseen(ctx, seen, visit); err != nil {
		return 0, err
	}
	return 0, s.listUnseen(ctx, seen, visit)
}

func (s *sender) listUnseen(ctx context.Context, seen map[fileID]bool, visit func(component.ArchiveFile)) error {
	pattern := s.Path.template.PathPattern(withRotation)
	fixed, _ := path.Split(pattern.Prefix)
	root, depth := s.Path.resolve(fixed+"."), strings.Count(s.Path.template.String(), "/")
	return fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return &fs.PathError{Op: "list", Path: root, Err: err}
		case name != "." && entry.IsDir() && strings.Count(fixed+name, "/") >= depth:
			return fs.SkipDir
		}
		since, until, matches := pattern.Match(fixed + name)
		if !matches && !wasShortened(name) {
			return ctx.Err()
		}
		whole := filepath.Join(root, name)
		info, err := os.Stat(whole)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || !info.Mode().IsRegular() || seen[idOf(info)] {
			return err
		}
		listed := idOf(info)
		seen[listed] = true
		visit(component.ArchiveFile{
			Name: whole, Size: info.Size(), Times: component.Period{Since: since, Until: until},
			Open: func(ctx context.Context) (io.ReadCloser, error) { return openListed(ctx, whole, listed) },
		})
		return nil
	})
}

// wasShortened reports whether resolve may have cut the end off a name.
func wasShortened(name string) bool {
	return len(name) > longestName-8 && strings.Contains(name, "~")
}

// openListed reads a file as far as its last whole write.
func openListed(ctx context.Context, name string, listed fileID) (io.ReadCloser, error) {
	file, err := findListed(name, listed)
	if err != nil {
		return nil, err
	}
	if err := lock(ctx, file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	info, err := file.Stat()
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) // it fails only where there are no locks
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return struct {
		io.Reader
		io.Closer
	}{io.LimitReader(file, info.Size()), file}, nil
}

// findListed opens a file that may have been rotated since it was listed.
func findListed(name string, listed fileID) (*os.File, error) {
	file, err := os.Open(name)
	if err == nil {
		if info, err := file.Stat(); err == nil && idOf(info) == listed {
			return file, nil
		}
		file.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	entries, err := os.ReadDir(filepath.Dir(name))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && idOf(info) == listed {
			return findListed(filepath.Join(filepath.Dir(name), entry.Name()), listed)
		}
	}
	return nil, errors.Join(err, errors.New("it has been deleted or replaced since the restore began"))
}
