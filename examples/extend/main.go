// Command extend is skidway with an input, a rule and an output of its own. It is a
// separate module, and so uses only what any other module can.
//
//	go run . run topology.toml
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
