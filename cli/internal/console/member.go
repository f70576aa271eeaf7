package console

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/cli/internal/operator"
	"github.com/skidway/skidway/cli/internal/overview"
	"github.com/skidway/skidway/component/diagnosis"
)

// A member is a node that is reached through its fleet.
type member struct {
	fleet *Fleet
	title string
}

// passOn answers a call from the page of one node.
func (f *Fleet) passOn(w http.ResponseWriter, r *http.Request) {
	m := member{f, r.PathValue("node")}
	calls := eventViews{m}.calls()
	calls["status"] = answer(m.status)
	if handle, known := calls[r.PathValue("verb")]; known {
		handle(w, r)
	} else {
		respond(w, nil, refusal{http.StatusNotFound, "that cannot be done through a fleet"})
	}
}

func (m member) find(ctx context.Context) (*overview.Process, error) {
	all, err := m.fleet.recent(ctx)
	if err != nil {
		return nil, err
	}
	return all.One(m.title)
}

func (m member) with(ctx context.Context, action string, use func(*admin.Client) error) error {
	p, err := m.find(ctx)
	if err != nil {
		return err
	}
	// The node decides, but would log each refusal of what it has already said it does not allow.
	if !slices.Contains(p.Allow, action) {
		return refusal{http.StatusForbidden, fmt.Sprintf("%s does not allow this through the fleet: its `fleet.allow` lacks `%s`", p.Title, action)}
	}
	return m.call(p, use)
}

func (m member) call(p *overview.Process, use func(*admin.Client) error) error {
	if p.Silent {
		return fmt.Errorf("%s has been silent for %s", p.Title, diagnosis.Span(p.Age))
	}
	client := operator.ClientOf(m.fleet.config.Broker, p)
	defer client.Close()
	return use(client)
}

// variables has none, since only the node has its file.
func (member) variables() variables { return noVariables() }

func (m member) status(ctx context.Context, _ statusRequest) (statusReply, error) {
	reply := statusReply{File: m.title}
	p, err := m.find(ctx)
	if err != nil {
		return reply, err
	}
	err = m.call(p, func(client *admin.Client) error {
		status, err := askStatus(ctx, client, statusTimeout)
		reply.Status = &status
		return err
	})
	if err != nil {
		reply.Status, reply.Absent, reply.Unresponsive = nil, err.Error(), true
	}
	return reply, nil
}
