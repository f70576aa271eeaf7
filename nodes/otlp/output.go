package otlp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/web"
)

// Output is the `otlp` output.
var Output = component.DeclareOutput(component.OutputType{
	Name:    "otlp",
	Help:    "Sends events as OpenTelemetry logs, in protobuf over HTTP or gRPC.",
	Formats: []string{format.Passthrough, format.JSON},
	Schemes: web.Schemes,
}, newSender)

const (
	maxReply = 4 << 20
	// batchSize keeps usual events well within the 4 MiB that gRPC servers take.
	batchSize = 2500
)

type outputOptions struct {
	Protocol string `key:"protocol" default:"http" oneof:"http,grpc" help:"How to send. Receivers usually take HTTP on port 4318 and gRPC on 4317."`
	web.Posting
}

func newSender(o *outputOptions, env component.OutputEnv) (component.Sender, error) {
	grpc := o.Protocol == "grpc"
	if grpc && slices.ContainsFunc(env.Destinations, func(to *component.Destination) bool { return len(to.Path) > 1 }) {
		return nil, option.At("protocol", errors.New(`gRPC takes an address without a path, such as "https://otel.example.com:4317"`))
	}
	return web.NewSender(web.Protocol{
		Traits: component.Traits{BatchSize: batchSize}, Posting: o.Posting, ContentType: protobufType,
		Start: func(c *web.Client) web.Request {
			c.MaxReply = maxReply
			x := &exporter{encoder: encoder{metadata: env.Metadata}, client: c, path: c.Path(logsPath), report: env.Report}
			if grpc {
				c.UseGRPC()
				return x.exportGRPC
			}
			return x.export
		},
	}, env)
}

// An exporter makes one connection's requests.
type exporter struct {
	encoder
	client *web.Client
	path   string
	report *observe.Reporter
	body   []byte
}

func (x *exporter) export(ctx context.Context, d component.Delivery) error {
	x.body = x.appendRequest(x.body[:0], d.Batch(), 0, d.Len())
	reply, err := x.client.Post(ctx, x.path, x.body)
	if err != nil {
		return err
	}
	var r reader
	isProtobuf := strings.HasPrefix(reply.Header.Get("Content-Type"), protobufType)
	if reply.Err() != nil {
		if isProtobuf { // a google.rpc.Status
			reply.Body = r.last(reply.Body, messageTag).data
		}
		switch {
		case reply.Status == http.StatusBadRequest: // the protocol forbids sending any of it again
			component.RefuseRange(d, 0, d.Len(), reply.Rejection().Reason)
			return nil
		case isProtobuf && reply.Status == http.StatusInternalServerError: // the Collector's word for "never"
			return reply.Rejection()
		}
		return reply.Err()
	}
	// Web frameworks call any reply HTML, even an empty one.
	if reply.Cut || strings.HasPrefix(reply.Header.Get("Content-Type"), "text/html") && bytes.ContainsRune(reply.Body, '<') {
		return errors.New("the reply broke off, or is a web page; check that the address is an OTLP receiver's, usually on port 4318")
	}
	response := reply.Body
	if !isProtobuf {
		response, _ = fromJSON(response, responseSchema) // some receivers answer with a word of text
	}
	x.notePartial(d, response)
	return nil
}

// notePartial never has events sent again, as the protocol demands. The server's
// message may quote one, so it is not logged.
func (x *exporter) notePartial(d component.Delivery, response []byte) {
	var r reader
	partial := r.last(response, partialSuccessTag).data
	rejected, message := int64(r.last(partial, rejectedTag).number), r.last(partial, messageTag).data
	switch {
	case rejected > 0: // it does not say which, so all are kept
		component.RefuseRange(d, 0, d.Len(), fmt.Sprintf("the server rejected %d of these %d records: %s", rejected, d.Len(), web.Reason(string(message))))
	case len(message) > 0:
		x.report.CountAndWarn("server_warnings", "the server took every record, with a warning; see its log")
	}
}

func (x *exporter) exportGRPC(ctx context.Context, d component.Delivery) error {
	x.body = x.appendRequest(x.body[:0], d.Batch(), 0, d.Len())
	response, status, err := x.client.CallGRPC(ctx, exportMethod, x.body)
	switch {
	case errors.Is(err, web.ErrNotGRPC):
		return fmt.Errorf("%w; check that the address is an OTLP/gRPC receiver's, usually on port 4317", err)
	case err != nil:
		return err
	case status.Code == web.GRPCOK:
		x.notePartial(d, response)
	case status.Code == web.GRPCInvalidArgument: // the protocol forbids sending any of it again
		component.RefuseRange(d, 0, d.Len(), failureOf(status).Reason)
	default:
		return failureOf(status)
	}
	return nil
}

// failureOf follows OTLP's table of the codes that may be retried. Where that would
// discard events for a fault of the settings, they wait in the journal instead.
func failureOf(status web.GRPCStatus) component.Failure {
	f := component.Failure{Reason: strings.TrimSuffix(status.Code.String()+": "+web.Reason(status.Message), ": ")}
	delay, hasRetryInfo := retryDelay(status.Details)
	var remedy string
	switch status.Code {
	case web.GRPCCancelled, web.GRPCAborted, web.GRPCOutOfRange, web.GRPCUnavailable, web.GRPCDataLoss:
	case web.GRPCDeadlineExceeded:
		f.Kind = component.TimedOut
	case web.GRPCUnauthenticated, web.GRPCPermissionDenied:
		remedy = "; check the credentials"
	case web.GRPCUnimplemented, web.GRPCNotFound:
		remedy = "; check that it takes logs, and this `compression`"
	case web.GRPCResourceExhausted:
		switch {
		case hasRetryInfo:
		case blamesSize(status.Message):
			f.Kind = component.TooLarge
		default:
			f.Kind = component.Rejected
		}
	default:
		f.Kind = component.PartlyRejected
	}
	if hasRetryInfo && !f.Kind.IsRejection() {
		f.Kind, f.Wait = component.Unavailable, delay
	}
	f.Err = errors.New("the server answered " + status.Code.String() + remedy)
	return f
}

// blamesSize tells a message that is too large from a quota that is used up, since
// gRPC has one code for both. The words are those of gRPC's libraries and of our input.
func blamesSize(message string) bool {
	return slices.ContainsFunc([]string{"larger than max", "exceeds maximum size", "exceeds the maximum configured message size", "longer than max_body_size"},
		func(words string) bool { return strings.Contains(message, words) })
}
