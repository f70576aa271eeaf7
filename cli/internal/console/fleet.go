package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/cli/internal/operator"
	"github.com/skidway/skidway/cli/internal/overview"
	"github.com/skidway/skidway/nodes/store"
)

// pictureLife is how long one list of members serves all calls, since a large fleet's takes megabytes.
const pictureLife = 500 * time.Millisecond

// FleetConfig says which fleet a console shows.
type FleetConfig struct {
	Broker *fleet.Client
	// Title names the fleet on the page.
	Title string
	// Node, unless empty, narrows the page to a node or a role.
	Node string
}

// A Fleet is the web console of a fleet. It has no call that edits a node's file.
type Fleet struct {
	server
	config FleetConfig

	latest atomic.Pointer[overview.Fleet] // which is never changed
}

// ListenFleet binds a loopback port, or with 0 a free one.
func ListenFleet(c FleetConfig, port int) (*Fleet, error) {
	s, err := listen(port)
	if err != nil {
		return nil, err
	}
	return &Fleet{server: s, config: c}, nil
}

// Serve answers requests until ctx ends.
func (f *Fleet) Serve(ctx context.Context) error {
	api := http.NewServeMux()
	api.HandleFunc("POST /api/fleet", answer(f.picture))
	api.HandleFunc("POST /api/audit", answer(f.audit))
	api.HandleFunc("POST /api/dismiss", answer(f.dismiss))
	api.HandleFunc("POST /api/search", answer(f.search))
	api.HandleFunc("POST /api/nodes/{node}/{verb}", f.passOn)
	return f.serve(ctx, "fleet.html", api)
}

// look asks the broker for the fleet as it is now.
func (f *Fleet) look(ctx context.Context) (*overview.Fleet, error) {
	asking, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	members, err := f.config.Broker.Members(asking)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoBroker, err)
	}
	all := overview.New(members)
	if err := all.Narrow(f.config.Node); err != nil {
		return nil, err
	}
	f.latest.Store(all)
	return all, nil
}

var errNoBroker = errors.New("the fleet broker does not answer")

// recent is look, unless that was called a moment ago.
func (f *Fleet) recent(ctx context.Context) (*overview.Fleet, error) {
	if latest := f.latest.Load(); latest != nil && time.Since(latest.Time) < pictureLife {
		return latest, nil
	}
	return f.look(ctx)
}

type fleetReply struct {
	Title   string   `json:"title"`
	Picture *picture `json:"picture"`
	// Absent says why the broker gave no Picture.
	Absent string `json:"absent,omitempty"`
}

func (f *Fleet) picture(ctx context.Context, _ struct{}) (fleetReply, error) {
	all, err := f.look(ctx)
	if errors.Is(err, errNoBroker) {
		return fleetReply{Title: f.config.Title, Absent: strings.TrimPrefix(err.Error(), errNoBroker.Error()+": ")}, nil
	} else if err != nil {
		return fleetReply{}, err
	}
	return fleetReply{Title: f.config.Title, Picture: newPicture(all)}, nil
}

func (f *Fleet) audit(ctx context.Context, _ struct{}) (*overview.Audit, error) {
	audit, err := operator.Audit(ctx, func() (*overview.Fleet, error) { return f.look(ctx) })
	if err == nil {
		audit.Rows = audit.Condensed()
	}
	return audit, err
}

// A dismissal names the instance too, since a title can pass to a node that replaces another.
type dismissal struct {
	Name     string `json:"name"`
	Instance string `json:"instance"`
}

func (f *Fleet) dismiss(ctx context.Context, d dismissal) (struct{}, error) {
	all, err := f.look(ctx)
	if err != nil {
		return struct{}{}, err
	}
	i := slices.IndexFunc(all.Processes, func(p *overview.Process) bool { return p.Title == d.Name && p.Instance == d.Instance })
	if i < 0 {
		return struct{}{}, refusal{http.StatusNotFound, d.Name + " is no longer on the list"}
	}
	return struct{}{}, f.config.Broker.Dismiss(ctx, all.Processes[i].Member)
}

// search asks one node after another until the page is full. What some have found is shown
// even if others fail.
func (f *Fleet) search(ctx context.Context, s store.Selection) (searchReply, error) {
	reply := searchReply{PageSize: maxFound}
	all, err := f.recent(ctx)
	if err != nil {
		return reply, err
	}
	if _, err := s.Condition(); err != nil { // or every node would refuse it
		return reply, refusal{http.StatusBadRequest, err.Error()}
	}
	owners := all.Where(func(p *overview.Process) bool {
		return slices.ContainsFunc(journalsOf(p), func(name string) bool { return s.Name == "" || name == s.Name })
	})
	group, err := operator.Group(f.config.Broker, owners, "search")
	if err != nil {
		return reply, err
	}
	skip := max(s.Offset, 0) // a node would take an offset for its own
	s.Offset, s.Limit, s.Redacted = 0, skip+maxFound+1, true
	err = group.Search(ctx, s, func(found *store.Found) error {
		for _, e := range found.Events.All() {
			skip--
			if skip < 0 {
				reply.add(found, e, noVariables())
			}
		}
		return nil
	})
	if err != nil {
		reply.LeftOut = err.Error()
	}
	return reply, nil
}

// journalsOf returns the names under which a process stores events.
func journalsOf(p *overview.Process) (names []string) {
	for _, c := range p.Components {
		if c.Kind == "output" || c.Kind == "dead letters" {
			names = append(names, c.Name)
		}
	}
	return names
}
