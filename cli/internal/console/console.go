// Package console serves the pages on which an operator watches a node and edits its
// rules, or watches a fleet. It is a client of either, in a process of its own.
package console

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/nodes"
)

const statusTimeout = 5 * time.Second

// A Console is the web console of one node.
type Console struct {
	server
	config nodes.Config

	saving sync.Mutex
	// opening is held while a stopped node's journals are, since only one may.
	opening sync.Mutex

	// These bound the waits for a node that hangs.
	statusTimeout, reloadTimeout time.Duration

	mu     sync.Mutex
	client *admin.Client // of the node last seen running
	// node names the node that was found first, which the console then stays with.
	node *string
}

// Listen binds a loopback port, or with 0 a free one, for the node that c describes.
func Listen(c nodes.Config, port int) (*Console, error) {
	s, err := listen(port)
	if err != nil {
		return nil, err
	}
	console := &Console{server: s, config: c, statusTimeout: statusTimeout, reloadTimeout: 20 * time.Second}
	_, _, _ = console.running(context.Background()) // the node that runs now is the one meant; a stopped one is waited for
	return console, nil
}

// Serve answers requests until ctx ends, and then lets those under way finish.
func (c *Console) Serve(ctx context.Context) error {
	api := http.NewServeMux()
	api.HandleFunc("POST /api/status", answer(c.status))
	for verb, handle := range (eventViews{c}).calls() {
		api.HandleFunc("POST /api/"+verb, handle)
	}
	api.HandleFunc("POST /api/pipelines", answer(c.pipelines))
	api.HandleFunc("POST /api/preview", answer(c.preview))
	api.HandleFunc("POST /api/save", answer(c.save))
	err := c.serve(ctx, "node.html", api)
	c.saving.Lock()
	defer c.saving.Unlock()
	c.opening.Lock()
	defer c.opening.Unlock()
	return err
}
