package bigquery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/auth"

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
	errNotInsertAll = errors.New("no usable reply: it broke off, or is not that of an insertAll request; check `endpoint`")
	errTooLarge     = component.Failure{
		Err: errors.New("the request is too large"), Kind: component.TooLarge, Reason: "the row is larger than BigQuery's limit of 10 MB",
	}
)

// rowFaults are the reasons for which a row would fail again each time.
var rowFaults = []string{"invalid", "invalidQuery", "notImplemented", "parseError"}

// A conn makes insertAll requests, one at a time.
type conn struct {
	*web.Client
	path         string
	dropsUnknown bool
	tokens       *auth.Credentials // nil if there is no login
	rows         *rowMaker
	body         []byte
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
	c.body = fmt.Appendf(c.body, `,"skipInvalidRows":true,"ignoreUnknownValues":%t}`, c.dropsUnknown)
	if c.tokens != nil {
		token, err := c.tokens.Token(ctx)
		if err != nil {
			return fmt.Errorf("cannot log in; check `credentials`: %w", err)
		}
		c.Header.Set("Authorization", "Bearer "+token.Value)
	}
	reply, err := c.Post(ctx, c.path, c.body)
	if err != nil {
		return err
	}
	if reply.Status/100 != 2 {
		return explain(reply)
	}
	return settle(reply.Body, d)
}

// A fault is what BigQuery says is wrong with a request or a row.
type fault struct{ Reason, Location, Message string }

// reasonCode matches a reason that is safe to log, because it cannot quote a row.
var reasonCode = regexp.MustCompile(`^[A-Za-z]{1,40}$`)

// explain returns the error for a request that failed as a whole. It leaves the
// server's message, which may quote a row, out of the log.
func explain(reply *web.Reply) error {
	var body struct {
		Error struct {
			Message string
			Errors  []fault
		}
	}
	if json.Unmarshal(reply.Body, &body) == nil { // a proxy may answer with anything
		reply.Body = []byte(body.Error.Message)
	}
	var reason string
	if faults := body.Error.Errors; len(faults) > 0 {
		reason = reasonCode.FindString(faults[0].Reason)
	}
	err := reply.ErrAsWhole()
	switch {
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
func settle(body []byte, d component.Delivery) error {
	var reply *struct {
		InsertErrors []struct {
			Index  int
			Errors []fault
		}
	}
	if json.Unmarshal(body, &reply) != nil || reply == nil {
		return errNotInsertAll
	}
	failed := make(map[int][]fault, len(reply.InsertErrors))
	for _, row := range reply.InsertErrors {
		if row.Index < 0 || row.Index >= d.Len() {
			return errNotInsertAll
		}
		failed[row.Index] = append(failed[row.Index], row.Errors...)
	}
	if len(failed) == 0 {
		return nil
	}
	var outage error
	for i := range d.Len() {
		faults, isFailed := failed[i]
		invalid, other := sortFaults(faults)
		switch {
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
func sortFaults(faults []fault) (invalid, other string) {
	var messages []string
	other = "no reason given"
	for _, f := range faults {
		switch {
		case slices.Contains(rowFaults, f.Reason):
			messages = append(messages, strings.TrimSpace(f.Reason+" "+f.Location)+": "+f.Message)
		case reasonCode.MatchString(f.Reason):
			other = f.Reason
		}
	}
	return web.Reason(strings.Join(messages, "; ")), other
}
