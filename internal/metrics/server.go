// Package metrics serves /metrics, /healthz and /readyz. It knows nothing of
// journals, so that the broker program can use it.
package metrics

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"github.com/skidway/skidway/internal/version"
)

// These keep scrapers from taking the process's memory or descriptors.
const (
	maxConnections = 256
	maxScrapes     = 8
	requestTimeout = 10 * time.Second
)

// A Server listens on one address, or none. It is for one goroutine.
type Server struct {
	handler  http.Handler
	listener net.Listener
	serving  *http.Server
}

// NewServer returns a server that is not listening yet. It calls collect for
// each scrape, and ready, which returns why not, for /readyz.
func NewServer(collect func(Scrape), ready func() error) *Server {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector(func(s Scrape) {
		s.With("version", version.Number()).Gauge("build_info", "Always 1; the label is the program's version.", 1)
		collect(s)
	}))
	mux := http.NewServeMux()
	// A compressor would hold a megabyte to save a few kilobytes.
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true, MaxRequestsInFlight: maxScrapes}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	return &Server{handler: mux}
}

// Serve moves the server to l, which it takes over; nil is nowhere.
func (s *Server) Serve(l net.Listener) {
	s.Close()
	if l == nil {
		return
	}
	server := &http.Server{
		Handler: s.handler, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, MaxHeaderBytes: 16 << 10,
	}
	go func() { _ = server.Serve(netutil.LimitListener(l, maxConnections)) }() // it fails only by being closed
	s.listener, s.serving = l, server
}

// Close stops listening.
func (s *Server) Close() {
	if s.serving != nil {
		s.serving.Close()
		s.listener.Close() // in case Serve has not begun
		s.serving = nil
	}
}
