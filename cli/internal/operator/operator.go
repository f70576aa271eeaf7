// Package operator is what the commands and the console both do through a fleet broker:
// call its members, and audit them.
package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/cli/internal/overview"
	"github.com/skidway/skidway/internal/async"
)

// ClientOf returns a client that calls a process through its fleet broker.
func ClientOf(broker *fleet.Client, p *overview.Process) *admin.Client {
	return admin.Through(func(ctx context.Context) (net.Conn, error) { return broker.Call(ctx, p.Member) })
}

// Group returns those of the processes that answer and allow an action, which may be "".
func Group(broker *fleet.Client, processes []*overview.Process, action string) (*admin.Group, error) {
	g := new(admin.Group)
	var silent, closed []string
	for _, p := range processes {
		switch {
		case p.Silent:
			silent = append(silent, p.Title)
		case action != "" && !slices.Contains(p.Allow, action):
			closed = append(closed, p.Title)
		default:
			g.Members = append(g.Members, admin.Member{Name: p.Title, Client: ClientOf(broker, p)})
		}
	}
	if silent != nil {
		g.LeftOut = fmt.Errorf("left out what is silent: %s", overview.List(silent))
	}
	if closed != nil {
		g.LeftOut = errors.Join(g.LeftOut, fmt.Errorf("left out what lacks %q in its `fleet.allow`: %s", action, overview.List(closed)))
	}
	if len(g.Members) == 0 {
		return nil, cmp.Or(g.LeftOut, errors.New("no node that handles events reports to this fleet broker"))
	}
	return g, nil
}

// Audit takes two rounds of reports that were both made after it began.
func Audit(ctx context.Context, look func() (*overview.Fleet, error)) (*overview.Audit, error) {
	var rounds [2]*overview.Fleet
	for i := range rounds {
		for since := time.Now(); rounds[i] == nil; {
			asked := time.Now()
			all, err := look()
			if err != nil {
				return nil, err
			}
			if len(all.Processes) == 0 {
				return nil, errors.New("no process reports to this fleet broker")
			}
			if !slices.ContainsFunc(all.Processes, func(p *overview.Process) bool { return !p.Silent && p.Age > asked.Sub(since) }) {
				rounds[i] = all
			} else if !async.Sleep(ctx, fleet.ReportInterval/4) {
				return nil, ctx.Err()
			}
		}
	}
	return overview.NewAudit(rounds[0], rounds[1]), nil
}
