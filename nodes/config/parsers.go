package config

import (
	"os"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/parse"
)

// usedParsers returns a fingerprint of the named parsers that one component took
// from its library, and has their files watched. Editing any other parser then
// leaves the component running, with its state.
func (p *planner) usedParsers(library *parse.Library) (text string) {
	names, files := library.Used()
	for _, name := range names {
		table, read, _ := p.Parsers.Get(name).Expand() // building it has reported the error
		p.read = append(p.read, read...)
		if table != nil {
			text += "\nparser " + name + fingerprint(table)
		}
	}
	return text + p.usedFiles(files)
}

// usedFiles returns a fingerprint of the files' content, and has them watched.
func (p *planner) usedFiles(paths []string) (text string) {
	p.read = append(p.read, paths...)
	for _, path := range paths {
		content, _ := os.ReadFile(path) // building the component has reported any error
		text += "\nfile " + event.HashID(content).String()
	}
	return text
}
