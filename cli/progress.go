package cli

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/config"
)

const (
	progressInterval = 100 * time.Millisecond
	eraseLine        = "\r\x1b[K"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

// A progressLine is stderr with, if that is a terminal, a last line that is
// redrawn. What is written to it goes above that line.
type progressLine struct {
	terminal bool

	mu    sync.Mutex
	text  string
	drawn time.Time
}

func newProgressLine() *progressLine { return &progressLine{terminal: isTerminal(os.Stderr)} }

func (p *progressLine) Write(lines []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.text == "" {
		return os.Stderr.Write(lines)
	}
	_, err := fmt.Fprintf(os.Stderr, "%s%s%s", eraseLine, lines, p.text)
	return len(lines), err
}

// show takes ASCII text.
func (p *progressLine) show(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.terminal || time.Since(p.drawn) < progressInterval {
		return
	}
	if width, _, _ := term.GetSize(int(os.Stderr.Fd())); width > 0 {
		text = text[:min(len(text), width-1)] // a line that wraps cannot be erased
	}
	p.text, p.drawn = text, time.Now()
	fmt.Fprint(os.Stderr, eraseLine, text)
}

func (p *progressLine) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.text != "" {
		fmt.Fprint(os.Stderr, eraseLine)
	}
	p.text, p.drawn = "", time.Time{}
}

// followRun shows how far a finite run has come, and at the end its totals.
func (p *progressLine) followRun(node *nodes.Node) (end func()) {
	if !p.terminal || !wantsProgress(node.Plan()) {
		return func() {}
	}
	stop := async.Background(func(ctx context.Context) {
		for async.Sleep(ctx, 2*progressInterval) {
			p.show(totals(node.Status()))
		}
	})
	return func() {
		stop()
		p.clear()
		say("%s", totals(node.Status()))
	}
}

// wantsProgress reports whether every input ends, and the terminal is not where
// events are typed or shown.
func wantsProgress(plan *config.Plan) bool {
	for name, in := range plan.Inputs {
		follow := plan.File.Inputs.Get(name).Get("follow")
		if piped := in.Type == "stdin" && !isTerminal(os.Stdin); !piped && (follow == nil || follow.Text != "false") {
			return false
		}
	}
	for _, out := range plan.Outputs {
		if out.Type == "stdout" && isTerminal(os.Stdout) {
			return false
		}
	}
	return len(plan.Inputs) > 0
}

func totals(s nodes.Status) string {
	var read, sent, waiting, dead int64
	for _, in := range s.Inputs {
		read += in.Counts["events"]
	}
	for _, out := range s.Outputs {
		sent, waiting, dead = sent+out.Counts["sent"], waiting+out.Journal.Events, dead+out.Counts["dead_letters"]
	}
	for _, step := range s.Routes {
		dead += step.Counts["dead_letters"]
	}
	text := fmt.Sprintf("read %s, delivered %s", counted(read, "event"), humanize.Comma(sent))
	if waiting > 0 {
		text += ", " + humanize.Comma(waiting) + " waiting"
	}
	if dead > 0 {
		text += ", " + counted(dead, "dead letter")
	}
	return fmt.Sprintf("%s in %.1fs", text, s.Time.Sub(s.Started).Seconds())
}
