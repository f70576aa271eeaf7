package web

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"unicode"

	"github.com/skidway/skidway/component/option"
)

// Schemes are the schemes of an HTTP address.
var Schemes = []string{"http", "https"}

// Headers are the options that add to an output's requests.
type Headers struct {
	Extra map[string]option.Secret `key:"headers" help:"Headers to send with every request."`
	Token option.Secret            `key:"token" help:"Sent as Authorization: Bearer TOKEN."`
}

var headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")

// Header checks the options, and returns them for NewClient. They may override
// contentType.
func (o Headers) Header(contentType string) (http.Header, error) {
	header := http.Header{"Content-Type": {contentType}}
	var errs []error
	set := func(key, name, value string) {
		if strings.ContainsFunc(value, unicode.IsControl) {
			errs = append(errs, option.At(key, fmt.Errorf("the value for %s has a line break or another control character", name)))
		}
		header.Set(name, value)
	}
	if o.Token != "" {
		set("token", "Authorization", "Bearer "+string(o.Token))
	}
	for name, value := range o.Extra {
		switch strings.ToLower(name) {
		case "content-length", "content-encoding", "transfer-encoding":
			errs = append(errs, option.At("headers", fmt.Errorf("%s follows from the request; remove it", name)))
		}
		if !headerName.MatchString(name) {
			errs = append(errs, option.At("headers", errors.New(`has a name that no header can have; write headers = { X-Name = "value" }`)))
			continue
		}
		set("headers", name, string(value))
	}
	return header, errors.Join(errs...)
}

// Posting is the options of an output that posts bodies.
type Posting struct {
	Headers
	Compression string `key:"compression" default:"none" oneof:"none,gzip" help:"How request bodies are compressed."`
}
