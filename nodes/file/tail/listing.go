package tail

import (
	"os"
	"path/filepath"
	"slices"
)

// A foundFile is a file that a scan came across.
type foundFile struct {
	path string
	info os.FileInfo
	// wanted is false for a file that was only found beside a log.
	wanted bool
	// origin is the log that it may be a rotation of, if its name does not say.
	origin *origin
	// blank is the tail that it had while it was empty, and hint one whose inode
	// number it has.
	blank, hint *tail
}

func (file *foundFile) named() bool { return file.blank == nil || file.blank.Path != "" }

// A listing is one view of the disk.
type listing struct {
	// files has one found file for each inode; claimed says which have a tail.
	files   map[inode]*foundFile
	claimed map[inode]bool
	// byNumber has the directories that were searched for an inode.
	byNumber map[string]map[uint64]*foundFile
}

func statFile(path string) *foundFile {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return &foundFile{path: path, info: info}
	}
	return nil
}

func (s *listing) add(file *foundFile) {
	if file != nil && s.files[inodeOf(file.info)] == nil {
		s.files[inodeOf(file.info)] = file
	}
}

// list finds the files that the patterns match, and then those that are named
// after them. So if it sees that a log has rotated, it also sees the rotation.
func (f *follower) list() *listing {
	s := &listing{
		files: make(map[inode]*foundFile, len(f.tails)), claimed: make(map[inode]bool, len(f.tails)),
		byNumber: map[string]map[uint64]*foundFile{},
	}
	wanted := make(map[string]bool, len(f.tails))
	for _, p := range f.Paths {
		f.listMatches(p, s, wanted)
	}
	listed := map[string]bool{}
	for _, o := range f.origins.byHome {
		if dir := filepath.Dir(o.home); !listed[dir] && (slices.ContainsFunc(f.series[o.series], (*tail).mayHaveFile) || f.justRotated(o) || statFile(o.home) != nil) {
			listed[dir] = true
			f.listRotations(dir, s, wanted)
		}
		if o.relinked != "" && f.justRotated(o) {
			for _, path := range o.skippedPaths() {
				if file := statFile(path); file != nil {
					file.origin = o
					s.add(file)
				}
			}
		}
	}
	return s
}

func (f *follower) listMatches(p Pattern, s *listing, wanted map[string]bool) {
	matched := false
	f.watcher.watch(p.dir)
	p.walk(f.watcher.watch, func(path string) {
		if f.excluded(path) {
			return
		}
		if file := statFile(path); file != nil {
			file.wanted, wanted[path], matched = true, true, true
			s.add(file)
		} else if _, err := os.Lstat(path); absent(err) {
			f.unsteady = true
		}
	}, f.unreadable)
	path, cause := filepath.Join(p.dir, p.rest), ""
	if !matched {
		cause = "no file matches"
	}
	f.report.SetMissing(path, cause)
	if matched || f.scans > 1 || f.passes > 1 {
		return
	}
	if err := p.checkLiteral(); err != nil && !absent(err) {
		f.report.Log.Warn("a path cannot be read", "cause", err.Error())
	} else {
		f.report.Log.Warn(cause, "path", path)
	}
}

func (f *follower) listRotations(dir string, s *listing, wanted map[string]bool) {
	for _, name := range namesIn(dir) {
		path := filepath.Join(dir, name)
		if wanted[path] || len(f.origins.possibleOrigins(path[:len(path)-len(name)], name)) == 0 {
			continue
		}
		// A link beside a log is never its rotation.
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			s.add(&foundFile{path: path, info: info})
		} else if absent(err) {
			f.unsteady = true
		}
	}
}

func (f *follower) excluded(path string) bool {
	dir := filepath.Dir(path)
	return dir == f.state.dir || dir == f.state.rescueDir || f.excludes(path)
}

// namesIn returns nothing for a directory that cannot be read.
func namesIn(dir string) []string {
	file, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.Readdirnames(-1)
	return names
}

// search finds a file in dir by its inode number.
func (s *listing) search(dir string, number uint64) *foundFile {
	if s.byNumber[dir] == nil {
		s.byNumber[dir] = map[uint64]*foundFile{}
		for _, name := range namesIn(dir) {
			if file := statFile(filepath.Join(dir, name)); file != nil {
				s.byNumber[dir][inodeOf(file.info).Number] = file
			}
		}
	}
	return s.byNumber[dir][number]
}
