package admin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/store"
)

// errNotRunning is in the error for a data directory that is right, but has no process.
var errNotRunning = errors.New("not running")

// Connect finds the running node that c describes. If there is none, orOffline
// has it open that node's journals, which the node cannot use until Close.
func Connect(c nodes.Config, orOffline bool) (*Client, error) {
	file, err := c.Load()
	if err != nil {
		return nil, err
	}
	dataDir, err := file.DataDir(config.Env{Node: c.Node, DataDir: c.DataDir})
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(dataDir)
	if os.IsNotExist(err) {
		return nil, fmt.Errorf("no node has run with the data directory %s; start one, or give --data-dir", dataDir)
	} else if err != nil {
		return nil, err
	}
	path, err := findSocket(dataDir, c.Node)
	switch {
	case err != nil:
		return nil, err
	case path != "":
		return Through(func(ctx context.Context) (net.Conn, error) { return dial(ctx, path) }), nil
	case int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid():
		// Or files would be left there that the node cannot open.
		return nil, fmt.Errorf("%s belongs to another user; run this command as that user", dataDir)
	case !orOffline:
		return nil, marked{fmt.Errorf("no node is running in %s; start it with `skidway run`, or check --node and --data-dir", dataDir), errNotRunning}
	}
	node, err := nodes.OpenOffline(c)
	if err != nil {
		return nil, err
	}
	return &Client{direct: node, close: node.Close}, nil
}

// findSocket returns the socket of the process that runs node, or "".
func findSocket(dataDir, node string) (string, error) {
	for _, path := range []string{socketPath(dataDir, node), socketPath(dataDir, "")} {
		if answers(path) {
			return path, nil
		}
	}
	var running []string
	entries, _ := os.ReadDir(filepath.Join(dataDir, socketsDir)) // none, if it never ran
	for _, entry := range entries {
		if name := strings.TrimSuffix(entry.Name(), ".sock"); node == "" && answers(socketPath(dataDir, name)) {
			running = append(running, name)
		}
	}
	switch len(running) {
	case 0:
		return "", nil
	case 1:
		return socketPath(dataDir, running[0]), nil
	}
	return "", marked{errors.New("several nodes are running; choose one with --node " + strings.Join(running, ", --node ")), ErrBadRequest}
}

// ConnectExisting is Connect with orOffline, for a caller that wants to see what
// a node has stored. Opening journals creates them, so in a wrong data directory
// that would show an idle node with nothing waiting.
func ConnectExisting(c nodes.Config) (*Client, error) {
	client, err := Connect(c, false)
	if err == nil {
		return client, nil
	}
	if err := checkJournalsExist(c); err != nil {
		return nil, err
	}
	return Connect(c, true)
}

// ConnectOrRescue is Connect. If the node is not running, it is run here until Close, only
// to empty its data directory.
func ConnectOrRescue(c nodes.Config, rescue nodes.Rescue) (*Client, error) {
	client, err := Connect(c, false)
	if !errors.Is(err, errNotRunning) {
		return client, err
	}
	if err := checkJournalsExist(c); err != nil {
		return nil, err
	}
	c.Rescue = &rescue
	node, err := nodes.Start(c)
	if err != nil {
		return nil, err
	}
	return &Client{direct: node, close: node.Stop}, nil
}

// checkJournalsExist leaves every other mistake for Connect to report.
func checkJournalsExist(c nodes.Config) error {
	file, err := c.Load()
	if err != nil {
		return nil
	}
	plan, err := file.Plan(config.Env{Node: c.Node, DataDir: c.DataDir, Stdin: c.Stdin, Stdout: c.Stdout})
	if err != nil || len(plan.Outputs) == 0 {
		return nil
	}
	for _, out := range plan.Outputs {
		if journal.Exists(out.Queue.Dir) || store.HasAccount(plan, out.Queue.Dir) {
			return nil
		}
	}
	dataDir := string(plan.DataDir)
	if c.Node != "" {
		return fmt.Errorf("node `%s` is not running in %s, and has no journal there; check --node and --data-dir", c.Node, dataDir)
	}
	// The journals of outputs that have been renamed can still be searched.
	if others, _ := os.ReadDir(filepath.Join(dataDir, config.JournalsDir)); len(others) > 0 {
		return nil
	}
	return fmt.Errorf("no node has run with the data directory %s; start one, or give --data-dir", dataDir)
}
