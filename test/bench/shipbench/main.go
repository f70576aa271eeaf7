//go:build linux

// Shipbench measures a log shipper on Linux, over loopback only.
//
//	shipbench [flags] -conf TEMPLATE -- COMMAND [ARG...]
//
// It starts COMMAND, feeds it generated events, counts what reaches its own
// sink, spot-checks the output and prints one line of JSON. With no COMMAND it
// feeds the sink directly, which gives the harness's own ceiling.
//
// These placeholders are filled in, in the template and in the arguments:
//
//	{{IN_PORT}}   port on 127.0.0.1 where the shipper must listen
//	{{OUT_PORT}}  port on 127.0.0.1 where the sink listens
//	{{DIR}}       empty directory for queues and state (under $TMPDIR)
//	{{FILE}}      input file of the tail workload
//	{{CONF}}      the filled-in template
//
// Workloads, each giving JSON lines:
//
//	relay  RFC 5424 lines; output has host, app and message
//	parse  combined access lines; output has client, method, status and agent
//	json   JSON lines; drop level=debug, rename msg to message, add env=prod,
//	       set password=REDACTED
//	tail   a file of access lines; output has message. Start-up is timed too.
//
// Scenarios:
//
//	flow         the sink is up throughout
//	backlog      the sink is down until the shipper has taken everything in
//	crash        as backlog, with SIGKILL before the sink is up, then a restart
//	crash-drain  as backlog, with SIGKILL and a restart halfway through the drain
//
// The exit status is 1 if the run fails or, in flow and backlog, if the count
// is wrong. In the crash scenarios loss is a result, not a failure.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/skidway/skidway/test/campaign/must"
)

var (
	workloadName = flag.String("workload", "relay", "relay, parse, json or tail")
	scenario     = flag.String("scenario", "flow", "flow, backlog, crash or crash-drain")
	events       = flag.Int("n", 1000000, "events to send, rounded down to a multiple of 10 per connection")
	conns        = flag.Int("conns", 4, "TCP connections to feed")
	seed         = flag.Int64("seed", 1, "seed of the generator")
	template     = flag.String("conf", "", "config template")
	ext          = flag.String("ext", ".conf", "extension of {{CONF}}, for shippers that go by it")
	useHTTP      = flag.Bool("http", false, "the sink speaks HTTP (plain or gzip bodies), not TCP lines")
	decoder      = flag.String("decoder", "", "with -http: `command` that decodes each body, such as 'zstd -dc'")
	binary       = flag.String("binary", "", "with -http: bodies are not JSON lines; count event ids and spot-check for this `text`")
	timeout      = flag.Duration("timeout", 50*time.Second, "limit on the whole run")
	idle         = flag.Duration("idle", 8*time.Second, "stop waiting once output has paused this long")
	label        = flag.String("label", "", "copied to the result")
	keep         = flag.Bool("keep", false, "keep the work directory, with the shipper's log")
	dump         = flag.Bool("dump", false, "write the input to standard output and exit")
)

// bench is the state of one run.
type bench struct {
	workload
	pools    []*pool // one per connection
	sink     *sink
	peer     *peer
	argv     []string
	log      *os.File
	inPort   int
	dir      string
	deadline time.Time
	result   map[string]any
}

func main() {
	flag.Parse()
	w, ok := workloads[*workloadName]
	if w.file {
		*conns = 1
	}
	if !ok || *conns < 1 || *events < 10**conns || *events >= 1e9 ||
		!slices.Contains([]string{"flow", "backlog", "crash", "crash-drain"}, *scenario) ||
		flag.NArg() == 0 && (*scenario != "flow" || w.file || *useHTTP) {
		flag.Usage()
		os.Exit(2)
	}
	*events -= *events % (10 * *conns)
	b := &bench{workload: w, deadline: time.Now().Add(*timeout), result: map[string]any{
		"label": *label, "workload": *workloadName, "scenario": *scenario, "events": *events}}
	for i := range *conns {
		b.pools = append(b.pools, newPool(w, *seed<<16+int64(i)))
	}
	if *dump {
		for i, p := range b.pools {
			if _, err := p.send(os.Stdout, i*(*events / *conns), *events / *conns); err != nil {
				log.Fatal(err)
			}
		}
		return
	}
	err := must.Try(b.run)
	if err != nil {
		b.result["error"] = err.Error()
	}
	if errors.Join(err, json.NewEncoder(os.Stdout).Encode(b.result)) != nil {
		os.Exit(1)
	}
}

func (b *bench) run() {
	work := must.Get(os.MkdirTemp("", "shipbench"))
	if *keep {
		b.result["work_dir"] = work
	} else {
		defer os.RemoveAll(work)
	}
	b.prepare(work)
	defer func() { b.peer.kill() }()
	err := must.Try(func() {
		if *scenario == "flow" {
			b.flow()
		} else {
			b.backlog()
		}
		if b.peer != nil {
			b.spotCheck()
		}
	})
	if err != nil {
		log, _ := os.ReadFile(b.log.Name())
		_, _ = os.Stderr.Write(log[max(0, len(log)-2000):])
	}
	must.Do(err)
}

// prepare picks the ports and writes the config and, for tail, the input file.
func (b *bench) prepare(work string) {
	b.sink = &sink{want: *events, binary: *binary != "", decoder: strings.Fields(*decoder)}
	if b.drops && flag.NArg() > 0 {
		b.sink.want -= *events / 10
	}
	if *scenario != "flow" {
		b.sink.seen = make([]bool, *events)
	}
	b.sink.reserve()
	b.inPort = b.sink.port
	if flag.NArg() > 0 {
		ln := must.Get(net.Listen("tcp", "127.0.0.1:0"))
		b.inPort = ln.Addr().(*net.TCPAddr).Port
		ln.Close()
	}

	b.dir = filepath.Join(work, "data")
	file := filepath.Join(work, "input.log")
	conf := filepath.Join(work, "peer"+*ext)
	fill := strings.NewReplacer("{{IN_PORT}}", strconv.Itoa(b.inPort), "{{OUT_PORT}}", strconv.Itoa(b.sink.port),
		"{{DIR}}", b.dir, "{{FILE}}", file, "{{CONF}}", conf).Replace
	for _, arg := range flag.Args() {
		b.argv = append(b.argv, fill(arg))
	}
	if *template != "" {
		text := must.Get(os.ReadFile(*template))
		must.Do(os.WriteFile(conf, []byte(fill(string(text))), 0o600))
	}
	if b.file {
		f := must.Get(os.Create(file))
		b.set("in_bytes_per_event", float64(must.Get(b.pools[0].send(f, 0, *events))), float64(*events))
		must.Do(errors.Join(f.Sync(), f.Close()))
	}
	b.log = must.Get(os.Create(filepath.Join(work, "peer.log")))
	must.Do(os.Mkdir(b.dir, 0o700))
}

// start starts the shipper, if there is one, and waits until it listens.
func (b *bench) start() {
	if len(b.argv) == 0 {
		return
	}
	b.peer = startPeer(b.argv, b.log)
	if b.file {
		return
	}
	must.Do(b.until("the shipper to listen", func() bool {
		c, err := b.dial()
		if err == nil {
			c.Close()
		}
		return err == nil
	}))
}

func (b *bench) dial() (*net.TCPConn, error) {
	return net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: b.inPort})
}

// until polls done, giving up at the deadline or if the shipper exits.
func (b *bench) until(what string, done func() bool) error {
	for !done() {
		if b.peer.died() {
			return fmt.Errorf("shipper exited while waiting for %s", what)
		}
		if time.Now().After(b.deadline) {
			return fmt.Errorf("timed out waiting for %s", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}

// feed sends all events as fast as the shipper takes them.
func (b *bench) feed() error {
	if b.file {
		return nil
	}
	var wg sync.WaitGroup
	errs, sizes := make([]error, *conns), make([]int64, *conns)
	each := *events / *conns
	for i, p := range b.pools {
		c, err := b.dial()
		if err != nil {
			return err
		}
		_ = c.SetDeadline(b.deadline) // fails only on a closed connection
		wg.Go(func() {
			defer c.Close()
			sizes[i], errs[i] = p.send(c, i*each, each)
		})
	}
	wg.Wait()
	b.set("in_bytes_per_event", float64(sizes[0]), float64(each))
	return errors.Join(errs...)
}

// await waits until the sink has n events (distinct ones, if ids are tracked)
// or output has paused for too long.
func (b *bench) await(n int) (t tally, err error) {
	began := time.Now()
	err = b.until("output", func() bool {
		t, _ = b.sink.snapshot()
		return t.events-t.duplicated >= n || min(time.Since(began), time.Since(t.last)) > *idle
	})
	return t, err
}

// set records the quotient a/by, to two decimals, if it is meaningful.
func (b *bench) set(key string, a, by float64) {
	if by > 0 {
		b.result[key] = math.Round(a/by*100) / 100
	}
}

// report records one phase's figures. Rates are in input events.
func (b *bench) report(prefix string, wall time.Duration, cpu float64) {
	b.set(prefix+"wall_s", wall.Seconds(), 1)
	b.set(prefix+"cpu_s", cpu, 1)
	b.set(prefix+"events_per_s", float64(*events), wall.Seconds())
	b.set(prefix+"events_per_cpu_s", float64(*events), cpu)
	b.notePeak()
}

// notePeak records the most memory that the shipper has taken, over restarts.
func (b *bench) notePeak() {
	before, _ := b.result["peak_rss_mib"].(float64)
	b.set("peak_rss_mib", max(before, b.peer.peakRSS()), 1)
}

func (b *bench) checkCount(t tally) error {
	b.result["received"] = t.events
	b.set("out_bytes_per_event", float64(t.wireBytes), float64(t.events))
	if t.events != b.sink.want || t.duplicated > 0 {
		return fmt.Errorf("received %d events, want %d", t.events, b.sink.want)
	}
	return nil
}

func (b *bench) flow() {
	b.sink.listen(*useHTTP)
	b.start()
	began, cpu := time.Now(), b.peer.cpu()
	fed := b.feed()
	t, err := b.await(b.sink.want)
	must.Do(errors.Join(fed, err, b.checkCount(t)))
	b.report("", t.last.Sub(began), b.peer.cpu()-cpu)
	// The rate up to 99% leaves out the wait for a last, timer-driven flush.
	b.set("events_per_s_to_99pct", 0.99*float64(*events), t.at99.Sub(began).Seconds())
}

// backlog runs the three scenarios that begin with the sink down.
func (b *bench) backlog() {
	b.start()
	began, cpu := time.Now(), b.peer.cpu()
	must.Do(b.feed())
	// Intake ends when the queue stops growing; 2.5 s of quiet confirms it.
	grew, size := time.Now(), int64(0)
	must.Do(b.until("the queue to stop growing", func() bool {
		if now := diskUsage(b.dir); now > size {
			grew, size = time.Now(), now
		}
		time.Sleep(40 * time.Millisecond)
		return time.Since(grew) > 2500*time.Millisecond
	}))
	b.report("intake_", grew.Sub(began), b.peer.cpu()-cpu)
	b.set("disk_bytes_per_event", float64(size), float64(b.sink.want))

	if *scenario == "crash" {
		b.peer.kill()
	}
	cpu = b.peer.cpu()
	b.sink.listen(*useHTTP)
	restarted := time.Now()
	if *scenario == "crash" {
		b.start()
	}
	if *scenario == "crash-drain" {
		t, err := b.await(b.sink.want / 2)
		b.result["killed_after"] = t.events
		b.peer.kill()
		must.Do(err)
		b.start()
	}
	t, err := b.await(b.sink.want)
	b.result["received"] = t.events
	must.Do(err)
	if *scenario == "backlog" {
		must.Do(b.checkCount(t))
		// Timed from the first event out, leaving out reconnection back-off.
		b.report("drain_", t.last.Sub(t.first), b.peer.cpu()-cpu)
		return
	}
	if *scenario == "crash" {
		b.set("restart_to_delivery_ms", float64(t.first.Sub(restarted).Microseconds()), 1000)
	}
	b.notePeak()
	if t.unique == b.sink.want { // duplicates may still follow
		t = must.Get(b.await(math.MaxInt))
	}
	b.result["received"], b.result["lost"], b.result["duplicated"] = t.events, b.sink.want-t.unique, t.duplicated
}

// spotCheck verifies that the sampled output was parsed as the workload asks.
func (b *bench) spotCheck() {
	_, samples := b.sink.snapshot()
	for _, line := range samples {
		if *binary != "" {
			if !bytes.Contains(line, []byte(*binary)) {
				must.Failf("no %q in %q", *binary, line)
			}
			continue
		}
		var event map[string]any
		if err := json.Unmarshal(line, &event); err != nil {
			must.Failf("%w: %s", err, line)
		}
		for field, pattern := range b.want {
			if v, ok := event[field]; !ok || !regexp.MustCompile(pattern).MatchString(fmt.Sprint(v)) {
				must.Failf("field %s does not match %s: %s", field, pattern, line)
			}
		}
		for _, field := range b.absent {
			if _, ok := event[field]; ok {
				must.Failf("field %s should be gone: %s", field, line)
			}
		}
	}
}
