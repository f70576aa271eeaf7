//go:build linux

package main

import (
	"bytes"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/test/campaign/check"
	"github.com/skidway/skidway/test/campaign/must"
)

// A store is where the indexers deliver. It keeps nothing.
type store struct {
	http.Server
	ledger *check.Ledger
	// endpoints are by indexer.
	endpoints map[string]*endpoint
	down      atomic.Bool
}

// An endpoint is the part of the store that one indexer sends to.
type endpoint struct {
	// newest is the latest event that came through a broker.
	newest atomic.Int64
	// slowness is set while the endpoint is slow.
	slowness atomic.Pointer[slowness]
}

func startStore(address string, ledger *check.Ledger) *store {
	listener := must.Get(net.Listen("tcp4", address))
	routes := http.NewServeMux()
	s := &store{Server: http.Server{Handler: routes, ReadTimeout: time.Minute}, ledger: ledger, endpoints: map[string]*endpoint{}}
	for _, name := range indexers {
		e := new(endpoint)
		s.endpoints[name] = e
		routes.HandleFunc("POST /"+name, func(w http.ResponseWriter, r *http.Request) { s.serve(e, w, r) })
	}
	go func() { _ = s.Serve(listener) }() // until Close
	return s
}

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// serve takes all of a request's events, or none.
func (s *store) serve(e *endpoint, w http.ResponseWriter, r *http.Request) {
	body := bodies.Get().(*bytes.Buffer)
	defer bodies.Put(body)
	body.Reset()
	if _, err := body.ReadFrom(r.Body); err != nil || s.down.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	switch s.ledger.Symptom(body.Bytes()) {
	case check.Forbidden:
		w.WriteHeader(http.StatusForbidden)
		return
	case check.ServerError:
		w.WriteHeader(http.StatusInternalServerError)
		return
	case check.ClosedConnection:
		panic(http.ErrAbortHandler)
	}
	if slow := e.slowness.Load(); slow != nil && !slow.work(r.Context(), body.Bytes()) {
		panic(http.ErrAbortHandler)
	}
	e.newest.Store(max(e.newest.Load(), int64(s.ledger.Receive(body.Bytes()))))
}
