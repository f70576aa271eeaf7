// Package trial runs a pipeline on sample lines, with no node around it.
package trial

import (
	"errors"
	"io"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/frame"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/filter/parse"
	"github.com/skidway/skidway/internal/plaintext"
	"github.com/skidway/skidway/nodes/config"
)

// DefaultParsers take a line as JSON if it is, and otherwise as text.
var DefaultParsers = []string{"json", "text"}

const maxEventSize = 1 << 20

// A Bench is a pipeline with a parser in front of it.
type Bench struct {
	pipeline *filter.Pipeline
	builder  *component.Builder
}

// New builds one of the file's pipelines. Its error is a *config.Error.
func New(file *config.File, pipeline string, parsers []string) (*Bench, error) {
	step, err := file.Pipeline(pipeline)
	if err != nil {
		return nil, err
	}
	if len(parsers) == 0 {
		parsers = DefaultParsers
	}
	input := config.InputOptions{Parser: parsers, MaxEventSize: maxEventSize}
	records, err := input.Records(parse.NewLibrary(file.Parsers), observe.Discard())
	if err != nil {
		return nil, config.AsError(err)
	}
	return &Bench{step.Pipeline, records.NewBuilder("stdin://" + format.Hostname() + "/")}, nil
}

// A Result is what came out of the pipeline.
type Result struct {
	Events   *event.Batch
	Diverted []filter.Diverted
	// Before and Steps tell the story of one explained event.
	Before string
	Steps  []filter.Step
}

// Add gives the bench a line, for the next Run.
func (b *Bench) Add(line []byte) { b.builder.Add(b.builder.NewID(), line) }

// Run runs the lines that were added. To be explained they come one at a time.
func (b *Bench) Run(explain bool) (r Result) {
	in := b.builder.Take()
	if !explain || in.Len() == 0 {
		r.Events, r.Diverted = b.pipeline.Run(in)
		return r
	}
	r.Before = in.At(0).String()
	var traces [][]filter.Step
	r.Events, r.Diverted, traces = b.pipeline.Explain(in)
	r.Steps = traces[0]
	return r
}

// Stream runs the lines of in as they arrive. A Result is valid only while
// show has it.
func (b *Bench) Stream(in io.Reader, explain bool, show func(Result) error) error {
	var failure error
	run := func() {
		if !b.builder.Empty() && failure == nil {
			r := b.Run(explain)
			failure = show(r)
			r.Events.Release()
		}
	}
	lines, chunk := frame.NewSplitter(frame.Line, maxEventSize), make([]byte, 256<<10)
	var ends plaintext.LineEnds
	for failure == nil {
		n, err := in.Read(chunk)
		ends.Mend(chunk[:n])
		lines.Push(chunk[:n])
		for line, ok := lines.Next(); ok; line, ok = lines.Next() {
			if b.Add(line.Data); explain {
				run()
			}
		}
		if errors.Is(err, io.EOF) {
			line, _ := lines.Flush()
			b.Add(line.Data)
			run()
			break
		}
		if run(); err != nil {
			return err
		}
	}
	return failure
}
