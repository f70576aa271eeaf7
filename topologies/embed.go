// Package topologies holds the ready topology files that `skidway init` writes.
package topologies

import (
	"embed"
	"io/fs"
	"strings"
)

//go:embed *.toml
var files embed.FS

// Names lists the topologies.
func Names() []string {
	names, _ := fs.Glob(files, "*.toml") // the pattern is valid
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".toml")
	}
	return names
}

// Read returns a topology's file, or "" if there is none of that name.
func Read(name string) string {
	content, _ := files.ReadFile(name + ".toml")
	return string(content)
}

// Summary returns the first sentence of a topology's opening comment.
func Summary(name string) string {
	var words []string
	for line := range strings.Lines(Read(name)) {
		text, isComment := strings.CutPrefix(line, "# ")
		if !isComment && len(words) > 0 {
			break
		} else if isComment {
			words = append(words, strings.Fields(text)...)
		}
	}
	sentence, _, _ := strings.Cut(strings.Join(words, " ")+" ", ". ")
	return strings.TrimSpace(sentence)
}
