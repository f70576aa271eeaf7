package otlp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/web"
)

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
