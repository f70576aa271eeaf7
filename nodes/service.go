package nodes

import (
	"context"
	"fmt"
	"time"

	"github.com/skidway/skidway/internal/config"
	"github.com/skidway/skidway/internal/observe"
	"github.com/skidway/skidway/internal/transport"
	"github.com/skidway/skidway/nodes/component"
)

// A runner is what inputs and brokers have in common.
type runner interface {
	Open() error
	Run(context.Context) error
	Close() error
}

// A recipe makes an input or a broker.
type recipe struct {
	title       string // "input web"
	fingerprint string
	report      *observe.Reporter
	build       func() (runner, error)
}

// A service is one run of a recipe.
type service struct {
	recipe
	stop context.CancelFunc
	done chan struct{}
	// ended says, once done, that its source ran out.
	ended bool
}

func (s *service) await(ctx context.Context) {
	select {
	case <-s.done:
	case <-ctx.Done():
	}
}

type boundInput struct {
	component.Input
	intake component.Intake
}

func (b boundInput) Run(ctx context.Context) error { return b.Input.Run(ctx, b.intake) }

// recipes returns a plan's inputs and brokers by title.
func recipes(plan *config.Plan, intakes map[string]*intake) map[string]recipe {
	all := map[string]recipe{}
	for name, in := range plan.Inputs {
		intake := intakes[name]
		all[inputTitle(name)] = recipe{inputTitle(name), in.Fingerprint, in.Report, func() (runner, error) {
			input, err := in.New()
			return boundInput{input, intake}, err
		}}
	}
	for name, b := range plan.Brokers {
		all["broker "+name] = recipe{"broker " + name, b.Fingerprint, b.Report, func() (runner, error) { return b.New() }}
	}
	return all
}

func inputTitle(name string) string { return "input " + name }

func (r recipe) open() (runner, error) {
	opened, err := r.build()
	if err == nil {
		err = opened.Open()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.title, err)
	}
	return opened, nil
}

// startService runs opened. If that is nil, it opens the recipe once previous,
// which is still settling its last batches, has ended.
func (n *Node) startService(r recipe, opened runner, previous *service) *service {
	ctx, stop := context.WithCancel(context.Background())
	s := &service{recipe: r, stop: stop, done: make(chan struct{})}
	go func() {
		defer n.serviceEnded.raise()
		defer close(s.done)
		if opened == nil {
			if opened = s.openAfter(ctx, previous); opened == nil {
				return
			}
		}
		err := opened.Run(ctx)
		if closeErr := opened.Close(); err == nil {
			err = closeErr
		}
		if err != nil && ctx.Err() == nil {
			n.fail(fmt.Errorf("%s: %w", r.title, err))
		} else if err != nil {
			r.report.Warn("did not stop cleanly", "cause", err.Error())
		}
		s.ended = err == nil && ctx.Err() == nil
	}()
	return s
}

func (s *service) openAfter(ctx context.Context, previous *service) runner {
	if previous != nil {
		<-previous.done
	}
	defer s.report.Forget("start")
	for backoff := (transport.Backoff{Max: 2 * time.Second}); ctx.Err() == nil; backoff.Wait(ctx) {
		opened, err := s.open()
		if err == nil {
			s.report.Healed("start")
			return opened
		}
		s.report.Broken("start", err, "correct the topology file")
	}
	return nil
}
