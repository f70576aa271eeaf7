package redact_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
)

// The lines in testdata were written by a model; its README says how.

// scrubber returns what topologies/scrub.toml makes of a line, and the line as it was read.
func scrubber(t *testing.T) func(line string) (got, read string) {
	path := testkit.Root("topologies", "scrub.toml")
	text, err := os.ReadFile(path)
	testkit.Must(t, err)
	root, err := option.ParseTOML(path, text)
	testkit.Must(t, err)
	p, err := filter.NewPipeline(root.Get("pipelines").Items[0], filter.Env{})
	testkit.Must(t, err)
	return func(line string) (string, string) {
		b, show := withMessage(line), func(e event.Event) string { return string(e.Text(event.Message)) }
		if strings.HasPrefix(line, "{") && json.Valid([]byte(line)) {
			b, show = testkit.Batch(t, line), event.Event.String
		}
		read := show(b.At(0))
		b, _ = p.Run(b)
		return show(b.At(0)), read
	}
}

// eachSet runs check on the lines of each file that matches pattern.
func eachSet(t *testing.T, pattern string, check func(t *testing.T, line string)) {
	paths, err := filepath.Glob(filepath.Join("testdata", pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no file matches %s: %v", pattern, err)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		testkit.Must(t, err)
		t.Run(filepath.Base(path), func(t *testing.T) {
			misses := 0
			for line := range strings.Lines(strings.ReplaceAll(string(text), "¦", "")) {
				if strings.HasPrefix(line, "†") { // known to come out wrong
					misses++
				} else {
					check(t, strings.TrimSuffix(line, "\n"))
				}
			}
			if misses > 3 {
				t.Errorf("%d lines are known to come out wrong", misses)
			}
		})
	}
}

// survivor returns four bytes of a marked secret that are still in got, and
// that the rest of the line does not account for.
func survivor(marked, got string) string {
	const telling = 4
	_, rest := unmark(marked, "\x00")
	for _, part := range strings.Split(marked, "«")[1:] {
		secret, _, _ := strings.Cut(part, "»")
		for i := 0; i == 0 || i+telling <= len(secret); i++ {
			if piece := secret[i:min(len(secret), i+telling)]; strings.Count(got, piece) > strings.Count(rest, piece) {
				return piece
			}
		}
	}
	return ""
}

func TestScrubHidesTheSecretsThatProgramsLog(t *testing.T) {
	scrub := scrubber(t)
	eachSet(t, "secrets-*.txt", func(t *testing.T, marked string) {
		line, _ := unmark(marked, "")
		if got, _ := scrub(line); survivor(marked, got) != "" || line == marked {
			t.Errorf("leaks: %s", got)
		}
	})
}

func TestScrubLeavesLookAlikesUnchanged(t *testing.T) {
	scrub := scrubber(t)
	eachSet(t, "harmless-*.txt", func(t *testing.T, line string) {
		if got, read := scrub(line); got != read {
			t.Errorf("damaged: %s\n became: %s", line, got)
		}
	})
}
