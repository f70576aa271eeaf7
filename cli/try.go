package cli

import (
	"bufio"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/skidway/skidway/cli/internal/trial"
	"github.com/skidway/skidway/internal/plaintext"
	"github.com/skidway/skidway/nodes/config"
)

func tryCommand(t *target) *cobra.Command {
	var input config.InputOptions
	var explain bool
	cmd := &cobra.Command{
		Use:   "try FILE PIPELINE",
		Short: "Run lines from stdin through a pipeline",
		Long: `Run lines from stdin through one of the file's pipelines, and write the events
that come out as JSON. Nothing is stored or sent.`,
		Example: `  echo '{"user":"ann","password":"hunter2"}' | skidway try topology.toml scrub --explain
  skidway try topology.toml scrub --parser access < access.log`,
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := t.load(args[0])
			if err != nil {
				return err
			}
			runner, err := trial.New(file, args[1], input)
			if err != nil {
				return err
			}
			out := bufio.NewWriterSize(os.Stdout, 64<<10)
			done := make(chan error, 1)
			go func() {
				err := runner.Stream(plaintext.NewReader(os.Stdin), explain, func(r trial.Result) error { return show(out, r) })
				runner.Close()
				done <- err
			}()
			select {
			case err = <-done:
			case <-cmd.Context().Done(): // a read of stdin cannot be interrupted
			}
			return err
		},
	}
	cmd.Flags().StringSliceVar(&input.Parser, "parser", trial.DefaultParsers, "the `NAMES` of the parsers to try on each line")
	cmd.Flags().BoolVar(&explain, "explain", false, "show on stderr which rule did what")
	return cmd
}

func show(out *bufio.Writer, r trial.Result) error {
	if r.Before != "" {
		say("in  %s", r.Before)
	}
	for _, step := range r.Steps {
		say("    %s (%s): %s", step.Rule, step.Type, step.Outcome)
		if step.Event != "" {
			say("        %s", step.Event)
		}
	}
	for _, d := range r.Diverted {
		for _, e := range d.Events.All() {
			say("%s%s %s", config.StreamPrefix, d.Stream, e)
		}
	}
	for _, e := range r.Events.All() {
		_, _ = out.Write(append(e.AppendJSON(out.AvailableBuffer()), '\n')) // Flush reports a failure
	}
	return out.Flush()
}

func testCommand(t *target) *cobra.Command {
	return &cobra.Command{
		Use:     "test FILE",
		Short:   "Run the file's [[tests]] through its pipelines",
		Example: `  skidway test topology.toml`,
		RunE: func(_ *cobra.Command, args []string) error {
			file, err := t.load(args[0])
			if err != nil {
				return err
			}
			results, err := trial.RunTests(file)
			if err != nil {
				return err
			}
			return report(results)
		},
	}
}

func report(results []trial.TestResult) error {
	failed := 0
	for _, v := range results {
		if len(v.Faults) == 0 {
			say("ok    %s", v.Name)
			continue
		}
		failed++
		say("FAIL  %s (%s:%d)", v.Name, v.File, v.Line)
		for _, line := range v.Faults {
			say("      %s", line)
		}
	}
	say("%d passed, %d failed", len(results)-failed, failed)
	if failed > 0 {
		return fmt.Errorf("%s failed", counted(failed, "test"))
	}
	return nil
}
