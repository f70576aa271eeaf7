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

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/web"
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

// settle marks events as the reply says. If it returns an error, those left
// unmarked are to be sent again.
func settle(body []byte, d component.Delivery, index *format.Template) error {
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
	case len(reply.Items) != d.Len():
		return errNotBulk
	}
	indexOf := func(i int) string { return string(index.Append(nil, d.Batch().At(i), nil)) }
	working := map[string]bool{}
	for i, result := range reply.Items {
		if result.Create.stored() {
			d.Accept(i, i+1)
			working[indexOf(i)] = true
		}
	}
	var failure error
	for i, result := range reply.Items {
		switch it := result.Create; {
		case it.stored():
		case it.blamesEvent(), it.failedInPipeline() && working[indexOf(i)]:
			d.Refuse(i, web.Reason(it.Error.String()))
		case failure == nil:
			failure = it.failure()
		}
	}
	return failure
}

func (it item) stored() bool { return it.Status/100 == 2 || it.Status == http.StatusConflict }

// failedInPipeline reports whether an ingest processor could not read the event.
// That is the event's fault if the pipeline takes others.
func (it item) failedInPipeline() bool {
	return it.Error.Type == "find_match" || it.Error.Type == "script_exception"
}

func (it item) blamesEvent() bool {
	if it.Error.Type == "fail_processor_exception" { // an ingest pipeline's verdict, which comes with status 500
		return true
	}
	return (it.Status == http.StatusBadRequest || it.Status == http.StatusRequestEntityTooLarge) && it.Error.remedy() == ""
}

// remedies are for faults of the cluster, some of which come with status 400.
var remedies = map[string]string{
	"validation_exception":         "the index cannot be created; the cluster may be at its limit of shards",
	"index_closed_exception":       "open the index",
	"index_not_found_exception":    "create the index, or allow it in action.auto_create_index",
	"cluster_block_exception":      "the index or cluster is blocked, as when a disk is nearly full",
	"security_exception":           "give the user the right to create documents and indexes",
	"unavailable_shards_exception": "a primary shard is not active; see _cluster/allocation/explain",
}

// remedy recognises faults of the cluster. A reason may quote an event, so only
// its start is believed.
func (c cause) remedy() string {
	switch {
	case c.Type != "illegal_argument_exception":
		return remedies[c.Type]
	case strings.HasPrefix(c.Reason, "Validation Failed"):
		return remedies["validation_exception"]
	case strings.HasPrefix(c.Reason, "pipeline with id"):
		return "create the ingest pipeline"
	case strings.HasPrefix(c.Reason, "no write index"):
		return "give the alias a write index"
	}
	return ""
}

// failure keeps the server's reason, which may quote an event, out of the log.
func (it item) failure() error {
	typeName := regexp.MustCompile(`^[a-z_]{1,80}$`)
	f := component.Failure{Reason: web.Reason(it.Error.String()), Err: fmt.Errorf("events were turned away with %d %s; %s", it.Status,
		cmp.Or(typeName.FindString(it.Error.Type), http.StatusText(it.Status)), cmp.Or(it.Error.remedy(), "they will be sent again"))}
	switch {
	// One shard can be down or busy while the index's others work, and an event's id
	// takes it to the same shard each time.
	case it.Error.remedy() != "", it.Status == http.StatusTooManyRequests, it.Status == http.StatusServiceUnavailable:
		f.Kind = component.Unavailable
	case it.failedInPipeline():
		f.Kind = component.Rejected
	}
	return f
}

func (c cause) String() string {
	var parts []string
	for link := &c; link != nil; link = link.CausedBy {
		parts = append(parts, link.Type+": "+link.Reason)
	}
	return strings.Join(parts, "; caused by ")
}
