// Package bigquery streams events into a BigQuery table with the insertAll call
// of its REST API. Google's library only supplies the access tokens.
package bigquery

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/component/web"
)

// Output is the `bigquery` output.
var Output = component.DeclareOutput(component.OutputType{
	Name:    "bigquery",
	Help:    "Streams events into a BigQuery table, a column for each field.",
	Formats: []string{format.Passthrough},
}, newSender)

type options struct {
	Project       string             `key:"project" required:"true" help:"The id of the Google Cloud project that has the table."`
	Dataset       string             `key:"dataset" required:"true" help:"The table's dataset."`
	Table         string             `key:"table" required:"true" help:"The table, which must exist."`
	Credentials   option.Path        `key:"credentials" help:"A service account's key, or another Google credentials file. Without it or an endpoint, the application default credentials are used."`
	Endpoint      *transport.Address `key:"endpoint" help:"A URL to use in place of Google's. Without credentials, none are looked up or sent."`
	TLS           *transport.TLS     `key:"tls" help:"Certificates for an https:// endpoint."`
	UnknownFields string             `key:"unknown_fields" default:"dead_letter" oneof:"dead_letter,drop" help:"Whether an event with a field that has no column is a dead letter, or is stored without that field."`
	TimeFields    []string           `key:"time_fields" help:"Names of fields, besides @timestamp, whose RFC 3339 times are cut to microseconds for a TIMESTAMP column."`
	web.Proxying
}

// These ids become part of a URL's path.
const (
	projectID = `^\w[-\w.:]*$`
	datasetID = `^\w+$`
	tableID   = `^[\pL\pM\pN\p{Pc}\p{Pd} ]+(\$\w+)?$`
)

func checkID(key, id, form, example string) error {
	if regexp.MustCompile(form).MatchString(id) {
		return nil
	}
	return option.At(key, fmt.Errorf("cannot be %q; write the %s's own id and no more, as in %q", id, key, example))
}

// batchSize is the number of rows that Google recommends for a request.
const batchSize = 500

type sender struct {
	*options
	to       *component.Destination
	metadata bool
}

func newSender(o *options, env component.OutputEnv) (component.Sender, error) {
	address := transport.Address{Host: "bigquery.googleapis.com"}
	if o.Endpoint != nil {
		address = *o.Endpoint
	}
	endpoints, err := transport.Endpoints("endpoint", []transport.Address{address}, o.TLS, transport.Dialing, "https", "http")
	endpoints[0].ConnectTimeout = env.ConnectTimeout
	return &sender{options: o, metadata: env.Metadata, to: &component.Destination{Endpoint: endpoints[0]}}, errors.Join(err, o.CheckProxy(),
		checkID("project", o.Project, projectID, "my-project"), checkID("dataset", o.Dataset, datasetID, "logs"), checkID("table", o.Table, tableID, "events"))
}

func (s *sender) Traits() component.Traits {
	return component.Traits{Unordered: true, BatchSize: batchSize}
}

func (s *sender) Connect(ctx context.Context, _ *component.Destination) (component.Conn, error) {
	tokens, err := s.logIn()
	if err != nil {
		return nil, fmt.Errorf("no usable credentials; check `credentials`: %w", err)
	}
	c := &conn{
		Client: web.NewClient(s.to, http.Header{"Content-Type": {"application/json"}}),
		tokens: tokens, rows: newRowMaker(s.TimeFields), dropsUnknown: s.UnknownFields == "drop",
	}
	c.Proxying, c.rows.documents.Metadata = s.Proxying, s.metadata
	base, _, _ := strings.Cut(c.Path("/bigquery/v2"), "?")
	c.path = fmt.Sprintf("%s/projects/%s/datasets/%s/tables/%s/insertAll?prettyPrint=false", strings.TrimSuffix(base, "/"), s.Project, s.Dataset, url.PathEscape(s.Table))
	if err := c.Reach(ctx); err != nil {
		return nil, err
	}
	return &web.Conn{Client: c.Client, Request: c.insert}, nil
}

const insertScope = "https://www.googleapis.com/auth/bigquery.insertdata"

// logIn returns a source of tokens, or nil if none are to be sent. It runs for
// each connection, so a replaced key is picked up once the old one fails.
func (o *options) logIn() (*auth.Credentials, error) {
	// The library's own log can quote tokens, so it is discarded.
	detect := &credentials.DetectOptions{Scopes: []string{insertScope}, Logger: slog.New(slog.DiscardHandler)}
	if o.Proxy != nil {
		detect.Client = &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(o.ProxyURL()), DisableKeepAlives: true}}
	}
	switch {
	case o.Credentials != "":
		text, err := os.ReadFile(string(o.Credentials))
		if err != nil {
			return nil, err
		}
		text = bytes.TrimPrefix(text, []byte("\uFEFF"))
		var file struct{ Type credentials.CredType }
		if json.Unmarshal(text, &file) != nil || file.Type == "" {
			return nil, errors.New(string(o.Credentials) + " is not a Google credentials file in JSON")
		}
		return credentials.NewCredentialsFromJSON(file.Type, text, detect)
	case o.Endpoint != nil:
		return nil, nil
	}
	return credentials.DetectDefault(detect)
}
