package web

import (
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/skidway/skidway/component"
)

const (
	drainTimeout = 5 * time.Second
	drainSize    = 512 << 20
)

// A Failure is a request's answer when none of it was taken. Its text is sent
// and logged, so it quotes nothing of the request.
type Failure struct {
	Status int
	Text   string
}

func (f *Failure) Error() string { return f.Text }

var (
	errBusy     = &Failure{http.StatusServiceUnavailable, "there is no room for this request now; send it again"}
	errStopping = &Failure{http.StatusServiceUnavailable, "the node is stopping; send the request again"}
	errBroken   = &Failure{http.StatusBadRequest, "the body broke off"}
	// Not a 408, after which an OTLP client must discard its records.
	errSlow = &Failure{http.StatusServiceUnavailable, "the body did not arrive within read_timeout; send it again, or in smaller parts"}
)

// An Exchange is one request and its reply.
type Exchange struct {
	Request *http.Request
	Writer  http.ResponseWriter
	// Addressed says that the input's address has a path, and this is it.
	Addressed bool

	server  *Server
	control *http.ResponseController
	client  *client
}

// MediaType returns the request's Content-Type, without parameters.
func (x *Exchange) MediaType() string {
	name, _, _ := mime.ParseMediaType(x.Request.Header.Get("Content-Type"))
	return name
}

// Reply sends a whole reply.
func (x *Exchange) Reply(status int, contentType string, body []byte) {
	x.Writer.Header().Set("Content-Type", contentType)
	x.Writer.Header().Set("Content-Length", strconv.Itoa(len(body)))
	x.Writer.WriteHeader(status)
	_ = x.Send(body) // a client that has gone sends its request again
}

// Send sends part of a reply at once.
func (x *Exchange) Send(data []byte) error {
	_ = x.control.SetWriteDeadline(time.Now().Add(replyTimeout))
	_, err := x.Writer.Write(data)
	return errors.Join(err, x.control.Flush(), x.control.SetWriteDeadline(time.Time{}))
}

func (x *Exchange) fail(err error) {
	failure, ok := errors.AsType[*Failure](err)
	if !ok {
		failure = &Failure{http.StatusBadRequest, err.Error()}
	}
	report := x.server.env.Report
	if failure.Status == http.StatusServiceUnavailable {
		x.Writer.Header().Set("Retry-After", "1")
		report.Counter("requests_deferred").Add(1)
		if failure == errSlow { // sending again may not be enough
			report.Warn("a request was too slow", "peer", x.Request.RemoteAddr, "cause", failure.Text)
		}
	} else {
		report.CountAndWarn("requests_refused", "refused a request", "peer", x.Request.RemoteAddr, "cause", failure.Text)
	}
	if x.Request.ProtoMajor == 1 {
		x.Writer.Header().Set("Connection", "close") // or net/http would first wait for the body
		defer x.drain()
	}
	if fail := x.server.service.Fail; fail != nil {
		fail(x, failure)
	} else {
		x.Reply(failure.Status, "text/plain; charset=utf-8", []byte(failure.Text+"\n"))
	}
}

// drain throws away the rest of a refused body. Many clients read the reply only
// when they have sent it all, and would see a broken connection instead.
func (x *Exchange) drain() {
	_ = x.control.SetReadDeadline(time.Now().Add(drainTimeout))
	_, _ = io.CopyN(io.Discard, x.Request.Body, drainSize)
}

// holdOpen keeps the connection from being closed until release is called.
func (x *Exchange) holdOpen() (release func()) {
	x.server.clients.serve(x.client, 1)
	return func() { x.server.clients.serve(x.client, -1) }
}

// receive reads up to limit bytes of the body, of which some were announced. The
// caller releases the body, whatever the error. It waits for memory for at most
// allowance.
func (x *Exchange) receive(ctx context.Context, announced, limit int, allowance time.Duration) (*body, error) {
	s := x.server
	b := s.classOf(announced).newBody(allowance, func() { _ = x.control.SetReadDeadline(time.Unix(1, 0)) })
	b.windowed = x.Request.ProtoMajor == 2
	allow := func() { _ = x.control.SetReadDeadline(time.Now().Add(s.options.ReadTimeout - b.waited)) }
	allow()
	// A body of unknown length starts in the small class, and leaves if it outgrows it.
	err := b.fill(ctx, x.Request.Body, min(limit-1, b.class.longest)+1, allow)
	if err == nil && b.size > b.class.longest {
		err = errBusy // waiting would keep small bodies waiting too
		if b.moveTo(s.large) {
			err = b.fill(ctx, x.Request.Body, limit, allow)
		}
	}
	if err != nil {
		return b, readFailure(err)
	}
	_ = x.control.SetReadDeadline(time.Time{})
	return b, nil
}

func readFailure(err error) error {
	switch {
	case errors.Is(err, errBusy):
		return err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errSlow
	}
	return errBroken
}

// A backlog notices when the journals have stopped taking what was submitted.
type backlog struct {
	mu       sync.Mutex
	waiting  int
	progress time.Time
}

func (b *backlog) stalled(timeout time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.waiting > 0 && time.Since(b.progress) > timeout
}

// submit runs a submission, and returns where its receipt will arrive.
func (b *backlog) submit(submit func(component.Receipt) error) (<-chan error, error) {
	b.mu.Lock()
	b.waiting++
	if b.waiting == 1 {
		b.progress = time.Now()
	}
	b.mu.Unlock()
	settled := make(chan error, 1)
	err := submit(func(err error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.waiting, b.progress = b.waiting-1, time.Now()
		settled <- err
	})
	if err != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.waiting--
	}
	return settled, err
}
