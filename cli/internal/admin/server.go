package admin

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/store"
)

// A request is what a call is about.
type request struct {
	store.Selection
	// Record is the encoded events to restore.
	Record []byte `json:"record,omitempty"`
}

// A reply is one of the stream of values that answers a call. The last has End set.
type reply struct {
	Status *nodes.Status
	Causes []store.Cause
	Found  *store.Origin
	Record []byte
	Count  int64

	End, BadRequest, Stopped, NoRoom bool
	Error                            string
}

// journals is a *nodes.Node or a *nodes.Offline. Only the first is tapped or reloaded.
type journals interface {
	Status() nodes.Status
	Causes(ctx context.Context, name string) ([]store.Cause, error)
	Search(context.Context, store.Selection, func(*store.Found) error) error
	Replay(ctx context.Context, s store.Selection, progress func(int64)) (int64, error)
	Purge(ctx context.Context, s store.Selection, progress func(int64)) (int64, error)
	Restore(ctx context.Context, output string, record []byte) error
}

// A call answers one kind of request, sending any number of replies.
type call func(ctx context.Context, node journals, s request, send func(reply) error) error

var calls = map[string]call{
	"status": func(_ context.Context, node journals, _ request, send func(reply) error) error {
		status := node.Status()
		return send(reply{Status: &status})
	},
	"causes": func(ctx context.Context, node journals, s request, send func(reply) error) error {
		causes, err := node.Causes(ctx, s.Name)
		return errors.Join(err, send(reply{Causes: causes}))
	},
	"search": func(ctx context.Context, node journals, s request, send func(reply) error) error {
		return node.Search(ctx, s.Selection, func(f *store.Found) error { return send(reply{Found: &f.Origin, Record: f.Record()}) })
	},
	"restore": func(ctx context.Context, node journals, s request, _ func(reply) error) error {
		return node.Restore(ctx, s.Name, s.Record)
	},
	"reload": reload,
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
	mux, answering := http.NewServeMux(), semaphore.NewWeighted(math.MaxInt64)
	for verb, answer := range calls {
		mux.HandleFunc("POST /"+verb, func(w http.ResponseWriter, r *http.Request) {
			if verb != "tap" && answering.TryAcquire(1) { // a tap has no end to wait for
				defer answering.Release(1)
			}
			out := gob.NewEncoder(w)
			send := func(value reply) error { return errors.Join(out.Encode(value), http.NewResponseController(w).Flush()) }
			var s request
			body, err := io.ReadAll(r.Body) // to its end, or a client's going is not noticed
			if err == nil {
				err = json.Unmarshal(body, &s)
			}
			if err == nil {
				err = answer(r.Context(), node, s, send)
			}
			_ = send(ending(err))
		})
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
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

func ending(err error) reply {
	last := reply{End: true}
	if err != nil {
		_, last.BadRequest = errors.AsType[store.SelectionError](err)
		last.Stopped, last.NoRoom = errors.Is(err, store.ErrStopped), errors.Is(err, store.ErrNoRoom)
		last.Error = err.Error()
	}
	return last
}
