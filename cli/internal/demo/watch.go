package demo

import (
	"bufio"
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"time"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/cli/internal/console"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/async"
)

//go:embed watch.toml
var watchTopology []byte

const instructions = `A collector, two brokers, two indexers and a fleet broker are running on loopback.

Open %s

Type 1 or 2 and press Enter to get that indexer stuck, and again to let it go on.
With one stuck, the other takes over. With both, their journals soon fill, the
stall reaches the collector, and the page traces it to its cause.

In another terminal, try: skidway top --fleet %s
Press Ctrl-C to stop it all.
`

// Watch keeps a cluster running under a light load, and serves its fleet's console until ctx
// ends. Each line of in may name an indexer to get stuck, or to let go on.
func Watch(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	destination, err := startStore()
	if err != nil {
		return err
	}
	defer destination.server.Close()
	c := new(cluster)
	defer c.close()
	if err := c.prepare(watchTopology); err != nil {
		return err
	}
	backend := transport.Address{Scheme: "unix", Path: filepath.Join(c.dir, "fleet.sock")}
	c.addresses["FLEET_FRONT"], c.addresses["FLEET_BACK"] = "unix://"+filepath.Join(c.dir, "reports.sock"), backend.String()
	c.addresses["STORE"] = destination.url
	err = c.startAll(ctx, []string{"fleet", "broker-a", "broker-b"}, []string{"indexer-1", "indexer-2", "collector"})
	if ctx.Err() != nil {
		return nil // Ctrl-C is the way to end it, at any time
	} else if err != nil {
		return err
	}
	page, err := listenConsole(backend)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, instructions, page.URL(), backend)
	go sendLoad(ctx, c.processes[len(c.processes)-1].stdin)
	go takeCommands(in, out, destination)
	return page.Serve(ctx)
}

func listenConsole(backend transport.Address) (*console.Fleet, error) {
	brokers, err := transport.Endpoints("fleet", []transport.Address{backend}, nil, transport.Dialing, fleet.Schemes...)
	if err != nil {
		return nil, err
	}
	return console.ListenFleet(console.FleetConfig{Broker: &fleet.Client{Brokers: brokers, Operator: "demo"}, Title: "demo"}, 0)
}

// sendLoad writes about 2,000 lines a second, in waves, until the collector has gone.
func sendLoad(ctx context.Context, collector io.Writer) {
	r := rand.New(rand.NewPCG(1, 1))
	var lines bytes.Buffer
	for tick := 0.0; async.Sleep(ctx, 100*time.Millisecond); tick++ {
		for range int(200 + 40*math.Sin(tick/40)) {
			writeAccessLine(&lines, r, time.Now(), referrer(r))
		}
		if _, err := lines.WriteTo(collector); err != nil {
			return // the page shows that
		}
	}
}

// referrer has a token that does not compress, so that a light load fills a journal in seconds.
func referrer(r *rand.Rand) string {
	text := []byte("https://shop.example/?token=")
	for range 16 {
		text = fmt.Appendf(text, "%016x", r.Uint64())
	}
	return string(text)
}

func takeCommands(in io.Reader, out io.Writer, destination *store) {
	for lines := bufio.NewScanner(in); lines.Scan(); {
		number := strings.TrimSpace(lines.Text())
		switch {
		case number != "1" && number != "2":
			fmt.Fprintln(out, "Type 1 or 2, or press Ctrl-C to stop.")
		case destination.toggle("indexer-" + number):
			fmt.Fprintf(out, "The store now refuses indexer-%s. Type %[1]s again to let it go on.\n", number)
		default:
			fmt.Fprintf(out, "The store takes the events of indexer-%s again.\n", number)
		}
	}
}
