package file_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/file"
	"github.com/skidway/skidway/nodes/nodetest"
)

// linesIn returns the lines of a directory's files, in the order of their names.
func linesIn(t *testing.T, dir string, mostBytes int64) (lines, names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	testkit.Must(t, err)
	for _, e := range entries {
		text, err := unpack(filepath.Join(dir, e.Name()))
		testkit.Must(t, err)
		if info, _ := e.Info(); !strings.HasSuffix(text, "\n") || info.Size() > mostBytes && strings.Count(text, "\n") > 1 {
			t.Errorf("%s has %d bytes, or half a line", e.Name(), info.Size())
		}
		lines, names = append(lines, strings.Fields(text)...), append(names, e.Name())
	}
	return lines, names
}

func messages(count int) (all []string) {
	for i := range count {
		all = append(all, nodetest.Message(i))
	}
	return all
}

func TestFullFilesHoldEveryLineOnceInTheOrderOfTheirNames(t *testing.T) {
	t.Parallel()
	for _, extension := range []string{".jsonl", ".jsonl.gz", ".zst"} {
		w := startWriter(t, "out/{site|web.example}"+extension, "max_file_size = '1KiB'")
		w.deliver(nodetest.Numbered(0, 500)...)
		w.Restart()
		w.deliver(nodetest.Numbered(500, 1000)...)
		lines, names := linesIn(t, filepath.Join(w.Dir, "out"), 1<<10)
		if !slices.Equal(lines, messages(1000)) || len(names) < 3 || names[len(names)-1] != "web.example"+extension {
			t.Fatalf("got %d lines in %q", len(lines), names)
		}
		if !regexp.MustCompile(`^web\.example-\d{8}T\d{6}\.\d{6}Z` + regexp.QuoteMeta(extension) + "$").MatchString(names[0]) {
			t.Errorf("a full file is called %s", names[0])
		}
	}
}

func TestAnEventLongerThanAFileGetsOneToItself(t *testing.T) {
	w := startWriter(t, "out/app.log", "max_file_size = '1KiB'")
	long := strings.Repeat("x", 3000)
	w.deliver(`{"message":"a"}`, `{"message":"`+long+`"}`, `{"message":"b"}`)
	if lines, names := linesIn(t, filepath.Join(w.Dir, "out"), 1<<10); !slices.Equal(lines, []string{"a", long, "b"}) || len(names) != 3 {
		t.Errorf("got %.9q in %q", lines, names)
	}
}

func TestTwoWritersFillTheSameFiles(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var feeders sync.WaitGroup
	for half := range 2 {
		w := startWriter(t, filepath.Join(dir, "app.log"), "max_file_size = '1KiB'\nkeep = '1h'")
		feeders.Go(func() { w.deliver(nodetest.Numbered(half*2000, half*2000+2000)...) })
	}
	feeders.Wait()
	if lines, _ := linesIn(t, dir, 1<<10); !slices.Equal(slices.Sorted(slices.Values(lines)), messages(4000)) {
		t.Errorf("got %d lines", len(lines))
	}
}

func TestSenderContractWithSizeAndKeep(t *testing.T) {
	t.Parallel()
	nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
		dir := filepath.Join(t.TempDir(), "archive")
		testkit.Must(t, os.MkdirAll(filepath.Join(dir, "taken.log"), 0o700))
		watchFiles(t, filepath.Join(dir, "out*.log"), stored)
		return nodetest.Peer{
			Output:  fmt.Sprintf("type = 'file'\nmax_file_size = '16KiB'\nkeep = '1h'\npath = %q", dir+"/{name|out}.log"),
			Refused: `{"name":"taken"}`,
			Down: func() {
				testkit.Must(t, os.RemoveAll(dir))
				testkit.WriteFile(t, dir, "in the way")
			},
			Up: func() { testkit.Must(t, os.Remove(dir)) },
		}
	}, file.Output)
}

// watchFiles is watchLines for all that match. It skips a look during which a file was renamed.
func watchFiles(t *testing.T, pattern string, stored func(string)) {
	var watcher sync.WaitGroup
	t.Cleanup(watcher.Wait)
	watcher.Go(func() {
		for seen := 0; t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			paths, _ := filepath.Glob(pattern)
			var all []byte
			for _, path := range paths {
				data, _ := os.ReadFile(path)
				all = append(all, data...)
			}
			after, _ := filepath.Glob(pattern)
			if text := string(all); slices.Equal(paths, after) && len(text) > seen && strings.HasSuffix(text, "\n") {
				for line := range strings.Lines(text[seen:]) {
					stored(line)
				}
				seen = len(text)
			}
		}
	})
}

func TestKeepDeletesOnAnIdleNodeAndAfterAReload(t *testing.T) {
	t.Parallel()
	w := startWriter(t, "out/app.log", "max_file_size = '1KiB'\nkeep = '1h'")
	theirs := testkit.WriteFile(t, filepath.Join(w.Dir, "out/app-20200101T000000.000000Z.log"), "theirs\n")
	testkit.Must(t, os.Chtimes(theirs, time.Time{}, time.Unix(1, 0)))
	w.deliver(nodetest.Numbered(0, 500)...)
	w.Restart()
	if lines, _ := linesIn(t, filepath.Join(w.Dir, "out"), 1<<10); len(lines) != 501 {
		t.Fatalf("%d lines are left before their time", len(lines))
	}
	topology, err := os.ReadFile(w.Path)
	testkit.Must(t, err)
	testkit.Must(t, w.Rewrite(strings.Replace(string(topology), "'1h'", "'1s'", 1)))
	testkit.Eventually(t, "only the other's file to be left", func() bool {
		left, _ := filepath.Glob(filepath.Join(w.Dir, "out/*"))
		return slices.Equal(left, []string{theirs})
	})
	wantText(t, theirs, "theirs\n")
}
