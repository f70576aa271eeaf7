// Package trial runs a pipeline on sample lines, with no node around it.
package trial

import (
	"cmp"
	"errors"
	"io"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/frame"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/internal/plaintext"
	"github.com/skidway/skidway/nodes/config"
)

// DefaultParsers take a line as JSON if it is, and otherwise as text.
var DefaultParsers = []string{"json", "text"}

const maxEventSize = 1 << 20

// A Runner is a pipeline with a parser in front of it.
type Runner struct {
	pipeline *filter.Pipeline
	builder  *component.Builder
}

// New builds and opens one of the file's pipelines, for lines that are read as an input
// with these options reads them. Its error is a *config.Error.
func New(file *config.File, pipeline string, input config.InputOptions) (*Runner, error) {
	step, err := file.Pipeline(pipeline)
	if err != nil {
		return nil, err
	}
	if len(input.Parser) == 0 {
		input.Parser = DefaultParsers
	}
	input.MaxEventSize = cmp.Or(input.MaxEventSize, maxEventSize)
	records, err := input.Records(file.NewParsers(), observe.Discard())
	if err == nil {
		err = step.Pipeline.Open(nil)
	}
	if err != nil {
		return nil, config.AsError(err)
	}
	return &Runner{step.Pipeline, records.NewBuilder("stdin://" + format.Hostname() + "/")}, nil
}

// Close closes the pipeline's rules.
func (t *Runner) Close() { t.pipeline.Close(nil) }

// A Result is what came out of the pipeline.
type Result struct {
	Events   *event.Batch
	Diverted []filter.Diverted
	// Before and Steps tell the story of one explained event.
	Before string
	Steps  []filter.Step
}

// Add gives the runner a line, for the next Run.
func (t *Runner) Add(line []byte) { t.builder.Add(t.builder.NewID(), line) }

// Run runs the lines that were added. To be explained they come one at a time.
func (t *Runner) Run(explain bool) (r Result) {
	in := t.builder.Take()
	if !explain || in.Len() == 0 {
		r.Events, r.Diverted = t.pipeline.Run(in)
		return r
	}
	r.Before = in.At(0).String()
	var traces [][]filter.Step
	r.Events, r.Diverted, traces = t.pipeline.Explain(in)
	r.Steps = traces[0]
	return r
}

// Flush returns the events that rules have held back.
func (t *Runner) Flush() (r Result) {
	var pass filter.Pass
	defer pass.End()
	defer pass.Keep()
	r.Events = event.NewBatch()
	for before := -1; pass.Emitted() > before; {
		before = pass.Emitted()
		events, diverted := t.pipeline.Flush(&pass, filter.Place{}, nil)
		r.Events.AddAll(events)
		r.Diverted = append(r.Diverted, diverted...)
		events.Release()
		pass.Keep() // which lets the next round emit what one rule has passed to another
	}
	return r
}

// Stream runs the lines of in as they arrive. A Result is valid only while
// show has it.
func (t *Runner) Stream(in io.Reader, explain bool, show func(Result) error) error {
	var failure error
	run := func() {
		if !t.builder.Empty() && failure == nil {
			r := t.Run(explain)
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
			t.Add(line.Data)
			if explain {
				run()
			}
		}
		if errors.Is(err, io.EOF) {
			line, _ := lines.Flush()
			t.Add(line.Data)
		}
		run()
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if err != nil && failure == nil {
			return show(t.Flush())
		}
	}
	return failure
}
