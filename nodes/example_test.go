package nodes_test

import (
	"context"
	"log"
	"os"
	"strings"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/catalog"
	"github.com/skidway/skidway/nodes/config"
)

// A program embeds a node by giving it a topology and the types that this may use.
func ExampleStart() {
	dir, err := os.MkdirTemp("", "embedded")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	node, err := nodes.Start(nodes.Config{
		Topology: []byte(`
			inputs.in.type = "stdin"
			pipelines.scrub.rules = [{ type = "redact", detect = ["email"] }]
			outputs.out = { type = "stdout", format = "message" }
			routes.main.path = "in => scrub => out"`),
		DataDir: dir,
		Catalog: catalog.All,
		Stdin:   strings.NewReader("ann@example.com logged in\n"),
	})
	if err != nil {
		log.Fatal(err)
	}
	// Run returns when its context ends or, as here, when every input has.
	if err := node.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: [REDACTED] logged in
}

// An embedded node may have types of its own.
func ExampleStart_ownRule() {
	dir, err := os.MkdirTemp("", "embedded")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	shout := filter.DeclareRule("shout", "Puts the message in capitals.", func(*struct{}, filter.RuleEnv) (filter.Rule, error) {
		return filter.Rule{Apply: func(_ *filter.Run, e event.Event) filter.Outcome {
			e.Set(event.Message, e.Batch().PutString(strings.ToUpper(string(e.Text(event.Message)))))
			return filter.Changed
		}}, nil
	})
	node, err := nodes.Start(nodes.Config{
		Topology: []byte(`
			inputs.in.type = "stdin"
			pipelines.loud.rules = [{ type = "shout" }]
			outputs.out = { type = "stdout", format = "message" }
			routes.main.path = "in => loud => out"`),
		DataDir: dir,
		Catalog: catalog.All.With(config.Catalog{Rules: []filter.RuleType{shout}}),
		Stdin:   strings.NewReader("disk full\n"),
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := node.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: DISK FULL
}
