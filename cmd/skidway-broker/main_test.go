package main

import (
	"context"
	"net"
	"os/exec"
	"strings"
	"testing"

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
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for _, c := range []struct {
		args, says string
		code       int
	}{
		{both, "listening", 0},
		{both + " --topology reqrep --ack-timeout 1m", "reqrep", 0},
		{secure + " --tls-cert " + certs.Cert + " --tls-key " + certs.Key + " --tls-ca " + certs.CA, "listening", 0},
		{"--help", "--tls-ca file", 0},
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
		if code := run(stopped, strings.Fields(c.args), &output, &output); code != c.code || !strings.Contains(output.String(), c.says) {
			t.Errorf("%s: exit %d, with %s", c.args, code, output.String())
		}
	}
}
