package component

import "github.com/skidway/skidway/event"

// A FileReader is an Input that reads files. With FileWriter it lets the node
// refuse a route that would read what it writes.
type FileReader interface {
	Reads(path string) bool
}

// A FileWriter is a Sender that writes files.
type FileWriter interface {
	PathOf(event.Event) string
}
