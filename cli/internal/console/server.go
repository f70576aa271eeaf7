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
	"time"

	"github.com/skidway/skidway/cli/internal/admin"
)

//go:embed page
var embedded embed.FS

const (
	maxRequestSize = 4 << 20
	policy         = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)

// A server gives out the pages, and lets only them make calls.
type server struct {
	token    string
	listener net.Listener
}

func listen(port int) (server, error) {
	l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	return server{rand.Text(), l}, err
}

// URL is the address to open. The token is in the part that browsers do not send.
func (s server) URL() string { return fmt.Sprintf("http://%s/#token=%s", s.listener.Addr(), s.token) }

// serve answers until ctx ends. Home is the page at the root.
func (s server) serve(ctx context.Context, home string, api http.Handler) error {
	page, _ := fs.Sub(embedded, "page") // the name is valid
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/", func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.token)) != 1 {
			respond(w, nil, refusal{http.StatusUnauthorized, "open the address that `skidway console` printed, with its token"})
			return
		}
		api.ServeHTTP(w, r)
	})
	mux.Handle("GET /", http.FileServerFS(page))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, page, home) })

	web := &http.Server{Handler: localOnly(mux), ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return ctx }}
	defer web.Close()
	defer context.AfterFunc(ctx, func() { web.Close() })()
	if err := web.Serve(s.listener); ctx.Err() == nil {
		return err
	}
	return nil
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
