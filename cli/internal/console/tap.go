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
