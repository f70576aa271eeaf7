package web

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/skidway/skidway/nodes/component"
)

const (
	// MaxRetryAfter is the longest that a Retry-After header is obeyed.
	MaxRetryAfter = 5 * time.Minute
	reasonSize    = 1 << 10
	// A 413 for a body up to plausibleLimit is more likely a broken server.
	plausibleLimit = 1 << 10
)

// A Reply is a server's answer.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	// Cut says that Body is not whole: it was too long, or broke off.
	Cut bool

	sent int // the request's size before compression
}

// ReadReply reads up to limit bytes of a response, and does not close it.
func ReadReply(response *http.Response, limit int) *Reply {
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(limit)+1))
	return &Reply{Status: response.StatusCode, Header: response.Header, Body: body[:min(len(body), limit)], Cut: err != nil || len(body) > limit}
}

// A Rejection is a reply that blames what the request held.
type Rejection struct {
	Status int
	// Reason is for a dead letter. It may quote an event, so Error leaves it out.
	Reason string
	// Certain says that a lone event so rejected is at fault, with no need to see
	// the server accept others.
	Certain bool
}

func (r *Rejection) Error() string { return "the server answered " + statusText(r.Status) }

// Err returns nil for a 2xx, and a *Rejection for 400, 413 and 422. All else is
// an outage, and a component.RetryAfter if the server asked for a pause.
func (r *Reply) Err() error {
	switch r.Status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return r.Rejection()
	}
	if r.Status/100 == 2 {
		return nil
	}
	err := errors.New("the server answered " + statusText(r.Status) + remedy(r.Status))
	if wait := retryAfter(r.Header, time.Now()); wait > 0 {
		return component.RetryAfter{Err: err, Wait: wait}
	}
	return err
}

// Rejection takes the reply as blaming the request, whatever its status.
func (r *Reply) Rejection() *Rejection {
	return &Rejection{
		Status: r.Status, Reason: strings.TrimSuffix(statusText(r.Status)+": "+Reason(string(r.Body)), ": "),
		Certain: r.Status == http.StatusRequestEntityTooLarge && r.sent > plausibleLimit,
	}
}

// Reason cuts a server's words to fit a dead letter.
func Reason(said string) string {
	return strings.TrimSpace(strings.ToValidUTF8(said[:min(len(said), reasonSize)], ""))
}

func statusText(status int) string {
	return strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status)))
}

func remedy(status int) string {
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return "; check the credentials"
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		return "; check the address's path"
	case status/100 == 3:
		return "; only a 307 or 308 within one server is followed, so set the address to where it leads"
	}
	return ""
}

// retryAfter reads seconds or a date. A date is measured by the server's own
// clock, if it gives it.
func retryAfter(header http.Header, now time.Time) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, MaxRetryAfter)
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		now = date
	}
	return min(max(until.Sub(now), 0), MaxRetryAfter)
}
