// Package splunk sends events to Splunk's HTTP Event Collector (HEC).
package splunk

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/web"
)

// Output is the `splunk` output.
var Output = component.DeclareOutput(component.OutputType{
	Name:    "splunk",
	Help:    "Sends events to Splunk's HTTP Event Collector, and waits until they are indexed if the token allows it.",
	Formats: format.Text,
	Schemes: []string{"https", "http"},
}, newSender)

type options struct {
	Token           option.Secret            `key:"token" required:"true" help:"The HEC token."`
	Index           *format.Template         `key:"index" help:"The index, as a template. An event without its fields goes to the token's default."`
	Source          *format.Template         `key:"source" help:"Splunk's source, as a template. An event without its fields gets the token's default."`
	SourceType      *format.Template         `key:"sourcetype" help:"Splunk's source type, as a template. An event without its fields gets the token's default."`
	IndexingTimeout time.Duration            `key:"indexing_timeout" default:"5m" min:"1ms" help:"How long to wait for an indexer acknowledgement before the events are sent again."`
	Headers         map[string]option.Secret `key:"headers" help:"Headers to send with every request."`
	Compression     string                   `key:"compression" default:"none" oneof:"none,gzip" help:"How request bodies are compressed."`
	web.Proxying
}

// indexVaries reports whether events choose their index.
func (o *options) indexVaries() bool { return o.Index != nil && !o.Index.IsFixed() }

type sender struct {
	*options
	isJSON         bool
	requestTimeout time.Duration
}

func newSender(o *options, env component.OutputEnv) (component.Sender, error) {
	s := &sender{options: o, isJSON: env.Format == format.JSON || env.Format == format.Pretty, requestTimeout: env.AckTimeout}
	poster, err := web.NewSender(web.Protocol{
		// Indexing may take far longer than ack_timeout, so a conn applies that to each of its requests.
		Traits:      component.Traits{Payloads: true, Unordered: true, DetectsDeadPeers: true},
		Posting:     web.Posting{Headers: web.Headers{Extra: o.Headers, Token: o.Token}, Proxying: o.Proxying, Compression: o.Compression},
		ContentType: "application/json", Open: s.open,
	}, env)
	if o.Token == "" || strings.Contains(string(o.Token), " ") {
		err = errors.Join(err, option.At("token", errors.New(`must be the token alone, without "Splunk" or spaces`)))
	}
	return poster, err
}

// newChannel returns a random GUID.
func newChannel() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // it never fails
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// paths returns the URL paths of the two endpoints. What the address has before
// /services/collector is kept, and so is its query.
func paths(address string) (events, acks string) {
	const collector = "/services/collector"
	path, _, _ := strings.Cut(address, "?")
	prefix, _, _ := strings.Cut(path, collector)
	base, query := strings.TrimSuffix(prefix, "/")+collector, address[len(path):]
	return base + "/event" + query, base + "/ack" + query
}
