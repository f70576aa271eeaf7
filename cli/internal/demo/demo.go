// Package demo sends a log through a small cluster of real processes, kills one
// of them on the way, and counts what the outputs wrote. It can also keep the cluster
// running, to be watched in the console.
package demo

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/skidway/skidway/component/frame"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/plaintext"
	"github.com/skidway/skidway/nodes"
)

//go:embed demo.toml
var topology []byte

const picture = `
  collector ─┬─ broker a ─┬─ indexer-1 ─ filter ─ journal ─► indexer-1.jsonl
  (journal)  └─ broker b ─┴─ indexer-2 ─ filter ─ journal ─► indexer-2.jsonl

`

type demo struct {
	out                io.Writer
	collector, brokerA *process
	indexers           []*process
}

// Run runs the demo, telling out what happens. It fails if a line is lost.
func Run(ctx context.Context, log *Log, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := new(cluster)
	defer c.close()
	if err := c.prepare(topology); err != nil {
		return err
	}
	fmt.Fprint(out, picture)
	if err := c.startAll(ctx, []string{"broker-a", "broker-b"}, []string{"indexer-1", "indexer-2", "collector"}); err != nil {
		return err
	}
	d := &demo{out: out, brokerA: c.processes[0], indexers: c.processes[2:4], collector: c.processes[4]}
	fmt.Fprintf(out, "Started 5 processes and a filter on loopback. Sending %s.\n", log.name)
	sent, err := d.send(ctx, log)
	if err == nil {
		err = d.finish(ctx)
	}
	if err != nil {
		return err
	}
	t, err := count(c.dir, d.indexers)
	if err != nil {
		return err
	}
	return t.report(out, sent)
}

// send feeds the collector at a pace that can be watched, kills a broker
// halfway, and returns the number of lines that are not empty.
func (d *demo) send(ctx context.Context, log *Log) (lines int64, err error) {
	defer d.collector.stdin.Close()
	defer context.AfterFunc(ctx, func() { d.collector.stdin.Close() })()
	const steps = 40
	step := min(max(log.size/steps, 4096), 4<<20)
	splitter := frame.NewSplitter(frame.Line, 1)
	text := plaintext.NewReader(log)
	var ends plaintext.LineEnds
	var offset int64
	for killed := false; ; {
		chunk, err := io.ReadAll(io.LimitReader(text, step))
		if err != nil {
			return lines, fmt.Errorf("cannot read %s to its end: %w", log.name, err)
		}
		ends.Mend(chunk)
		ended := int64(len(chunk)) < step
		if _, err := d.collector.stdin.Write(chunk); err != nil {
			return lines, errors.Join(err, d.collector.wait(ctx))
		}
		splitter.Push(chunk)
		for line, ok := splitter.Next(); ok; line, ok = splitter.Next() {
			lines += int64(min(len(line.Data), 1))
		}
		if ended {
			last, _ := splitter.Flush()
			lines += int64(min(len(last.Data), 1))
		}
		offset += int64(len(chunk))
		if !killed && (ended || offset >= log.size/2) {
			killed = true
			d.brokerA.Signal(syscall.SIGKILL)
			fmt.Fprintf(d.out, "Killed broker a with SIGKILL after line %s.\n", humanize.Comma(lines))
		}
		if ended || offset < log.size && !async.Sleep(ctx, 25*time.Millisecond) {
			return lines, context.Cause(ctx)
		}
	}
}

// finish waits until all is delivered, and stops the indexers.
func (d *demo) finish(ctx context.Context) error {
	if err := d.collector.wait(ctx); err != nil {
		return err
	}
	for _, p := range d.indexers {
		if err := p.await(ctx, func(s nodes.Status) bool { return s.Outputs[0].Journal.Events == 0 }); err != nil {
			return err
		}
		p.Signal(syscall.SIGTERM)
		if err := p.wait(ctx); err != nil {
			return err
		}
	}
	return nil
}
