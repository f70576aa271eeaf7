package web

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/skidway/skidway/component"
)

const (
	// MaxRetryAfter is the longest that a Retry-After header is obeyed.
	MaxRetryAfter = 5 * time.Minute
	reasonSize    = 1 << 10
	// A 413 for a body up to plausibleLimit is more likely a broken server.
	plausibleLimit = 1 << 10
	// statusProxyTimeout is what Cloudflare answers in place of a 504.
	statusProxyTimeout = 524
)

// A Reply is a server's answer.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	// Cut says that Body is not whole: it was too long, or broke off.
	Cut bool

	sent int // the request's size before compression
	// redirect names where the reply points, if it is a redirect.
	redirect string
}

// ReadReply reads up to limit bytes of a response, and does not close it.
func ReadReply(response *http.Response, limit int) *Reply {
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(limit)+1))
	return &Reply{
		Status: response.StatusCode, Header: response.Header, Body: body[:min(len(body), limit)], Cut: err != nil || len(body) > limit,
		redirect: describeRedirect(response),
	}
}

// Err returns nil for a 2xx, and otherwise a component.Failure. Some servers
// store the good events of a request that they reject, so a protocol in which
// that cannot happen, or does no harm, says so with ErrAsWhole.
func (r *Reply) Err() error { return r.err(component.PartlyRejected) }

// ErrAsWhole is Err for a request whose events may be sent again in any grouping.
func (r *Reply) ErrAsWhole() error { return r.err(component.Rejected) }

func (r *Reply) err(rejection component.FailureKind) error {
	switch r.Status {
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return r.failure(rejection)
	case http.StatusRequestEntityTooLarge:
		if r.sent <= plausibleLimit {
			return r.failure(component.Rejected)
		}
		return r.failure(component.TooLarge)
	case http.StatusRequestTimeout, http.StatusGatewayTimeout, statusProxyTimeout:
		return r.failure(component.TimedOut)
	case http.StatusTooManyRequests, http.StatusProxyAuthRequired:
		return r.failure(component.Unavailable)
	}
	if r.Status/100 == 2 {
		return nil
	}
	return r.failure(component.Unexplained)
}

// Rejection takes the reply as blaming the request, whatever its status.
func (r *Reply) Rejection() component.Failure { return r.failure(component.PartlyRejected) }

func (r *Reply) failure(kind component.FailureKind) component.Failure {
	f := component.Failure{
		Err: errors.New("the server answered " + statusText(r.Status) + remedy(r.Status)), Kind: kind,
		Reason: strings.TrimSuffix(statusText(r.Status)+": "+Reason(string(r.Body)), ": "),
	}
	if r.redirect != "" {
		f.Err = fmt.Errorf("the server answered %s, a redirect to %s; check the credentials, or set the address to where events belong", statusText(r.Status), r.redirect)
	}
	if !kind.IsRejection() {
		f.Wait = retryAfter(r.Header, time.Now())
	}
	if f.Wait > 0 {
		f.Kind = component.Unavailable
	}
	return f
}

// Reason cuts a server's words to fit a dead letter.
func Reason(said string) string {
	return strings.TrimSpace(strings.ToValidUTF8(said[:min(len(said), reasonSize)], ""))
}

func statusText(status int) string {
	return strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status)))
}

func remedy(status int) string {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return "; check the credentials"
	case http.StatusProxyAuthRequired:
		return "; check the user and password in `proxy`"
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return "; check the address's path"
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

const mostRedirects = 5

// movedTo returns where the destination itself says that it now is, or nil.
//
// That is a 308 within the same server, or a 307 that only adds or drops a final
// slash, as web frameworks send. Any other 307 is how a proxy asks for a login,
// and what answers there is not the destination.
func movedTo(response *http.Response) *url.URL {
	from := response.Request.URL
	to, err := response.Location()
	if err != nil || to.Scheme != from.Scheme || !strings.EqualFold(to.Host, from.Host) {
		return nil
	}
	slashOnly := to.Path != from.Path && strings.TrimSuffix(to.Path, "/") == strings.TrimSuffix(from.Path, "/")
	if response.StatusCode == http.StatusPermanentRedirect || response.StatusCode == http.StatusTemporaryRedirect && slashOnly {
		return to
	}
	return nil
}

// describeRedirect names a redirect's target for the log, or returns "" if the
// response is none. It leaves out what may repeat a secret of the address.
func describeRedirect(response *http.Response) string {
	if response.StatusCode/100 != 3 {
		return ""
	}
	to, err := response.Location()
	if err != nil {
		return "nowhere"
	}
	const longest = 100
	path := to.EscapedPath()
	for part := range strings.SplitSeq(response.Request.URL.EscapedPath(), "/") {
		if len(part) >= shortestSecret {
			path = strings.ReplaceAll(path, part, "...")
		}
	}
	target := to.Scheme + "://" + to.Host + path
	return target[:min(len(target), longest)]
}

// shortestSecret is the length below which a part of a path is only a word.
const shortestSecret = 6

// isPage reports whether the reply is meant for a person, and not for a program.
func (r *Reply) isPage() bool {
	const longestWord = len("accepted")
	media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	text := bytes.TrimSpace(r.Body)
	isData := strings.HasSuffix(media, "json") || strings.HasSuffix(media, "protobuf")
	return !isData && (len(text) > longestWord || bytes.ContainsRune(text, '<'))
}
