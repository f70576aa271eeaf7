package parse

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// definitions holds grok's patterns by name.
type definitions map[string]definition

type definition struct {
	text string
	file string // with line, where it was read; empty if it is from no file
	line int
	// onlyECS marks a built-in one that cannot give the names that were asked for.
	onlyECS bool
}

// maxPatternFile turns away what is surely no pattern file, such as a log.
const maxPatternFile = 16 << 20

var (
	patternLine = regexp.MustCompile(`^\s*(\w+)(?:\s+(\S.*)|\s*)$`)
	// strayFile finds what editors and package managers leave beside a file. An
	// old copy would be read later, and so undo the changes.
	strayFile = regexp.MustCompile(`^[.#]|~$|\.(?i:bak|orig|old|rej|sw[a-p]|tmp|save|rpm(new|save|orig)|dpkg-\w+|md)$|^(README|LICENSE|NOTICE)`)
)

// Files returns the directories of patterns_dir and the files in them, to be watched.
func (o GrokOptions) Files() (paths []string) {
	for _, dir := range o.PatternsDir {
		files, _ := patternFiles(string(dir))
		paths = append(append(paths, string(dir)), files...)
	}
	return slices.Compact(paths)
}

// patternFiles lists a directory's files in the order of their names. As in
// Logstash, dir may also be one file, or a glob.
func patternFiles(dir string) (files []string, err error) {
	info, err := os.Stat(dir)
	var paths []string
	switch {
	case err != nil:
		paths, _ = filepath.Glob(dir)
		if len(paths) == 0 {
			return nil, err
		}
	case info.Mode().IsRegular():
		return []string{dir}, nil
	case !info.IsDir():
		return nil, fmt.Errorf("%s is neither a directory nor a file", dir)
	default:
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	for _, path := range paths {
		if strayFile.MatchString(filepath.Base(path)) {
			continue
		}
		if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() { // reading reports a broken link
			files = append(files, path)
		}
	}
	if len(files) == 0 && len(paths) > 0 && !strayFile.MatchString(filepath.Base(paths[len(paths)-1])) {
		return nil, fmt.Errorf("%s has no pattern files; name the directory that holds them, such as %s", dir, paths[len(paths)-1])
	}
	return files, nil
}

func (all definitions) readDir(dir string) error {
	files, err := patternFiles(dir)
	for i := 0; err == nil && i < len(files); i++ {
		err = all.readFile(files[i])
	}
	return err
}

// readFile reads lines of a name, blanks and a pattern. Later ones win.
func (all definitions) readFile(path string) error {
	if info, err := os.Stat(path); err == nil && info.Size() > maxPatternFile {
		return fmt.Errorf("%s is over 16 MiB, so it is no pattern file; move it elsewhere", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(data), byteOrderMark))
	for i, line := range strings.Split(text, "\n") {
		if trimmed := strings.TrimSpace(line); trimmed == "" || trimmed[0] == '#' {
			continue
		}
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return fmt.Errorf("%s:%d: the file is not UTF-8; save it as UTF-8", path, i+1)
		}
		parts := patternLine.FindStringSubmatch(line)
		if parts == nil || parts[2] == "" && !strings.Contains(parts[1], "_") { // Logstash takes a bare name as an empty pattern
			return fmt.Errorf("%s:%d: a line must be a name of letters, digits and _, a space and a pattern; begin a comment with #", path, i+1)
		}
		all[parts[1]] = definition{text: parts[2], file: path, line: i + 1}
	}
	return nil
}
