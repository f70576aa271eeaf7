package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skidway/skidway/component/option"
)

// This file joins the files that `include` names to the main one. Each value keeps its own
// file and line, so errors point there, and relative paths start there.

// maxIncluded is the most files that one topology includes.
const maxIncluded = 2000

func readFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > MaxFileSize {
		return nil, fmt.Errorf("%s is larger than %s, the most that a topology file may be", path, option.Size(MaxFileSize))
	}
	return os.ReadFile(path)
}

// include adds the included files' sections to the root, and has those files watched. It
// fails if one of them cannot be read, since the rest would then seem full of mistakes.
func (f *File) include() error {
	paths, err := f.includedPaths()
	errs, size := []error{err}, 0
	for _, path := range paths {
		data, err := readFile(path)
		size += len(data)
		if size > MaxFileSize {
			return fmt.Errorf("the included files are together larger than %s", option.Size(MaxFileSize))
		}
		var part *option.Node
		if err == nil {
			part, err = option.ParseTOML(path, data)
		}
		if err == nil {
			f.merge(part)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (f *File) includedPaths() (paths []string, _ error) {
	var errs []error
	main, _ := os.Stat(f.Path) // a topology that is given as bytes has no file
	for _, written := range f.root.Get("include").AsList() {
		var pattern option.Path
		filled, _, err := written.Expand()
		if err == nil {
			err = pattern.UnmarshalOption(filled)
		}
		matches := []string{string(pattern)}
		if err == nil && strings.ContainsAny(filled.Text, "*?[") {
			matches, err = filepath.Glob(string(pattern))
			// Editors leave hidden files beside the one that is open.
			matches = slices.DeleteFunc(matches, func(path string) bool { return filepath.Base(path)[0] == '.' })
		} else if err == nil {
			_, err = os.Stat(string(pattern))
		}
		f.read, errs = append(f.read, string(pattern)), append(errs, written.Locate(option.At("include", err)))
		for _, path := range matches {
			if info, _ := os.Stat(path); err == nil && !slices.Contains(paths, path) && (main == nil || !os.SameFile(info, main)) {
				paths = append(paths, path)
			}
		}
		if len(paths) > maxIncluded {
			return nil, written.Errorf("`include` matches more than %d files", maxIncluded)
		}
	}
	f.read = append(f.read, paths...)
	return paths, errors.Join(errs...)
}

var sectionKeys = []string{"inputs", "parsers", "pipelines", "filters", "outputs", "routes", "brokers", "nodes", "tests"}

func (f *File) merge(part *option.Node) {
	for i, key := range part.Keys {
		more, section := part.Items[i], f.root.Get(key)
		switch {
		case !slices.Contains(sectionKeys, key):
			f.note(more.Errorf("an included file has only sections, such as [inputs.NAME]; move `%s` to %s", key, filepath.Base(f.Path)))
		case section == nil:
			f.root.Keys, f.root.Items = append(f.root.Keys, key), append(f.root.Items, more)
		case key == "tests":
			*section = option.Node{File: section.File, Line: section.Line, Kind: option.List, Items: slices.Concat(new(*section).AsList(), more.AsList())}
		case more.Kind != option.Table:
			f.namedTables(key, more) // which reports it
		default:
			for j, name := range more.Keys {
				if other := section.Get(name); other != nil {
					f.note(more.Items[j].Errorf("[%s.%s] is also at %s:%d; give each its own name", key, name, other.File, other.Line))
				} else {
					section.Keys, section.Items = append(section.Keys, name), append(section.Items, more.Items[j])
				}
			}
		}
	}
}
