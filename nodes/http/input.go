// Package http takes events from HTTP requests, and posts them to a URL.
package http

import (
	"bytes"
	"net/http"
	"strings"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/web"
)

// Input is the `http` input.
var Input = component.DeclareInput(component.InputType{
	Name:   "http",
	Help:   "Receives JSON, JSON Lines or text by POST, and answers 200 once it is in the journal.",
	Parser: "json",
}, newInput)

type inputOptions struct {
	web.Listen
	MaxBodySize option.Size `key:"max_body_size" default:"10MiB" min:"1KiB" max:"256MiB" help:"Longest request body, once decompressed."`
}

func newInput(o *inputOptions, env component.InputEnv) (component.Input, error) {
	return web.NewServer(o.Listen, web.Service{Serve: o.serve}, env)
}

func (o *inputOptions) serve(x *web.Exchange) error {
	media := x.MediaType()
	if strings.HasPrefix(media, "multipart/") || strings.HasSuffix(media, "protobuf") {
		return &web.Failure{Status: http.StatusUnsupportedMediaType, Text: "the body must be JSON, JSON Lines or text"}
	}
	err := x.Ingest(o.MaxBodySize, "http", func(body []byte, events *web.Events) error {
		return decode(body, strings.HasSuffix(media, "json"), events)
	})
	if err == nil {
		x.Reply(http.StatusOK, "text/plain", nil)
	}
	return err
}

// decode does not go by Content-Type alone: curl calls everything a form.
func decode(body []byte, labelledJSON bool, events *web.Events) (err error) {
	switch string(body[:min(len(body), 2)]) {
	case "\xff\xfe", "\xfe\xff":
		return &web.Failure{Status: http.StatusUnsupportedMediaType, Text: "the body is UTF-16; send UTF-8"}
	case "\x1f\x8b":
		return &web.Failure{Status: http.StatusUnsupportedMediaType, Text: "the body is gzip; say so with Content-Encoding: gzip"}
	}
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	split := lines
	if (labelledJSON || events.Parser != nil) && !startsWithObjectLine(body) && values(body, func([]byte) bool { return true }) {
		split = values
	}
	split(body, func(record []byte) bool {
		events.Add(events.NewID(), record)
		err = events.Pass()
		return err == nil
	})
	return err
}
