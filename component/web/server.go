package web

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"log"
	"math"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/async"
)

const (
	headerTimeout = 10 * time.Second
	// idleTimeout is longer than clients' own, so that they close first.
	idleTimeout  = 2 * time.Minute
	replyTimeout = 10 * time.Second
	maxHeader    = 16 << 10
	// patience is how long a client may keep us waiting before its memory or its
	// connection goes to another that needs it, or is taken by a stop.
	patience      = time.Second
	sweepInterval = 50 * time.Millisecond

	smallMemory, largeMemory = 16 << 20, 8 << 20
	mostTurns                = 4
)

// Listen is the options of every input that serves HTTP.
type Listen struct {
	Address        []transport.Address `key:"address" required:"true" help:"Where to listen, such as http://127.0.0.1:8080."`
	TLS            *transport.TLS      `key:"tls" help:"Certificates for an https:// address."`
	Token          *option.Secret      `key:"token" help:"If set, a request must have Authorization: Bearer TOKEN."`
	MaxConnections int                 `key:"max_connections" default:"1024" min:"1" help:"Most clients connected at once. The one idle or slow for longest makes way for a new one."`
	ReadTimeout    time.Duration       `key:"read_timeout" default:"60s" min:"1ms" help:"How long a client may take to send one body or batch."`
	BusyTimeout    time.Duration       `key:"busy_timeout" default:"3s" min:"1ms" help:"How long a request waits for room before it gets a 503."`
	transport.ProxyProtocol
}

// A Service is what a Server does with requests.
type Service struct {
	// Serve answers a POST that has the token, unless it returns an error.
	Serve func(*Exchange) error
	// Fail writes an error's reply. The default is a line of text.
	Fail func(*Exchange, *Failure)
	// HTTP2, if set, has that spoken as well as HTTP/1.
	HTTP2 *http.HTTP2Config
}

// A Server is an input that serves HTTP.
type Server struct {
	options Listen
	service Service
	env     component.InputEnv
	transport.Listeners

	running      context.Context
	intake       component.Intake
	clients      clients
	small, large *sizeClass
	backlog      backlog
}

// NewServer checks the options, and does no I/O.
func NewServer(o Listen, service Service, env component.InputEnv) (component.Input, error) {
	endpoints, err := o.ListenOn(o.Address, o.TLS, Schemes...)
	for _, e := range endpoints {
		if e.User != nil {
			err = errors.Join(err, option.At("address", errors.New("takes no user or password; set `token`")))
		}
	}
	if o.Token != nil && *o.Token == "" {
		err = errors.Join(err, option.At("token", errors.New("is empty; give one, or remove the key to let anyone send")))
	}
	return &Server{
		options: o, service: service, env: env, Listeners: transport.Listeners{Wanted: endpoints},
		clients: clients{limit: o.MaxConnections, report: env.Report, open: map[net.Conn]*client{}},
		small:   newSizeClass(smallBody, smallMemory, min(runtime.GOMAXPROCS(0), mostTurns), service.HTTP2),
		large:   newSizeClass(math.MaxInt, largeMemory, 1, service.HTTP2),
	}, err
}

// Run serves until ctx ends, and then answers the requests it has taken.
func (s *Server) Run(ctx context.Context, intake component.Intake) error {
	s.running, s.intake = ctx, intake
	var all sync.WaitGroup
	failures := make([]error, len(s.Bound))
	ctx, fail := context.WithCancel(ctx)
	defer fail()
	for i, l := range s.Bound {
		server, listener := s.newHTTPServer(l)
		all.Go(func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				failures[i] = err
				fail()
			}
		})
		all.Go(func() {
			<-ctx.Done()
			_ = server.Shutdown(context.Background()) // the sweep below bounds it
		})
	}
	<-ctx.Done()
	stopSweeping := async.Background(func(sweeping context.Context) {
		for wait := patience; async.Sleep(sweeping, wait); wait = sweepInterval {
			s.clients.closeUnserved()
		}
	})
	all.Wait()
	stopSweeping()
	return errors.Join(failures...)
}

func (s *Server) newHTTPServer(l *transport.Listener) (*http.Server, net.Listener) {
	server := &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.handle(l.Endpoint, w, r) }),
		ReadHeaderTimeout: min(headerTimeout, s.options.ReadTimeout), IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeader,
		ConnContext: s.clients.admit, ConnState: s.clients.follow,
		ErrorLog: log.New(serverLog{s}, "", 0), Protocols: new(http.Protocols), HTTP2: s.service.HTTP2,
	}
	server.Protocols.SetHTTP1(true)
	offered := []string{"http/1.1"}
	if s.service.HTTP2 != nil {
		server.Protocols.SetHTTP2(true)
		server.Protocols.SetUnencryptedHTTP2(true)
		offered = []string{"h2", "http/1.1"}
	}
	budgeted := transport.Budgeted(l, s.env.Report)
	if l.Endpoint.Secure() {
		return server, tls.NewListener(budgeted, l.Endpoint.ServerTLS(s.env.Report, offered...))
	}
	return server, budgeted
}

func (s *Server) handle(at *transport.Endpoint, w http.ResponseWriter, r *http.Request) {
	x := &Exchange{Request: r, Writer: w, server: s, control: http.NewResponseController(w), client: r.Context().Value(clientKey{}).(*client)}
	_ = x.control.SetReadDeadline(time.Now().Add(s.options.ReadTimeout)) // net/http itself drains a body left unread
	var err error
	path, _, _ := strings.Cut(at.Path, "?")
	x.Addressed = len(path) > 1
	switch {
	case !s.authorized(r):
		w.Header().Set("WWW-Authenticate", "Bearer")
		err = &Failure{http.StatusUnauthorized, "the token is missing or wrong"}
	case x.Addressed && r.URL.EscapedPath() != path:
		err = &Failure{http.StatusNotFound, "nothing is served at this path"}
	case r.Method != http.MethodPost && r.Method != http.MethodPut:
		w.Header().Set("Allow", "POST, PUT")
		err = &Failure{http.StatusMethodNotAllowed, "send events with POST"}
	case s.backlog.stalled(s.options.BusyTimeout):
		err = errBusy
	default:
		err = s.service.Serve(x)
	}
	if err != nil {
		x.fail(err)
	}
}

// authorized takes the token as a bearer's, or as the password of basic auth
// for senders that have only that.
func (s *Server) authorized(r *http.Request) bool {
	if s.options.Token == nil {
		return true
	}
	_, given, _ := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = strings.TrimSpace(token)
	}
	// Hashes have one length, so the time taken does not tell the token's.
	want, got := sha256.Sum256([]byte(*s.options.Token)), sha256.Sum256([]byte(given))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1
}

// serverLog takes net/http's complaints.
type serverLog struct{ *Server }

func (l serverLog) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	handshake, isHandshake := strings.CutPrefix(text, "http: TLS handshake error from ")
	switch {
	case strings.HasSuffix(text, "EOF"): // a port check
	case isHandshake:
		peer, cause, _ := strings.Cut(handshake, ": ")
		l.env.Report.Refused(peer, errors.New(cause))
	default:
		cause, _, _ := strings.Cut(text, `"`) // what follows came from the client
		l.env.Report.Warn("a connection failed", "cause", cause)
	}
	return len(line), nil
}

// Uses makes the options that embed l component.Networked.
func (l Listen) Uses() []transport.Use { return transport.Listening.Uses(l.Address...) }
