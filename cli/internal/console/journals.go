package console

import (
	"context"
	"net/http"
	"time"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/store"
)

// What one request for a list of events may bring to the browser.
const (
	maxFound      = 200
	maxShownEvent = 32 << 10
)

// shown returns an event's JSON, cut if it is long. It travels as a string, or
// the browser would round its numbers and sort its keys.
func shown(text string) string {
	if len(text) > maxShownEvent {
		return text[:maxShownEvent] + "…"
	}
	return text
}

type storedEvent struct {
	// Node is set in a search of every node.
	Node   string    `json:"node,omitempty"`
	Name   string    `json:"name"`
	State  string    `json:"state"`
	Reason string    `json:"reason,omitempty"`
	Stored time.Time `json:"stored"`
	ID     string    `json:"id"`
	Event  string    `json:"event"`
}

type searchReply struct {
	Events   []storedEvent `json:"events"`
	More     bool          `json:"more"`
	PageSize int           `json:"page_size"`
	Causes   []store.Cause `json:"causes"`
	// LeftOut says which nodes a search of every node could not ask, and why.
	LeftOut string `json:"left_out,omitempty"`
}

// add lists an event, or notes that the page is full.
func (r *searchReply) add(f *store.Found, e event.Event, vars variables) {
	r.More = len(r.Events) == maxFound
	if !r.More {
		r.Events = append(r.Events, storedEvent{f.Node, f.Name, f.State, vars.hide(f.Reason), f.Stored, e.ID().String(), shown(e.String())})
	}
}

func (v eventViews) search(ctx context.Context, s store.Selection) (reply searchReply, err error) {
	s.Limit, s.Redacted, reply.PageSize = maxFound+1, true, maxFound
	vars := v.node.variables()
	err = v.node.with(ctx, "search", func(client *admin.Client) (err error) {
		if s.Dead || s.State == store.Dead || s.ReasonPart != "" {
			reply.Causes, err = client.Causes(ctx, s.Name)
		}
		if err != nil {
			return err
		}
		s.ReasonPart = storedReason(s.ReasonPart, reply.Causes, vars)
		return client.Search(ctx, s, func(f *store.Found) error {
			for _, e := range f.Events.All() {
				reply.add(f, e, vars)
			}
			return nil
		})
	})
	for i, cause := range reply.Causes {
		reply.Causes[i].Reason = vars.hide(cause.Reason)
	}
	return reply, err
}

// storedReason returns the reason that the page, where variables are hidden, shows as text.
func storedReason(text string, causes []store.Cause, vars variables) string {
	for _, cause := range causes {
		if vars.hide(cause.Reason) == text {
			return cause.Reason
		}
	}
	return text
}

// wholeEvent returns the uncut JSON of an event that a search has listed.
func (v eventViews) wholeEvent(ctx context.Context, listed storedEvent) (text string, err error) {
	s := store.Selection{
		Name: listed.Name, State: store.AnyState, Query: "@id:" + listed.ID, Since: listed.Stored, Until: listed.Stored, Limit: 1, Redacted: true,
	}
	err = v.node.with(ctx, "search", func(client *admin.Client) error {
		return client.Search(ctx, s, func(f *store.Found) error {
			text = f.Events.At(0).String()
			return nil
		})
	})
	if err == nil && text == "" {
		err = refusal{http.StatusNotFound, "the event is no longer stored"}
	}
	return text, err
}

type replayReply struct {
	Events int64 `json:"events"`
	// Until ends the selection, so that no more is replayed than was counted.
	Until   time.Time `json:"until"`
	Stopped bool      `json:"stopped"`
}

func (v eventViews) replay(ctx context.Context, s store.Selection) (reply replayReply, err error) {
	if now := time.Now(); s.Until.IsZero() || s.Until.After(now) {
		s.Until = now
	}
	reply.Until = s.Until
	err = v.node.with(ctx, "replay", func(client *admin.Client) (err error) {
		if s.ReasonPart != "" {
			causes, err := client.Causes(ctx, s.Name)
			if err != nil {
				return err
			}
			s.ReasonPart = storedReason(s.ReasonPart, causes, v.node.variables())
		}
		reply.Stopped = client.Offline()
		reply.Events, err = client.Replay(ctx, s, nil)
		return err
	})
	return reply, err
}
