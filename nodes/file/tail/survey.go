package tail

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// A sighting is a file that a scan came across.
type sighting struct {
	path string
	info os.FileInfo
	// wanted is false for a file that was only found beside a rotated one.
	wanted bool
	// blank is the tail that it had while it was empty.
	blank *tail
	// rank is for its tail, if it needs a new one.
	rank uint64
}

// A survey is one scan's view of the disk.
type survey struct {
	// files has one sighting for each inode; claimed says which have a tail.
	files   map[inode]*sighting
	claimed map[inode]bool
	// listings has the directories searched for rotated files.
	listings map[string]*listing
	// moving says that a file was gone by the time it was looked at.
	moving bool
}

type listing struct {
	byNumber map[uint64]*sighting
	// byOriginal is by the paths that each file could be a rotation of.
	byOriginal map[string][]*sighting
}

func look(path string) *sighting {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return &sighting{path: path, info: info}
	}
	return nil
}

func (s *survey) add(file *sighting) {
	if file != nil && s.files[inodeOf(file.info)] == nil {
		s.files[inodeOf(file.info)] = file
	}
}

func (s *survey) beside(path string) *listing {
	dir := filepath.Dir(path)
	if s.listings[dir] == nil {
		l := &listing{map[uint64]*sighting{}, map[string][]*sighting{}}
		entries, _ := os.ReadDir(dir) // nothing can be found in one that cannot be read
		for _, entry := range entries {
			if file := look(filepath.Join(dir, entry.Name())); file != nil {
				l.byNumber[inodeOf(file.info).Number] = file
				for _, original := range originals(file.path) {
					l.byOriginal[original] = append(l.byOriginal[original], file)
				}
			} else if entry.Type().IsRegular() {
				s.moving = true
			}
		}
		s.listings[dir] = l
	}
	return s.listings[dir]
}

// byAge orders files as they were written: app.log.2, app.log.1, app.log.
func byAge(a, b *sighting) int {
	if order := a.info.ModTime().Compare(b.info.ModTime()); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(stem(a.path), stem(b.path)), len(b.path)-len(a.path), strings.Compare(b.path, a.path))
}
