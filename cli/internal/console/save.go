package console

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/cli/internal/trial"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/internal/durable"
	"github.com/skidway/skidway/nodes/config"
)

type saveReply struct {
	// Problems are why nothing was saved.
	Problems []problem     `json:"problems"`
	Saved    *pipelineView `json:"saved"`
	Applied  bool          `json:"applied"`
	// Unresponsive is set if the node gave no answer in time. It may yet apply the rules.
	Unresponsive bool `json:"unresponsive"`
}

func (c *Console) save(ctx context.Context, r draftRequest) (saveReply, error) {
	c.saving.Lock()
	defer c.saving.Unlock()
	d, problems, err := c.readDraft(r)
	if err == nil && len(problems) == 0 {
		problems = d.validate(config.Env{Node: c.nodeConfig().Node, DataDir: c.config.DataDir})
	}
	if err == nil && len(problems) == 0 {
		problems = d.failingTests()
	}
	if err != nil || len(problems) > 0 {
		return saveReply{Problems: problems}, err
	}
	content, err := d.rewritten(d.items)
	if err != nil {
		return saveReply{Problems: []problem{{0, err.Error()}}}, nil
	}
	if err := replaceFile(d.path, d.content, content); errors.Is(err, errChanged) {
		return saveReply{}, err
	} else if err != nil {
		return saveReply{}, d.vars.hideIn(fmt.Errorf("cannot save: %w", err))
	}

	ctx = context.WithoutCancel(ctx) // closing the page must not leave the job half done
	client, _, err := c.running(ctx)
	if err == nil {
		err = c.reload(ctx, client)
	}
	if _, rejected := errors.AsType[admin.Rejection](err); rejected {
		if undone := replaceFile(d.path, content, d.content); undone != nil {
			return saveReply{}, d.vars.hideIn(fmt.Errorf("the rules were saved, but the node refused them: %w", err))
		}
		_ = c.reload(ctx, client) // so that it stops reporting a file that is gone
		return saveReply{Problems: []problem{{0, "the node refused the file, so it was put back: " + d.vars.hide(err.Error())}}}, nil
	}
	if d.path == d.Path {
		d.data = content
	}
	file, parseErr := config.Parse(d.Path, d.data, d.Catalog)
	if parseErr != nil {
		return saveReply{}, parseErr
	}
	view := topology{file, d.data}.view(d.pipeline, d.vars)
	return saveReply{Saved: &view, Applied: err == nil, Unresponsive: errors.Is(err, errNoAnswer)}, nil
}

func (c *Console) reload(ctx context.Context, client *admin.Client) error {
	ctx, cancel := context.WithTimeout(ctx, c.reloadTimeout)
	defer cancel()
	err := client.Reload(ctx)
	if errors.Is(err, admin.ErrGone) && ctx.Err() != nil {
		return errNoAnswer
	}
	return err
}

// validate checks the whole file with the draft in it. It lets pass only what
// was so before and may be the console's own lack: a variable that is set for
// the node alone, or what another node has on its own machine.
func (d *draft) validate(own config.Env) []problem {
	check := func(file *config.File, node string) []option.Problem {
		env := own
		env.Node = node
		_, _, err := file.Check(env)
		return option.Problems(err)
	}
	file, before := d.file(asWritten), check(d.File, "")
	found, mine := check(file, ""), []option.Problem(nil)
	if own.Node != "" {
		mine = check(file, own.Node)
	}
	_, err := d.file(d.withStandIns).Pipeline(d.pipeline)
	plain, unchecked := slices.DeleteFunc(option.Problems(err), isUnset), false
	found = slices.DeleteFunc(found, func(p option.Problem) bool {
		if isUnset(p) && slices.ContainsFunc(before, func(old option.Problem) bool { return old.Text == p.Text }) {
			unchecked = unchecked || p.File == d.marker()
			return true
		}
		return own.Node != "" && slices.Contains(before, p) && !slices.Contains(mine, p)
	})
	if len(found) == 0 && unchecked { // an unset variable ends the check of its pipeline
		return d.describe(plain)
	}
	for i, p := range found {
		if p.File == d.marker() && !isUnset(p) && !slices.Contains(plain, p) { // it may quote part of a value
			found[i].Text = "it is not valid once its variables are filled in; check their values"
		}
	}
	return d.describe(found)
}

func isUnset(p option.Problem) bool { return strings.HasPrefix(p.Text, "variable ") }

// replaceFile gives the file that path leads to a new content in one step, if
// it still has the old. Its mode and owner stay.
func replaceFile(path string, old, content []byte) error {
	if bytes.Equal(old, content) {
		return nil
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Mode()&0o222 == 0 {
		return fmt.Errorf("%s is read-only", filepath.Base(path))
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), ".skidway-*")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	owner := info.Sys().(*syscall.Stat_t)
	_, err = temporary.Write(content)
	err = errors.Join(err, temporary.Chown(int(owner.Uid), int(owner.Gid)), temporary.Chmod(info.Mode()), temporary.Sync(), temporary.Close())
	if err != nil {
		return err
	}
	if now, err := os.ReadFile(path); err != nil || !bytes.Equal(now, old) {
		return errChanged
	}
	if err := os.Rename(temporary.Name(), path); err != nil {
		return err
	}
	return durable.Sync(filepath.Dir(path))
}

// failingTests finds what would make the node refuse the draft. A test that needs a
// variable which only the node has is left to the node.
func (d *draft) failingTests() []problem {
	err := trial.FailingTests(d.file(asWritten), func(pipeline string) bool { return pipeline == d.pipeline })
	return d.describe(slices.DeleteFunc(option.Problems(err), isUnset))
}
