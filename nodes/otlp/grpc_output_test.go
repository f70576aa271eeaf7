package otlp_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	collector "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/webtest"
	"github.com/skidway/skidway/nodes/otlp"
)

func grpcKeys(address string) string { return keys(address) + "protocol = 'grpc'\n" }

type (
	call  = collector.ExportLogsServiceRequest
	reply = collector.ExportLogsServiceResponse
)

type logsService struct {
	collector.UnimplementedLogsServiceServer
	answer func(context.Context, *call) (*reply, error)
}

func (s logsService) Export(ctx context.Context, c *call) (*reply, error) { return s.answer(ctx, c) }

// serveGRPC starts a grpc-go server, and returns its host and port.
func serveGRPC(t *testing.T, answer func(context.Context, *call) (*reply, error), options ...grpc.ServerOption) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	server := grpc.NewServer(options...)
	collector.RegisterLogsServiceServer(server, logsService{answer: answer})
	go func() { _ = server.Serve(l) }() // ends with Stop
	t.Cleanup(server.Stop)
	return l.Addr().String()
}

func messagesOf(c *call) (messages []string) {
	for _, resource := range c.ResourceLogs {
		for _, record := range resource.ScopeLogs[0].LogRecords {
			messages = append(messages, record.Body.GetStringValue())
		}
	}
	return messages
}

// storing answers as the Collector does, which has INTERNAL for a permanent error.
func storing(stored func(string)) func(context.Context, *call) (*reply, error) {
	return func(_ context.Context, c *call) (*reply, error) {
		if slices.Contains(messagesOf(c), "poison") {
			return nil, status.Error(codes.Internal, "no")
		}
		for _, m := range messagesOf(c) {
			stored(m)
		}
		return new(reply), nil
	}
}

func lineTo(b *testkit.Buffer) func(string) { return func(m string) { fmt.Fprintln(b, m) } }

func wantNumbered(t *testing.T, got []string, count int) {
	t.Helper()
	var want []string
	for i := range count {
		want = append(want, nodetest.Message(i))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %d events, want %d in order: %.200q", len(got), count, got)
	}
}

func TestGRPCSenderContract(t *testing.T) {
	t.Parallel()
	nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
		peer := nodetest.Behind(t, serveGRPC(t, storing(stored)), grpcKeys)
		peer.Refused = `{"message":"poison"}`
		return peer
	}, otlp.Output)
}

func TestAGRPCRelayWithTLSAndGzipChangesNothing(t *testing.T) {
	certs := testkit.NewCerts(t)
	secure, err := credentials.NewServerTLSFromFile(certs.Cert, certs.Key)
	testkit.Must(t, err)
	calls := make(chan *call, 16)
	far := serveGRPC(t, func(ctx context.Context, c *call) (*reply, error) {
		if given, _ := metadata.FromIncomingContext(ctx); fmt.Sprint(given["authorization"], given["x-tenant"]) != "[Bearer sesame] [blue]" {
			t.Errorf("the metadata is %v", given)
		}
		calls <- c
		return &reply{PartialSuccess: &collector.ExportLogsPartialSuccess{ErrorMessage: "a warning, which comes compressed"}}, nil
	}, grpc.Creds(secure))
	address := testkit.FreeAddress(t)
	n := nodetest.Start(t, "routes.main.path = 'in => out'\n[inputs.in]\n"+keys(address)+"[outputs.out]\n"+grpcKeys("https://"+far)+
		"compression = 'gzip'\ntoken = 'sesame'\nheaders = { X-Tenant = 'blue' }\n"+certs.TOML(), otlp.Input, otlp.Output)
	want := official(t, full(t))
	testkit.Must(t, export(t.Context(), dial(t, address), &call{ResourceLogs: want.ResourceLogs}))
	n.AwaitDrained("out")
	if len(calls) != 1 || n.Count("out", "server_warnings") != 1 {
		t.Fatalf("%d calls: %+v", len(calls), n.Output("out"))
	}
	if got := (&logs.LogsData{ResourceLogs: (<-calls).ResourceLogs}); !proto.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestEventsOutlastEveryCodeThatDoesNotBlameThem(t *testing.T) {
	t.Parallel()
	throttled, err := status.New(codes.ResourceExhausted, "evt quota").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(time.Millisecond)})
	testkit.Must(t, err)
	faults := map[string]*status.Status{"RESOURCE_EXHAUSTED": throttled}
	for text, code := range map[string]codes.Code{
		"CANCELLED": codes.Canceled, "DEADLINE_EXCEEDED": codes.DeadlineExceeded, "ABORTED": codes.Aborted, "OUT_OF_RANGE": codes.OutOfRange,
		"UNAVAILABLE": codes.Unavailable, "DATA_LOSS": codes.DataLoss, "UNAUTHENTICATED; check the credentials": codes.Unauthenticated,
		"PERMISSION_DENIED; check the credentials": codes.PermissionDenied, "UNIMPLEMENTED; check that it takes logs": codes.Unimplemented,
	} {
		faults[text] = status.New(code, "about evt")
	}
	for text, fault := range faults {
		t.Run(fault.Code().String(), func(t *testing.T) {
			t.Parallel()
			var healed atomic.Bool
			var got testkit.Buffer
			n := webtest.Sender(t, grpcKeys(serveGRPC(t, func(ctx context.Context, c *call) (*reply, error) {
				if !healed.Load() {
					return nil, fault.Err()
				}
				return storing(lineTo(&got))(ctx, c)
			})), otlp.Output)
			n.Feed("in", nodetest.Numbered(0, 5)...)
			webtest.AwaitTrouble(t, n, "the server answered "+text)
			healed.Store(true)
			n.AwaitDrained("out")
			wantNumbered(t, slices.Sorted(slices.Values(got.Lines())), 5)
			if strings.Contains(n.Log.String(), fault.Message()) {
				t.Error("the log has the server's words, which may quote an event")
			}
		})
	}
}

func TestACallThatIsRefusedOrPartlyTakenIsNeverSentAgain(t *testing.T) {
	for reason, answer := range map[string]func() (*reply, error){
		"INVALID_ARGUMENT: 100% café": func() (*reply, error) { return nil, status.Error(codes.InvalidArgument, "100% café") },
		"the server rejected 2 of these 5 records: too old": func() (*reply, error) {
			return &reply{PartialSuccess: &collector.ExportLogsPartialSuccess{RejectedLogRecords: 2, ErrorMessage: "too old"}}, nil
		},
	} {
		var calls atomic.Int32
		n := webtest.Sender(t, grpcKeys(serveGRPC(t, func(context.Context, *call) (*reply, error) {
			calls.Add(1)
			return answer()
		})), otlp.Output)
		n.Feed("in", nodetest.Numbered(0, 5)...)
		n.AwaitDrained("out")
		if dead := n.Dead("out"); calls.Load() != 1 || len(dead) != 5 || dead[0].Reason != reason {
			t.Errorf("%d calls; dead letters: %v", calls.Load(), dead)
		}
	}
}

func TestCallsShrinkToTheServersLimit(t *testing.T) {
	for _, compression := range []string{"none", "gzip"} {
		var got testkit.Buffer
		n := webtest.Sender(t, grpcKeys(serveGRPC(t, storing(lineTo(&got)), grpc.MaxRecvMsgSize(4<<10)))+"compression = '"+compression+"'", otlp.Output)
		n.Feed("in", slices.Insert(nodetest.Numbered(0, 1000), 500, `{"message":"`+strings.Repeat("x", 500<<10)+`"}`)...)
		n.AwaitDrained("out")
		wantNumbered(t, got.Lines(), 1000)
		if dead := n.Dead("out"); len(dead) != 1 || !strings.HasPrefix(dead[0].Reason, "RESOURCE_EXHAUSTED") {
			t.Errorf("%s: dead letters: %.300v", compression, dead)
		}
	}
}

func TestAServerThatRetiresConnectionsGetsEachEventOnce(t *testing.T) {
	t.Parallel()
	var got testkit.Buffer
	n := webtest.Sender(t, grpcKeys(serveGRPC(t, storing(lineTo(&got)), grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: 5 * time.Millisecond})))+"batch_size = 1", otlp.Output)
	n.Feed("in", nodetest.Numbered(0, 500)...)
	n.AwaitDrained("out")
	wantNumbered(t, slices.Sorted(slices.Values(got.Lines())), 500)
}

func TestAnHTTPReceiverIsNoGRPCDelivery(t *testing.T) {
	n := webtest.Sender(t, grpcKeys(webtest.Serve(t, func(http.ResponseWriter, *http.Request, []byte) {})), otlp.Output)
	n.Feed("in", "{}")
	webtest.AwaitTrouble(t, n, "usually on port 4317")
}

func TestAGRPCAddressHasNoPath(t *testing.T) {
	err := nodetest.New(t, "inputs.in.type = 'feed'\nroutes.main.path = 'in => out'\n[outputs.out]\n"+grpcKeys("http://"+testkit.FreeAddress(t)+"/v1/logs"), otlp.Output).Start()
	if !strings.Contains(fmt.Sprint(err), "without a path") {
		t.Error(err)
	}
}
