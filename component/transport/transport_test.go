package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
)

func endpoint(text string, settings *TLS, role Role, schemes ...string) (*Endpoint, error) {
	a, err := ParseAddress(text)
	if err != nil {
		return nil, err
	}
	all, err := Endpoints("address", []Address{a}, settings, role, schemes...)
	return all[0], err
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"tcp://*:5555":                  "tcp://*:5555 :5555",
		"[::1]:80":                      "tcp://[::1]:80 [::1]:80",
		"ipc:///run/x":                  "unix:///run/x /run/x",
		"http://ann:hunter2@es/p?k=key": "http://es es:80",
		":5555":                         "names no host",
		"tcp://host":                    "needs a port",
		"tcp://ann:hunter2@host:1":      "only a host and a port",
		"http://ann:hunter2@host:port":  "is not an address",
		"udp://host:1":                  "udp:// does not work here",
		"tls://host:1":                  "needs `cert` and `key`",
	} {
		var got string
		if e, err := endpoint(text, nil, Listening, "tcp", "tls", "unix", "http"); err != nil {
			got = err.Error()
		} else {
			got = e.String() + " " + e.Target()
		}
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
	if _, err := endpoint("tcp://host:1", &TLS{}, Dialing, Streams...); err == nil {
		t.Error("a tls table on a plain address was accepted")
	}
}

func files(c testkit.Certs) *TLS {
	return &TLS{CA: option.Path(c.CA), Cert: option.Path(c.Cert), Key: option.Path(c.Key)}
}

func serve(t *testing.T, address string, settings *TLS, limit int, handle func(*Conn)) *testkit.Buffer {
	e, err := endpoint(address, settings, Listening, Streams...)
	testkit.Must(t, err)
	l, err := e.Listen()
	testkit.Must(t, err)
	report, log := testkit.Reporter(t)
	go l.Serve(t.Context(), limit, report, handle)
	return log
}

// greeted dials and waits for the server's first byte.
func greeted(t *testing.T, address string, settings *TLS) (*Conn, error) {
	e, err := endpoint(address, settings, Dialing, Streams...)
	testkit.Must(t, err)
	c, err := e.Dial(context.Background())
	if err == nil {
		t.Cleanup(c.Abort)
		_, err = c.Read(make([]byte, 1))
	}
	return c, err
}

func greetAndEcho(c *Conn) {
	if _, err := c.Write([]byte("!")); err == nil {
		_, _ = io.Copy(c, c)
	}
}

func TestTLSVerifiesBothPeers(t *testing.T) {
	ours, theirs := testkit.NewCerts(t), testkit.NewCerts(t)
	address := "tls://" + testkit.FreeAddress(t)
	serve(t, address, files(ours), 10, greetAndEcho)
	stranger, misnamed := files(theirs), files(ours)
	stranger.CA, misnamed.ServerName = option.Path(ours.CA), "elsewhere"
	for name, settings := range map[string]*TLS{
		"unknown server": files(theirs), "no client certificate": {CA: option.Path(ours.CA)},
		"unknown client": stranger, "wrong name": misnamed,
	} {
		if _, err := greeted(t, address, settings); err == nil {
			t.Errorf("%s: connected", name)
		}
	}
	_, err := greeted(t, address, files(ours))
	testkit.Must(t, err)
}

func TestReplacedCertificateIsUsedOnceItsKeyMatches(t *testing.T) {
	certs := testkit.NewCerts(t)
	address := "tls://" + testkit.FreeAddress(t)
	server := files(certs)
	server.CA = ""
	serve(t, address, server, 10, greetAndEcho)
	expect := func(want string) {
		t.Helper()
		c, err := greeted(t, address, &TLS{CA: option.Path(certs.CA)})
		testkit.Must(t, err)
		if got := c.Conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Subject.CommonName; got != want {
			t.Errorf("served %s, want %s", got, want)
		}
	}
	cert, key := certs.Issue(t, "renewed", "127.0.0.1")
	testkit.WriteFile(t, certs.Cert, string(cert))
	expect("localhost")
	testkit.WriteFile(t, certs.Key, string(key))
	expect("renewed")
}

func TestReadReadyNeverWaits(t *testing.T) {
	for scheme, settings := range map[string]*TLS{"tcp://": nil, "tls://": files(testkit.NewCerts(t))} {
		address := scheme + testkit.FreeAddress(t)
		serve(t, address, settings, 10, greetAndEcho)
		c, err := greeted(t, address, settings)
		testkit.Must(t, err)
		buf, got := make([]byte, 50000), 0
		if n, err := c.ReadReady(buf); n != 0 || err != nil {
			t.Fatalf("idle connection gave %d, %v", n, err)
		}
		_, err = c.Write(buf)
		testkit.Must(t, err)
		testkit.Eventually(t, "the echo", func() bool {
			n, err := c.ReadReady(buf)
			testkit.Must(t, err)
			got += n
			return got == len(buf)
		})
	}
}

func TestConnectionPastTheLimitIsRefused(t *testing.T) {
	address := testkit.FreeAddress(t)
	log := serve(t, address, nil, 1, greetAndEcho)
	_, err := greeted(t, address, nil)
	testkit.Must(t, err)
	if _, err := greeted(t, address, nil); err == nil || !strings.Contains(log.String(), "too many") {
		t.Errorf("second connection gave %v", err)
	}
}

func TestListenWaitsForAnAddressThatIsAboutToBeFree(t *testing.T) {
	e, err := endpoint(testkit.FreeAddress(t), nil, Listening, Streams...)
	testkit.Must(t, err)
	synctest.Test(t, func(t *testing.T) {
		old, err := e.Listen()
		testkit.Must(t, err)
		if _, err := e.Listen(); !errors.Is(err, syscall.EADDRINUSE) {
			t.Errorf("an address that stays in use gave %v", err)
		}
		time.AfterFunc(bindWait/2, func() { old.Close() })
		l, err := e.Listen()
		testkit.Must(t, err)
		l.Close()
	})
}

func TestAnAuthorityThatCannotBeReadIsNotReplacedByTheSystems(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFile(t, filepath.Join(dir, "text.pem"), "no certificate")
	for name, want := range map[string]string{"none.pem": "no such file", "text.pem": "holds no PEM certificate"} {
		e, err := endpoint("tls://"+testkit.FreeAddress(t), &TLS{CA: option.Path(filepath.Join(dir, name))}, Dialing, Streams...)
		if err == nil {
			_, err = e.Dial(t.Context())
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}

func TestASocketFileHasItsModeAndIsNotTakenFromItsListener(t *testing.T) {
	t.Chdir(t.TempDir()) // a socket's path must be short
	e, err := endpoint("unix://s", nil, Listening, Streams...)
	testkit.Must(t, err)
	e.SocketMode = 0o620
	l, err := e.Listen()
	testkit.Must(t, err)
	defer l.Close()
	if _, err := e.Listen(); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("a second listener got %v", err)
	}
	if info, err := os.Stat("s"); err != nil || info.Mode().Perm() != 0o620 {
		t.Errorf("the file is %v, %v", info, err)
	}
}
