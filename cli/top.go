package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/cli/internal/top"
	"github.com/skidway/skidway/component/diagnosis"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/nodes"
)

const (
	printedWidth = 120
	// statusTimeout is longer than a reload, through which a node gives no status.
	statusTimeout = 5 * time.Second
	enterScreen   = "\x1b[?1049h\x1b[?25l"
	leaveScreen   = "\x1b[?25h\x1b[?1049l"
)

// A topCall is one run of top.
type topCall struct {
	screen   screen
	interval time.Duration
	scrolled int
}

// A screen is what top shows: one node, or a fleet.
type screen interface {
	// sample takes the latest figures. If it fails, the screen says so beside the last ones.
	sample(context.Context) error
	Lines(width int, colour bool) []string
	// value is for JSON.
	value() any
}

type nodeScreen struct {
	top.View
	client *admin.Client
}

func (s *nodeScreen) sample(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	status, err := s.client.Status(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the node is there, but has not answered for %s", statusTimeout)
	}
	s.Unreachable = err
	if err == nil {
		s.Add(status)
	}
	return err
}

func (s *nodeScreen) value() any {
	return struct {
		Well bool `json:"well"`
		nodes.Status
	}{!slices.ContainsFunc(s.Status().Findings, diagnosis.Finding.IsProblem), s.Status()}
}

type fleetScreen struct {
	top.FleetView
	target *target
}

func (s *fleetScreen) sample(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	all, err := s.target.fleet.look(ctx, s.target.node)
	s.Unreachable = err
	if err == nil {
		s.Fleet = all
	}
	return err
}

func (s *fleetScreen) value() any { return s.Fleet }

func topCommand(t *target) *cobra.Command {
	var c topCall
	var once, asJSON bool
	cmd := &cobra.Command{
		Use:   "top FILE",
		Short: "Show a node's or a fleet's rates and backlogs, and what is stuck and why",
		Long: `Show a running node's rates and backlogs, and what is stuck and why.
With --fleet, show every process that reports to a fleet broker.
The arrow keys scroll and q quits. If stdout is no terminal, it prints once.`,
		Example: `  skidway top topology.toml
  skidway top topology.toml --node indexer --once
  skidway top --fleet tls://fleet.example.com:5571 --tls-ca ca.pem --tls-cert me.pem --tls-key me.key`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if c.interval < 100*time.Millisecond {
				return badCall{errors.New("--interval must be 100ms or more")}
			}
			c.screen = &fleetScreen{top.FleetView{Title: strings.Join(t.fleet.addresses, ", ")}, t}
			if !t.fleet.given() {
				client, err := admin.Connect(t.config(args[0], nil), false)
				if err != nil {
					return err
				}
				defer client.Close()
				c.screen = &nodeScreen{top.View{Title: args[0]}, client}
			}
			if err := c.screen.sample(cmd.Context()); err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(os.Stdout).Encode(c.screen.value())
			}
			if once || !isTerminal(os.Stdout) {
				return c.print(cmd.Context(), !t.fleet.given())
			}
			return c.follow(cmd.Context())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON to stdout once, and exit")
	cmd.Flags().DurationVar(&c.interval, "interval", time.Second, "the `TIME` that rates are taken over")
	cmd.Flags().BoolVar(&once, "once", false, "print once and exit")
	return cmd
}

func (c *topCall) lines() (lines []string, height int) {
	width, height, _ := term.GetSize(int(os.Stdout.Fd()))
	if width <= 0 || height <= 0 {
		width, height = printedWidth, 24
	}
	return c.screen.Lines(width, isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == ""), height
}

// print takes a second sample if the rates have to be worked out here.
func (c *topCall) print(ctx context.Context, again bool) error {
	if again {
		async.Sleep(ctx, c.interval)
		if err := c.screen.sample(ctx); err != nil {
			return err
		}
	}
	lines, _ := c.lines()
	_, err := fmt.Println(strings.Join(lines, "\n"))
	return err
}

func (c *topCall) follow(ctx context.Context) error {
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	moves := make(chan int, 64)
	if before, err := term.MakeRaw(int(os.Stdin.Fd())); err == nil { // else there are no keys
		defer func() { _ = term.Restore(int(os.Stdin.Fd()), before) }()
		go readKeys(moves, quit)
	}
	fmt.Print(enterScreen)
	defer fmt.Print(leaveScreen)
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	for tick := time.Tick(c.interval); ; {
		if err := c.draw(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-resized:
		case move := <-moves:
			c.scrolled += move
		case <-tick:
			_ = c.screen.sample(ctx) // the screen shows a failure
		}
	}
}

var keyMoves = map[string]int{"k": -1, "\x1b[A": -1, "j": 1, "\x1b[B": 1, "b": -10, "\x1b[5~": -10, " ": 10, "\x1b[6~": 10}

func readKeys(moves chan<- int, quit func()) {
	defer quit()
	for buffer := make([]byte, 256); ; {
		n, err := os.Stdin.Read(buffer)
		keys := string(buffer[:n])
		if err != nil || strings.ContainsAny(keys, "qQ\x03\x04") { // with ^C and ^D
			return
		}
		move := 0
		for key, lines := range keyMoves {
			move += lines * strings.Count(keys, key)
		}
		moves <- move
	}
}

func (c *topCall) draw() error {
	lines, height := c.lines()
	c.scrolled = max(min(c.scrolled, len(lines)-height), 0)
	lines = lines[c.scrolled:]
	if len(lines) > height {
		lines = append(lines[:height-1], fmt.Sprintf("(%d more; the arrow keys scroll)", len(lines)-height+1))
	} else if len(lines)+2 <= height {
		lines = append(lines, "", "(q quits)")
	}
	// Each line is erased before it is written: afterwards, a full one would lose its last cell.
	screen := "\x1b[H\x1b[K" + strings.Join(lines, "\r\n\x1b[K")
	if len(lines) < height {
		screen += "\r\n\x1b[J"
	}
	_, err := fmt.Print(screen)
	return err
}
