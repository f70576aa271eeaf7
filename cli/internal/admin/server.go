package admin

import (
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/store"
)

// A request is what a call is about. The other end may be of another release, so the
// names in its JSON must stay, and so must those of a reply's fields.
type request struct {
	store.Selection
	// Record is the encoded events to restore.
	Record []byte `json:"record,omitempty"`
	// Chunk is what a drain moves here, and Cancel ends a drain.
	Chunk  *store.Chunk `json:"parcel,omitempty"`
	Cancel bool         `json:"cancel,omitempty"`
}

// A confirmation follows each reply to a move, in the request's body. Only then does the
// node let go of the chunk.
type confirmation struct {
	// Skip, if not empty, is why the chunk's journal is to stay as it is.
	Skip string `json:"skip"`
}

// A reply is one of the stream of values that answers a call. The last has End set.
type reply struct {
	Status *nodes.Status
	Causes []store.Cause
	Found  *store.Origin
	Record []byte
	Count  int64

	Remaining []nodes.Remainder
	Parcel    *store.Chunk
	Report    *fleet.Report

	End, BadRequest, Stopped, NoRoom bool
	Error                            string
}

// journals is a *nodes.Node or a *nodes.Offline. Only the first is tapped, reloaded
// or emptied.
type journals interface {
	Status() nodes.Status
	Causes(ctx context.Context, name string) ([]store.Cause, error)
	Search(context.Context, store.Selection, func(*store.Found) error) error
	Replay(ctx context.Context, s store.Selection, progress func(int64)) (int64, error)
	Purge(ctx context.Context, s store.Selection, progress func(int64)) (int64, error)
	Restore(ctx context.Context, output string, record []byte) error
	ReadJournals(context.Context) error
	Report() fleet.Report
	Drain(on bool) error
}

const (
	verbMove      = "move"
	headerTimeout = 10 * time.Second
	// maxRequest allows for the largest record, in base64.
	maxRequest = 128 << 20
)

// A call answers one kind of request, sending any number of replies.
type call func(ctx context.Context, node journals, s request, send func(reply) error) error

var calls = map[string]call{
	"status": func(_ context.Context, node journals, _ request, send func(reply) error) error {
		return send(reply{Status: new(node.Status())})
	},
	"causes": func(ctx context.Context, node journals, s request, send func(reply) error) error {
		causes, err := node.Causes(ctx, s.Name)
		return errors.Join(err, send(reply{Causes: causes}))
	},
	"search": func(ctx context.Context, node journals, s request, send func(reply) error) error {
		return node.Search(ctx, s.Selection, func(f *store.Found) error {
			return send(reply{Found: &f.Origin, Record: f.Events.Portable(f.Record())})
		})
	},
	"restore": func(ctx context.Context, node journals, s request, _ func(reply) error) error {
		return node.Restore(ctx, s.Name, s.Record)
	},
	"audit": func(ctx context.Context, node journals, _ request, send func(reply) error) error {
		if err := node.ReadJournals(ctx); err != nil {
			return err
		}
		return send(reply{Report: new(node.Report())})
	},
	"drain": func(_ context.Context, node journals, s request, _ func(reply) error) error {
		return node.Drain(!s.Cancel)
	},
	"remaining": func(ctx context.Context, node journals, _ request, send func(reply) error) error {
		all, err := node.(*nodes.Node).Remaining(ctx)
		return errors.Join(err, send(reply{Remaining: all}))
	},
	verbMove: func(ctx context.Context, node journals, _ request, send func(reply) error) error {
		return node.(*nodes.Node).Move(ctx, func(chunk *store.Chunk) error { return send(reply{Parcel: chunk}) })
	},
	"put": func(ctx context.Context, node journals, s request, _ func(reply) error) error {
		return node.(*nodes.Node).Put(ctx, cmp.Or(s.Chunk, new(store.Chunk)))
	},
	"reload": func(_ context.Context, node journals, _ request, send func(reply) error) error {
		if err := node.(*nodes.Node).Reload(); err != nil {
			return send(reply{Error: err.Error()})
		}
		return nil
	},
	"replay": edit(journals.Replay),
	"purge":  edit(journals.Purge),
	"tap": func(ctx context.Context, node journals, s request, send func(reply) error) error {
		return node.(*nodes.Node).Tap(ctx, s.Selection, func(b *event.Batch, missed int64) error { return send(reply{Record: b.Encode(), Count: missed}) })
	},
}

func edit(run func(journals, context.Context, store.Selection, func(int64)) (int64, error)) call {
	return func(ctx context.Context, node journals, s request, send func(reply) error) error {
		var told time.Time
		count, err := run(node, ctx, s.Selection, func(count int64) {
			if time.Since(told) > 100*time.Millisecond {
				told = time.Now()
				_ = send(reply{Count: count}) // a client that has gone ends ctx
			}
		})
		return errors.Join(err, send(reply{Count: count}))
	}
}

// Serve answers calls to node, which has this name in its file, until stop.
func Serve(node *nodes.Node, name string) (stop func(), err error) {
	path := socketPath(string(node.Plan().DataDir), name)
	l, err := listen(path)
	if err != nil {
		return nil, err
	}
	answering := semaphore.NewWeighted(math.MaxInt64)
	permitAll := func(string, request) error { return nil }
	server := &http.Server{Handler: newHandler(node, permitAll, answering), ReadHeaderTimeout: headerTimeout}
	go func() { _ = server.Serve(l) }() // it fails only by being closed
	return func() {
		os.Remove(path)
		// A purge that let the node end has yet to say how it went.
		grace, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_ = answering.Acquire(grace, math.MaxInt64)
		server.Close()
	}, nil
}

// newHandler answers the calls that permit returns nil for. Each holds one of answering.
func newHandler(node *nodes.Node, permit func(verb string, r request) error, answering *semaphore.Weighted) http.Handler {
	mux := http.NewServeMux()
	for verb, answer := range calls {
		mux.HandleFunc("POST /"+verb, func(w http.ResponseWriter, r *http.Request) {
			if verb != "tap" && answering.TryAcquire(1) { // a tap has no end to wait for
				defer answering.Release(1)
			}
			control := http.NewResponseController(w)
			in, out := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest)), gob.NewEncoder(w)
			var sending sync.Mutex // a move that is cancelled may still be sending
			var ended bool
			send := func(value reply) error {
				sending.Lock()
				defer sending.Unlock()
				if ended {
					return net.ErrClosed
				}
				ended = value.End
				return errors.Join(out.Encode(value), control.Flush())
			}
			sendPart := send
			var s request
			err := in.Decode(&s)
			if verb == verbMove {
				_ = control.EnableFullDuplex() // HTTP/1.1 has it
				w.Header().Set("Connection", "close")
				defer func() { _ = control.SetReadDeadline(time.Now()) }() // which ends a wait for a confirmation
				sendPart = func(value reply) error { return awaitConfirmation(in, send(value)) }
			} else if err == nil {
				_, err = io.Copy(io.Discard, r.Body) // to its end, or a client's going is not noticed
			}
			if err == nil {
				err = permit(verb, s)
			}
			if err == nil {
				err = answer(r.Context(), node, s, sendPart)
			}
			_ = send(ending(err))
		})
	}
	return mux
}

func awaitConfirmation(in *json.Decoder, sendErr error) error {
	if sendErr != nil {
		return sendErr
	}
	var c confirmation
	if err := in.Decode(&c); err != nil || c.Skip == "" {
		return err
	}
	return store.SkipError(c.Skip)
}

func ending(err error) reply {
	last := reply{End: true}
	if err != nil {
		_, last.BadRequest = errors.AsType[store.SelectionError](err)
		last.Stopped, last.NoRoom = errors.Is(err, store.ErrStopped), errors.Is(err, store.ErrNoRoom)
		last.Error = err.Error()
	}
	return last
}
