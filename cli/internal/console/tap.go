package console

import (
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
