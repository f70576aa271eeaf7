// Package testkit has what tests in many packages need. It imports no part of
// the running node, so that any package's tests can use it.
package testkit

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/event"
)

// Patience is how long a test waits for something that should happen. It is
// generous, so that a busy machine fails nothing.
const Patience = 25 * time.Second

// Eventually waits until done is true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Need runs a command that shows a peer to be installed. If it fails, so does
// the test in CI; elsewhere the test is skipped.
func Need(t testing.TB, install string, probe ...string) {
	t.Helper()
	if err := exec.Command(probe[0], probe[1:]...).Run(); err != nil {
		Missing(t, fmt.Sprintf("%s (%v)", install, err))
	}
}

// Missing ends a test whose peer is not installed.
func Missing(t testing.TB, install string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("a peer is missing: %s", install)
	}
	t.Skipf("to run this test: %s", install)
}

// Root returns the path of a file in the repository.
func Root(path ...string) string { return filepath.Join(append([]string{root}, path...)...) }

// root is found before any test can change directory. The source's own path
// would not do, since -trimpath removes it.
var root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Sample returns the path of a third party's sample, which is kept outside the
// repository. It skips the test if the sample is absent.
func Sample(t testing.TB, name string) string {
	t.Helper()
	path := Root("..", "shared", "samples", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("the sample %s is not beside the repository", name)
	}
	return path
}

// WriteFile writes a file, and the directories above it, and returns its path.
func WriteFile(t testing.TB, path, content string) string {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// FreeAddress returns 127.0.0.1:PORT for a port that is free for TCP and UDP.
// The port stays this test's until it ends, even while nothing is bound to it.
func FreeAddress(t testing.TB) string {
	t.Helper()
	// Below the range that outgoing connections draw from. Tests in other
	// processes keep off a port because its twin is held.
	const first, count = 10000, 10000
	if runtime.GOOS == "linux" { // elsewhere package net takes this lock itself
		// A program started meanwhile would hold the port until it had loaded.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	for range 1000 {
		port := first + rand.IntN(count)
		twin, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port+count))
		if err != nil {
			continue
		}
		t.Cleanup(func() { twin.Close() })
		address := fmt.Sprint("127.0.0.1:", port)
		if l, err := net.Listen("tcp", address); err == nil {
			l.Close()
			if p, err := net.ListenPacket("udp", address); err == nil {
				p.Close()
				return address
			}
		}
	}
	t.Fatal("no free port")
	return ""
}

// Listen listens on a TCP address that the test may have closed a moment ago. A program
// that another test is starting holds every port of this process until it has loaded.
func Listen(t testing.TB, address string) (l net.Listener) {
	t.Helper()
	var err error
	Eventually(t, address+" to be free", func() bool {
		l, err = net.Listen("tcp", address)
		return !errors.Is(err, syscall.EADDRINUSE)
	})
	Must(t, err)
	return l
}

// A Buffer collects text from many goroutines.
type Buffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// Lines returns the whole lines so far.
func (b *Buffer) Lines() []string {
	lines := strings.Split(b.String(), "\n")
	return lines[:len(lines)-1]
}

// Log returns a buffer that is shown if the test fails.
func Log(t testing.TB, name string) *Buffer {
	log := new(Buffer)
	t.Cleanup(func() {
		if text := log.String(); t.Failed() && text != "" {
			t.Logf("%s:\n%s", name, text[max(0, len(text)-8000):])
		}
	})
	return log
}

// Reporter returns a reporter and its log.
func Reporter(t testing.TB) (*observe.Reporter, *Buffer) {
	log := Log(t, "log")
	return observe.New(slog.New(slog.NewTextHandler(log, nil))), log
}

// Batch returns a batch with an event, and a new id, for each JSON object.
func Batch(t testing.TB, objects ...string) *event.Batch {
	t.Helper()
	b := event.NewBatch()
	var ids event.Minter
	for _, object := range objects {
		if !b.Add(ids.Next()).ParseJSON(b.PutString(object)) {
			t.Fatalf("not a JSON object: %s", object)
		}
	}
	return b
}

// JSON returns each of b's events as JSON.
func JSON(b *event.Batch) (objects []string) {
	for _, e := range b.All() {
		objects = append(objects, e.String())
	}
	return objects
}
