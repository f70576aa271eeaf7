package trial

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/config"
)

// TestOptions is one of a file's [[tests]].
type TestOptions struct {
	Name     string       `key:"name" help:"What the test shows."`
	Pipeline string       `key:"pipeline" required:"true" help:"The pipeline to run."`
	Parser   []string     `key:"parser" help:"How an input line becomes an event. The default is JSON if it is, and otherwise text."`
	Input    *option.Node `key:"input" required:"true" help:"A line, a table of fields, or a list of these."`
	Expect   *option.Node `key:"expect" help:"Fields that the event must have, or a list with a table for each event that comes out; [] if none may."`
	Absent   []string     `key:"absent" help:"What must be neither a field nor part of any value, in streams too."`
}

// A TestResult is how one test went.
type TestResult struct {
	Name, File string
	Line       int
	// Faults are lines for a person; none if it passed.
	Faults []string
}

// RunTests runs the file's [[tests]]. Its error is a *config.Error.
func RunTests(file *config.File) (results []TestResult, err error) {
	if len(file.Tests.AsList()) == 0 {
		return nil, config.AsError(fmt.Errorf("%s has no [[tests]]; add one with `pipeline`, `input` and `expect`", file.Path))
	}
	return runTests(file, func(string) bool { return true })
}

func (o *TestOptions) read(file *config.File, table *option.Node) (*Runner, error) {
	table, _, err := table.Expand()
	if err == nil {
		err = option.Decode(table, o)
	}
	if err != nil {
		return nil, err
	}
	if o.Expect == nil && len(o.Absent) == 0 {
		return nil, table.Errorf("this test checks nothing; give it `expect` or `absent`")
	}
	for _, want := range o.Expect.AsList() {
		if want.Kind != option.Table {
			return nil, want.Errorf("`expect` must be a table of fields, such as { status = 200 }, or a list of them")
		}
	}
	return New(file, o.Pipeline, config.InputOptions{Parser: o.Parser})
}

func (o *TestOptions) run(runner *Runner) (faults []string) {
	for _, input := range o.Input.AsList() {
		if input.Kind != option.Table {
			runner.Add([]byte(strings.TrimRight(input.Text, "\r\n")))
			continue
		}
		e, text := runner.builder.Begin(runner.builder.NewID(), input.AppendJSON(nil))
		e.ParseJSON(text)
		runner.builder.Finish(e)
	}
	defer runner.Close()
	r, held := runner.Run(false), runner.Flush()
	r.Events.AddAll(held.Events)
	r.Diverted = append(r.Diverted, held.Diverted...)
	wanted := o.Expect.AsList()
	if o.Expect != nil && len(wanted) != r.Events.Len() {
		faults = append(faults, fmt.Sprintf("events out: want %d, got %d", len(wanted), r.Events.Len()))
		for _, e := range r.Events.All() {
			faults = append(faults, "  "+e.String())
		}
		wanted = nil
	}
	judge := func(title string, e event.Event, diff []string) {
		diff = append(diff, o.leaks(e)...)
		if len(diff) > 0 {
			faults = append(append(faults, title+": "+e.String()), diff...)
		}
	}
	for i, e := range r.Events.All() {
		var diff []string
		if wanted != nil {
			diff = differences(wanted[i], e)
		}
		judge(fmt.Sprint("event ", i+1), e, diff)
	}
	for _, d := range r.Diverted {
		for _, e := range d.Events.All() {
			judge(config.StreamPrefix+d.Stream, e, nil)
		}
	}
	return faults
}

func differences(want *option.Node, e event.Event) (diff []string) {
	var fields option.Constants
	_ = fields.UnmarshalOption(want) // read has checked that it is a table
	for _, leaf := range fields.Leaves() {
		key, wanted, got := leaf.Field, event.AppendJSONValue(nil, leaf.Kind, leaf.Data), []byte("(absent)")
		if kind, value, ok := key.Get(e); ok {
			got = event.AppendJSONValue(nil, kind, value)
			if sameJSON(wanted, got) {
				continue
			}
		}
		diff = append(diff, fmt.Sprintf("  - %s: %s", key, wanted), fmt.Sprintf("  + %s: %s", key, got))
	}
	return diff
}

// sameJSON ignores the order of keys, but not the digits of numbers.
func sameJSON(a, b []byte) bool {
	decode := func(text []byte) (value any) {
		dec := json.NewDecoder(bytes.NewReader(text))
		dec.UseNumber()
		_ = dec.Decode(&value) // both are our own JSON
		return value
	}
	return reflect.DeepEqual(decode(a), decode(b))
}

func (o *TestOptions) leaks(e event.Event) (diff []string) {
	b := e.Batch()
	for _, text := range o.Absent {
		if _, _, ok := event.NewRef(text).Get(e); ok {
			diff = append(diff, fmt.Sprintf("  the field %s should be absent", text))
		}
		for _, f := range e.Fields() {
			if holds(f.Value.Kind, b.Bytes(f.Value), text) {
				diff = append(diff, fmt.Sprintf("  %q should be absent, but is in %s", text, b.KeyName(f.Key)))
			}
		}
	}
	return diff
}

func holds(kind event.Kind, value []byte, text string) (found bool) {
	switch kind {
	case event.Object:
		for name, item := range event.Members(value) {
			found = found || string(name) == text || holds(item.Kind, item.Text(), text)
		}
	case event.Array:
		for item := range event.Elements(value) {
			found = found || holds(item.Kind, item.Text(), text)
		}
	default:
		found = bytes.Contains(value, []byte(text))
	}
	return found
}

// FailingTests returns an error for each test that fails, of the pipelines that are wanted.
// It quotes no event, since a test's may hold the values of variables.
func FailingTests(file *config.File, wanted func(pipeline string) bool) error {
	results, err := runTests(file, wanted)
	errs := []error{err}
	for _, r := range results {
		if len(r.Faults) > 0 {
			errs = append(errs, option.Problem{File: r.File, Line: r.Line, Text: fmt.Sprintf("the test %q fails; `skidway test` shows how", r.Name)})
		}
	}
	return config.AsError(errs...)
}

func runTests(file *config.File, wanted func(pipeline string) bool) (results []TestResult, err error) {
	var problems []error
	for i, table := range file.Tests.AsList() {
		if pipeline := table.Get("pipeline"); pipeline != nil && !wanted(pipeline.Text) {
			continue
		}
		var o TestOptions
		runner, err := o.read(file, table)
		for _, p := range option.Problems(err) {
			if p.File == "" {
				problems = append(problems, table.Errorf("%s", p.Text))
			} else {
				problems = append(problems, p)
			}
		}
		if err == nil {
			name := cmp.Or(o.Name, fmt.Sprintf("test %d, of %s", i+1, o.Pipeline))
			results = append(results, TestResult{name, table.File, table.Line, o.run(runner)})
		}
	}
	return results, config.AsError(problems...)
}
