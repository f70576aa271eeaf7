// Command skidway moves logs from where they are written to where they are kept.
package main

import (
	"os"

	"github.com/skidway/skidway/cli"
	"github.com/skidway/skidway/nodes/catalog"
)

func main() { os.Exit(cli.Main(catalog.All, os.Args[1:])) }
