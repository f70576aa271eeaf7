package main

import (
	"fmt"
	"io"
	"math/rand"
	"strings"
	"time"
)

// Every event holds one id, idPrefix followed by idDigits decimal digits, so
// that the sink can tell lost events from duplicated ones.
const (
	idPrefix = "evt-"
	idDigits = 9
	idBlank  = idPrefix + "000000000"
)

// A workload is a kind of input and what a shipper must make of it.
type workload struct {
	line     func(g *gen, i int) string // the i'th event, without its newline
	fromFile bool                       // fed through a file, not TCP
	drops    bool                       // every tenth event must be dropped
	want     map[string]string          // output field -> regexp for its value
	absent   []string                   // fields that must not be in the output
}

var workloads = map[string]workload{
	"relay": {line: (*gen).syslog, want: map[string]string{
		"host": `^host-\d+$`, "app": `^[a-z]+$`, "message": idPrefix}},
	"parse": {line: (*gen).access, want: map[string]string{
		"client": `^[\d.]+$`, "method": `^[A-Z]+$`, "status": `^\d{3}$`, "agent": `/`}},
	"json": {line: (*gen).json, drops: true, absent: []string{"msg"}, want: map[string]string{
		"level": `^(info|warn|error)$`, "message": `.`, "env": `^prod$`, "password": `^REDACTED$`}},
	"tail": {line: (*gen).access, fromFile: true, want: map[string]string{
		"message": `^[\d.]+ - .*"$`}},
}

var (
	apps    = strings.Fields("auth billing cart catalog gateway mailer orders payments search worker")
	methods = strings.Fields("GET GET GET GET POST POST PUT DELETE")
	codes   = []int{200, 200, 200, 200, 304, 201, 302, 404, 403, 500}
	levels  = strings.Fields("info info info info info info warn warn error")
	nouns   = strings.Fields("users orders items carts sessions invoices images reviews tokens reports accounts coupons")
	phrases = []string{
		"request completed successfully", "cache miss, loading from the primary database",
		"connection to upstream established", "retrying after a transient upstream failure",
		"user session refreshed from token", "slow query detected while listing records",
		"background job finished and acknowledged", "rate limit reached, delaying the client",
		"payload failed schema validation", "published change notification to subscribers",
	}
	agents = []string{
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/%d.0.0.0 Safari/537.36",
		"Mozilla/5.0 (X11; Linux x86_64; rv:109.0) Gecko/20100101 Firefox/%d.0",
		"Mozilla/5.0 (iPhone; CPU iPhone OS 17_4 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E%d",
		"okhttp/4.%d.0", "curl/7.%d.1",
	}
)

// gen makes events from a seeded source. Addresses and names in them are only
// text: nothing ever connects to them.
type gen struct {
	*rand.Rand
	now time.Time
}

// pick chooses from list, favouring its start as real logs favour a few values.
func pick[T any](g *gen, list []T) T { return list[g.skewed(len(list))] }

func (g *gen) skewed(n int) int { return min(g.Intn(n), g.Intn(n)) }

func (g *gen) tick(layout string) string {
	g.now = g.now.Add(time.Duration(g.Intn(2000)) * time.Microsecond)
	return g.now.Format(layout)
}

func (g *gen) ip() string {
	n := g.skewed(5000) * 2741
	return fmt.Sprintf("10.%d.%d.%d", n>>16&255, n>>8&255, n&255)
}

func (g *gen) path() string {
	return fmt.Sprintf("/api/v%d/%s/%d", 1+g.skewed(2), pick(g, nouns), g.skewed(100000))
}

const rfc3339Micro = "2006-01-02T15:04:05.000000Z"

// syslog makes an RFC 5424 line of about 200 bytes.
func (g *gen) syslog(int) string {
	host, app := g.skewed(40), g.skewed(len(apps))
	return fmt.Sprintf("<%d>1 %s host-%02d %s %d REQ - %s %s method=%s path=%s client=%s status=%d took=%dms",
		134-g.skewed(4), g.tick(rfc3339Micro), host, apps[app], 1000+host*37+app, idBlank,
		pick(g, phrases), pick(g, methods), g.path(), g.ip(), pick(g, codes), g.skewed(900))
}

// access makes an Apache/nginx "combined" line.
func (g *gen) access(int) string {
	return fmt.Sprintf(`%s - - [%s] "%s %s?r=%s&s=%08x HTTP/1.1" %d %d "https://shop.example/%s/%d" "%s"`,
		g.ip(), g.tick("02/Jan/2006:15:04:05 -0700"), pick(g, methods), g.path(), idBlank, g.Uint32(),
		pick(g, codes), g.skewed(60000), pick(g, nouns), g.skewed(500),
		fmt.Sprintf(pick(g, agents), 110+g.skewed(15)))
}

// json makes an object of 12 fields and about 400 bytes; every tenth is debug.
func (g *gen) json(i int) string {
	level := pick(g, levels)
	if i%10 == 0 {
		level = "debug"
	}
	return fmt.Sprintf(`{"ts":"%s","level":"%s","id":"%s","service":"%s","host":"host-%02d",`+
		`"msg":"%s; %s","path":"%s","status":%d,"duration_ms":%d,"trace_id":"%016x%016x","password":"pw%06x","agent":"%s"}`,
		g.tick(rfc3339Micro), level, idBlank, pick(g, apps), g.skewed(40),
		pick(g, phrases), pick(g, phrases), g.path(), pick(g, codes), g.skewed(900), g.Uint64(), g.Uint64(),
		g.Intn(1<<24), fmt.Sprintf(pick(g, agents), 110+g.skewed(15)))
}

const (
	// poolEvents is how many distinct events a stream cycles through: 10 MB or
	// more, beyond the window of the usual compressors. A multiple of batch.
	poolEvents = 50000
	batch      = 500 // events per write
)

// A pool is a pre-built run of events. Only their ids change as it is reused.
type pool struct {
	buf   []byte
	start []int // offset of each event, then len(buf)
	id    []int // offset of each event's id digits
}

// newPool makes the same events for the same workload and stream, in every run.
func newPool(w workload, stream int) *pool {
	g := &gen{rand.New(rand.NewSource(1<<16 + int64(stream))), time.Date(2025, 3, 1, 12, 0, 0, 0, time.UTC)}
	p := &pool{start: []int{0}}
	for i := range poolEvents {
		s := w.line(g, i)
		p.id = append(p.id, len(p.buf)+strings.Index(s, idBlank)+len(idPrefix))
		p.buf = append(append(p.buf, s...), '\n')
		p.start = append(p.start, len(p.buf))
	}
	return p
}

// send writes n events, numbered from first.
func (p *pool) send(w io.Writer, first, n int) (err error) {
	for done := 0; done < n && err == nil; done += batch {
		at, count := done%poolEvents, min(batch, n-done)
		for i, off := range p.id[at : at+count] {
			for d, id := idDigits-1, uint32(first+done+i); d >= 0; d, id = d-1, id/10 {
				p.buf[off+d] = '0' + byte(id%10)
			}
		}
		_, err = w.Write(p.buf[p.start[at]:p.start[at+count]])
	}
	return err
}

// generated returns the lines of a workload's first stream, once each.
func generated(name string) []string {
	var text strings.Builder
	_ = newPool(workloads[name], 0).send(&text, 0, poolEvents) // a Builder takes everything
	return strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
}

func cycle(lines []string) func(int) string { return func(i int) string { return lines[i%len(lines)] } }
