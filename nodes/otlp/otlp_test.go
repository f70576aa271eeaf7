package otlp_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	"go.opentelemetry.io/otel/log"
	sdk "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/sdk/resource"
	collector "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/webtest"
	"github.com/skidway/skidway/nodes/otlp"
)

const protobuf, json = "application/x-protobuf", "application/json"

func keys(address string) string { return fmt.Sprintf("type = 'otlp'\naddress = %q\n", address) }

// official reads JSON with the generated types, which want ids in base64.
func official(t *testing.T, text string) *logs.LogsData {
	text = strings.NewReplacer("5B8EFFF798038103D269B633813FC60C", "W47/95gDgQPSabYzgT/GDA==", "eee19b7ec3c1b174", "7uGbfsPBsXQ=").Replace(text)
	data := new(logs.LogsData)
	testkit.Must(t, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal([]byte(text), data))
	return data
}

func marshal(t *testing.T, m proto.Message) string {
	data, err := proto.Marshal(m)
	testkit.Must(t, err)
	return string(data)
}

func full(t *testing.T) string {
	text, err := os.ReadFile("testdata/full.json")
	testkit.Must(t, err)
	return string(text)
}

func request(records ...string) string {
	return `{"resourceLogs":[{"resource":{},"scopeLogs":[{"scope":{},"logRecords":[` + strings.Join(records, ",") + `]}]}]}`
}

// backend reads requests with the generated types.
func backend(t *testing.T, take func(*logs.LogsData)) string {
	return webtest.Serve(t, func(w http.ResponseWriter, r *http.Request, body []byte) {
		data := new(logs.LogsData)
		switch {
		case r.URL.Path != "/v1/logs" || r.Header.Get("Content-Type") != protobuf || proto.Unmarshal(body, data) != nil:
			w.WriteHeader(http.StatusBadRequest)
		case bytes.Contains(body, []byte("poison")): // as the Collector answers a permanent error
			w.Header().Set("Content-Type", protobuf)
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprint(w, "\x08\x0d\x12\x02no")
		default:
			take(data)
		}
	})
}

// collect returns a backend, and a function that waits for its next request.
func collect(t *testing.T) (string, func(want *logs.LogsData)) {
	requests := make(chan *logs.LogsData, 16)
	return backend(t, func(data *logs.LogsData) { requests <- data }), func(want *logs.LogsData) {
		t.Helper()
		testkit.Eventually(t, "a request", func() bool { return len(requests) > 0 })
		if got := <-requests; !proto.Equal(got, want) {
			t.Errorf("got  %v\nwant %v", got, want)
		}
	}
}

var source = regexp.MustCompile(`,"@source":"otlp://127\.0\.0\.1:\d+"`)

func wantEvents(t *testing.T, n *nodetest.Node, want ...string) {
	t.Helper()
	n.AwaitDrained("out")
	if got := source.ReplaceAllString(strings.Join(n.Capture("out").Payloads(), "\n"), ""); got != strings.Join(want, "\n") {
		t.Errorf("got\n%s\nwant\n%s", got, strings.Join(want, "\n"))
	}
}

func TestInputContract(t *testing.T) {
	t.Parallel()
	nodetest.InputContract(t, func(t *testing.T) nodetest.Source {
		address := testkit.FreeAddress(t)
		url := "http://" + address + "/v1/logs"
		return nodetest.Source{
			Input: keys(address), Acknowledged: true,
			Send: func(messages []string) error {
				var records []string
				for _, m := range messages {
					records = append(records, `{"body":{"stringValue":"`+m+`"}}`)
				}
				return webtest.Post(url, request(records...), "Content-Type", json)
			},
			Garbage: func() { webtest.Want(t, 400, url, "\x0a\x7f", "Content-Type", protobuf) },
		}
	}, otlp.Input)
}

func TestSenderContract(t *testing.T) {
	t.Parallel()
	nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
		peer := nodetest.BehindHTTP(t, backend(t, func(data *logs.LogsData) {
			for _, record := range data.ResourceLogs[0].ScopeLogs[0].LogRecords {
				stored(record.Body.GetStringValue())
			}
		}), keys)
		peer.Refused = `{"message":"poison"}`
		return peer
	}, otlp.Output)
}

func TestEveryPartOfARecordBecomesAField(t *testing.T) {
	address := testkit.FreeAddress(t)
	n, url := webtest.Receiver(t, keys(address), otlp.Input), "http://"+address+"/v1/logs"
	if a := webtest.Want(t, 200, url, full(t), "Content-Type", json+"; charset=utf-8"); a.Body != "{}" || a.Header.Get("Content-Type") != json {
		t.Error(a)
	}
	webtest.Want(t, 200, url, marshal(t, official(t, full(t))), "Content-Type", protobuf)
	webtest.Want(t, 200, url, "", "Content-Type", protobuf)
	const cart = `"resource":{"service.name":"cart"},"resource_info":{"dropped_attributes_count":1,` +
		`"entity_refs":[{"schema_url":"e","type":"service","id_keys":["service.name"],"description_keys":["a","b"]}],"schema_url":"https://example.com/r"}`
	wantEvents(t, n, slices.Repeat([]string{
		`{"message":"café\n","@timestamp":"2026-03-04T09:10:11.123456789Z","observed_timestamp":"2026-03-04T09:10:12Z","severity":"WARN","severity_number":13,` +
			`"event_name":"checkout","trace_id":"5b8efff798038103d269b633813fc60c","span_id":"eee19b7ec3c1b174","trace_flags":1,` +
			`"attributes":{"int":-9223372036854775808,"double":2.0,"huge":1e+300,"infinite":{"$double":"-Inf"},"bytes":{"$bytes":"AP8="},"empty":null,"message":["",{}]},` +
			`"dropped_attributes_count":3,` + cart + `,"scope":{"name":"lib","version":"1.2","attributes":{"k":false},"dropped_attributes_count":2,"schema_url":"https://example.com/s"}}`,
		`{"body":{"a":1},"@timestamp":"1970-01-01T00:00:00.000000001Z","severity":"INFO",` + cart + `}`,
		`{"message":"","@timestamp":"2554-07-21T23:34:33.709551615Z",` + cart + `}`,
		`{"@timestamp":"1970-01-01T00:00:00.000000002Z"}`,
	}, 2)...)
}

func TestTheReadyRelayLosesNothing(t *testing.T) {
	far, want := collect(t)
	address := testkit.FreeAddress(t)
	t.Setenv("LISTEN", address)
	t.Setenv("LISTEN_GRPC", testkit.FreeAddress(t))
	t.Setenv("BACKEND", far)
	nodetest.Start(t, webtest.Topology(t, "otlp"), otlp.Input, otlp.Output)
	webtest.Want(t, 200, "http://"+address+"/v1/logs", marshal(t, official(t, full(t))), "Content-Type", protobuf)
	want(official(t, full(t)))

	secret := request(`{"timeUnixNano":"1","attributes":[{"key":"password","value":{"stringValue":"%s"}}]}`)
	webtest.Want(t, 200, "http://"+address+"/v1/logs", fmt.Sprintf(secret, "sesame"), "Content-Type", json)
	want(official(t, fmt.Sprintf(secret, "[REDACTED]")))
}

func TestFieldsThatFitNoPartBecomeAttributes(t *testing.T) {
	far, want := collect(t)
	webtest.Sender(t, keys(far), otlp.Output).Feed("in", "{\"message\":\"caf\xe9\",\"body\":1,\"@timestamp\":\"noon\",\"level\":\"Error\",\"trace_id\":\"x\","+
		`"scope":{"name":"n","other":true},"resource":"disk","attributes":{"id":1},"id":18446744073709551615}`)
	text := func(key, value string) string {
		return fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, key, value)
	}
	want(official(t, request(`{"body":{"stringValue":"caf\ufffd"},"severityNumber":17,"severityText":"err","attributes":[`+strings.Join([]string{
		`{"key":"id","value":{"intValue":1}}`, `{"key":"body","value":{"intValue":1}}`, text("@timestamp", "noon"), text("level", "Error"), text("trace_id", "x"),
		`{"key":"scope","value":{"kvlistValue":{"values":[` + text("name", "n") + `,{"key":"other","value":{"boolValue":true}}]}}}`,
		text("resource", "disk"), text("fields.id", "18446744073709551615"),
	}, ",")+"]}")))
}

func TestABadRequestIsRefusedWhole(t *testing.T) {
	address := testkit.FreeAddress(t)
	n, url := webtest.Receiver(t, keys(address), otlp.Input), "http://"+address+"/v1/logs"
	if a := webtest.Want(t, 400, url, request("{}", `{"traceId":"W47/95gDgQPSabYzgT/GDA=="}`), "Content-Type", json); !strings.Contains(a.Body, `{"message":"trace_id must be hex`) {
		t.Error(a)
	}
	deep := request("{}", `{"body":`+strings.Repeat(`{"arrayValue":{"values":[`, 120)+strings.Repeat("]}}", 120)+"}")
	webtest.Want(t, 400, url, deep, "Content-Type", json)
	webtest.Want(t, 400, url, marshal(t, official(t, deep)), "Content-Type", protobuf)
	whole := marshal(t, official(t, full(t)))
	webtest.Want(t, 400, url, whole[:len(whole)-1], "Content-Type", protobuf)
	webtest.Want(t, 400, url, strings.Repeat(whole, 5000)+whole[:len(whole)-1], "Content-Type", protobuf) // after many batches' worth
	webtest.Want(t, 415, url, whole)
	webtest.Want(t, 404, "http://"+address+"/v1/traces", whole, "Content-Type", protobuf)
	shared := `"resource":{"attributes":[{"key":"k","value":{"stringValue":"` + strings.Repeat("x", 500000) + `"}}]}`
	webtest.Want(t, 413, url, strings.Replace(request(slices.Repeat([]string{"{}"}, 1000)...), `"resource":{}`, shared, 1), "Content-Type", json)
	wantEvents(t, n)
}

func TestTheOpenTelemetryExporter(t *testing.T) {
	address := testkit.FreeAddress(t)
	n := webtest.Receiver(t, keys(address)+"token = 'sesame'", otlp.Input)
	exporter, err := otlploghttp.New(t.Context(), otlploghttp.WithEndpointURL("http://"+address+"/v1/logs"), otlploghttp.WithTimeout(testkit.Patience),
		otlploghttp.WithCompression(otlploghttp.GzipCompression), otlploghttp.WithHeaders(map[string]string{"Authorization": "Bearer sesame"}))
	testkit.Must(t, err)
	provider := sdk.NewLoggerProvider(sdk.WithProcessor(sdk.NewSimpleProcessor(exporter)), sdk.WithResource(resource.NewSchemaless(attribute.String("service.name", "cart"))))
	var record log.Record
	record.SetObservedTimestamp(time.Unix(1772615411, 0))
	record.SetSeverity(log.SeverityError)
	record.SetBody(attribute.StringValue("paid"))
	record.AddAttributes(attribute.Int("cents", 250))
	provider.Logger("shop").Emit(t.Context(), record)
	testkit.Must(t, provider.Shutdown(t.Context()))
	wantEvents(t, n, `{"message":"paid","@timestamp":"2026-03-04T09:10:11Z","observed_timestamp":"2026-03-04T09:10:11Z","severity_number":17,`+
		`"attributes":{"cents":250},"resource":{"service.name":"cart"},"scope":{"name":"shop"}}`)
}

func TestPartialSuccessIsKeptAndNeverRetried(t *testing.T) {
	partial := marshal(t, &collector.ExportLogsServiceResponse{PartialSuccess: &collector.ExportLogsPartialSuccess{RejectedLogRecords: 2, ErrorMessage: "too old"}})
	for media, reply := range map[string]string{protobuf: partial, json: `{"partialSuccess":{"rejectedLogRecords":"2","errorMessage":"too old"}}`} {
		n := webtest.Sender(t, keys(webtest.Serve(t, func(w http.ResponseWriter, _ *http.Request, _ []byte) {
			w.Header().Set("Content-Type", media)
			fmt.Fprint(w, reply)
		})), otlp.Output)
		n.Feed("in", nodetest.Numbered(0, 5)...)
		n.AwaitDrained("out")
		dead := n.Dead("out")
		if n.Count("out", "resent") != 0 || len(dead) != 5 || dead[0].Reason != "the server rejected 2 of these 5 records: too old" {
			t.Errorf("%s: %+v, %v", media, n.Output("out"), dead)
		}
	}
}

func TestAWebPageOrHalfAReplyIsNoDelivery(t *testing.T) {
	for name, value := range map[string]string{"Content-Type": "text/html; charset=utf-8", "Content-Length": "100"} {
		n := webtest.Sender(t, keys(webtest.Serve(t, func(w http.ResponseWriter, _ *http.Request, _ []byte) {
			w.Header().Set(name, value)
			fmt.Fprint(w, "<h1>Log in</h1>")
		})), otlp.Output)
		n.Feed("in", "{}")
		webtest.AwaitTrouble(t, n, "broke off, or is a web page")
	}
}

func TestAReplyThatIsOnlyLabelledHTMLIsADelivery(t *testing.T) {
	for _, reply := range []string{"", "OK"} {
		n := webtest.Sender(t, keys(webtest.Serve(t, func(w http.ResponseWriter, _ *http.Request, _ []byte) {
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			fmt.Fprint(w, reply)
		})), otlp.Output)
		n.Feed("in", "{}")
		n.AwaitDrained("out")
		if n.Count("out", "resent") != 0 || len(n.Dead("out")) != 0 {
			t.Errorf("%q: %+v", reply, n.Output("out"))
		}
	}
}

func BenchmarkOutput(b *testing.B) {
	for _, compression := range []string{"none", "gzip"} {
		b.Run(compression, func(b *testing.B) {
			webtest.Benchmark(b, webtest.Sender(b, keys(webtest.Discard(b))+"compression = '"+compression+"'", otlp.Output))
		})
	}
}
