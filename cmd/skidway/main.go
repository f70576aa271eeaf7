// Command skidway moves logs from where they are written to where they are kept.
package main

import (
	"os"

	"github.com/skidway/skidway/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
