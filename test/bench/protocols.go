package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/skidway/skidway/internal/pki"
	"github.com/skidway/skidway/nodes/kafka/kafkatest"
	"github.com/skidway/skidway/test/campaign/must"
)

// A protocol is an output, the sink that counts what it sends, and whether there
// is an input of the same type.
type protocol struct {
	name, kind, scheme string
	more               string // keys of the output
	sink               sink
	hasInput           bool
}

const jsonType = "application/json"

var protocols = []protocol{
	{"tcp", "tcp", "tcp", "", streamSink('\n'), true},
	{"tcp, TLS", "tcp", "tls", "", streamSink('\n'), true},
	{"udp", "udp", "udp", "", datagramSink, true},
	{"syslog", "syslog", "tcp", "", streamSink('<'), true},
	{"syslog, TLS", "syslog", "tls", "", streamSink('<'), true},
	{"syslog, UDP", "syslog", "udp", "", datagramSink, true},
	{"relp", "relp", "tcp", "", relpSink, true},
	{"relp, TLS", "relp", "tls", "", relpSink, true},
	{"zeromq", "zeromq", "tcp", "", zeromqSink, true},
	{"zeromq, TLS", "zeromq", "tls", "", zeromqSink, true},
	{"zeromq, CURVE", "zeromq", "tcp", curveClient, curveSink, true},
	{"lumberjack", "lumberjack", "tcp", "", lumberjackSink, true},
	{"lumberjack, v1", "lumberjack", "tcp", "version = 1", lumberjackSink, true},
	{"forward", "forward", "http", "", forwardSink, true},
	{"forward, TLS", "forward", "https", "", forwardSink, true},
	{"forward, s2", "forward", "http", "compression = 's2'", forwardSink, true},
	{"http", "http", "http", "", storeSink("\n", jsonType, "{}"), true},
	{"http, TLS", "http", "https", "", storeSink("\n", jsonType, "{}"), true},
	{"otlp", "otlp", "http", "", storeSink("referrer", "application/x-protobuf", ""), true},
	{"otlp, gRPC", "otlp", "http", "protocol = 'grpc'", requestSink("referrer", acceptCall), true},
	{"gelf", "gelf", "tcp", "", streamSink(0), true},
	{"gelf, UDP", "gelf", "udp", "", datagramSink, true},
	{"opensearch", "opensearch", "http", "index = 'logs-{@timestamp:%Y.%m.%d}'", requestSink(`{"create":`, acceptBulk), false},
	{"splunk", "splunk", "http", "token = 't'", storeSink(`"event":`, jsonType, `{"text":"Success","code":0}`), false},
	{"bigquery", "bigquery", "http", "project = 'p'\ndataset = 'd'\ntable = 't'", storeSink(`"insertId"`, jsonType, "{}"), false},
	{"s3", "s3", "http", "bucket = 'b'\naccess_key_id = 'k'\nsecret_access_key = 's'", requestSink("\n", acceptObject), false},
}

// A shipment is a file of access lines, to be parsed, journaled and sent.
type shipment struct {
	*lab
	file          string
	count         int
	ca, cert, key string
}

func (l *lab) newShipment() *shipment {
	s := &shipment{lab: l, count: *events / 3, ca: l.path("ca.pem"), cert: l.path("cert.pem"), key: l.path("key.pem")}
	s.file = l.writeLines("access.log", s.count, cycle(generated("parse")))
	authority := must.Get(pki.NewAuthority("bench", time.Hour))
	pair := must.Get(authority.Issue("bench", time.Hour, nil, "127.0.0.1"))
	writeFile(s.ca, string(authority.Cert))
	writeFile(s.cert, string(pair.Cert))
	writeFile(s.key, string(pair.Key))
	return s
}

func (s *shipment) send(output string) result {
	return s.finite(s.file, "parser = 'access'", "", output)
}

func (p protocol) secure() bool { return p.scheme == "tls" || p.scheme == "https" }

// keys returns those that an input and an output share.
func (s *shipment) keys(p protocol, address string) string {
	key := "address"
	if p.kind == "bigquery" || p.kind == "s3" {
		key = "endpoint"
	}
	keys := fmt.Sprintf("type = %q\n%s = '%s://%s'\n", p.kind, key, p.scheme, address)
	if p.secure() {
		keys += fmt.Sprintf("tls = { ca = %q, cert = %q, key = %q }\n", s.ca, s.cert, s.key)
	}
	return keys
}

// row prints a job's figures. Only UDP may lose events, and then says how many.
func (s *shipment) row(name string, job func() result) {
	if !wanted(name) {
		return
	}
	err := must.Try(func() {
		r := medians(job)
		if arrived := r["lines"]; arrived != float64(s.count) {
			if !strings.Contains(strings.ToLower(name), "udp") {
				must.Failf("%.0f of %d events arrived", arrived, s.count)
			}
			name += fmt.Sprintf(" (%.1f%% arrived)", 100*arrived/float64(s.count))
		}
		handled := cmp.Or(r["handled"], float64(s.count))
		fmt.Printf("| %s | %.0f | %.0f | %.0f |\n", name, handled/r["cpu"]/1000, handled/r["wall"]/1000, r["peak"])
	})
	if err != nil && s.failedRow == nil {
		s.failedRow = fmt.Errorf("%s: %w", name, err)
	}
}

const protocolColumns = "\n| %s | thousand events per CPU-second | thousand events/s | peak MiB |\n|---|--:|--:|--:|\n"

// outputs sends a shipment through each output, to a sink that only counts.
func outputs(l *lab) {
	s := l.newShipment()
	fmt.Printf(protocolColumns, "output")
	s.row("stdout", func() result { return s.send("type = 'stdout'") })
	s.row("file", func() result { return s.toFile("") })
	s.row("file, max_file_size and keep", func() result { return s.toFile("max_file_size = '8MiB'\nkeep = '1h'") })
	s.row("kafka", s.toKafka)
	s.row("restore", s.restore)
	for _, p := range protocols {
		s.row(p.name, func() result { return s.toSink(p) })
	}
}

// inputs times a second Skidway that receives a shipment and writes it to stdout.
func inputs(l *lab) {
	s := l.newShipment()
	fmt.Printf(protocolColumns, "input")
	for _, p := range protocols {
		if p.hasInput {
			s.row(p.name, func() result { return s.toSkidway(p) })
		}
	}
	s.relpToRsyslog()
	s.agents()
}

// finite runs a file through Skidway to its end. The arguments are keys of the
// input, of a pipeline and of the output.
func (l *lab) finite(file, input, pipeline, output string) result {
	path := "in => out"
	if pipeline != "" {
		path, pipeline = "in => p => out", "[pipelines.p]\n"+pipeline
	}
	p := l.start(l.skidway(), fmt.Sprintf("routes.r.path = %q\n[outputs.out]\n%s\n[inputs.in]\ntype = 'file'\nfollow = false\npaths = %q\n%s\n%s", path, output, file, input, pipeline))
	defer p.close()
	return p.finish()
}

// receive starts a Skidway that writes to stdout what comes to an input with these keys.
func (l *lab) receive(input string) *process {
	return l.start(l.skidway(), "routes.r.path = 'in => out'\noutputs.out.type = 'stdout'\n[inputs.in]\n"+input)
}

func (s *shipment) toSink(p protocol) result {
	at := newPost()
	defer at.close()
	at.scheme = p.scheme
	if p.secure() {
		at.cert, at.key = s.cert, s.key
	}
	p.sink(at)
	r := s.send(s.keys(p, at.address) + p.more)
	for arrived := allArrived(at.events.Load, s.count, time.Second); !arrived(); {
		time.Sleep(10 * time.Millisecond)
	}
	r["lines"] = float64(at.events.Load())
	return r
}

func (s *shipment) toSkidway(p protocol) result {
	keys := s.keys(p, freeAddress())
	receiver := s.receive(keys + curveInputKeys(p))
	defer receiver.close()
	receiver.running()
	return s.sendTo(receiver, keys+p.more)
}

// sendTo returns what a receiver spends on a shipment from this output.
func (s *shipment) sendTo(receiver *process, output string) result {
	sent := s.send(output)
	r := s.spentBy(receiver)
	r["wall"], r["handled"] = sent["wall"], r["lines"]
	return r
}

// spentBy waits until a receiver has written all that it will.
func (s *shipment) spentBy(receiver *process) result {
	receiver.until("the last events", allArrived(receiver.lines.Load, s.count, time.Second))
	return receiver.spent()
}

func (s *shipment) toKafka() result {
	sink := must.Get(kafkatest.NewSink())
	defer sink.Close()
	r := s.send(fmt.Sprintf("type = 'kafka'\nbrokers = %q\ntopic = %q", sink.Address(), kafkatest.Topic))
	r["lines"] = float64(sink.Count())
	return r
}
