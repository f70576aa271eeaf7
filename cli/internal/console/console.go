// Package console serves the page on which an operator watches a node and
// edits its rules. It is a client of the node, in a process of its own.
package console

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/nodes"
)

//go:embed page
var embedded embed.FS

const (
	maxRequestSize = 4 << 20
	policy         = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)

// A Console is the web console of one node.
type Console struct {
	config   nodes.Config
	token    string
	listener net.Listener

	saving sync.Mutex
	// opening is held while a stopped node's journals are, since only one may.
	opening sync.Mutex

	// These bound the waits for a node that hangs.
	statusTimeout, reloadTimeout time.Duration

	mu     sync.Mutex
	client *admin.Client // of the node last seen running
	// node names the node that was found first, which the console then stays with.
	node *string
}

// Listen binds a loopback port, or with 0 a free one, for the node that c describes.
func Listen(c nodes.Config, port int) (*Console, error) {
	l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, err
	}
	console := &Console{config: c, token: rand.Text(), listener: l, statusTimeout: 5 * time.Second, reloadTimeout: 20 * time.Second}
	_, _, _ = console.running(context.Background()) // the node that runs now is the one meant; a stopped one is waited for
	return console, nil
}

// URL is the address to open. The token is in the part that browsers do not send.
func (c *Console) URL() string { return fmt.Sprintf("http://%s/#token=%s", c.listener.Addr(), c.token) }

// Serve answers requests until ctx ends, and then lets those under way finish.
func (c *Console) Serve(ctx context.Context) error {
	page, err := fs.Sub(embedded, "page")
	if err != nil {
		return err
	}
	api := http.NewServeMux()
	api.HandleFunc("POST /api/status", answer(c.status))
	api.HandleFunc("POST /api/search", answer(c.search))
	api.HandleFunc("POST /api/event", answer(c.wholeEvent))
	api.HandleFunc("POST /api/replay", answer(c.replay))
	api.HandleFunc("POST /api/tap", c.tap)
	api.HandleFunc("POST /api/pipelines", answer(c.pipelines))
	api.HandleFunc("POST /api/preview", answer(c.preview))
	api.HandleFunc("POST /api/save", answer(c.save))
	mux := http.NewServeMux()
	mux.Handle("POST /api/", c.withToken(api))
	mux.Handle("GET /", http.FileServerFS(page))

	server := &http.Server{Handler: localOnly(mux), ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return ctx }}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(c.listener) }()
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	server.Close()
	c.saving.Lock()
	defer c.saving.Unlock()
	c.opening.Lock()
	defer c.opening.Unlock()
	return err
}

// localOnly refuses what another site's page could make a browser send. Any
// port will do, so that a tunnel can lead here.
func localOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		switch origin := r.Header.Get("Origin"); {
		case !slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, (&url.URL{Host: r.Host}).Hostname()):
			respond(w, nil, refusal{http.StatusForbidden, "the console answers only at 127.0.0.1 or localhost"})
		case origin != "" && origin != "http://"+r.Host:
			respond(w, nil, refusal{http.StatusForbidden, "the console answers only its own page"})
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (c *Console) withToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+c.token)) != 1 {
			respond(w, nil, refusal{http.StatusUnauthorized, "open the address that `skidway console` printed, with its token"})
			return
		}
		next.ServeHTTP(w, r)
	})
}

// A refusal is an error with an HTTP status.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

// answer makes a handler of a function from one JSON value to another.
func answer[In, Out any](f func(context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out Out
		err := readRequest(w, r, &in)
		if err == nil {
			out, err = f(r.Context(), in)
		}
		respond(w, out, err)
	}
}

func readRequest(w http.ResponseWriter, r *http.Request, into any) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestSize))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refusal{http.StatusRequestEntityTooLarge, "rules and samples together may take 4 MiB at most"}
	} else if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		return refusal{http.StatusBadRequest, "cannot read the request: " + err.Error()}
	}
	return nil
}

func respond(w http.ResponseWriter, value any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		status := http.StatusInternalServerError
		if r, ok := errors.AsType[refusal](err); ok {
			status = r.status
		} else if errors.Is(err, admin.ErrBadRequest) {
			status = http.StatusBadRequest
		}
		w.WriteHeader(status)
		value = map[string]string{"error": err.Error()}
	}
	_ = json.NewEncoder(w).Encode(value) // the browser may have gone
}
