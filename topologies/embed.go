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
	_, comment, _ := strings.Cut(Read(name), "# ")
	words := strings.Fields(strings.ReplaceAll(comment, "\n#", " "))
	sentence, _, _ := strings.Cut(strings.Join(words, " "), ". ")
	return sentence
}
