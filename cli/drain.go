package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/cli/internal/operator"
	"github.com/skidway/skidway/cli/internal/overview"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/store"
)

// drainPoll is how often a drained node is asked what it still holds. Tests shorten it.
var drainPoll = 250 * time.Millisecond

// A drainCall is one run of drain.
type drainCall struct {
	*target
	path, to string
	cancel   bool
	timeout  time.Duration

	line         *progressLine
	source, peer *admin.Client
	moved        int64
	noRoom       string // the journal that the peer last had no room in
	// refused has, by output or filter, why the peer takes nothing of it.
	refused map[string]string
}

func drainCommand(t *target) *cobra.Command {
	c := &drainCall{target: t, line: newProgressLine(), refused: map[string]string{}}
	cmd := &cobra.Command{
		Use:   "drain [FILE]",
		Short: "Empty a node, so that its host can go",
		Long: `Stop a node's inputs from the network, and wait until all that it holds is
delivered or, with --to, moved to the same outputs on another node. It exits
with 0 only when the host can go. The node stays drained until --cancel.

Name the node with FILE, or with --fleet and --node. With FILE it need not be
running, so this also empties the data directory of a dead host. --to names a
node of the fleet or, without --fleet, one on this host or its data directory.`,
		Example: `  skidway drain topology.toml --node indexer
  skidway drain --fleet unix:///run/skidway/fleet.sock --node indexer-2 --to indexer-1
  skidway drain topology.toml --node indexer --data-dir /mnt/old-disk --to /var/lib/skidway
  skidway drain topology.toml --node indexer --cancel`,
		RunE: func(cmd *cobra.Command, args []string) error {
			c.path = strings.Join(args, "")
			switch {
			case c.path == "" && (!c.fleet.given() || c.node == ""):
				return badCall{errors.New("name the node with FILE, or with --fleet and --node")}
			case cmd.Flags().Changed("to") && (c.to == "" || c.cancel):
				return badCall{errors.New("--to needs a node, and does not go with --cancel")}
			}
			return c.run(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&c.to, "to", "", "move what the node holds to this `NODE`")
	cmd.Flags().BoolVar(&c.cancel, "cancel", false, "put the node back in service")
	cmd.Flags().DurationVar(&c.timeout, "timeout", 0, "give up waiting after this `TIME`; the node stays drained")
	return cmd
}

func (c *drainCall) run(ctx context.Context) (err error) {
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	if c.to != "" {
		c.peer, err = c.connectPeer(ctx)
		if err != nil {
			return fmt.Errorf("--to %s: %w", c.to, err)
		}
		defer c.peer.Close()
	}
	c.source, err = c.connectSource(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.source.Close()) }()
	if err := c.checkPeer(ctx); err != nil {
		return err
	}
	if err := c.source.Drain(ctx, !c.cancel); err != nil {
		return err
	}
	if c.cancel {
		say("The node is no longer drained.")
		return nil
	}
	left, err := c.empty(ctx)
	c.line.clear()
	if c.moved > 0 {
		say("Moved %s to %s.", counted(c.moved, "event"), c.to)
	}
	if err == nil && len(left) == 0 {
		say("The node is empty, and its host can go.")
		return nil
	}
	for _, r := range left {
		say("Left: %s", strings.TrimSuffix(describe(r)+"; "+r.Remedy, "; "))
	}
	return errors.Join(err, errors.New("the host cannot go yet; the node stays drained until `skidway drain --cancel`"))
}

func (c *drainCall) connectSource(ctx context.Context) (*admin.Client, error) {
	if c.path == "" {
		return c.member(ctx, c.node)
	}
	node := c.quietConfig(c.path, c.line)
	if !c.cancel {
		return admin.ConnectOrRescue(node, nodes.Rescue{Hold: c.to != ""})
	}
	return admin.ConnectExisting(node)
}

func (c *drainCall) connectPeer(ctx context.Context) (*admin.Client, error) {
	if c.fleet.given() {
		return c.member(ctx, c.to)
	}
	file, err := c.load(c.path)
	if err != nil {
		return nil, err
	}
	peer := c.config(c.path, nil)
	if file.Nodes.Get(c.to) != nil {
		peer.Node = c.to
	} else if _, err := os.Stat(c.to); err == nil {
		peer.Node, peer.DataDir = "", c.to
	} else {
		return nil, badCall{errors.New("it is neither a node of the file nor a data directory; for a node on another host, add --fleet")}
	}
	return admin.Connect(peer, false)
}

// member goes by certificates alone, since a role is only what a process says of itself.
func (c *drainCall) member(ctx context.Context, name string) (*admin.Client, error) {
	p, err := c.fleet.one(ctx, name)
	if err != nil {
		return nil, err
	}
	group, err := operator.Group(c.fleet.client, []*overview.Process{p}, "drain")
	if err != nil {
		return nil, err
	}
	return group.Members[0].Client, nil
}

// checkPeer finds what would keep the peer from taking events, before any input is stopped.
func (c *drainCall) checkPeer(ctx context.Context) error {
	if c.peer == nil {
		return nil
	}
	own, err := c.source.Status(ctx)
	other, peerErr := c.peer.Status(ctx)
	switch {
	case err != nil || peerErr != nil:
		return errors.Join(err, peerErr)
	case own.Started.Equal(other.Started):
		return badCall{errors.New("--to names the node that is to be drained")}
	case other.Draining:
		return fmt.Errorf("%s is being drained itself", c.to)
	}
	for _, out := range own.Outputs {
		i := slices.IndexFunc(other.Outputs, func(same nodes.OutputStatus) bool { return same.Name == out.Name })
		if i >= 0 && slices.ContainsFunc(out.Redactions, func(rule string) bool { return !slices.Contains(other.Outputs[i].Redactions, rule) }) {
			return fmt.Errorf("the pipeline of output %s has a redact rule that it lacks on %s, which would send the events as they are stored; add it there", out.Name, c.to)
		}
	}
	return nil
}

// empty returns when waiting is of no more use, with what the node then holds. It looks
// twice, so that a line which was written just before is noticed.
func (c *drainCall) empty(ctx context.Context) (left []nodes.Remainder, _ error) {
	for settled := 0; settled < 2; {
		now, err := c.source.Remaining(ctx)
		if err != nil {
			return left, ignoreEnd(ctx, left, err)
		}
		movable := false
		for i, r := range now {
			if c.peer != nil && r.Journal != "" {
				now[i].Remedy = c.refused[r.Journal]
				movable = movable || now[i].Remedy == ""
			}
		}
		left, settled = now, settled+1
		if i := slices.IndexFunc(left, func(r nodes.Remainder) bool { return r.Remedy == "" }); i >= 0 {
			settled = 0
			c.line.show("draining: " + describe(left[i]))
		}
		if movable {
			err = c.source.Move(ctx, func(chunk *store.Chunk) error { return c.put(ctx, chunk) })
		}
		if err != nil {
			return c.afterFailedMove(ctx, err)
		}
		if !async.Sleep(ctx, drainPoll) {
			return left, ignoreEnd(ctx, left, nil)
		}
	}
	return left, nil
}

// afterFailedMove asks once more what is left, since some of it has been moved.
func (c *drainCall) afterFailedMove(ctx context.Context, cause error) ([]nodes.Remainder, error) {
	if ctx.Err() != nil {
		cause = fmt.Errorf("the wait ended before %s had taken all", c.to)
		if c.noRoom != "" {
			cause = fmt.Errorf("%s has no room in %s", c.to, c.noRoom)
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statusTimeout)
	defer cancel()
	left, _ := c.source.Remaining(ctx) // the cause says enough of a node that has gone
	return left, cause
}

// ignoreEnd leaves out an error that only says that the wait was ended, if something is
// known to be left.
func ignoreEnd(ctx context.Context, left []nodes.Remainder, err error) error {
	if ctx.Err() != nil && len(left) > 0 {
		return nil
	}
	return cmp.Or(err, ctx.Err())
}

func (c *drainCall) put(ctx context.Context, chunk *store.Chunk) error {
	err := c.peer.Put(ctx, chunk)
	for errors.Is(err, store.ErrNoRoom) && ctx.Err() == nil {
		c.noRoom = chunk.Name
		c.line.show(fmt.Sprintf("moved %s; waiting for room in %s on %s", counted(c.moved, "event"), chunk.Name, c.to))
		err = c.peer.Put(ctx, chunk)
	}
	switch {
	case errors.Is(err, admin.ErrBadRequest):
		c.refused[chunk.Name] = fmt.Sprintf("%s does not take them: %v", c.to, err)
		return store.SkipError(err.Error())
	case err != nil:
		return fmt.Errorf("%s: %w", c.to, err)
	}
	c.moved, c.noRoom = c.moved+int64(chunk.Events()), ""
	c.line.show("moved " + counted(c.moved, "event"))
	return nil
}

func describe(r nodes.Remainder) string {
	if r.Count == 0 {
		return r.What
	}
	return counted(r.Count, r.Unit) + " " + r.What
}
