package admin

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/skidway/skidway/nodes"
	"golang.org/x/sync/semaphore"
)

// actionOf says what `fleet.allow` must list for each call. A call that is not here, such as
// a reload, is never answered through a fleet. The status has only figures and faults.
var actionOf = map[string]string{
	"status": "", "causes": "search", "search": "search", "tap": "tap", "replay": "replay", "purge": "purge",
	"drain": "drain", "remaining": "drain", "move": "drain", "put": "drain",
}

// ServeOperator is for nodes.Config. It answers the calls on one connection from a fleet.
func ServeOperator(ctx context.Context, node *nodes.Node, conn net.Conn, operator string, allow []string) {
	log := node.Log().With("operator", operator)
	var told sync.Map // a drain repeats its calls
	permit := func(verb string, r request) error {
		action, known := actionOf[verb]
		switch {
		case known && action == "":
			return nil
		case !slices.Contains(allow, action):
			log.Warn("refused an operator's call", "call", verb, "remedy", "list what operators may do in `fleet.allow`")
			return fmt.Errorf("its `fleet.allow` does not allow %s", cmp.Or(action, verb))
		}
		if _, again := told.LoadOrStore(fmt.Sprint(verb, r.Cancel), true); !again || action != "drain" {
			// The query is left out, since it may name the person whose data is purged.
			log.Info("an operator's call", "action", action, "call", verb, "name", r.Name, "dry_run", r.DryRun)
		}
		return nil
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	server := &http.Server{
		Handler: newHandler(node, permit, semaphore.NewWeighted(0)), ReadHeaderTimeout: headerTimeout, IdleTimeout: time.Minute,
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				end()
			}
		},
	}
	defer server.Close()
	_ = server.Serve(&oneConnection{conn: conn}) // it fails at the second Accept, and the first is served on
	<-ctx.Done()
}

// oneConnection is a listener that gives one connection.
type oneConnection struct {
	conn     net.Conn
	accepted bool
}

func (l *oneConnection) Accept() (net.Conn, error) {
	if l.accepted {
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.conn, nil
}

func (l *oneConnection) Close() error   { return nil }
func (l *oneConnection) Addr() net.Addr { return l.conn.LocalAddr() }

// Through returns a client that reaches its node by dial, as through a fleet broker.
func Through(dial func(context.Context) (net.Conn, error)) *Client {
	return &Client{http: &http.Client{Transport: &http.Transport{
		DialContext:     func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		IdleConnTimeout: 30 * time.Second,
	}}}
}
