package splunk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/async"
)

const (
	// Polls are shortestPause apart while they bring news, since send_buffer limits
	// what may be unanswered. Otherwise they slow down to longestPause.
	shortestPause = 100 * time.Millisecond
	longestPause  = 2 * time.Second
	// mostPolled keeps a poll's answer within the client's MaxReply.
	mostPolled = 2000
)

// An unindexed delivery has been received, and waits for these acknowledgements.
type unindexed struct {
	component.Delivery
	ids   []uint64
	since time.Time
}

func (c *conn) keepPolling(ctx context.Context) {
	for c.sent.Wait(ctx) {
		pollUntilIndexed(ctx, func(ctx context.Context) (news, more bool) {
			c.mu.Lock()
			defer c.mu.Unlock()
			return c.poll(ctx)
		})
	}
}

func pollUntilIndexed(ctx context.Context, poll func(context.Context) (news, more bool)) {
	for pause := shortestPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		news, more := poll(ctx)
		if !more {
			return
		}
		if news {
			pause = shortestPause
		}
		async.Sleep(ctx, pause)
	}
}

// poll ends the deliveries that are indexed. It reports whether there were any, and
// whether any are left. The lock is held.
func (c *conn) poll(ctx context.Context) (news, more bool) {
	before := len(c.pending)
	if before == 0 {
		return false, false
	}
	a, err := c.askForAcks(ctx)
	if err == nil {
		c.heard = time.Now()
		c.settle(a.Acks)
	}
	switch {
	case ctx.Err() != nil || len(c.pending) == 0:
	case err != nil && (a.Code == codeAcksOff || a.Code == codeBadChannel || time.Since(c.heard) > c.requestTimeout):
		c.giveUp(fmt.Errorf("cannot get acknowledgements: %w", err))
	case time.Since(c.pending[0].since) > c.IndexingTimeout:
		c.giveUp(errors.New("events were not acknowledged within indexing_timeout; check the indexers, and that a load balancer uses sticky cookies"))
	}
	return len(c.pending) < before, len(c.pending) > 0
}

func (c *conn) askForAcks(ctx context.Context) (answer, error) {
	body, count := []byte(`{"acks":[`), 0
	for _, u := range c.pending {
		for _, id := range u.ids[:min(len(u.ids), mostPolled-count)] {
			body, count = append(strconv.AppendUint(body, id, 10), ','), count+1
		}
	}
	compresses := c.client.Gzip
	c.client.Gzip = false // only the endpoint for events is known to take gzip
	defer func() { c.client.Gzip = compresses }()
	a, err := c.post(ctx, c.acksPath, append(event.CloseJSON(body, ']'), '}'))
	if err == nil && a.Acks == nil {
		err = cmp.Or(a.err(), errNotHEC)
	}
	return a, err
}

// settle forgets each id that is true, since Splunk says so only once.
func (c *conn) settle(acks map[uint64]bool) {
	c.pending = slices.DeleteFunc(c.pending, func(u *unindexed) bool {
		u.ids = slices.DeleteFunc(u.ids, func(id uint64) bool { return acks[id] })
		if len(u.ids) == 0 {
			u.Done(nil)
		}
		return len(u.ids) == 0
	})
}

// giveUp has the node send what is pending again, on a new channel.
func (c *conn) giveUp(cause error) {
	c.broken = component.Failure{Err: cause, Kind: component.Unavailable}
	for _, u := range c.pending {
		u.Done(c.broken)
	}
	c.pending = nil
}
