package bigquery

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/auth"
	api "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/googleapi"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/web"
	"github.com/skidway/skidway/event"
)

const (
	// maxRowBytes, for the rows of a request together, is within both the limit
	// of 10 MB for a row and that of 10 MiB for a request.
	maxRowBytes = 10_000_000
	maxRows     = 50_000
)

var (
	errNotInsertAll = errors.New("the reply is not that of an insertAll request; check `endpoint`")
	errTooLarge     = component.Failure{
		Err: errors.New("the request is too large"), Kind: component.TooLarge, Reason: "the row is larger than BigQuery's limit of 10 MB",
	}
)

// rowFaults are the reasons for which a row would fail again each time.
var rowFaults = []string{"invalid", "invalidQuery", "notImplemented", "parseError"}

type conn struct {
	*web.Client
	*options
	service *api.Service
	tokens  *auth.Credentials // nil if there is no login
	rows    *rowMaker
	body    []byte // of the request being made, up to the end of its rows
}

func (c *conn) Send(ctx context.Context, d component.Delivery) error {
	err := c.insert(ctx, d)
	if err == nil {
		d.Done(nil)
	}
	return err
}

func (c *conn) insert(ctx context.Context, d component.Delivery) error {
	c.rows.documents.Start(d.Batch())
	c.body = append(c.body[:0], `{"rows":[`...)
	for i, e := range d.Batch().All() {
		c.body = append(c.rows.appendRow(c.body, e), ',')
		if len(c.body) > maxRowBytes || i >= maxRows { // not left to the server, which may just drop the connection
			return errTooLarge
		}
	}
	c.body = event.CloseJSON(c.body, ']')
	c.AllowReplyAbout(d.Len(), len(c.body))
	request := &api.TableDataInsertAllRequest{SkipInvalidRows: true, IgnoreUnknownValues: c.UnknownFields == "drop"}
	call := c.service.Tabledata.InsertAll(c.Project, c.Dataset, c.Table, request).Context(ctx)
	if c.tokens != nil {
		token, err := c.tokens.Token(ctx)
		if err != nil {
			return fmt.Errorf("cannot log in; check `credentials`: %w", err)
		}
		call.Header().Set("Authorization", "Bearer "+token.Value)
	}
	reply, err := call.Do()
	if failure, ok := errors.AsType[*googleapi.Error](err); ok {
		return explain(failure)
	} else if err != nil {
		return fmt.Errorf("no usable reply: %w", err)
	}
	return settle(reply, d)
}

// RoundTrip sends a request of Google's client with the rows added. The client
// would take them only as maps, and encode each three times over.
func (c *conn) RoundTrip(request *http.Request) (*http.Response, error) {
	defer request.Body.Close()
	settings, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	maps.Copy(c.Header, request.Header)
	reply, err := c.Post(request.Context(), request.URL.RequestURI(), append(append(c.body, ','), bytes.TrimPrefix(settings, []byte("{"))...))
	if err != nil {
		return nil, err
	}
	if reply.Status/100 == 3 { // Google's client would not say where to
		return nil, reply.Err()
	}
	return &http.Response{StatusCode: reply.Status, Header: reply.Header, Body: io.NopCloser(bytes.NewReader(reply.Body))}, nil
}

var reasonCode = regexp.MustCompile(`^[A-Za-z]{1,40}$`)

// explain leaves the server's message, which may quote a row, out of the log.
func explain(failure *googleapi.Error) error {
	var reason string
	if len(failure.Errors) > 0 {
		reason = reasonCode.FindString(failure.Errors[0].Reason)
	}
	err := (&web.Reply{Status: failure.Code, Header: failure.Header, Body: []byte(failure.Message)}).ErrAsWhole()
	switch {
	case err == nil:
		return errNotInsertAll
	case reason == "notFound":
		return errors.New("the table was not found; create it, or check `project`, `dataset` and `table`")
	case reason == "quotaExceeded", reason == "rateLimitExceeded": // these come with a 403
		return component.Failure{Err: fmt.Errorf("%s: the project is past a quota; events wait until it is raised or renewed", reason), Kind: component.Unavailable}
	case reason != "":
		return fmt.Errorf("%s: %w", reason, err)
	}
	return err
}

// settle marks events as the reply says. If it returns an error, those left
// unmarked are to be sent again.
func settle(reply *api.TableDataInsertAllResponse, d component.Delivery) error {
	if reply == nil {
		return errNotInsertAll
	}
	failed := make(map[int][]*api.ErrorProto, len(reply.InsertErrors))
	for _, row := range reply.InsertErrors {
		if row == nil || row.Index < 0 || row.Index >= int64(d.Len()) {
			return errNotInsertAll
		}
		i := int(row.Index)
		failed[i] = append(failed[i], row.Errors...)
	}
	if len(failed) == 0 {
		return nil
	}
	var outage error
	for i := range d.Len() {
		faults, isFailed := failed[i]
		switch invalid, other := sortFaults(faults); {
		case !isFailed:
			d.Accept(i, i+1)
		case invalid != "":
			d.Refuse(i, invalid)
		case outage == nil:
			outage = fmt.Errorf("rows were not inserted (%s), and will be sent again", other)
		}
	}
	return outage
}

// sortFaults returns why a row is invalid, if it is, and any other reason's code.
func sortFaults(faults []*api.ErrorProto) (invalid, other string) {
	var messages []string
	other = "no reason given"
	for _, f := range faults {
		switch {
		case f == nil:
		case slices.Contains(rowFaults, f.Reason):
			messages = append(messages, strings.TrimSpace(f.Reason+" "+f.Location)+": "+f.Message)
		case reasonCode.MatchString(f.Reason):
			other = f.Reason
		}
	}
	return web.Reason(strings.Join(messages, "; ")), other
}
