// Package admin lets commands reach a node: HTTP over a Unix socket in its data
// directory, or the same calls on its journals while it is stopped.
package admin

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/skidway/skidway/component/transport"
)

const (
	socketsDir = "control"
	// allNodes names the socket of a process that runs the whole file. No node
	// can have this name.
	allNodes = "+all"
	// maxSocketPath is a little under what the kernel takes.
	maxSocketPath = 100
)

func socketPath(dataDir, node string) string {
	return filepath.Join(dataDir, socketsDir, cmp.Or(node, allNodes)+".sock")
}

// withShortPath calls use with a name for path that a socket can have.
func withShortPath[T any](path string, use func(string) (T, error)) (result T, err error) {
	if len(path) <= maxSocketPath {
		return use(path)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return result, err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}

func listen(path string) (net.Listener, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return withShortPath(path, func(short string) (net.Listener, error) {
		transport.RemoveStaleSocket("unix", short)
		l, err := net.ListenUnix("unix", &net.UnixAddr{Name: short})
		if err == nil {
			l.SetUnlinkOnClose(false) // by then the short name may mean something else
		}
		return l, err
	})
}

func dial(ctx context.Context, path string) (net.Conn, error) {
	return withShortPath(path, func(short string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", short) })
}

func answers(path string) bool {
	c, err := dial(context.Background(), path)
	if err == nil {
		c.Close()
	}
	return err == nil
}
