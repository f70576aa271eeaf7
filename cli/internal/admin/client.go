package admin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/store"
)

// ErrBadRequest is in the error for a name or query that the node does not know.
var ErrBadRequest = errors.New("bad request")

// ErrGone is in the error of a call that failed because the node stopped, or because
// it started while its journals were open here.
var ErrGone = errors.New("the node has gone")

// marked is an error that also counts as mark, whose text it leaves out.
type marked struct {
	error
	mark error
}

func (m marked) Is(target error) bool { return target == m.mark }
func (m marked) Unwrap() error        { return m.error }

// A Client calls one node. It is safe for concurrent use.
type Client struct {
	http *http.Client
	// direct is set in its place if the node's journals are open in this process.
	direct journals
	close  func() error
}

// Offline reports whether the node is stopped.
func (c *Client) Offline() bool { return c.direct != nil }

// Close lets go of the node.
func (c *Client) Close() error {
	if c.direct != nil {
		return c.close()
	}
	c.http.CloseIdleConnections()
	return nil
}

func (c *Client) call(ctx context.Context, verb string, s request, each func(reply) error) error {
	if c.direct != nil {
		return ending(calls[verb](ctx, c.direct, s, each)).err()
	}
	body, err := json.Marshal(s)
	if err != nil {
		return err
	}
	var content io.Reader = bytes.NewReader(body)
	if verb == verbMove {
		later, confirmations := io.Pipe()
		defer confirmations.Close()
		content, each = io.MultiReader(content, later), confirming(each, json.NewEncoder(confirmations))
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://node/"+verb, content)
	if err != nil {
		return err
	}
	response, err := c.http.Do(post)
	if err != nil {
		return marked{fmt.Errorf("cannot reach the node: %w", errors.Unwrap(err)), ErrGone}
	}
	defer response.Body.Close()
	for in := gob.NewDecoder(response.Body); ; {
		var r reply
		if err := in.Decode(&r); err != nil {
			return marked{fmt.Errorf("the node stopped answering: %w", err), ErrGone}
		}
		if r.End {
			return r.err()
		}
		if err := each(r); err != nil {
			return err
		}
	}
}

// confirming tells the node how each reply was taken.
func confirming(each func(reply) error, out *json.Encoder) func(reply) error {
	return func(r reply) error {
		err := each(r)
		skip, skipped := errors.AsType[store.SkipError](err)
		if err != nil && !skipped {
			return err
		}
		return out.Encode(confirmation{string(skip)})
	}
}

func (r reply) err() error {
	switch {
	case r.BadRequest:
		return marked{errors.New(r.Error), ErrBadRequest}
	case r.Stopped:
		return marked{errors.New(r.Error), ErrGone}
	case r.NoRoom:
		return store.ErrNoRoom
	case r.Error != "":
		return errors.New(r.Error)
	}
	return nil
}

// ask makes a call that has one reply at most.
func (c *Client) ask(ctx context.Context, verb string, s request) (answer reply, err error) {
	err = c.call(ctx, verb, s, func(r reply) error {
		answer = r
		return nil
	})
	return answer, err
}

// Status is nodes.Node.Status.
func (c *Client) Status(ctx context.Context) (nodes.Status, error) {
	r, err := c.ask(ctx, "status", request{})
	return *cmp.Or(r.Status, new(nodes.Status)), err
}

// Causes is nodes.Node.Causes.
func (c *Client) Causes(ctx context.Context, name string) ([]store.Cause, error) {
	r, err := c.ask(ctx, "causes", request{Selection: store.Selection{Name: name}})
	return r.Causes, err
}

// Search is nodes.Node.Search.
func (c *Client) Search(ctx context.Context, s store.Selection, visit func(*store.Found) error) error {
	if c.direct != nil { // what is found need not be encoded
		return ending(c.direct.Search(ctx, s, visit)).err()
	}
	return c.call(ctx, "search", request{Selection: s}, withEvents(func(r reply, b *event.Batch) error { return visit(&store.Found{Origin: *r.Found, Events: b}) }))
}

// Tap is nodes.Node.Tap.
func (c *Client) Tap(ctx context.Context, s store.Selection, show func(b *event.Batch, missed int64) error) error {
	return c.call(ctx, "tap", request{Selection: s}, withEvents(func(r reply, b *event.Batch) error { return show(b, r.Count) }))
}

func withEvents(each func(reply, *event.Batch) error) func(reply) error {
	return func(r reply) error {
		b, err := event.Decode(r.Record)
		if err != nil {
			return err
		}
		defer b.Release()
		return each(r, b)
	}
}

// Restore is nodes.Node.Restore.
func (c *Client) Restore(ctx context.Context, output string, record []byte) error {
	return c.call(ctx, "restore", request{Selection: store.Selection{Name: output}, Record: record}, ignoreReply)
}

// An Edit is a call that changes stored events, and counts them.
type Edit string

// The edits, which are nodes.Node.Replay and nodes.Node.Purge.
const Replay, Purge Edit = "replay", "purge"

// Edit tells progress the count so far, unless that is nil.
func (c *Client) Edit(ctx context.Context, edit Edit, s store.Selection, progress func(int64)) (count int64, err error) {
	err = c.call(ctx, string(edit), request{Selection: s}, func(r reply) error {
		count = r.Count
		if progress != nil {
			progress(count)
		}
		return nil
	})
	return count, err
}

// AppendFound appends one found event as a JSON object, with where it was.
func AppendFound(dst []byte, f *store.Found, e event.Event) []byte {
	dst = append(dst, '{')
	if f.Node != "" {
		dst = append(event.AppendQuoted(append(dst, `"node":`...), []byte(f.Node)), ',')
	}
	dst = event.AppendQuoted(append(dst, `"name":`...), []byte(f.Name))
	dst = event.AppendQuoted(append(dst, `,"state":`...), []byte(f.State))
	if f.Reason != "" {
		dst = event.AppendQuoted(append(dst, `,"reason":`...), []byte(f.Reason))
	}
	dst = f.Stored.UTC().AppendFormat(append(dst, `,"stored":"`...), time.RFC3339Nano)
	dst = e.ID().Append(append(dst, `","id":"`...))
	return append(e.AppendJSON(append(dst, `","event":`...)), '}')
}

// A Rejection is a node's reason for running on as it was.
type Rejection string

func (r Rejection) Error() string { return string(r) }

// Reload is nodes.Node.Reload. The node's own error comes as a Rejection.
func (c *Client) Reload(ctx context.Context) error {
	return c.call(ctx, "reload", request{}, func(r reply) error { return Rejection(r.Error) })
}

// Drain is nodes.Node.Drain.
func (c *Client) Drain(ctx context.Context, on bool) error {
	return c.call(ctx, "drain", request{Cancel: !on}, ignoreReply)
}

// Remaining is nodes.Node.Remaining.
func (c *Client) Remaining(ctx context.Context) ([]nodes.Remainder, error) {
	r, err := c.ask(ctx, "remaining", request{})
	return r.Remaining, err
}

// Move is nodes.Node.Move.
func (c *Client) Move(ctx context.Context, put func(*store.Chunk) error) error {
	var putting sync.Mutex // a node in this process does not wait for put once ctx ends
	defer putting.Lock()
	return c.call(ctx, verbMove, request{}, func(r reply) error {
		if !putting.TryLock() {
			return context.Canceled
		}
		defer putting.Unlock()
		return put(r.Parcel)
	})
}

// Put is nodes.Node.Put.
func (c *Client) Put(ctx context.Context, chunk *store.Chunk) error {
	return c.call(ctx, "put", request{Chunk: chunk}, ignoreReply)
}

// Audit has the node read all its journals, and returns its report.
func (c *Client) Audit(ctx context.Context) (fleet.Report, error) {
	r, err := c.ask(ctx, "audit", request{})
	return *cmp.Or(r.Report, new(fleet.Report)), err
}

func ignoreReply(reply) error { return nil }
