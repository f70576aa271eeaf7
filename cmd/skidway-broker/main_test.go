package main

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/broker/curve"
	"github.com/skidway/skidway/component/testkit"
)

func TestLinksNeitherPebbleNorAnyOutput(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	testkit.Must(t, err)
	const module = "github.com/skidway/skidway/"
	if !strings.Contains(string(out), module+"broker\n") {
		t.Fatalf("the list is %s", out)
	}
	for name := range strings.FieldsSeq(string(out)) {
		if strings.Contains(name, "pebble") || name == module+"journal" || strings.HasPrefix(name, module+"nodes") {
			t.Errorf("it links %s", name)
		}
	}
}

func TestExitCodes(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer taken.Close()
	a, b, certs := testkit.FreeAddress(t), testkit.FreeAddress(t), testkit.NewCerts(t)
	both := "--frontend " + a + " --backend " + b
	secure := "--frontend tls://" + a + " --backend " + b
	pair, keyFile := curve.NewPair(), filepath.Join(t.TempDir(), "hub.curve.key")
	testkit.Must(t, os.WriteFile(keyFile, []byte(pair.Secret+"\n"), 0o600))
	allowFront := both + " --curve-allow-frontend " + curve.NewPair().Public
	allowBoth := allowFront + " --curve-allow-backend " + curve.NewPair().Public
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for _, c := range []struct {
		args, says string
		code       int
	}{
		{both, "listening", 0},
		{both + " --topology reqrep --ack-timeout 1m", "reqrep", 0},
		{secure + " --tls-cert " + certs.Cert + " --tls-key " + certs.Key + " --tls-ca " + certs.CA, "listening", 0},
		{allowBoth + " --curve-secret-key-file " + keyFile, "listening", 0},
		{allowFront + " --curve-secret-key-file " + keyFile, "give all three", 2},
		{both + " --curve-secret-key-file=", "give all three", 2},
		{allowBoth + " --curve-secret-key-file " + certs.CA, "the content of --curve-secret-key-file: must be a key", 2},
		{allowBoth + " --curve-secret-key-file " + pair.Secret, "cannot read the file", 2},
		{allowBoth + " --curve-allow-backend short --curve-secret-key-file " + keyFile, "--curve-allow-backend: entry 2 must be a key", 2},
		{"--help", "--tls-ca file", 0},
		{"--version", "skidway-broker version ", 0},
		{both + " --fleet tls://" + a, "needs --tls-ca", 2},
		{"", "--frontend is missing", 2},
		{both + " --colour", "unknown flag", 2},
		{both + " extra", "only flags", 2},
		{both + " --topology pushpul", "did you mean `pushpull`", 2},
		{both + " --backend " + b, "given twice", 2},
		{"--frontend " + a + " --backend " + a, "--backend: is the same as the frontend", 2},
		{"--frontend :5555 --backend " + b, "--frontend names no host", 2},
		{secure, "needs --tls-cert and --tls-key", 2},
		{both + " --tls-ca " + certs.CA, "nothing would be encrypted", 2},
		{secure + " --tls-cert absent.pem --tls-key absent.pem", "absent.pem", 1},
		{"--frontend " + a + " --backend " + taken.Addr().String(), "cannot listen", 1},
	} {
		var output testkit.Buffer
		if code := run(stopped, strings.Fields(c.args), &output, &output); code != c.code || !strings.Contains(output.String(), c.says) || strings.Contains(output.String(), pair.Secret) {
			t.Errorf("%s: exit %d, with %s", c.args, code, output.String())
		}
	}
}
