package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
)

type dropboxOptions struct {
	Dir option.Path `key:"dir" required:"true" help:"The directory into which finished files are moved, each under a new name."`
}

var dropboxInput = component.DeclareInput(
	component.InputType{Name: "dropbox", Help: "Makes an event of each small file in a directory, and deletes the file."},
	func(o *dropboxOptions, env component.InputEnv) (component.Input, error) {
		return &dropbox{dir: string(o.Dir), env: env}, nil
	},
)

type dropbox struct {
	dir string
	env component.InputEnv
}

func (d *dropbox) Open() error  { return os.MkdirAll(d.dir, 0o700) }
func (d *dropbox) Close() error { return nil }

func (d *dropbox) Run(ctx context.Context, intake component.Intake) error {
	for transport.Sleep(ctx, 20*time.Millisecond) {
		if err := d.takeFiles(ctx, intake); err != nil && ctx.Err() == nil {
			d.env.Report.Warn("cannot take some files", "cause", err.Error())
		}
	}
	return nil
}

// takeFiles submits one batch of files, and deletes them once the journals have it.
func (d *dropbox) takeFiles(ctx context.Context, intake component.Intake) error {
	entries, problems := os.ReadDir(d.dir)
	builder := d.env.Records.NewBuilder("dropbox://" + d.dir)
	var taken []string
	for i := 0; i < len(entries) && !builder.Full(); i++ {
		path := filepath.Join(d.dir, entries[i].Name())
		content, err := os.ReadFile(path)
		problems = errors.Join(problems, err)
		if err == nil {
			// A file that is read again after a crash gets the same id.
			builder.Add(event.HashID([]byte(path)), content)
			taken = append(taken, path)
		}
	}
	if len(taken) == 0 {
		return problems
	}
	synced := make(chan error, 1)
	err := intake.Submit(ctx, builder.Take(), func(err error) { synced <- err })
	if err == nil {
		err = <-synced
	}
	for i := 0; err == nil && i < len(taken); i++ {
		problems = errors.Join(problems, os.Remove(taken[i]))
	}
	return errors.Join(err, problems)
}
