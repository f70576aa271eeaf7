package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/internal/pki"
	"github.com/skidway/skidway/nodes/kafka/kafkatest"
)

// A protocol is an output, and a second Skidway with the matching input. Its
// keys hold %s where the address goes.
type protocol struct{ name, output, input string }

const secured = "\ntls = { ca = '{{CA}}', cert = '{{CERT}}', key = '{{KEY}}' }"

func both(name, kind, scheme, more string) protocol {
	keys := fmt.Sprintf("type = %q\naddress = '%s://%%s'", kind, scheme)
	if scheme == "tls" || scheme == "https" {
		keys += secured
	}
	return protocol{name, keys + "\n" + more, keys}
}

var protocols = []protocol{
	both("tcp", "tcp", "tcp", ""), both("tcp, TLS", "tcp", "tls", ""), both("udp", "udp", "udp", ""),
	both("syslog", "syslog", "tcp", ""), both("syslog, TLS", "syslog", "tls", ""), both("syslog, UDP", "syslog", "udp", ""),
	both("zeromq", "zeromq", "tcp", ""), both("zeromq, TLS", "zeromq", "tls", ""),
	both("lumberjack", "lumberjack", "tcp", ""), both("lumberjack, v1", "lumberjack", "tcp", "version = 1"),
	both("forward", "forward", "http", ""), both("forward, TLS", "forward", "https", ""),
	both("http", "http", "http", ""), both("http, TLS", "http", "https", ""), both("otlp", "otlp", "http", ""),
	both("gelf", "gelf", "tcp", ""), both("gelf, UDP", "gelf", "udp", ""),
}

// outputs sends a file of access lines through each output.
func outputs(l *lab) error {
	lines, err := l.generated("parse", 50000)
	if err != nil {
		return err
	}
	count := *events / 3
	file, err := l.writeLines("access.log", count, cycle(lines))
	if err != nil {
		return err
	}
	certify, err := l.certificates()
	if err != nil {
		return err
	}
	send := func(output string) (result, error) { return l.finite(file, "parser = 'access'", "", output) }

	fmt.Println("\n| protocol | output, thousand events per CPU-second | thousand events/s | peak MiB | input, thousand events per CPU-second | peak MiB |")
	fmt.Println("|---|--:|--:|--:|--:|--:|")
	row := func(name string, job func() (result, error)) error {
		if !wanted(name) {
			return nil
		}
		results, err := medians(job)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		r, input := results[0], "| |"
		if r["lines"] != float64(count) && !strings.Contains(strings.ToLower(name), "udp") {
			return fmt.Errorf("%s: %.0f of %d events arrived", name, r["lines"], count)
		}
		if r["input_cpu"] > 0 {
			input = fmt.Sprintf("%.0f | %.0f |", r["lines"]/r["input_cpu"]/1000, r["input_peak"])
		}
		fmt.Printf("| %s | %.0f | %.0f | %.0f | %s\n", name, float64(count)/r["cpu"]/1000, float64(count)/r["wall"]/1000, r["peak"], input)
		return nil
	}
	err = cmp.Or(
		row("stdout", func() (result, error) { return send("type = 'stdout'") }),
		row("file", func() (result, error) { return l.toFile(send) }),
		row("kafka", func() (result, error) { return toKafka(send) }),
		row("opensearch", func() (result, error) {
			return toStore(send, "type = 'opensearch'\nindex = 'logs-{@timestamp:%%Y.%%m.%%d}'\naddress = %q", `{"create":`, func(n int) string {
				return `{"errors":false,"items":[` + strings.Repeat(`,{"create":{"status":201}}`, n)[1:] + "]}"
			})
		}),
		row("bigquery", func() (result, error) {
			return toStore(send, "type = 'bigquery'\nproject = 'p'\ndataset = 'd'\ntable = 't'\nendpoint = %q", `"insertId"`, func(int) string { return "{}" })
		}),
	)
	for _, p := range protocols {
		err = cmp.Or(err, row(p.name, func() (result, error) {
			address := freeAddress()
			return l.toSkidway(send, certify(fmt.Sprintf(p.output, address)), certify(fmt.Sprintf(p.input, address)))
		}))
	}
	return err
}

type sendFunc func(output string) (result, error)

// finite runs a file through Skidway to its end. The arguments are keys of the
// input, of a pipeline and of the output.
func (l *lab) finite(file, input, pipeline, output string) (result, error) {
	path := "in => out"
	if pipeline != "" {
		path, pipeline = "in => p => out", "[pipelines.p]\n"+pipeline
	}
	p, err := l.start(l.skidway(), fmt.Sprintf("routes.r.path = %q\n[outputs.out]\n%s\n[inputs.in]\ntype = 'file'\nfollow = false\npaths = %q\n%s\n%s", path, output, file, input, pipeline))
	if err != nil {
		return nil, err
	}
	defer p.close()
	return p.finish()
}

func (l *lab) toSkidway(send sendFunc, output, input string) (result, error) {
	receiver, err := l.start(l.skidway(), "routes.r.path = 'in => out'\noutputs.out.type = 'stdout'\n[inputs.in]\n"+input)
	if err != nil {
		return nil, err
	}
	defer receiver.close()
	if err := receiver.running(); err != nil {
		return nil, err
	}
	r, err := send(output)
	if err != nil {
		return nil, err
	}
	seen, changed := int64(-1), time.Now()
	err = receiver.until("the last events", func() bool {
		if now := receiver.lines.Load(); now != seen {
			seen, changed = now, time.Now()
		}
		return time.Since(changed) > time.Second
	})
	got := receiver.spent()
	r["lines"], r["input_cpu"], r["input_peak"] = got["lines"], got["cpu"], got["peak"]
	return r, err
}

func (l *lab) toFile(send sendFunc) (result, error) {
	path := filepath.Join(l.dir, "out.jsonl")
	defer os.Remove(path)
	r, err := send(fmt.Sprintf("type = 'file'\npath = %q", path))
	if err != nil {
		return nil, err
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var lines lineCounter
	_, err = io.Copy(&lines, f)
	r["lines"] = float64(lines.Load())
	return r, err
}

func toKafka(send sendFunc) (result, error) {
	sink, err := kafkatest.NewSink()
	if err != nil {
		return nil, err
	}
	defer sink.Close()
	r, err := send(fmt.Sprintf("type = 'kafka'\nbrokers = %q\ntopic = %q", sink.Address(), kafkatest.Topic))
	if err == nil {
		r["lines"] = float64(sink.Count())
	}
	return r, err
}

// toStore sends to a server that counts a mark in each request, and accepts all.
func toStore(send sendFunc, output, mark string, reply func(events int) string) (result, error) {
	var total atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body io.Reader = r.Body
		if r.Header.Get("Content-Encoding") == "gzip" {
			body, _ = gzip.NewReader(body)
		}
		text, _ := io.ReadAll(body) // what is cut short shows in the count
		n := bytes.Count(text, []byte(mark))
		total.Add(int64(n))
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, reply(max(n, 1)))
	}))
	defer server.Close()
	r, err := send(fmt.Sprintf(output, server.URL))
	if err == nil {
		r["lines"] = float64(total.Load())
	}
	return r, err
}

// certificates returns the function that puts their paths into settings.
func (l *lab) certificates() (func(string) string, error) {
	authority, err := pki.NewAuthority("bench", time.Hour)
	if err != nil {
		return nil, err
	}
	pair, err := authority.Issue("bench", time.Hour, "127.0.0.1")
	var paths []string
	for name, pem := range map[string][]byte{"CA": authority.Cert, "CERT": pair.Cert, "KEY": pair.Key} {
		path := filepath.Join(l.dir, name+".pem")
		paths, err = append(paths, "{{"+name+"}}", path), cmp.Or(err, os.WriteFile(path, pem, 0o600))
	}
	return strings.NewReplacer(paths...).Replace, err
}
