package external_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

// signer answers each request with its first argument.
const signer = `
import json, os, sys, zmq
address = os.environ["SKIDWAY_FILTER_ADDRESS"]
socket = zmq.Context().socket(zmq.REP)
socket.bind(address)
while True:
    socket.recv()
    socket.send_string(json.dumps({"by": sys.argv[1]}))
`

func openSigner(t *testing.T, name string) rig {
	return open(t, "command = [%q, '-c', %q, %q]", python, signer, name)
}

// shortTempDir is short enough to hold a socket.
func shortTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/tmp", "filter")
	testkit.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func TestCommandsWithNoAddressGetPrivateSockets(t *testing.T) {
	needPython(t)
	temp := shortTempDir(t)
	t.Setenv("TMPDIR", temp)
	a, b := openSigner(t, "a"), openSigner(t, "b")
	a.send(`{}`).expect([]string{`{"by":"a"}`})
	b.send(`{}`).expect([]string{`{"by":"b"}`})
	sockets, _ := filepath.Glob(filepath.Join(temp, "skidway-*", "*"))
	if len(sockets) != 2 {
		t.Fatalf("the sockets are %v", sockets)
	}
	for _, socket := range sockets {
		if info, err := os.Stat(filepath.Dir(socket)); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("others may reach %s: %v, %v", socket, info.Mode(), err)
		}
	}
	testkit.Must(t, a.Close())
	testkit.Must(t, b.Close())
	if left, _ := filepath.Glob(filepath.Join(temp, "skidway-*")); left != nil {
		t.Errorf("%v is left", left)
	}
}

func TestPrivateSocketAvoidsAnUnfitTemporaryDirectory(t *testing.T) {
	needPython(t)
	long := filepath.Join(t.TempDir(), strings.Repeat("d", 100))
	testkit.Must(t, os.Mkdir(long, 0o700))
	for _, unfit := range []string{long, filepath.Join(long, "absent")} {
		t.Setenv("TMPDIR", unfit)
		openSigner(t, "a").send(`{}`).expect([]string{`{"by":"a"}`})
	}
}

func TestPrivateSocketIsRemovedWhenSkidwayIsKilled(t *testing.T) {
	t.Parallel()
	needPython(t)
	temp := shortTempDir(t)
	cmd := exec.Command(os.Args[0], "-test.run=^TestCommandNeitherWritesToStdoutNorOutlivesSkidway$")
	cmd.Env = append(os.Environ(), "TMPDIR="+temp, hostVariable+"=command = ['"+python+"', '"+workerScript+"']")
	host := testkit.StartCmd(t, cmd)
	found := func(pattern string) bool {
		paths, _ := filepath.Glob(filepath.Join(temp, pattern))
		return paths != nil
	}
	testkit.Eventually(t, "the socket", func() bool { return found("skidway-*/*") })
	host.Kill()
	testkit.Eventually(t, "the directory to go", func() bool { return !found("skidway-*") })
}
