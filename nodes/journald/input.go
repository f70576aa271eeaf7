// Package journald reads systemd's journal, by running journalctl.
package journald

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
)

// Input is the `journald` input.
var Input = component.DeclareInput(component.InputType{
	Name: "journald",
	Help: "Reads systemd's journal with journalctl, and goes on from where it stopped.",
}, newInput)

type options struct {
	Units     []string    `key:"units" help:"Keep only entries from or about these units, such as nginx or \"getty@*\". The default is every entry."`
	Directory option.Path `key:"directory" help:"A directory of journal files to read in place of this machine's journal."`
	Lowercase bool        `key:"lowercase" help:"Write the journal's own field names in lower case, as in _systemd_unit, unless that name is taken."`
	Start     string      `key:"start" default:"beginning" oneof:"beginning,end" help:"Where to start the first time, when no cursor has been saved."`
}

// mostRestartWait is the longest pause before journalctl is started again.
const mostRestartWait = 5 * time.Second

type input struct {
	*options
	env   component.InputEnv
	units unitFilter
	state *state

	// The followers share these, and take turns on one goroutine.
	intake   component.Intake
	builder  *component.Builder
	receipts component.Receipts
	// refused is why a batch was not taken. No later cursor may be saved.
	refused error
}

func newInput(o *options, env component.InputEnv) (component.Input, error) {
	units, err := newUnitFilter(o.Units)
	return &input{options: o, env: env, units: units}, option.At("units", err)
}

func (in *input) Check() error {
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("the journal is read with systemd's %s: %w", program, err)
	}
	if _, err := readState(in.env.StateDir); err != nil && !errors.Is(err, os.ErrNotExist) && !errors.Is(err, errDamaged) {
		return err
	}
	return nil
}

func (in *input) Open() (err error) {
	if err := in.Check(); err != nil {
		return err
	}
	in.state, err = openState(in.env.StateDir, string(in.Directory), in.env.Report)
	return err
}

func (in *input) Close() error { return in.state.lock.Close() }

// source names the journal, in @source and in the log.
func (in *input) source() string {
	if in.Directory == "" {
		return "journald"
	}
	return "journald:" + string(in.Directory)
}

func (in *input) Run(ctx context.Context, intake component.Intake) error {
	in.intake, in.builder = intake, in.env.Records.NewBuilder(in.source())
	var saver sync.WaitGroup
	saver.Go(func() { in.state.keepSaving(ctx) })
	if in.Directory != "" {
		in.pollDirectory(ctx)
	} else {
		in.followMachine(ctx)
	}
	in.receipts.Wait()
	saver.Wait()
	in.state.save()
	return nil
}

// followMachine reads until ctx ends or a batch is refused.
func (in *input) followMachine(ctx context.Context) {
	f := in.newFollower("", true)
	backoff := transport.Backoff{Max: mostRestartWait}
	for more := true; more; more = backoff.Wait(ctx) {
		started := time.Now()
		err := f.follow(ctx)
		if ctx.Err() != nil || in.refused != nil {
			return
		}
		in.env.Report.Counter("restarts").Add(1)
		in.tell(err)
		if time.Since(started) > mostRestartWait {
			backoff.Reset()
		}
	}
}

// tell reports that the journal cannot be read, or with nil that it can.
func (in *input) tell(err error) {
	in.env.Report.SetFault(in.source(), err, "it is tried again; if this lasts, check `directory`, and that the node's user is in the group systemd-journal")
}
