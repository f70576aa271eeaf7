// Package stdio reads standard input and writes standard output.
package stdio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/frame"
	"github.com/skidway/skidway/component/multiline"
	"github.com/skidway/skidway/component/socket"
	"github.com/skidway/skidway/internal/plaintext"
)

const (
	readSize = 256 << 10
	// At a stop, reading goes on until the input is quiet for stopQuiet, or for
	// stopReads, which is more than a pipe holds.
	stopQuiet = 50 * time.Millisecond
	stopReads = 8
)

type inputOptions struct {
	Framing   frame.Framing   `key:"framing" default:"line" oneof:"line,octet,null" help:"What marks a record, as for tcp."`
	Multiline *multiline.Rule `key:"multiline" help:"Joins lines into one event: \"java\", \"python\", \"go\", or a table with start and timeout."`
}

// Input is the stdin input.
var Input = component.DeclareInput(component.InputType{
	Name: "stdin",
	Help: "Reads standard input to its end.",
}, func(o *inputOptions, env component.InputEnv) (component.Input, error) {
	return &stdin{o, env}, nil
})

type stdin struct {
	*inputOptions
	env component.InputEnv
}

type chunk struct {
	data []byte
	err  error
}

// A read cannot be interrupted. One that a stopped input leaves behind waits
// here, by reader, for the input that a reload puts in its place.
var unfinished sync.Map

func (*stdin) Open() error  { return nil }
func (*stdin) Close() error { return nil }

func (in *stdin) read(buffer []byte) <-chan chunk {
	if left, ok := unfinished.LoadAndDelete(in.env.Stdin); ok {
		return left.(<-chan chunk)
	}
	result := make(chan chunk, 1)
	go func() {
		n, err := in.env.Stdin.Read(buffer)
		result <- chunk{buffer[:n], err}
	}()
	return result
}

func (in *stdin) Run(ctx context.Context, intake component.Intake) error {
	sink := socket.NewSink(ctx, intake, in.env.Records, socket.Text)
	source := socket.NewSource(socket.Peer{Source: "stdin://" + format.Hostname() + "/"}, in.Framing, in.Multiline, in.env.Records.MaxEventSize)
	cut, ends := false, plaintext.LineEnds{}
	defer func() {
		source.End(sink, cut)
		sink.Submit()
	}()
	// The next read runs while the last is turned into events.
	filling, spare := make([]byte, readSize), make([]byte, readSize)
	next := in.read(filling)
	for readsLeft := stopReads; ; {
		c, ok := await(ctx, next, source, sink)
		if !ok {
			unfinished.Store(in.env.Stdin, next)
			return nil
		}
		if ctx.Err() != nil {
			readsLeft--
		}
		if c.err == nil && readsLeft > 0 {
			filling, spare = spare, filling
			next = in.read(filling)
		}
		if in.Framing == frame.Line {
			ends.Mend(c.data)
		}
		source.Push(sink, c.data)
		switch {
		case errors.Is(c.err, io.EOF):
			return nil
		case c.err != nil:
			cut = true
			return fmt.Errorf("reading standard input: %w", c.err)
		case readsLeft == 0:
			cut = true
			return nil
		}
	}
}

// await returns the next chunk, or false if the input should stop.
func await(ctx context.Context, next <-chan chunk, source *socket.Source, sink *socket.Sink) (chunk, bool) {
	for len(next) == 0 && ctx.Err() == nil {
		sink.Submit()
		var joined <-chan time.Time
		if wait := source.Joining(); wait > 0 {
			joined = time.After(wait)
		}
		select {
		case c := <-next:
			return c, true
		case <-joined:
			if len(next) == 0 {
				source.EndJoin(sink)
			}
		case <-ctx.Done():
		}
	}
	select {
	case c := <-next:
		return c, true
	case <-time.After(stopQuiet):
		if len(next) > 0 {
			return <-next, true
		}
		return chunk{}, false
	}
}
