package e2e

import (
	"bytes"
	"compress/zlib"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

var crowdSize = flag.Int("crowd", usualCrowd, "how many senders stall at each listener")

const (
	usualCrowd = 300
	// connectionKiB is what each further sender may take, with TLS.
	connectionKiB = 50
	// nearlyWhole is the size of a record that each of a crowd leaves unfinished.
	nearlyWhole = 1000000
	// mostMiB is well below what a crowd sends, and capKiB stops a node that runs away.
	mostMiB, capKiB = 200, 768 << 10
)

// A listener is a kind of input or broker, and how a sender talks to it.
type listener struct {
	name, topology string
	hello          string
	// frame wraps a JSON object. The last bytes of the result finish it.
	frame func(object string) string
	// excesses are inputs past a limit, by what the log or the events then say.
	excesses map[string]string
	// crowded is what the log says of a crowd.
	crowded string
}

func number(n int) string { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }

func packed(level int, text string) string {
	var out bytes.Buffer
	w, _ := zlib.NewWriterLevel(&out, level) // a bytes.Buffer takes every write
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

func zmtpHello(kind string) string {
	ready := "\x05READY\x0bSocket-Type" + number(len(kind)) + kind
	greeting := "\xff\x00\x00\x00\x00\x00\x00\x00\x00\x7f\x03\x01NULL"
	return greeting + strings.Repeat("\x00", 64-len(greeting)) + "\x04" + string(byte(len(ready))) + ready
}

func zmtpFrame(body string) string { return "\x02" + number(0) + number(len(body)) + body }

func lumberjackEvent(object string) string { return "2J" + number(1) + number(len(object)) + object }

func lumberjackPacked(level int, frames string) string {
	frames = packed(level, frames)
	return "2C" + number(len(frames)) + frames
}

func inputOf(kind string) string {
	return fmt.Sprintf("routes.r.path = 'in => out'\noutputs.out = { type = 'file', path = 'out.log' }\n[inputs.in]\ntype = %q\naddress = '${IN}'\n", kind)
}

func listeners() []listener {
	const cut, closed = "cut a half-sent record short", "stalled in the middle"
	huge := strings.Repeat("x", 8<<20)
	line := func(object string) string { return object + "\n" }
	zmtpExcesses := map[string]string{
		"the limit for a message": "\x02" + number(1) + number(0),
		"a command claims":        "\x06" + number(0) + number(1<<20),
		"more than 65536 frames":  strings.Repeat("\x01\x00", 1<<17),
	}
	window := "2W" + number(1)
	return []listener{
		{"tcp", inputOf("tcp"), "", line, map[string]string{"_truncated": line(huge)}, cut},
		{"tls", inputOf("tcp") + "tls = { cert = '${CERT}', key = '${KEY}' }", "", line, map[string]string{"_truncated": line(huge)}, cut},
		{"syslog", inputOf("syslog"), "", func(object string) string { return fmt.Sprint(len(object)+4, " <14>", object) },
			map[string]string{"_truncated": fmt.Sprint(len(huge)+4, " <14>", huge)}, cut},
		{"gelf", inputOf("gelf"), "", func(object string) string { return object + "\x00" }, map[string]string{"_truncated": huge + "\x00"}, cut},
		{"lumberjack", inputOf("lumberjack") + "max_window_size = '4MiB'", "", func(object string) string {
			return window + lumberjackPacked(zlib.NoCompression, lumberjackEvent(object))
		},
			map[string]string{
				"max_window`":     "2W" + number(1<<30),
				"max_frame_size":  window + "2C" + number(1<<30),
				"max_window_size": window + lumberjackPacked(zlib.BestSpeed, lumberjackEvent(huge)),
				"_truncated":      window + lumberjackPacked(zlib.BestSpeed, lumberjackEvent(huge[:2<<20])),
			}, closed},
		{"zeromq", inputOf("zeromq"), zmtpHello("PUSH"), zmtpFrame, zmtpExcesses, closed},
		{"pushpull", "brokers.b = { frontend = '${IN}', backend = '${BACK}' }\n" + strings.Replace(inputOf("zeromq"), "IN", "BACK", 1) + "mode = 'client'",
			zmtpHello("PUSH"), zmtpFrame, zmtpExcesses, closed},
		{"reqrep", "brokers.b = { frontend = '${IN}', backend = '${BACK}', topology = 'reqrep' }", zmtpHello("DEALER"), zmtpFrame, zmtpExcesses, closed},
	}
}

// A trial is a node that serves one listener.
type trial struct {
	*site
	node *testkit.Process
	tls  *tls.Config
	// worker holds what a reqrep broker's worker was sent.
	worker testkit.Buffer
}

func startTrial(t *testing.T, topology, scheme string) *trial {
	if runtime.GOOS != "linux" {
		t.Skip("peak memory is known only on Linux")
	}
	r := &trial{site: newSite(t, topology)}
	r.env = []string{"IN=" + scheme + "://" + testkit.FreeAddress(t), "BACK=tcp://" + testkit.FreeAddress(t)}
	if scheme == "tls" {
		certs := testkit.NewCerts(t)
		r.env = append(r.env, "CERT="+certs.Cert, "KEY="+certs.Key)
		r.tls = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "localhost", CurvePreferences: []tls.CurveID{tls.X25519}}
		authority, err := os.ReadFile(certs.CA)
		testkit.Must(t, err)
		r.tls.RootCAs.AppendCertsFromPEM(authority)
	}
	capped := exec.Command("sh", "-c", fmt.Sprintf(`ulimit -d %d && exec "$0" run site.toml`, capKiB), skidway)
	capped.Dir, capped.Env = r.dir, append(os.Environ(), r.env...)
	capped.Env = append(capped.Env, "GOMAXPROCS=4") // threads' stacks count against the cap
	r.node = testkit.StartCmd(t, capped)
	awaitRunning(t, r.node)
	return r
}

// dial connects, and sends in the background until the test ends.
func (r *trial) dial(variable string, secure *tls.Config, parts ...[]byte) net.Conn {
	network, address, _ := strings.Cut(strings.Replace(r.variable(variable), "tls:", "tcp:", 1), "://")
	plain, err := net.Dial(network, address)
	testkit.Must(r.t, err)
	c := plain
	if tcp, ok := plain.(*net.TCPConn); ok {
		testkit.Must(r.t, tcp.SetWriteBuffer(16<<10)) // spares the kernel's memory
	}
	if secure != nil {
		c = tls.Client(plain, secure)
	}
	var sending sync.WaitGroup
	r.t.Cleanup(func() {
		plain.Close()
		sending.Wait()
	})
	sending.Go(func() { _, _ = (*net.Buffers)(&parts).WriteTo(c) }) // a refusal may cut it short
	return c
}

func (r *trial) awaitText(text string) {
	r.t.Helper()
	testkit.Eventually(r.t, text, func() bool {
		events, _ := os.ReadFile(r.path("out.log"))
		return bytes.Contains(events, []byte(text)) || strings.Contains(r.node.Stderr.String()+r.worker.String(), text)
	})
}

// wantPeak checks the most memory that a process has had resident.
func wantPeak(t *testing.T, p *testkit.Process, mostMiB int) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Cmd.Process.Pid))
	testkit.Must(t, err)
	var kib int
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &kib)
	t.Logf("peak %d MiB", kib>>10)
	if err != nil || kib>>10 > mostMiB {
		t.Errorf("want at most %d MiB (%v)", mostMiB, err)
	}
}

func (r *trial) checkMemory() {
	wantPeak(r.t, r.node, mostMiB+(*crowdSize-usualCrowd)*connectionKiB>>10)
	r.node.Kill()
}

func (l listener) start(t *testing.T) *trial {
	scheme := "tcp"
	if l.name == "tls" {
		scheme = "tls"
	}
	return startTrial(t, l.topology, scheme)
}

// served checks that a sender of an event with this much padding gets through.
func (l listener) served(r *trial, padding int) {
	r.t.Helper()
	if l.name == "reqrep" { // a worker for each request, since none replies
		worker := r.dial("BACK", nil, []byte(zmtpHello("REP")))
		go func() { _, _ = io.Copy(&r.worker, worker) }()
	}
	mark := fmt.Sprint("served-", padding, ".")
	r.dial("IN", r.tls, []byte(l.hello+l.frame(`{"message":"`+strings.Repeat("y", padding)+mark+`"}`)))
	r.awaitText(mark)
}

func TestInputPastALimitIsRefusedWithItsReason(t *testing.T) {
	for _, l := range listeners() {
		for reason, excess := range l.excesses {
			t.Run(l.name+"/"+reason, func(t *testing.T) {
				t.Parallel()
				r := l.start(t)
				r.dial("IN", r.tls, []byte(l.hello+excess))
				r.awaitText(reason)
				l.served(r, 0)
				r.checkMemory()
			})
		}
	}
}

func TestACrowdOfStalledSendersTakesBoundedMemoryAndStarvesNobody(t *testing.T) {
	var trials sync.WaitGroup // they mostly wait, so all run at once
	defer trials.Wait()
	for _, l := range listeners() {
		trials.Go(func() { t.Run(l.name, l.faceCrowd) })
	}
}

func (l listener) faceCrowd(t *testing.T) {
	r := l.start(t)
	unfinished := []byte(l.hello + l.frame(strings.Repeat("x", nearlyWhole)))
	for range *crowdSize {
		r.dial("IN", r.tls, unfinished[:len(unfinished)-100])
		if r.tls != nil {
			r.dial("IN", nil, []byte("\x16\x03\x01\x40\x00\x01")) // the start of a handshake
		}
	}
	l.served(r, 0)
	r.awaitText(l.crowded)
	l.served(r, 100000)
	r.checkMemory()
}

func TestGELFBombsAndChunkFloodsTakeBoundedMemory(t *testing.T) {
	r := startTrial(t, inputOf("gelf"), "udp")
	c := r.dial("IN", nil)
	send := func(datagram string) {
		_, err := io.WriteString(c, datagram)
		testkit.Must(t, err)
	}
	send(packed(zlib.DefaultCompression, strings.Repeat("x", 50<<20)))
	r.awaitText("_truncated")
	id, data := 0, strings.Repeat("x", 8000)
	testkit.Eventually(t, "the flood", func() bool {
		for range 400 {
			id++
			send("\x1e\x0f" + number(0) + number(id) + "\x00\x80" + data)
		}
		return id*len(data) > mostMiB<<20
	})
	r.awaitText("chunks did not all arrive")
	testkit.Eventually(t, "a chunked message", func() bool { // sent again, since the kernel may drop it
		id++
		send("\x1e\x0f" + number(0) + number(id) + "\x00\x02" + `{"short_message":`)
		send("\x1e\x0f" + number(0) + number(id) + "\x01\x02" + `"served"}`)
		events, _ := os.ReadFile(r.path("out.log"))
		return bytes.Contains(events, []byte(`"message":"served"`))
	})
	r.checkMemory()
}
