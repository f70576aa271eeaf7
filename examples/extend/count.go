package main

import (
	"strconv"
	"time"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
)

type countOptions struct {
	Every time.Duration `key:"every" default:"1m" min:"100ms" help:"How often to tell the count."`
}

var countRule = filter.DeclareRule("count", "Adds an event that says how many others have passed.",
	func(o *countOptions, _ filter.RuleEnv) (filter.Rule, error) {
		return filter.Rule{ReadOnly: true, NewState: func() filter.State { return &counter{every: o.Every} }}, nil
	},
)

type counter struct {
	every time.Duration
	since time.Time
	count int
	ids   event.Minter
}

func (c *counter) Apply(run *filter.Run, _ event.Event) filter.Outcome {
	if c.count == 0 {
		c.since = run.Now()
	}
	c.count++
	run.Undo(func() { c.count-- })
	return filter.Unchanged
}

func (c *counter) Tick(run *filter.Run, last bool) {
	told := c.count
	if told > 0 && (last || run.Now().Sub(c.since) >= c.every) {
		b := run.Emit()
		b.Add(c.ids.Next()).Set(event.Message, b.PutString(strconv.Itoa(told)+" events have passed"))
		c.count = 0
		run.Undo(func() { c.count += told })
	}
}
