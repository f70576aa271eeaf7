package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"

	"github.com/klauspost/compress/gzip"
)

// ErrNotGRPC is in the error of a call whose peer may not speak gRPC at all.
var ErrNotGRPC = errors.New("no gRPC reply")

// UseGRPC readies a new client for CallGRPC. It sends no pings, because gRPC
// servers disconnect a client that pings more than once in five minutes.
func (c *Client) UseGRPC() {
	c.Transport.Protocols = new(http.Protocols)
	c.Transport.Protocols.SetHTTP2(true)
	c.Transport.Protocols.SetUnencryptedHTTP2(true)
	c.Header.Set("Content-Type", GRPCType)
	c.Header.Set("Te", "trailers")
	c.Header.Set("Grpc-Accept-Encoding", "gzip")
	if c.Gzip {
		c.Header.Set("Grpc-Encoding", "gzip")
	}
}

// CallGRPC sends one message to a method, and returns the reply's message and
// status. The error is for a call that got no status. The message that it is
// given is free for reuse once it returns.
func (c *Client) CallGRPC(ctx context.Context, method string, message []byte) ([]byte, GRPCStatus, error) {
	size := len(message)
	if c.Gzip {
		message = c.compress(message)
	}
	var bodies []*revocableBody
	defer func() {
		for _, b := range bodies {
			b.Close()
		}
	}()
	newBody := func() io.ReadCloser {
		b := &revocableBody{rest: message}
		bodies = append(bodies, b)
		return io.NopCloser(io.MultiReader(bytes.NewReader(appendGRPCPrefix(nil, c.Gzip, len(message))), b))
	}
	var used net.Conn
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { used = got.Conn }})
	request, err := c.NewRequest(traced, http.MethodPost, method, newBody())
	if err != nil {
		return nil, GRPCStatus{}, err
	}
	// Servers retire connections by age. With this, net/http repeats a call that one turned away unread.
	request.GetBody = func() (io.ReadCloser, error) { return newBody(), nil }
	response, err := c.Transport.RoundTrip(request)
	if err != nil {
		if used != nil { // it may not count as idle yet, and Close would leave it open
			used.Close()
		}
		if _, broke := errors.AsType[net.Error](err); broke || ctx.Err() != nil {
			return nil, GRPCStatus{}, fmt.Errorf("no reply: %w", err)
		}
		return nil, GRPCStatus{}, fmt.Errorf("%w: %w", ErrNotGRPC, err)
	}
	defer response.Body.Close()
	return readGRPCReply(response, size, c.MaxReply)
}

// readGRPCReply reads the answer to a message of the size sent.
func readGRPCReply(response *http.Response, sent, limit int) ([]byte, GRPCStatus, error) {
	reply := ReadReply(response, limit)
	reply.sent = sent
	status, found := readGRPCStatus(response.Trailer)
	if !found { // a reply without a message has its status among the headers
		status, found = readGRPCStatus(response.Header)
	}
	switch {
	case found && status.Code != GRPCOK:
		return nil, status, nil
	case reply.Err() != nil: // a proxy's own answer
		return nil, status, reply.Err()
	case reply.Cut:
		return nil, status, errors.New("the reply broke off, or is too long")
	case !found:
		return nil, status, fmt.Errorf("%w: the answer has no grpc-status", ErrNotGRPC)
	case len(reply.Body) == 0:
		return nil, status, nil
	}
	message, ok := unframeGRPC(reply.Body, limit)
	if !ok {
		return nil, status, fmt.Errorf("%w: the answer's message cannot be read", ErrNotGRPC)
	}
	return message, status, nil
}

// unframeGRPC returns the one message that body must hold.
func unframeGRPC(body []byte, limit int) ([]byte, bool) {
	packed, size, ok := parseGRPCPrefix(body)
	if !ok || size != int64(len(body)-grpcPrefixSize) {
		return nil, false
	}
	message := body[grpcPrefixSize:]
	if !packed || size == 0 {
		return message, true
	}
	inflater, err := gzip.NewReader(bytes.NewReader(message))
	if err != nil {
		return nil, false
	}
	message, err = io.ReadAll(io.LimitReader(inflater, int64(limit)+1))
	return message, err == nil && len(message) <= limit
}
