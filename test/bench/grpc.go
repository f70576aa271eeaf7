package main

import (
	"bytes"
	"context"
	"io"
	"net/http"
)

// grpcSink counts a mark in each call, and answers with an empty message.
func grpcSink(mark string) sink {
	return func(ctx context.Context, p *post) error {
		return p.serveHTTP(ctx, func(w http.ResponseWriter, r *http.Request) {
			call, _ := io.ReadAll(r.Body) // what is cut short shows in the count
			p.events.Add(int64(bytes.Count(call, []byte(mark))))
			w.Header().Set("Content-Type", "application/grpc")
			w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
			_, _ = w.Write(make([]byte, 5)) // the sender tries again
		})
	}
}
