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
	Help: "Receives OpenTelemetry logs over gRPC and HTTP, as protobuf or JSON, and answers once they are in the journal.",
}, newInput)

type inputOptions struct {
	web.Listen
	MaxBodySize option.Size `key:"max_body_size" default:"64MiB" min:"1KiB" max:"256MiB" help:"Longest request body, once decompressed."`
}

// A connection's window has room for all its streams, so that one which waits for
// memory holds up no other.
const mostStreams, streamWindow = 8, 256 << 10

func newInput(o *inputOptions, env component.InputEnv) (component.Input, error) {
	return web.NewServer(o.Listen, web.Service{
		Serve: o.serve, Fail: fail,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: mostStreams, MaxReadFrameSize: 64 << 10,
			MaxReceiveBufferPerStream: streamWindow, MaxReceiveBufferPerConnection: mostStreams * streamWindow,
		},
	}, env)
}

func (o *inputOptions) serve(x *web.Exchange) error {
	if x.IsGRPC() {
		return o.serveGRPC(x)
	}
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

func (o *inputOptions) serveGRPC(x *web.Exchange) error {
	if x.Request.URL.Path != exportMethod {
		return &web.Failure{Status: http.StatusNotFound, Text: "only logs are taken, by " + exportMethod}
	}
	err := x.IngestGRPC(o.MaxBodySize, sourceScheme, decode)
	if err == nil {
		x.ReplyGRPC(nil)
	}
	return err
}

func decodeJSON(body []byte, events *web.Events) error {
	if len(body) == 0 {
		return nil
	}
	request, err := fromJSON(body, requestSchema)
	if err != nil {
		return err
	}
	return decode(request, events)
}

// fail answers with a google.rpc.Status, in the request's encoding.
func fail(x *web.Exchange, f *web.Failure) {
	switch {
	case x.IsGRPC() && x.Request.ProtoMajor == 2:
		status := web.GRPCStatus{Code: f.GRPCCode(), Message: f.Text}
		if status.Code == web.GRPCUnavailable {
			status = withRetryInfo(status)
		}
		x.FailGRPC(status)
	case x.MediaType() == jsonType:
		x.Reply(f.Status, jsonType, append(event.AppendQuoted([]byte(`{"message":`), []byte(f.Text)), '}'))
	default:
		x.Reply(f.Status, protobufType, appendText(nil, messageTag, []byte(f.Text)))
	}
}
