package demo

import (
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

// A store stands in for the indexers' destination. It keeps nothing, so the demo can run for days.
type store struct {
	server *http.Server
	url    string
	// refused has the names of the indexers whose events it does not take.
	refused sync.Map
}

func startStore() (*store, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &store{url: "http://" + l.Addr().String()}
	s.server = &http.Server{Handler: s, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = s.server.Serve(l) }() // it fails only by being closed
	return s, nil
}

// ServeHTTP knows an indexer by the path that it posts to.
func (s *store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // an indexer that has gone sends it again
	if _, refused := s.refused.Load(strings.TrimPrefix(r.URL.Path, "/")); refused {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

// toggle starts or stops refusing an indexer's events, and reports whether they are now refused.
func (s *store) toggle(indexer string) bool {
	_, wasRefused := s.refused.LoadAndDelete(indexer)
	if !wasRefused {
		s.refused.Store(indexer, true)
	}
	return !wasRefused
}
