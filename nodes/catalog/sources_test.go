package catalog_test

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"path/filepath"
	"strings"
	"time"

	client "github.com/elastic/go-lumber/client/v2"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/catalog"
	"github.com/skidway/skidway/nodes/journald/journaldtest"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/webtest"
)

type object = map[string]any

// jsonKeys are those of an input that reads JSON, in which a time may have no offset.
const jsonKeys = "parser = 'json'\ntimezone = 'Asia/Kolkata'\n"

// A source returns an input's keys, and what sends to it once it runs.
type source func(*world) (keys string, send func())

var sources = map[string]source{
	"stdin": func(w *world) (string, func()) {
		w.extras = append(w.extras, io.Reader(strings.NewReader(lines(w.records(asJSON)))))
		return jsonKeys, func() {}
	},
	"file": func(w *world) (string, func()) {
		path := testkit.WriteFile(w, filepath.Join(w.TempDir(), "in.log"), lines(w.records(asJSON)))
		return jsonKeys + fmt.Sprintf("paths = %q", path), func() {}
	},
	"tcp":    socketSource("tcp", jsonKeys, asJSON, "\n"),
	"udp":    socketSource("udp", jsonKeys, asJSON, "\n"),
	"syslog": socketSource("tcp", "", asSyslog, "\n"),
	"gelf":   socketSource("tcp", "", asGELF, "\x00"),
	"http":   webSource(jsonKeys, "/", asJSON),
	"otlp":   webSource("", "/v1/logs", asOTLP),
	"relp":   relpSource,
	"lumberjack": func(w *world) (string, func()) {
		address := testkit.FreeAddress(w)
		return addressKey("tcp", address) + "timezone = 'Asia/Kolkata'", func() {
			beat, err := client.SyncDial(address, client.Timeout(testkit.Patience))
			testkit.Must(w, err)
			defer beat.Close()
			for _, record := range w.records(asJSON) {
				_, err := beat.Send([]any{json.RawMessage(record)})
				testkit.Must(w, err)
			}
		}
	},
	"fluent": func(w *world) (string, func()) {
		address := testkit.FreeAddress(w)
		return addressKey("tcp", address) + "timezone = 'Asia/Kolkata'", func() {
			conn, err := net.Dial("tcp", address)
			testkit.Must(w, err)
			defer conn.Close()
			for _, text := range w.records(asFluent) {
				_, err := io.WriteString(conn, text)
				testkit.Must(w, err)
			}
		}
	},
	"journald": func(w *world) (string, func()) {
		journaldtest.Need(w)
		dir := w.TempDir()
		testkit.Must(w, journaldtest.Import(filepath.Join(dir, "a.journal"), strings.NewReader(strings.Join(w.records(asJournalEntry), ""))))
		return fmt.Sprintf("directory = %q", dir), func() {}
	},
	"kafka": func(w *world) (string, func()) {
		keys, producer := w.kafka()
		return keys + jsonKeys + "topics = 'logs'\ngroup = 'g'", func() {
			for _, record := range w.records(asJSON) {
				testkit.Must(w, producer.ProduceSync(context.Background(), &kgo.Record{Topic: "logs", Value: []byte(record)}).FirstErr())
			}
		}
	},
	"zeromq":  peerSource("zeromq", "tcp"),
	"forward": peerSource("forward", "http"),
}

func lines(records []string) string { return strings.Join(records, "\n") + "\n" }

func addressKey(scheme, address string) string {
	return fmt.Sprintf("address = '%s://%s'\n", scheme, address)
}

func socketSource(network, keys string, write func(*world, meaning) (string, object), end string) source {
	return func(w *world) (string, func()) {
		address := testkit.FreeAddress(w)
		return keys + addressKey(network, address), func() {
			conn, err := net.Dial(network, address)
			testkit.Must(w, err)
			defer conn.Close()
			for _, record := range w.records(write) {
				_, err := io.WriteString(conn, record+end)
				testkit.Must(w, err)
			}
		}
	}
}

func webSource(keys, path string, write func(*world, meaning) (string, object)) source {
	return func(w *world) (string, func()) {
		address := testkit.FreeAddress(w)
		return keys + addressKey("http", address), func() {
			for _, record := range w.records(write) {
				testkit.Must(w, webtest.Post("http://"+address+path, record, "Content-Type", "application/json"))
			}
		}
	}
}

// peerSource is another node, which reads JSON and passes it on.
func peerSource(kind, scheme string) source {
	return func(w *world) (string, func()) {
		keys := addressKey(scheme, testkit.FreeAddress(w))
		return keys, func() {
			topology := fmt.Sprintf("routes.r.path = 'in => out'\n[inputs.in]\ntype = 'stdin'\n%s[outputs.out]\ntype = %q\n%s", jsonKeys, kind, keys)
			nodetest.Start(w.T, topology, catalog.All, strings.NewReader(lines(w.records(asJSON))))
		}
	}
}

// kafka starts a cluster with the topic "logs", and returns a client that reads it.
func (w *world) kafka() (keys string, _ *kgo.Client) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "logs"))
	testkit.Must(w, err)
	w.Cleanup(cluster.Close)
	c, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ConsumeTopics("logs"), kgo.ProducerLinger(0))
	testkit.Must(w, err)
	w.Cleanup(c.Close)
	return fmt.Sprintf("brokers = 'tcp://%s'\n", cluster.ListenAddrs()[0]), c
}

func marshal(w *world, parts ...object) string {
	whole := object{}
	for _, part := range parts {
		maps.Copy(whole, part)
	}
	text, err := json.Marshal(whole)
	testkit.Must(w, err)
	return string(text)
}

// These are by syslog's code.
var (
	syslogNames  = []string{"emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"}
	libraryNames = []string{"EMERGENCY", "Alert", "CRITICAL", "error", "WARN", "notice", "Information", "debug"}
	otlpNumbers  = []int{24, 19, 18, 17, 13, 10, 9, 5}
)

// asJSON writes an event as applications, Beats or other shippers do.
func asJSON(w *world, m meaning) (string, object) {
	name := libraryNames[m.severity]
	stated := pick(w, object{"host": m.host}, object{"host": object{"name": m.host}}, object{"hostname": m.host})
	maps.Copy(stated, pick(w, object{"level": name}, object{"log": object{"level": name}}, object{"severity": name}, object{"levelname": name}))
	elsewhere, local := m.time.In(time.FixedZone("", 3600*(w.random.IntN(24)-11))), m.time.In(time.FixedZone("", 19800))
	spelt := pick[any](w, m.time.Format(time.RFC3339Nano), elsewhere.Format(time.RFC3339Nano), m.time.UnixMilli(), fmt.Sprint(m.time.UnixNano()),
		elsewhere.Format("2006-01-02T15:04:05.000-0700"), elsewhere.Format("Mon, 2 Jan 2006 3:04:05.000 PM -07:00"),
		local.Format("2006-01-02 15:04:05,000"), local.Format("02.01.2006 15:04:05.000"))
	return marshal(w, stated, object{"@timestamp": spelt, "message": m.message}), stated
}

func asSyslog(w *world, m meaning) (string, object) {
	at := m.time.In(time.FixedZone("", 1800*w.random.IntN(5))).Format(time.RFC3339Nano)
	return fmt.Sprintf("<%d>1 %s %s app - - - %s", 8*w.random.IntN(24)+m.severity, at, m.host, m.message),
		object{"host": m.host, "severity": syslogNames[m.severity]}
}

func asGELF(w *world, m meaning) (string, object) {
	stated := object{"host": m.host, "level": pick[any](w, m.severity, fmt.Sprint(m.severity))}
	return marshal(w, stated, object{"version": "1.1", "short_message": m.message, "timestamp": float64(m.time.UnixMilli()) / 1000}), stated
}

func asOTLP(w *world, m meaning) (string, object) {
	record := marshal(w, object{"timeUnixNano": fmt.Sprint(m.time.UnixNano()), "severityNumber": otlpNumbers[m.severity], "body": object{"stringValue": m.message}})
	return fmt.Sprintf(`{"resourceLogs":[{"resource":{"attributes":[{"key":"host.name","value":{"stringValue":%q}}]},"scopeLogs":[{"logRecords":[%s]}]}]}`, m.host, record),
		object{"resource": object{"host.name": m.host}, "severity_number": otlpNumbers[m.severity]}
}

func asFluent(w *world, m meaning) (string, object) {
	stated := object{"host": m.host, "level": libraryNames[m.severity]}
	record := object{"log": m.message}
	maps.Copy(record, stated)
	at := binary.BigEndian.AppendUint64([]byte{0xd7, 0}, uint64(m.time.Unix())<<32|uint64(m.time.Nanosecond()))
	message, err := msgpack.Marshal([]any{"app", msgpack.RawMessage(at), record})
	testkit.Must(w, err)
	return string(message), stated
}

func asJournalEntry(_ *world, m meaning) (string, object) {
	return journaldtest.Entry(1, m.time, time.Second, "_HOSTNAME="+m.host, fmt.Sprint("PRIORITY=", m.severity), "MESSAGE="+m.message),
		object{"host": m.host, "severity": syslogNames[m.severity]}
}
