package tail

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/skidway/skidway/component/option"
)

// A Pattern is a path that may have wildcards.
type Pattern struct {
	// dir has no wildcards, whatever the settings file's own directory is called.
	dir, rest string
	nameOnly  bool
}

// UnmarshalOption reads the pattern from a settings file.
func (p *Pattern) UnmarshalOption(n *option.Node) error {
	if n.Kind != option.Text || n.Text == "" || !doublestar.ValidatePattern(n.Text) {
		return errors.New(`must be a path or a pattern such as "/var/log/**/*.log", with a backslash before a literal [ or {`)
	}
	base := *n
	base.Text, p.rest = doublestar.SplitPattern(filepath.Clean(n.Text))
	var dir option.Path
	err := dir.UnmarshalOption(&base)
	p.dir, p.nameOnly = filepath.Clean(string(dir)), !strings.Contains(n.Text, "/")
	return err
}

func (p Pattern) literal() bool { return !strings.ContainsAny(p.rest, `*?[{\`) }

// checkLiteral returns why a path with no wildcards cannot be read.
func (p Pattern) checkLiteral() error {
	if !p.literal() {
		return nil
	}
	path := filepath.Join(p.dir, p.rest)
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return fmt.Errorf("%w; check `paths`", err)
	case info.IsDir():
		return fmt.Errorf("%s is a directory; write %q for the files in it", path, filepath.Join(path, "*"))
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file; read a pipe with a stdin input", path)
	}
	return nil
}

// excludes reports whether p, as an exclusion, covers path.
func (p Pattern) excludes(path string) bool {
	if p.nameOnly {
		return doublestar.MatchUnvalidated(p.rest, filepath.Base(path))
	}
	return p.matches(path)
}

func (p Pattern) matches(path string) bool {
	rest, inside := strings.CutPrefix(path, strings.TrimSuffix(p.dir, "/")+"/")
	return inside && doublestar.MatchUnvalidated(p.rest, rest)
}

// walk calls found for each match, and entering before it looks in a directory.
func (p Pattern) walk(entering, found func(path string), failed func(path string, err error)) {
	var options []doublestar.GlobOption
	if strings.Contains(p.rest, "**") { // links could make the walk endless
		options = append(options, doublestar.WithNoFollow())
	}
	// The pattern is valid and I/O errors go to failed, so there is no error.
	_ = doublestar.GlobWalk(tree{p.dir, entering, failed}, p.rest, func(path string, _ fs.DirEntry) error {
		found(filepath.Join(p.dir, path))
		return nil
	}, options...)
}

// A tree is a directory that tells where a walk goes.
type tree struct {
	root     string
	entering func(dir string)
	failed   func(path string, err error)
}

func (t tree) Open(name string) (fs.File, error) { return os.Open(filepath.Join(t.root, name)) }

func (t tree) Stat(name string) (fs.FileInfo, error) {
	path := filepath.Join(t.root, name)
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		t.entering(filepath.Dir(path))
	}
	return info, t.note(path, err)
}

func (t tree) ReadDir(name string) ([]fs.DirEntry, error) {
	path := filepath.Join(t.root, name)
	t.entering(path)
	entries, err := os.ReadDir(path)
	return entries, t.note(path, err)
}

func (t tree) note(path string, err error) error {
	if err != nil && !absent(err) {
		t.failed(path, err)
	}
	return err
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }
