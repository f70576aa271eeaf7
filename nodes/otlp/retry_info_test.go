package otlp

import (
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/web"
)

func FuzzRetryDelay(f *testing.F) {
	f.Add(withRetryInfo(web.GRPCStatus{Code: web.GRPCUnavailable, Message: "busy"}).Details, int64(1500*time.Millisecond))
	f.Add([]byte("\x1a\x7f"), int64(-1))
	f.Add([]byte{}, int64(24*time.Hour))
	f.Fuzz(func(t *testing.T, details []byte, asked int64) {
		if delay, _ := retryDelay(details); delay < 0 || delay > web.MaxRetryAfter {
			t.Errorf("a delay of %v", delay)
		}
		official, err := status.New(codes.Unavailable, "busy").WithDetails(new(errdetails.DebugInfo), &errdetails.RetryInfo{RetryDelay: durationpb.New(time.Duration(asked))})
		testkit.Must(t, err)
		details, err = proto.Marshal(official.Proto())
		testkit.Must(t, err)
		if delay, found := retryDelay(details); !found || delay != min(max(time.Duration(asked), 0), web.MaxRetryAfter) {
			t.Errorf("%v was read as %v", time.Duration(asked), delay)
		}
	})
}
