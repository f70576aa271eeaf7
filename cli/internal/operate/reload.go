package operate

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/skidway/skidway/cli/internal/trial"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/watch"
	"github.com/skidway/skidway/nodes/config"
)

var errDisturbed = errors.New("a file was being written; it is read again when that is done")

// followFiles reloads until ctx ends.
func (p *Process) followFiles(ctx context.Context, signals <-chan os.Signal) {
	poll := time.NewTimer(0)
	defer poll.Stop()
	var awaited string
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
		case <-poll.C:
			seen := p.poll()
			poll.Reset(async.UntilTick(seen.Next))
			if seen.Unfinished != "" && awaited == "" {
				awaited = seen.Unfinished
				p.log.Info("the reload waits for a program to finish writing", "file", awaited, "remedy", "close the file, or send SIGHUP")
			}
			p.saved.Store(seen.Saved)
			if !seen.Saved {
				continue
			}
		}
		_ = p.Node().Reload() // aroundReload tells how it went
		p.saved.Store(false)
		awaited = ""
	}
}

func (p *Process) poll() watch.Sighting {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.Node().Plan().Watch {
		p.watcher.Close()
	}
	return p.watcher.Poll()
}

// aroundReload sees every reload, also one asked for through the control socket.
func (p *Process) aroundReload(reload func() error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watcher.Reading()
	err := reload()
	if p.ready() != nil {
		return err
	}
	switch {
	case err == nil:
		p.files, p.rejection = p.Node().Plan().Files, ""
		p.watcher.Follow(p.files)
		p.log.Info("reloaded", "file", p.config.Path)
	case errors.Is(err, errDisturbed):
		p.watcher.Again()
	default:
		if missing, ok := errors.AsType[*fs.PathError](err); ok { // a certificate
			p.watcher.Follow(slices.Concat(p.files, p.named, []string{missing.Path}))
		}
		p.reportRejection(err.Error())
	}
	return err
}

// vet has the last word on a plan that was just read, or on the lack of one.
func (p *Process) vet(plan *config.Plan, err error) error {
	if unloaded, _ := errors.AsType[*config.Error](err); plan != nil {
		p.named = plan.Files
	} else if unloaded != nil && unloaded.Files != nil {
		p.named = unloaded.Files
	}
	p.watcher.Follow(slices.Concat(p.files, p.named))
	if p.saved.Load() && p.watcher.Disturbed() {
		return errDisturbed
	}
	// Only a reload is held to the tests, since a start has no earlier rules to fall back on.
	if err == nil && p.Node() != nil {
		err = trial.FailingTests(plan.File, func(pipeline string) bool { return plan.Steps[pipeline] != nil })
	}
	return err
}

func (p *Process) reportRejection(problems string) {
	const rejected = "reload rejected; the node carries on as it was"
	if problems == p.rejection {
		p.log.Error(rejected, "cause", "the same problems as before")
		return
	}
	p.rejection = problems
	for problem := range strings.SplitSeq(problems, "\n") {
		p.log.Error("cannot reload", "cause", problem)
	}
	p.log.Error(rejected, "remedy", "correct "+p.config.Path)
}
