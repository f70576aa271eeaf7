package otlp

import (
	"net/http"
	"strings"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/web"
	"github.com/skidway/skidway/event"
)

// Input is the `otlp` input.
var Input = component.DeclareInput(component.InputType{
	Name: "otlp",
	Help: "Receives OpenTelemetry logs over HTTP, as protobuf or JSON, and answers 200 once they are in the journal.",
}, newInput)

type inputOptions struct {
	web.Listen
	MaxBodySize option.Size `key:"max_body_size" default:"64MiB" min:"1KiB" max:"256MiB" help:"Longest request body, once decompressed."`
}

func newInput(o *inputOptions, env component.InputEnv) (component.Input, error) {
	return web.NewServer(o.Listen, web.Service{Serve: o.serve, Fail: fail}, env)
}

func (o *inputOptions) serve(x *web.Exchange) error {
	media, read, success := x.MediaType(), decode, ""
	switch {
	// Traces and metrics would decode as logs, and be wrong.
	case !strings.HasSuffix(x.Request.URL.Path, logsPath) && !x.Addressed:
		return &web.Failure{Status: http.StatusNotFound, Text: "only logs are taken, at " + logsPath}
	case media == jsonType:
		read, success = decodeJSON, "{}"
	case media != protobufType:
		return &web.Failure{Status: http.StatusUnsupportedMediaType, Text: "Content-Type must be " + protobufType + " or " + jsonType}
	}
	err := x.Ingest(o.MaxBodySize, sourceScheme, read)
	if err == nil {
		x.Reply(http.StatusOK, media, []byte(success))
	}
	return err
}

func decodeJSON(body []byte, events *web.Events) error {
	if len(body) == 0 {
		return nil
	}
	request, err := transcode(body, requestSchema)
	if err != nil {
		return err
	}
	return decode(request, events)
}

// fail answers with a google.rpc.Status, in the request's encoding.
func fail(x *web.Exchange, f *web.Failure) {
	if x.MediaType() == jsonType {
		x.Reply(f.Status, jsonType, append(event.AppendQuoted([]byte(`{"message":`), []byte(f.Text)), '}'))
	} else {
		x.Reply(f.Status, protobufType, appendText(nil, messageTag, []byte(f.Text)))
	}
}
