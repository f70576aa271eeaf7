package console

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/store"
)

// A reachableNode is one beside the console, or a member of its fleet.
type reachableNode interface {
	// with calls use with the node's client, for an action as `fleet.allow` names it.
	with(ctx context.Context, action string, use func(*admin.Client) error) error
	variables() variables
}

// eventViews answers the calls of the Live events and Journals views.
type eventViews struct{ node reachableNode }

func (v eventViews) calls() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{"search": answer(v.search), "event": answer(v.wholeEvent), "replay": answer(v.replay), "tap": v.tap}
}

const maxTapRate = 50 // events a second

// A tapLine is one line of the answer to a tap. The last has Error set.
type tapLine struct {
	Events []string `json:"events,omitempty"`
	// Gap says that events went by unseen.
	Gap   bool   `json:"gap,omitempty"`
	Error string `json:"error,omitempty"`
	Retry bool   `json:"retry,omitempty"`
}

var errEnough = errors.New("the limit is reached")

// tap streams a sample of live events.
func (v eventViews) tap(w http.ResponseWriter, r *http.Request) {
	var s store.Selection
	if err := readRequest(w, r, &s); err != nil {
		respond(w, nil, err)
		return
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	send := func(line tapLine) error {
		return errors.Join(json.NewEncoder(w).Encode(line), http.NewResponseController(w).Flush())
	}
	err := v.node.with(r.Context(), "tap", func(client *admin.Client) error { return sendSample(r.Context(), client, s, send) })
	final := errors.Is(err, admin.ErrBadRequest) || errors.As(err, new(refusal))
	_ = send(tapLine{Error: err.Error(), Retry: !final})
}

// sendSample ends only with an error. Past the rate it lets go of the node for the rest
// of the second, which then copies nothing for it.
func sendSample(ctx context.Context, client *admin.Client, s store.Selection, send func(tapLine) error) error {
	err := send(tapLine{})
	var secondEnds time.Time
	var left int
	for err == nil {
		err = client.Tap(ctx, s, func(b *event.Batch, missed int64) error {
			if now := time.Now(); now.After(secondEnds) {
				secondEnds, left = now.Add(time.Second), maxTapRate
			}
			over := b.Len() > left
			line := tapLine{Gap: missed > 0 || over}
			for i := 0; i < b.Len() && left > 0; i, left = i+1, left-1 {
				line.Events = append(line.Events, shown(b.At(i).String()))
			}
			if err := send(line); err != nil || !over {
				return err
			}
			return errEnough
		})
		if errors.Is(err, errEnough) {
			time.Sleep(time.Until(secondEnds))
			err = nil
		}
	}
	return err
}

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
		reply.Events, err = client.Edit(ctx, admin.Replay, s, nil)
		return err
	})
	return reply, err
}
