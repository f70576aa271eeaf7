package splunk

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/web"
	"github.com/skidway/skidway/internal/async"
)

// A conn is one channel. Acknowledgement ids mean something only within it, so
// after any failure the node's new conn starts with a new one.
type conn struct {
	encoder
	eventsPath, acksPath string
	sent                 async.Signal
	stopPolling          func()

	// mu is held over each Send and each poll. They thus share a TCP connection,
	// and no poll can follow a repeated id before that has been noticed.
	mu      sync.Mutex
	client  *web.Client
	pending []*unindexed // oldest first
	lastID  uint64
	// heard is when a poll last worked, or there was none to make.
	heard time.Time
	// broken says why the channel's ids can no longer be trusted.
	broken error
}

func (s *sender) open(client *web.Client) component.Conn {
	client.Header.Set("Authorization", "Splunk "+string(s.Token))
	// A token without acknowledgement ignores the channel, so it is always sent.
	client.Header.Set("X-Splunk-Request-Channel", newChannel())
	c := &conn{encoder: encoder{sender: s}, client: client, sent: async.NewSignal()}
	c.eventsPath, c.acksPath = paths(client.Path("/"))
	c.stopPolling = async.Background(c.keepPolling)
	return c
}

func (c *conn) Close() error {
	c.stopPolling()
	return c.client.Close()
}

func (c *conn) Send(ctx context.Context, d component.Delivery) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.broken != nil {
		return c.broken
	}
	if len(c.pending) == 0 {
		c.heard = time.Now()
	}
	u := &unindexed{Delivery: d, since: time.Now()}
	err := c.send(ctx, u, span{0, d.Len()})
	switch {
	case err != nil:
		// The node is about to send again all that is unanswered. Waiting for the
		// earlier requests keeps a busy server from getting them twice.
		if _, answered := errors.AsType[component.Failure](err); answered {
			pollUntilIndexed(ctx, c.poll)
		}
	case len(u.ids) == 0:
		d.Done(nil)
	default:
		c.pending = append(c.pending, u)
		c.sent.Raise()
	}
	return err
}

// send posts some events, and makes dead letters of those that are invalid.
func (c *conn) send(ctx context.Context, u *unindexed, events span) error {
	a, err := c.post(ctx, c.eventsPath, c.encode(u, events))
	if err != nil {
		return err
	}
	if a.blamesEvent(c.indexVaries()) {
		if events.to-events.from == 1 {
			u.Refuse(events.from, a.reply.Rejection().Reason)
			return nil
		}
		for _, part := range events.around(a.Invalid) {
			if err := c.send(ctx, u, part); err != nil {
				return err
			}
		}
		return nil
	}
	if err := a.err(); err != nil {
		return err
	}
	if a.AckID == "" {
		u.Accept(events.from, events.to)
		return nil
	}
	id, err := strconv.ParseUint(a.AckID.String(), 10, 64)
	if err != nil {
		return errNotHEC
	}
	// With nothing pending, ids may start again: Splunk forgets an idle channel.
	if id <= c.lastID && len(c.pending)+len(u.ids) > 0 {
		c.giveUp(errors.New("an acknowledgement id came twice, so the collector has restarted, or a load balancer lacks sticky cookies"))
		return c.broken
	}
	c.lastID, u.ids = id, append(u.ids, id)
	return nil
}

func (c *conn) post(ctx context.Context, path string, body []byte) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, c.requestTimeout)
	defer cancel()
	reply, err := c.client.Post(ctx, path, body)
	if err != nil {
		return answer{}, err
	}
	keepCookies(c.client.Header, reply.Header)
	return readAnswer(reply), nil
}

// keepCookies has later requests carry a reply's cookies, by which a load
// balancer finds the server that knows the channel.
func keepCookies(request, reply http.Header) {
	const most = 16
	cookies := (&http.Response{Header: reply}).Cookies()
	if len(cookies) == 0 {
		return
	}
	var names, pairs []string
	for _, cookie := range append(cookies, (&http.Request{Header: request}).Cookies()...) {
		if len(names) < most && !slices.Contains(names, cookie.Name) {
			bare := http.Cookie{Name: cookie.Name, Value: cookie.Value, Quoted: cookie.Quoted}
			names, pairs = append(names, cookie.Name), append(pairs, bare.String())
		}
	}
	request.Set("Cookie", strings.Join(pairs, "; "))
}
