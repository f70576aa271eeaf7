package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
)

// serve starts a peer that passes each line to stored, and then confirms it.
func serve(t *testing.T, stored func(string)) (address string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				defer conn.Close()
				for lines := bufio.NewScanner(conn); lines.Scan(); {
					stored(lines.Text())
					fmt.Fprintln(conn, "ok")
				}
			}()
		}
	}()
	return l.Addr().String()
}

// dropper returns a function that moves a file with each text into dir.
func dropper(t *testing.T, dir string) func(texts []string) error {
	unfinished, count := filepath.Join(t.TempDir(), "unfinished"), 0
	return func(texts []string) error {
		for _, text := range texts {
			count++
			if err := os.WriteFile(unfinished, []byte(text), 0o600); err != nil {
				return err
			}
			if err := os.Rename(unfinished, filepath.Join(dir, fmt.Sprintf("%09d", count))); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestInputContract(t *testing.T) {
	nodetest.InputContract(t, func(t *testing.T) nodetest.Source {
		dir := t.TempDir()
		return nodetest.Source{Input: fmt.Sprintf("type = 'dropbox'\ndir = %q", dir), Send: dropper(t, dir), Stored: true}
	}, own)
}

func TestSenderContract(t *testing.T) {
	nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
		return nodetest.Behind(t, serve(t, stored), func(address string) string {
			return fmt.Sprintf("type = 'confirmed'\naddress = %q", address)
		})
	}, own)
}

func TestTheProgramHasItsComponentsInEveryCommand(t *testing.T) {
	dir, got := t.TempDir(), new(testkit.Buffer)
	program, inbox := filepath.Join(dir, "extend"), filepath.Join(dir, "inbox")
	if out, err := exec.Command("go", "build", "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	text, err := os.ReadFile("topology.toml")
	testkit.Must(t, err)
	topology := testkit.WriteFile(t, filepath.Join(dir, "topology.toml"), string(text))
	peer := serve(t, func(line string) { fmt.Fprintln(got, line) })
	t.Setenv("PEER", "tcp://"+peer)

	for want, args := range map[string][]string{
		"is valid":             {"check", topology},
		"confirmed":            {"graph", topology},
		"2 events have passed": {"try", topology, "counted"},
	} {
		command := exec.Command(program, args...)
		command.Stdin = strings.NewReader("one\ntwo\n")
		if out, err := command.CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v, with no %q in:\n%s", args[0], err, want, out)
		}
	}

	testkit.Must(t, os.Mkdir(inbox, 0o700))
	testkit.Must(t, dropper(t, inbox)([]string{"first", "second", "third"}))
	node := testkit.Start(t, program, "run", topology)
	testkit.Eventually(t, "three events", func() bool { return strings.Count(got.String(), "\n") >= 3 })
	node.Signal(syscall.SIGTERM)
	node.Wait(t)
	left, err := os.ReadDir(inbox)
	testkit.Must(t, err)
	lacks := func(message string) bool { return !strings.Contains(got.String(), `"message":"`+message) }
	if len(left) > 0 || slices.ContainsFunc([]string{"first", "second", "third", "3 events have passed"}, lacks) {
		t.Errorf("%d files are left, and the peer got:\n%s", len(left), got)
	}
}
