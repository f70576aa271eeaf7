// Package file reads and writes log files.
package file

import (
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/nodes/file/appender"
	"github.com/skidway/skidway/nodes/file/tail"
)

// Input follows files through rotation, and remembers how far it got.
var Input = component.DeclareInput(component.InputType{
	Name: "file",
	Help: "Follows files through rotation and restarts.",
}, tail.New)

// Output appends to files. An event is delivered when it is synced.
var Output = component.DeclareOutput(component.OutputType{
	Name:    "file",
	Help:    "Appends events to files, and syncs them.",
	Formats: format.Text,
}, appender.New)
