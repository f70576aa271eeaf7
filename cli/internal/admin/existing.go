package admin

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/store"
)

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
