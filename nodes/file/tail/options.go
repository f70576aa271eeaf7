// Package tail is the file input: it finds log files, knows each one through
// rotation, and remembers how far it has been read.
//
// A tail is one run of a log's text, from its first byte, in whichever file now
// holds it. It is known by marks, which are hashes of that text. Inodes and names
// only suggest which files are worth comparing with the marks.
//
// One goroutine, the follower, owns every tail. A scan matches what is on disk
// to the tails, and a turn reads one chunk of one. Other goroutines only
// submit batches and save offsets, so files are still found and held open
// while the node pushes back.
package tail

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/multiline"
	"github.com/skidway/skidway/component/option"
)

// Options are the settings of a file input.
type Options struct {
	Paths        []Pattern       `key:"paths" required:"true" help:"The files to read: paths, or patterns with *, ** and {a,b}."`
	Exclude      []Pattern       `key:"exclude" help:"Patterns of files to leave out. One with no slash is matched against the file's name."`
	Follow       bool            `key:"follow" default:"true" help:"Whether to wait for more lines and files; if not, the input ends at their end."`
	Start        string          `key:"start" default:"beginning" oneof:"beginning,end" help:"Where to start in the files that exist at the very first run."`
	Multiline    *multiline.Rule `key:"multiline" help:"Joins the lines of one record: \"java\", \"python\", \"go\", or a table with start and timeout."`
	Encoding     Encoding        `key:"encoding" default:"utf-8" help:"The encoding of files that have no byte-order mark, such as \"windows-1252\" or \"utf-16le\"."`
	IdleTimeout  time.Duration   `key:"idle_timeout" default:"5m" min:"1ms" help:"How long an unfinished last line, or a deleted file, waits for more when it is not known whether a writer has the file open."`
	PollInterval time.Duration   `key:"poll_interval" default:"5s" min:"10ms" help:"How often to look for changes that the system did not announce, as on NFS."`
	MaxOpenFiles int             `key:"max_open_files" default:"512" min:"1" help:"The most files kept open at once. Any number can be followed."`
	RescueSize   option.Size     `key:"rescue_size" default:"512MiB" help:"The most unread text of deleted files that a stop copies into the data directory."`
}

func (o *Options) matches(path string) bool {
	return slices.ContainsFunc(o.Paths, func(p Pattern) bool { return p.matches(path) }) && !o.excludes(path)
}

func (o *Options) excludes(path string) bool {
	return slices.ContainsFunc(o.Exclude, func(p Pattern) bool { return p.excludes(path) })
}

type input struct {
	options     *Options
	env         component.InputEnv
	system      system
	follower    *follower
	unlockState func()
}

// New returns a file input.
func New(options *Options, env component.InputEnv) (component.Input, error) {
	return &input{options: options, env: env, system: realSystem()}, nil
}

// Reads makes the input a component.FileReader.
func (in *input) Reads(path string) bool { return in.options.matches(path) }

// Check makes the input a component.Stateful.
func (in *input) Check() error {
	if in.options.Follow {
		return nil
	}
	var errs []error
	for _, p := range in.options.Paths {
		errs = append(errs, p.checkLiteral())
	}
	return errors.Join(errs...)
}

// Open also takes the first look at the files, so that `start = "end"` skips
// nothing that is written once the node is up. It saves nothing.
func (in *input) Open() (err error) {
	if err := in.Check(); err != nil {
		return err
	}
	in.unlockState, err = lockState(in.env.StateDir)
	if err != nil {
		return err
	}
	in.follower = newFollower(in.options, in.env, in.system, newWatcher(in.options.Follow, in.env.Report))
	return nil
}

func (in *input) Run(ctx context.Context, intake component.Intake) error {
	return in.follower.run(ctx, intake)
}

func (in *input) Close() error {
	if in.follower != nil {
		in.follower.closeFiles()
		in.follower.watcher.close()
		in.unlockState()
	}
	return nil
}
