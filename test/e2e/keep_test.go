package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

func TestFullFilesLoseNothingAndOnlyRecordedOnesAreDeletedThroughKills(t *testing.T) {
	t.Parallel()
	const topology, kills = `inputs.in = { type = "file", paths = "logs/app.log", follow = %t }
		outputs.out = { type = "file", path = "archive/app.jsonl", id_field = "id", max_file_size = "16KiB", keep = %q }
		routes.main.path = "in => out"`, 8
	s := newSite(t, "")
	theirs := testkit.WriteFile(t, s.path("archive", "app-20200101T000000.000000Z.jsonl"), "")
	testkit.Must(t, os.Chtimes(theirs, time.Time{}, time.Unix(1, 0)))
	files := func() []string {
		paths, _ := filepath.Glob(s.path("archive", "*"))
		return paths
	}
	r := rand.New(rand.NewPCG(1, 2))
	// writeThroughKills ends with a run to the log's end, so that no name changes afterwards.
	writeThroughKills := func(keep string) (lines int) {
		testkit.WriteFile(t, s.file, fmt.Sprintf(topology, true, keep))
		w := s.startWriter(50)
		for range kills {
			before, node := files(), s.start()
			testkit.Eventually(t, "the files to change", func() bool { return !slices.Equal(files(), before) })
			time.Sleep(time.Duration(r.IntN(30_000)) * time.Microsecond)
			node.Kill()
		}
		lines = w.stop(t)
		testkit.WriteFile(t, s.file, fmt.Sprintf(topology, false, keep))
		s.call("", "run", "site.toml").want(t, 0)
		return lines
	}

	lines := writeThroughKills("1h")
	archive := s.newArchive()
	if got := archive.count(); got != lines {
		t.Fatalf("%d of %d lines are in the files", got, lines)
	}
	for _, path := range files() {
		if info, err := os.Stat(path); err != nil || info.Size() > 16<<10+1 { // a torn line is ended
			t.Errorf("%s is too large (%v)", path, err)
		}
	}
	t.Logf("%d lines in %d files: %d repeats, %d torn lines", lines, len(files()), archive.repeats, archive.torn)

	testkit.Must(t, os.Remove(s.path("logs", "app.log")))
	writeThroughKills("1s")
	testkit.WriteFile(t, s.file, fmt.Sprintf(topology, true, "1s"))
	s.start()
	testkit.Eventually(t, "only the other's file to be left", func() bool { return slices.Equal(files(), []string{theirs}) })
}
