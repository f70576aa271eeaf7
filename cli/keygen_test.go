package cli

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/internal/pki"
)

// certificateOf also checks that the key fits, and that only its owner can read it.
func certificateOf(t *testing.T, name string) *x509.Certificate {
	t.Helper()
	pair, err := tls.LoadX509KeyPair("certs/"+name+".pem", "certs/"+name+".key")
	testkit.Must(t, err)
	wantSecret(t, "certs/"+name+".key")
	return pair.Leaf
}

func wantSecret(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	testkit.Must(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("%s has mode %v", path, info.Mode())
	}
}

func isGoodFor(t *testing.T, name, host string) bool {
	roots := x509.NewCertPool()
	roots.AddCert(certificateOf(t, "ca"))
	_, err := certificateOf(t, name).Verify(x509.VerifyOptions{Roots: roots, DNSName: host})
	return err == nil
}

func TestKeygenSignsLaterCertificatesWithTheSameAuthority(t *testing.T) {
	inNewDir(t)
	call(t, "keygen").want(0, "a new authority", `tls = { ca = "certs/ca.pem", cert = "certs/server.pem", key = "certs/server.key" }`)
	call(t, "keygen hub=hub.example.com,10.0.0.5 --role send,receive --days 2").want(0, "may send and receive").omits("a new authority")
	for _, c := range []struct {
		name, host string
		good       bool
	}{
		{"server", "server", true}, {"server", "localhost", true}, {"client", "::1", true}, {"server", "client", false},
		{"hub", "hub.example.com", true}, {"hub", "10.0.0.5", true}, {"hub", "localhost", false},
	} {
		if isGoodFor(t, c.name, c.host) != c.good {
			t.Errorf("%s at %s: want %v", c.name, c.host, c.good)
		}
	}
	for name, days := range map[string]time.Duration{"hub": 2, "server": 825, "ca": 3650} {
		if left := time.Until(certificateOf(t, name).NotAfter); left.Round(day) != days*day {
			t.Errorf("%s lasts %v", name, left)
		}
	}
	call(t, "keygen other hub").want(1, "certs/hub.pem already exists")
	wantFiles(t, "certs", "ca.key", "ca.pem", "client.key", "client.pem", "hub.key", "hub.pem", "server.key", "server.pem")
}

func TestKeygenGivesEachNodeOfAFileItsRolesAndHosts(t *testing.T) {
	inNewDir(t, "site.toml", `
		fleet.address = "tls://fleet.example.com:5570"
		brokers.fleet = { topology = "fleet", frontend = "tls://*:5570", backend = "tls://*:5571" }
		brokers.hub = { frontend = "tls://*:5555", backend = "tls://*:5556" }
		inputs.in.type = "stdin"
		outputs.to_hub = { type = "zeromq", address = "tls://hub.example.com:5555" }
		inputs.from_hub = { type = "zeromq", mode = "client", address = "tls://hub.example.com:5556" }
		outputs.out.type = "stdout"
		routes = { ship.path = "in => to_hub", index.path = "from_hub => out" }
		nodes = { watch.brokers = ["fleet"], broker.brokers = ["hub"], collector.routes = ["ship"], indexer.routes = ["index"] }`)
	call(t, "keygen site.toml").want(0, "collector.key: may send; ", "indexer.key: may receive; ", "operator.key: may operate; ", "broker.key: for ")
	if !isGoodFor(t, "broker", "hub.example.com") || !isGoodFor(t, "watch", "fleet.example.com") || isGoodFor(t, "collector", "hub.example.com") {
		t.Error("a certificate is not for just the hosts that its node is dialed by")
	}
	kept := certificateOf(t, "broker")
	testkit.Must(t, os.Remove("certs/indexer.pem"))
	testkit.Must(t, os.Remove("certs/indexer.key"))
	call(t, "keygen site.toml").want(0, "kept  certs/broker.pem", "wrote certs/indexer.pem")
	if !kept.Equal(certificateOf(t, "broker")) || !isGoodFor(t, "indexer", "indexer") {
		t.Error("renewing one certificate changed another, or the authority")
	}
}

func TestKeygenWritesNothingIfAnyArgumentIsWrong(t *testing.T) {
	inNewDir(t, "broken.toml", "[nodes")
	wantRefusals(t, exitBadCall, map[string]string{
		"keygen a --days 0":              "--days must be from 1 to 3650",
		"keygen a --days 3651":           "--days must be from 1 to 3650",
		"keygen a --role admin":          "--role takes send, receive or operate",
		"keygen a --role=":               "--role takes send, receive or operate",
		"keygen site.toml --role send":   "--role goes only with the NAMEs",
		"keygen a broken.toml":           "broken.toml:1",
		"keygen a sub/b":                 `the name "sub/b" may have only letters`,
		"keygen a b=host:5555":           "with no scheme or port",
		"keygen a b=":                    "after `b=` give host names",
		"keygen a a":                     "the name `a` is taken",
		"keygen a ca":                    "the name `ca` is taken",
		"keygen --curve":                 "give a NAME for each key pair",
		"keygen --curve a --role send":   "--role goes only with the NAMEs",
		"keygen --curve a b=example.com": `"b=example.com" is not one`,
		"keygen --curve a site.toml":     `"site.toml" is not one`,
		"keygen --curve a a":             "the name `a` is taken",
	})
	wantRefusals(t, exitFailure, map[string]string{
		"keygen a --dir broken.toml":         "not a directory",
		"keygen a --dir broken.toml --curve": "not a directory",
	})
	wantFiles(t, ".", "broken.toml")
}

func TestKeygenNeitherReplacesNorOutlastsItsAuthority(t *testing.T) {
	brief, err := pki.NewAuthority("brief", 3*day)
	testkit.Must(t, err)
	expired, err := pki.NewAuthority("expired", -time.Minute)
	testkit.Must(t, err)
	inNewDir(t, "certs/ca.pem", string(brief.Cert), "certs/ca.key", string(brief.Key), "keyless/ca.pem", string(brief.Cert),
		"mixed/ca.pem", string(brief.Cert), "mixed/ca.key", string(expired.Key), "expired/ca.pem", string(expired.Cert), "expired/ca.key", string(expired.Key))
	call(t, "keygen a").want(0)
	if end := certificateOf(t, "a").NotAfter; end.Sub(brief.Expiry()).Round(day) != 0 {
		t.Errorf("it lasts until %v, and its authority until %v", end, brief.Expiry())
	}
	wantRefusals(t, exitFailure, map[string]string{
		"keygen a --dir keyless": "signing needs both keyless/ca.pem and keyless/ca.key",
		"keygen a --dir mixed":   "cannot sign with mixed/ca.pem",
		"keygen a --dir expired": "cannot sign with expired/ca.pem",
	})
	wantFiles(t, "keyless", "ca.pem")
	wantFiles(t, "expired", "ca.key", "ca.pem")
}

func TestKeygenMakesCurveKeysThatATopologyTakes(t *testing.T) {
	inNewDir(t, "site.toml", `
		[brokers.hub]
		frontend = "tcp://127.0.0.1:5555"
		backend = "tcp://127.0.0.1:5556"
		curve.secret_key = "${file:certs/hub.curve.key}"
		curve.allow = { frontend = ["${file:certs/a.curve.pub}"], backend = ["${file:certs/b.curve.pub}"] }`)
	made := call(t, "keygen --curve hub a b")
	public, secret := strings.TrimSpace(textOf(t, "certs/hub.curve.pub")), strings.TrimSpace(textOf(t, "certs/hub.curve.key"))
	made.want(0, "the public key is "+public, `secret_key = "${file:certs/hub.curve.key}"`).omits(secret)
	wantSecret(t, "certs/hub.curve.key")
	call(t, "check site.toml").want(0, "1 broker")
	call(t, "keygen --curve c a").want(1, "certs/a.curve.pub already exists")
	wantFiles(t, "certs", "a.curve.key", "a.curve.pub", "b.curve.key", "b.curve.pub", "hub.curve.key", "hub.curve.pub")
}
