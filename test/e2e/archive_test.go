package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

func numberedLine(i int) string { return fmt.Sprintf("line %08d %s", i, strings.Repeat("x", i%100)) }

// A writer appends numbered lines to the site's log, steadily, until stopped.
type writer struct {
	lines   atomic.Int64
	halt    atomic.Bool
	stopped chan error
}

func (s *site) startWriter(burst int) *writer {
	f, err := os.OpenFile(testkit.WriteFile(s.t, s.path("logs", "app.log"), ""), os.O_WRONLY|os.O_APPEND, 0)
	testkit.Must(s.t, err)
	w := &writer{stopped: make(chan error, 1)}
	s.t.Cleanup(func() { w.halt.Store(true) })
	go func() {
		defer f.Close()
		var err error
		for ; err == nil && !w.halt.Load(); time.Sleep(10 * time.Millisecond) {
			var text bytes.Buffer
			for range burst {
				fmt.Fprintln(&text, numberedLine(int(w.lines.Add(1)-1)))
			}
			_, err = f.Write(text.Bytes())
		}
		w.stopped <- err
	}()
	return w
}

func (w *writer) stop(t *testing.T) int {
	w.halt.Store(true)
	testkit.Must(t, <-w.stopped)
	return int(w.lines.Load())
}

// An archive follows the files that a site's outputs write, and fails the test
// on a line that was altered or invented, or whose id is not its own.
type archive struct {
	site    *site
	read    map[string]int64 // by file
	written map[string]int   // by file
	idOf    map[int]string
	lineOf  map[string]int
	repeats int
	torn    int
}

func (s *site) newArchive() *archive {
	return &archive{site: s, read: map[string]int64{}, written: map[string]int{}, idOf: map[int]string{}, lineOf: map[string]int{}}
}

// count reads what is new, and returns how many different lines have arrived.
func (a *archive) count() int {
	t := a.site.t
	paths, err := filepath.Glob(a.site.path("archive", "*.jsonl"))
	testkit.Must(t, err)
	for _, path := range paths {
		f, err := os.Open(path)
		testkit.Must(t, err)
		fresh, err := io.ReadAll(io.NewSectionReader(f, a.read[path], 1<<40))
		f.Close()
		testkit.Must(t, err)
		fresh = fresh[:bytes.LastIndexByte(fresh, '\n')+1]
		a.read[path] += int64(len(fresh))
		for line := range bytes.Lines(fresh) {
			a.written["/"+filepath.Base(path)]++
			a.add(line)
		}
	}
	return len(a.idOf)
}

func (a *archive) add(line []byte) {
	t := a.site.t
	var e struct{ Message, ID string }
	if json.Unmarshal(line, &e) != nil {
		a.torn++ // by a kill in the middle of a write; the event comes again
		return
	}
	var i int
	if _, err := fmt.Sscanf(e.Message, "line %d", &i); err != nil || e.Message != numberedLine(i) || e.ID == "" {
		t.Fatalf("this was never sent: %s", line)
	}
	if id, seen := a.idOf[i]; seen && id != e.ID {
		t.Fatalf("line %d came as %s and again as %s", i, id, e.ID)
	} else if seen {
		a.repeats++
	}
	if other, seen := a.lineOf[e.ID]; seen && other != i {
		t.Fatalf("lines %d and %d share the id %s", other, i, e.ID)
	}
	a.idOf[i], a.lineOf[e.ID] = e.ID, i
}

func (a *archive) await(lines int) {
	t := a.site.t
	t.Helper()
	testkit.Eventually(t, fmt.Sprint(lines, " lines"), func() bool { return a.count() >= lines })
}

// awaitProgress waits for more lines than have been written so far.
func (a *archive) awaitProgress(w *writer) {
	a.site.t.Helper()
	a.await(int(w.lines.Load()) + 1)
}

func (a *archive) writtenBy(part string) (lines int) {
	a.count()
	for name, n := range a.written {
		if strings.Contains(name, part) {
			lines += n
		}
	}
	return lines
}
