package console

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"path/filepath"
	"time"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/store"
)

// What one request may bring to the browser.
const (
	maxFound      = 200
	maxTapRate    = 50 // events a second
	maxShownEvent = 32 << 10
)

// running returns the node's client and status, if it runs. The client is kept
// so that the node is still found while its file is half edited.
func (c *Console) running(ctx context.Context) (*admin.Client, nodes.Status, error) {
	c.mu.Lock()
	client := c.client
	c.mu.Unlock()
	if client != nil {
		if status, err := client.Status(ctx); err == nil {
			return client, status, nil
		}
	}
	client, err := admin.Connect(c.config, false)
	if err != nil {
		return nil, nodes.Status{}, err
	}
	c.mu.Lock()
	if c.client != nil {
		c.client.Close()
	}
	c.client = client
	c.mu.Unlock()
	status, err := client.Status(ctx)
	return client, status, err
}

// withJournals calls use with the node, running or not. A stopped node's
// journals are open meanwhile, so use must not wait for the browser.
func (c *Console) withJournals(ctx context.Context, use func(*admin.Client) error) error {
	if client, _, err := c.running(ctx); err == nil {
		return c.variables().hideIn(use(client))
	}
	c.opening.Lock()
	defer c.opening.Unlock()
	client, err := admin.Connect(c.config, true)
	if err == nil {
		err = errors.Join(use(client), client.Close())
	}
	return c.variables().hideIn(err)
}

type statusRequest struct {
	// Journals asks for a stopped node's too. Polls leave them alone.
	Journals bool `json:"journals"`
}

type statusReply struct {
	File   string        `json:"file"`
	Status *nodes.Status `json:"status"`
	Absent string        `json:"absent,omitempty"` // why there is no Status
}

func (c *Console) status(ctx context.Context, r statusRequest) (statusReply, error) {
	reply, vars := statusReply{File: filepath.Base(c.config.Path)}, c.variables()
	_, status, err := c.running(ctx)
	if err != nil && r.Journals {
		err = c.withJournals(ctx, func(client *admin.Client) (err error) {
			status, err = client.Status(ctx)
			return err
		})
	}
	if err != nil {
		reply.Absent = vars.hide(err.Error())
		return reply, nil
	}
	vars.hideInStatus(&status)
	reply.Status = &status
	return reply, nil
}

// shown returns an event's JSON, cut if it is long. It travels as a string, or
// the browser would round its numbers and sort its keys.
func shown(text string) string {
	if len(text) > maxShownEvent {
		return text[:maxShownEvent] + "…"
	}
	return text
}

type storedEvent struct {
	Name   string    `json:"name"`
	State  string    `json:"state"`
	Reason string    `json:"reason,omitempty"`
	Stored time.Time `json:"stored"`
	Event  string    `json:"event"`
}

type searchReply struct {
	Events []storedEvent `json:"events"`
	More   bool          `json:"more"`
	Causes []store.Cause `json:"causes"`
}

func (c *Console) search(ctx context.Context, s store.Selection) (reply searchReply, err error) {
	s.Limit, s.Redacted = maxFound+1, true
	vars := c.variables()
	err = c.withJournals(ctx, func(client *admin.Client) (err error) {
		err = client.Search(ctx, s, func(f *store.Found) error {
			for _, e := range f.Events.All() {
				reply.More = len(reply.Events) == maxFound
				if !reply.More {
					reply.Events = append(reply.Events, storedEvent{f.Name, f.State, vars.hide(f.Reason), f.Stored, shown(e.String())})
				}
			}
			return nil
		})
		if err == nil && s.Dead {
			reply.Causes, err = client.Causes(ctx, s.Name)
		}
		return err
	})
	for i, cause := range reply.Causes {
		reply.Causes[i].Reason = vars.hide(cause.Reason)
	}
	return reply, err
}

type replayReply struct {
	Events int64 `json:"events"`
	// Until ends the selection, so that no more is replayed than was counted.
	Until   time.Time `json:"until"`
	Stopped bool      `json:"stopped"`
}

func (c *Console) replay(ctx context.Context, s store.Selection) (reply replayReply, err error) {
	if now := time.Now(); s.Until.IsZero() || s.Until.After(now) {
		s.Until = now
	}
	reply.Until = s.Until
	err = c.withJournals(ctx, func(client *admin.Client) (err error) {
		reply.Stopped = client.Offline()
		reply.Events, err = client.Replay(ctx, s, nil)
		return err
	})
	return reply, err
}

// A tapLine is one line of the answer to a tap. The last has Error set.
type tapLine struct {
	Events []string `json:"events,omitempty"`
	// Gap says that events went by unseen.
	Gap   bool   `json:"gap,omitempty"`
	Error string `json:"error,omitempty"`
	Retry bool   `json:"retry,omitempty"`
}

var errEnough = errors.New("enough for this second")

// tap streams a sample of live events. Past the rate it lets go of the node for
// the rest of the second, which then copies nothing for it.
func (c *Console) tap(w http.ResponseWriter, r *http.Request) {
	var s store.Selection
	if err := readRequest(w, r, &s); err != nil {
		respond(w, nil, err)
		return
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	send := func(line tapLine) error {
		return errors.Join(json.NewEncoder(w).Encode(line), http.NewResponseController(w).Flush())
	}
	client, _, err := c.running(r.Context())
	if err == nil {
		err = send(tapLine{})
	}
	var secondEnds time.Time
	var left int
	for err == nil {
		err = client.Tap(r.Context(), s, func(b *event.Batch, missed int64) error {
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
	_ = send(tapLine{Error: c.variables().hideIn(err).Error(), Retry: !errors.Is(err, admin.ErrBadRequest)})
}
