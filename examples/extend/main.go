// Command extend is skidway with an input, a rule and an output of its own. It is a
// separate module, and so uses only what any other module can. In a copy of it, point the
// replace line of go.mod at your clone of Skidway.
//
// To try it, start a peer that answers each line with a line, and then move a file into
// ./inbox:
//
//	PEER=tcp://127.0.0.1:7000 go run . run topology.toml
package main

import (
	"os"

	"github.com/skidway/skidway/cli"
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/nodes/catalog"
	"github.com/skidway/skidway/nodes/config"
)

var own = config.Catalog{
	Inputs:  []component.InputType{dropboxInput},
	Rules:   []filter.RuleType{countRule},
	Outputs: []component.OutputType{confirmedOutput},
}

func main() { os.Exit(cli.Main(catalog.All.With(own), os.Args[1:])) }
