package otlp_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploggrpc"
	"go.opentelemetry.io/otel/log"
	sdk "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/sdk/resource"
	collector "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	traces "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/webtest"
	"github.com/skidway/skidway/nodes/otlp"
)

const exportPath = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"

func dial(t *testing.T, address string) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	testkit.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func callOf(messages ...string) *collector.ExportLogsServiceRequest {
	scope := new(logs.ScopeLogs)
	for _, m := range messages {
		scope.LogRecords = append(scope.LogRecords, &logs.LogRecord{Body: &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: m}}})
	}
	return &collector.ExportLogsServiceRequest{ResourceLogs: []*logs.ResourceLogs{{ScopeLogs: []*logs.ScopeLogs{scope}}}}
}

// export calls again for as long as the input is unavailable.
func export(ctx context.Context, conn *grpc.ClientConn, call *collector.ExportLogsServiceRequest, options ...grpc.CallOption) error {
	for ; ; time.Sleep(10 * time.Millisecond) {
		if _, err := collector.NewLogsServiceClient(conn).Export(ctx, call, options...); status.Code(err) != codes.Unavailable {
			return err
		}
	}
}

func wantCode(t *testing.T, err error, code codes.Code, text string) {
	t.Helper()
	if s := status.Convert(err); s.Code() != code || !strings.Contains(s.Message(), text) {
		t.Errorf("got %v, want %v with %q", err, code, text)
	}
}

// callRaw sends what no gRPC library would, and returns the reply's status and message.
func callRaw(t *testing.T, address string, body io.Reader, encoding string) string {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+exportPath, body)
	testkit.Must(t, err)
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Grpc-Encoding": {encoding}}
	response, err := transport.RoundTrip(request)
	testkit.Must(t, err)
	defer response.Body.Close()
	return response.Header.Get("Grpc-Status") + " " + response.Header.Get("Grpc-Message")
}

func TestGRPCInputContract(t *testing.T) {
	t.Parallel()
	nodetest.InputContract(t, func(t *testing.T) nodetest.Source {
		address := testkit.FreeAddress(t)
		conn := dial(t, address)
		return nodetest.Source{
			Input: keys(address), Acknowledged: true,
			Send: func(messages []string) error { return export(t.Context(), conn, callOf(messages...)) },
			Garbage: func() {
				if got := callRaw(t, address, strings.NewReader("\x00\x00\x00\x00\x02\x0a\x7f"), "identity"); !strings.HasPrefix(got, "3 ") {
					t.Error(got)
				}
			},
		}
	}, otlp.Input)
}

func TestTheOpenTelemetryGRPCExporter(t *testing.T) {
	certs := testkit.NewCerts(t)
	trusted, err := credentials.NewClientTLSFromFile(certs.CA, "")
	testkit.Must(t, err)
	for name, c := range map[string]struct {
		scheme, keys string
		options      []otlploggrpc.Option
	}{
		"plain":        {"http", "", []otlploggrpc.Option{otlploggrpc.WithInsecure()}},
		"TLS and gzip": {"https", fmt.Sprintf("tls = { cert = %q, key = %q }", certs.Cert, certs.Key), []otlploggrpc.Option{otlploggrpc.WithTLSCredentials(trusted), otlploggrpc.WithCompressor(gzip.Name)}},
	} {
		t.Run(name, func(t *testing.T) {
			address := testkit.FreeAddress(t)
			n := webtest.Receiver(t, keys(c.scheme+"://"+address)+"token = 'sesame'\n"+c.keys, otlp.Input)
			exporter, err := otlploggrpc.New(t.Context(), append(c.options, otlploggrpc.WithEndpoint(address), otlploggrpc.WithTimeout(testkit.Patience),
				otlploggrpc.WithHeaders(map[string]string{"authorization": "Bearer sesame"}))...)
			testkit.Must(t, err)
			provider := sdk.NewLoggerProvider(sdk.WithProcessor(sdk.NewSimpleProcessor(exporter)), sdk.WithResource(resource.NewSchemaless(attribute.String("service.name", "cart"))))
			var record log.Record
			record.SetObservedTimestamp(time.Unix(1772615411, 0))
			record.SetBody(attribute.StringValue("paid"))
			record.AddAttributes(attribute.Int("cents", 250))
			const want = `{"message":"paid","@timestamp":"2026-03-04T09:10:11Z","observed_timestamp":"2026-03-04T09:10:11Z",` +
				`"attributes":{"cents":250},"resource":{"service.name":"cart"},"scope":{"name":"shop"}}`
			provider.Logger("shop").Emit(t.Context(), record)
			wantEvents(t, n, want)
			n.Restart() // which the exporter's open connection does not hold up
			provider.Logger("shop").Emit(t.Context(), record)
			testkit.Must(t, provider.Shutdown(t.Context()))
			wantEvents(t, n, want, want)
		})
	}
}

func TestABadCallIsRefusedWholeWithItsCode(t *testing.T) {
	address := testkit.FreeAddress(t)
	n, conn := webtest.Receiver(t, keys(address)+"max_body_size = '1MiB'", otlp.Input), dial(t, address)
	long := callOf("first", strings.Repeat("x", 2<<20))
	wantCode(t, export(t.Context(), conn, long), codes.ResourceExhausted, "max_body_size (1 MiB)")
	wantCode(t, export(t.Context(), conn, long, grpc.UseCompressor(gzip.Name)), codes.ResourceExhausted, "max_body_size (1 MiB)")
	_, err := traces.NewTraceServiceClient(conn).Export(t.Context(), new(traces.ExportTraceServiceRequest))
	wantCode(t, err, codes.Unimplemented, "only logs")

	message := marshal(t, callOf("hello"))
	framed := "\x00\x00\x00\x00" + string(rune(len(message))) + message
	for _, c := range []struct{ body, encoding, want string }{
		{"", "identity", "3 the body broke off"},
		{framed[:len(framed)-1], "identity", "3 the call must hold exactly one"},
		{framed + framed, "identity", "3 the call must hold exactly one"},
		{"\x02" + framed[1:], "identity", "3 the call must hold exactly one"},
		{"\x01" + framed[1:], "zstd", "12 a compressed message must be gzip"},
		{"\x01" + framed[1:], "gzip", "3 "},
		{"\x00\xff\xff\xff\xff", "identity", "8 the body is longer"},
	} {
		if got := callRaw(t, address, strings.NewReader(c.body), c.encoding); !strings.HasPrefix(got, c.want) {
			t.Errorf("%q drew %q, want %q", c.body, got, c.want)
		}
	}
	if a := webtest.Want(t, 505, "http://"+address+exportPath, framed, "Content-Type", "application/grpc"); !strings.Contains(a.Body, "HTTP/2") {
		t.Error(a)
	}
	testkit.Must(t, export(t.Context(), conn, new(collector.ExportLogsServiceRequest)))
	testkit.Must(t, export(t.Context(), conn, new(collector.ExportLogsServiceRequest), grpc.UseCompressor(gzip.Name)))
	wantEvents(t, n)
}

func TestACallNeedsTheToken(t *testing.T) {
	address := testkit.FreeAddress(t)
	n, conn := webtest.Receiver(t, keys(address)+"token = 'sesame'", otlp.Input), dial(t, address)
	wantCode(t, export(t.Context(), conn, callOf("a")), codes.Unauthenticated, "token")
	wantCode(t, export(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer barley"), conn, callOf("a")), codes.Unauthenticated, "token")
	wantEvents(t, n)
}

func TestASlowCallIsToldWhenToCallAgain(t *testing.T) {
	address := testkit.FreeAddress(t)
	webtest.Receiver(t, keys(address)+"read_timeout = '500ms'", otlp.Input)
	var err error
	testkit.Eventually(t, "the input's answer", func() bool { // a starved client may not even connect in time
		var stream grpc.ClientStream
		if stream, err = dial(t, address).NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, exportPath); err == nil {
			err = stream.RecvMsg(new(collector.ExportLogsServiceResponse))
		}
		return strings.Contains(fmt.Sprint(err), "read_timeout")
	})
	s := status.Convert(err)
	if s.Code() != codes.Unavailable || len(s.Details()) != 1 || s.Details()[0].(*errdetails.RetryInfo).RetryDelay.AsDuration() != time.Second {
		t.Errorf("got %v with %v", err, s.Details())
	}
}

func TestOneConnectionCarriesManyCallsSmallAndLarge(t *testing.T) {
	const callers = 24
	address := testkit.FreeAddress(t)
	n, conn := webtest.Receiver(t, keys(address), otlp.Input), dial(t, address)
	filling := strings.Repeat("x", 900<<10)
	var all sync.WaitGroup
	for i := range callers {
		all.Go(func() {
			messages := []string{nodetest.Message(i)}
			if i%4 == 0 {
				messages = append(messages, filling, filling, filling, filling)
			}
			if err := export(t.Context(), conn, callOf(messages...)); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	n.AwaitDrained("out")
	got := strings.Join(n.Capture("out").Payloads(), "\n")
	for i := range callers {
		if count := strings.Count(got, nodetest.Message(i)); count != 1 {
			t.Errorf("call %d was stored %d times", i, count)
		}
	}
	if count := strings.Count(got, `"`+filling+`"`); count != callers {
		t.Errorf("%d long events are whole", count)
	}
}
