package catalog_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	lumberlog "github.com/elastic/go-lumber/log"
	"github.com/elastic/go-lumber/server"
	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	"google.golang.org/protobuf/proto"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/catalog"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/webtest"
)

func init() { lumberlog.Logger = log.New(io.Discard, "", 0) }

// A destination starts what an output sends to, and returns the output's keys.
// None but Skidway's own peers reads events with Skidway's code.
type destination func(*world, *inbox) (keys string)

var destinations = map[string]destination{
	"stdout": func(w *world, in *inbox) string {
		in.poll = func() { in.addLines(w.node.Stdout.String()) }
		return ""
	},
	"file": func(w *world, in *inbox) string {
		dir := w.TempDir()
		in.poll = func() { // each event is read only from the file that its meaning names
			for id, m := range w.sent {
				text, _ := os.ReadFile(filepath.Join(dir, m.host+m.time.Format("-2006-01-02-15")))
				for line := range strings.Lines(string(text)) {
					if serial.FindString(line) == id {
						in.addLines(line)
					}
				}
			}
		}
		return fmt.Sprintf("path = '%s/{host}-{@timestamp:%%F-%%H}'", dir)
	},
	"tcp":    streamDestination('\n', readJSON),
	"syslog": streamDestination('\n', readSyslog),
	"gelf":   streamDestination(0, readGELF),
	"relp":   relpDestination,
	"udp": func(w *world, in *inbox) string {
		conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		testkit.Must(w, err)
		testkit.Must(w, conn.SetReadBuffer(1<<20))
		w.Cleanup(func() { conn.Close() })
		go func() {
			for buffer := make([]byte, 1<<16); ; {
				n, err := conn.Read(buffer)
				if err != nil {
					return
				}
				in.add(readJSON(string(buffer[:n])))
			}
		}()
		return addressKey("udp", conn.LocalAddr().String())
	},
	"http": webDestination("address = %q", "", func(in *inbox, body string) { in.addLines(body) }),
	"otlp": webDestination("address = %q", "", (*inbox).addOTLP),
	"opensearch": webDestination("address = %q", `{"errors":false}`, func(in *inbox, body string) {
		for pair := range slices.Chunk(slices.Collect(strings.Lines(body)), 2) {
			r := readJSON(pair[1])
			at, _ := time.Parse(time.RFC3339, fmt.Sprint(r.fields["@timestamp"]))
			if !strings.Contains(pair[0], at.UTC().Format(`"skidway-2006.01.02"`)) {
				r.raw, r.fields = pair[0]+r.raw, nil
			}
			in.add(r)
		}
	}),
	"bigquery": webDestination("endpoint = 'http://%s'\nproject = 'p'\ndataset = 'd'\ntable = 't'", "{}", func(in *inbox, body string) {
		var request struct {
			Rows []struct{ JSON json.RawMessage }
		}
		_ = json.Unmarshal([]byte(body), &request) // what is not read is missed
		for _, row := range request.Rows {
			r := readJSON(string(row.JSON))
			at, _ := time.Parse("2006-01-02 15:04:05.000000 -07:00", fmt.Sprint(r.fields["timestamp"]))
			r.fields["@timestamp"] = at.Format(time.RFC3339Nano)
			in.add(r)
		}
	}),
	"splunk": webDestination("address = 'http://%s'\ntoken = 't'", `{"code":0}`, func(in *inbox, body string) {
		for line := range strings.Lines(body) {
			var wrapped struct {
				Time  float64
				Host  string
				Event json.RawMessage
			}
			_ = json.Unmarshal([]byte(line), &wrapped) // what is not read is missed
			r := readJSON(string(wrapped.Event))
			r.fields["@timestamp"] = time.UnixMilli(int64(math.Round(wrapped.Time * 1000))).Format(time.RFC3339Nano)
			if !strings.HasPrefix(wrapped.Host, "origin-") {
				r.raw, r.fields = line, nil
			}
			in.add(r)
		}
	}),
	"s3": s3Destination,
	"kafka": func(w *world, in *inbox) string {
		keys, consumer := w.kafka()
		in.poll = func() {
			ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
			defer cancel()
			for _, record := range consumer.PollFetches(ctx).Records() {
				in.add(readJSON(string(record.Value)))
			}
		}
		return keys + "topic = 'logs'"
	},
	"lumberjack": func(w *world, in *inbox) string {
		address := testkit.FreeAddress(w)
		s, err := server.ListenAndServe(address, server.V2(true))
		testkit.Must(w, err)
		w.Cleanup(func() { s.Close() })
		go func() {
			for window := range s.ReceiveChan() {
				for _, e := range window.Events {
					text, _ := json.Marshal(e)
					in.add(readJSON(string(text)))
				}
				window.ACK()
			}
		}()
		return addressKey("tcp", address)
	},
	"zeromq":  peerDestination("zeromq", "tcp"),
	"forward": peerDestination("forward", "http"),
}

func streamDestination(end byte, read func(string) received) destination {
	return func(w *world, in *inbox) string {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		testkit.Must(w, err)
		w.Cleanup(func() { listener.Close() })
		go func() {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			defer conn.Close()
			for stream := bufio.NewReader(conn); ; {
				record, err := stream.ReadString(end)
				if err != nil {
					return
				}
				in.add(read(record[:len(record)-1]))
			}
		}()
		return addressKey("tcp", listener.Addr().String())
	}
}

func webDestination(keys, reply string, add func(in *inbox, body string)) destination {
	return func(w *world, in *inbox) string {
		return fmt.Sprintf(keys, webtest.Serve(w, func(answer http.ResponseWriter, _ *http.Request, body []byte) {
			add(in, string(body))
			fmt.Fprint(answer, reply)
		}))
	}
}

func peerDestination(kind, scheme string) destination {
	return func(w *world, in *inbox) string {
		keys := addressKey(scheme, testkit.FreeAddress(w))
		peer := nodetest.Start(w.T, fmt.Sprintf("routes.r.path = 'in => out'\noutputs.out = { type = 'capture', metadata = true }\n[inputs.in]\ntype = %q\n%s", kind, keys), catalog.All)
		in.poll = func() { in.addLines(lines(peer.Capture("out").Payloads())) }
		return keys
	}
}

// addLines adds each whole line of JSON.
func (in *inbox) addLines(text string) {
	for line := range strings.Lines(text) {
		if strings.HasSuffix(line, "}\n") {
			in.add(readJSON(line))
		}
	}
}

func readJSON(text string) received {
	r := received{raw: text, fields: object{}}
	_ = json.Unmarshal([]byte(text), &r.fields) // the fields are then missed
	return r
}

var rfc5424 = regexp.MustCompile(`^<(\d+)>1 (\S+) (\S+) \S+ \S+ \S+ -(?: (.*))?$`)

func readSyslog(text string) received {
	parts := rfc5424.FindStringSubmatch(text)
	if parts == nil {
		return received{raw: text}
	}
	priority, _ := strconv.Atoi(parts[1])
	at, _ := time.Parse(time.RFC3339, parts[2])
	return received{raw: text, meaning: &meaning{at.UTC(), priority % 8, parts[3], parts[4]}}
}

func readGELF(text string) received {
	var m struct {
		Timestamp float64
		Level     int
		Host      string
		Message   string `json:"short_message"`
	}
	if json.Unmarshal([]byte(text), &m) != nil {
		return received{raw: text}
	}
	return received{raw: text, meaning: &meaning{time.UnixMilli(int64(math.Round(m.Timestamp * 1000))).UTC(), m.Level, m.Host, m.Message}}
}

func (in *inbox) addOTLP(body string) {
	var data logs.LogsData
	_ = proto.Unmarshal([]byte(body), &data) // what is not read is missed
	for _, resource := range data.GetResourceLogs() {
		var host string
		for _, attribute := range resource.GetResource().GetAttributes() {
			if attribute.GetKey() == "host.name" {
				host += attribute.GetValue().GetStringValue()
			}
		}
		for _, scope := range resource.GetScopeLogs() {
			for _, r := range scope.GetLogRecords() {
				severity := slices.Index(otlpNumbers, int(r.GetSeverityNumber()))
				if r.GetSeverityNumber() == logs.SeverityNumber_SEVERITY_NUMBER_FATAL { // as the data model maps an emergency
					severity = 0
				}
				in.add(received{raw: r.String(), meaning: &meaning{time.Unix(0, int64(r.GetTimeUnixNano())).UTC(), severity, host, r.GetBody().GetStringValue()}})
			}
		}
	}
}
