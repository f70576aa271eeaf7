package opensearch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/skidway/skidway/nodes/component"
	"github.com/skidway/skidway/nodes/internal/web"
)

var errNotBulk = errors.New("the reply is not that of a bulk request, or broke off; check that the address is OpenSearch's own, usually on port 9200")

type item struct {
	Status int
	Error  cause
}

type cause struct {
	Type, Reason string
	CausedBy     *cause `json:"caused_by"`
}

// settle marks events from up to but not including to as the reply says. If it
// returns an error, those left unmarked are to be sent again.
func settle(body []byte, d component.Delivery, from, to int) error {
	if bytes.HasPrefix(body, []byte(`{"errors":false`)) { // nearly always, and the items then say nothing new
		return nil
	}
	var reply struct {
		Errors *bool
		Items  []struct{ Create item }
	}
	switch err := json.Unmarshal(body, &reply); {
	case err != nil || reply.Errors == nil:
		return errNotBulk
	case !*reply.Errors:
		return nil
	case len(reply.Items) != to-from:
		return errNotBulk
	}
	var outage error
	for i, result := range reply.Items {
		switch it := result.Create; {
		case it.Status/100 == 2, it.Status == http.StatusConflict:
			d.Accept(from+i, from+i+1)
		case it.blamesEvent():
			d.Refuse(from+i, web.Reason(it.Error.String()))
		case outage == nil:
			outage = it.outage()
		}
	}
	return outage
}

func (it item) blamesEvent() bool {
	if it.Error.Type == "fail_processor_exception" { // an ingest pipeline's verdict, which comes with status 500
		return true
	}
	return (it.Status == http.StatusBadRequest || it.Status == http.StatusRequestEntityTooLarge) && it.Error.remedy() == ""
}

// remedy recognises faults of the cluster, some of which come with status 400.
// A reason may quote an event, so only its start is believed.
func (c cause) remedy() string {
	says := func(start string) bool {
		return c.Type == "illegal_argument_exception" && strings.HasPrefix(c.Reason, start)
	}
	switch {
	case c.Type == "validation_exception", says("Validation Failed"):
		return "the index cannot be created; the cluster may be at its limit of shards"
	case c.Type == "index_closed_exception":
		return "open the index"
	case c.Type == "index_not_found_exception":
		return "create the index, or allow it in action.auto_create_index"
	case c.Type == "cluster_block_exception":
		return "the index or cluster is blocked, as when a disk is nearly full"
	case c.Type == "security_exception":
		return "give the user the right to create documents and indexes"
	case says("pipeline with id"):
		return "create the ingest pipeline"
	case says("no write index"):
		return "give the alias a write index"
	}
	return ""
}

// outage leaves out the reason, which may quote an event.
func (it item) outage() error {
	typeName := regexp.MustCompile(`^[a-z_]{1,80}$`)
	return fmt.Errorf("events were turned away with %d %s; %s", it.Status,
		cmp.Or(typeName.FindString(it.Error.Type), http.StatusText(it.Status)), cmp.Or(it.Error.remedy(), "they will be sent again"))
}

func (c cause) String() string {
	var parts []string
	for link := &c; link != nil; link = link.CausedBy {
		parts = append(parts, link.Type+": "+link.Reason)
	}
	return strings.Join(parts, "; caused by ")
}
