package logstash

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"gopkg.in/yaml.v3"

	"github.com/skidway/skidway/cli/internal/logstash/syntax"
	"github.com/skidway/skidway/component/option"
)

// This file finds and reads the files of a configuration.

const maxFileSize = 16 << 20

// A source is one of Logstash's pipelines.
type source struct {
	syntax.Position
	id       string
	sections []syntax.Section
	// text is all its files, without their lines of comment.
	text string
	// settings come from logstash.yml and pipelines.yml.
	settings map[string]string
}

func (s *source) mentions(text string) bool { return strings.Contains(s.text, text) }

func (s *source) body(kind string) (all []syntax.Statement) {
	for _, section := range s.sections {
		if section.Kind == kind {
			all = append(all, section.Body...)
		}
	}
	return all
}

var commentLine = lazyRegexp(`(?m)^\s*#.*`)

func (s *source) add(at syntax.Position, text string) error {
	sections, err := syntax.Parse(at, text)
	s.sections, s.text = append(s.sections, sections...), s.text+commentLine().ReplaceAllString(text, "")
	return err
}

func readFile(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxFileSize {
		return "", fmt.Errorf("%s is over 16 MiB, so it is no Logstash configuration", path)
	}
	content, err := os.ReadFile(path)
	return string(content), err
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

func baseName(path string) string { return filepath.Base(path) }

func (c *converter) read(path string) ([]*source, error) {
	if list := filepath.Join(path, "pipelines.yml"); isFile(list) {
		path = list
	}
	if extension := filepath.Ext(path); extension == ".yml" || extension == ".yaml" {
		return c.readList(path)
	}
	s := &source{Position: syntax.Position{File: path, Line: 1}, id: "main", settings: readSettings(path)}
	return []*source{s}, c.addFiles(s, []string{path})
}

// addFiles reads files and directories into s, in the order of their names.
func (c *converter) addFiles(s *source, paths []string) error {
	var files []string
	for _, path := range paths {
		files = append(files, c.filesIn(path)...)
	}
	for _, file := range slices.Sorted(slices.Values(files)) {
		text, err := readFile(file)
		if err == nil {
			err = s.add(syntax.Position{File: file, Line: 1}, text)
		}
		if err != nil {
			return err
		}
	}
	if len(s.sections) == 0 {
		return option.Problem{File: s.File, Line: s.Line, Text: "there is no `input`, `filter` or `output` here"}
	}
	return nil
}

// filesIn takes a directory's .conf files if it has any, as Logstash's packages do.
func (c *converter) filesIn(path string) (files []string) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return []string{path} // reading it reports any mistake
	}
	hasConf := slices.ContainsFunc(entries, func(e os.DirEntry) bool { return filepath.Ext(e.Name()) == ".conf" })
	for _, entry := range entries {
		switch name, file := entry.Name(), filepath.Join(path, entry.Name()); {
		case !isFile(file) || name[0] == '.' || strings.HasSuffix(name, "~"):
		case hasConf && filepath.Ext(name) != ".conf":
			c.note(syntax.Position{File: file, Line: 1}, "%s is left out, since its name does not end in .conf; rename it if Logstash reads it", name)
		default:
			files = append(files, file)
		}
	}
	return files
}

// readSettings reads a logstash.yml near path, if there is one.
func readSettings(path string) map[string]string {
	settings, dir := map[string]string{}, filepath.Dir(path)
	for _, near := range []string{dir, filepath.Join(dir, ".."), filepath.Join(dir, "..", "config")} {
		var document yaml.Node
		if text, err := readFile(filepath.Join(near, "logstash.yml")); err == nil && yaml.Unmarshal([]byte(text), &document) == nil && len(document.Content) > 0 {
			flatten(document.Content[0], "", func(key string, value *yaml.Node) { settings[key] = value.Value })
			break
		}
	}
	return settings
}

// flatten visits a mapping's values under their dotted names.
func flatten(n *yaml.Node, name string, visit func(string, *yaml.Node)) {
	if n.Kind != yaml.MappingNode {
		visit(name, n)
		return
	}
	for pair := range slices.Chunk(n.Content, 2) {
		flatten(pair[1], strings.TrimPrefix(name+"."+pair[0].Value, "."), visit)
	}
}

// readList reads a pipelines.yml.
func (c *converter) readList(path string) (all []*source, _ error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return nil, fmt.Errorf("%s is not valid YAML: %s", path, strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if len(document.Content) == 0 || document.Content[0].Kind != yaml.SequenceNode {
		return nil, option.Problem{File: path, Line: 1, Text: "expected a list of pipelines, each with `pipeline.id` and `path.config`"}
	}
	for _, entry := range document.Content[0].Content {
		s := &source{Position: syntax.Position{File: path, Line: entry.Line}, settings: readSettings(path)}
		inline := s.Position
		flatten(entry, "", func(key string, value *yaml.Node) {
			s.settings[key] = value.Value
			if key == "config.string" && value.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
				inline.Line = value.Line + 1
			}
		})
		s.id, all = cmp.Or(s.settings["pipeline.id"], "main"), append(all, s)
		if text := s.settings["config.string"]; text != "" {
			err = s.add(inline, text)
		} else {
			err = c.addListed(s)
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// addListed reads the files of a pipeline's path.config. A copy of a configuration is
// seldom at the paths that it names, so they are also looked for near the list.
func (c *converter) addListed(s *source) error {
	written := s.settings["path.config"]
	pattern := variablePattern().ReplaceAllStringFunc(written, func(text string) string {
		parts := variablePattern().FindStringSubmatch(text)
		return cmp.Or(os.Getenv(parts[1]), parts[3])
	})
	dir, parts := filepath.Dir(s.File), strings.Split(pattern, "/")
	var tried []string
	if filepath.IsAbs(pattern) {
		tried = append(tried, pattern)
	}
	for i := range parts {
		// A bare wildcard would match any file near the list.
		if tail := filepath.Join(parts[i:]...); tail != "" && (i == 0 || !strings.ContainsAny(parts[i], "*?{[")) {
			tried = append(tried, filepath.Join(dir, tail), filepath.Join(dir, "..", tail))
		}
	}
	for _, path := range tried {
		if found, _ := doublestar.FilepathGlob(path); len(found) > 0 {
			if path != pattern && path != filepath.Join(dir, pattern) {
				c.note(s.Position, "nothing is at %s, so %s is read in its place", written, path)
			}
			return c.addFiles(s, found)
		}
	}
	return option.Problem{File: s.File, Line: s.Line, Text: fmt.Sprintf("the `path.config` of `%s` matches no file; correct it, or put the files beside this one", s.id)}
}
