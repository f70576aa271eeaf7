package appender

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/internal/durable"
)

// A keeper is an output with `keep`, whose sweeps the test starts.
type keeper struct {
	*conn
	t          *testing.T
	dir, state string
}

func newKeeper(t *testing.T) *keeper {
	k := &keeper{t: t, dir: t.TempDir(), state: t.TempDir()}
	k.start()
	t.Cleanup(k.stop)
	return k
}

func (k *keeper) start() {
	s := &sender{Options: &Options{MaxOpenFiles: 8, MaxFileSize: 1 << 10, Keep: time.Hour}, mode: 0o600, report: observe.Discard()}
	s.retention = newRetention(s, k.state)
	k.conn = newConn(s, nil)
}

func (k *keeper) stop() { testkit.Must(k.t, errors.Join(k.Close(), k.retention.ledger.close())) }

func (k *keeper) restart() {
	k.stop()
	k.start()
}

func (k *keeper) path(name string) string { return filepath.Join(k.dir, name) }

func (k *keeper) put(name, text string) {
	k.t.Helper()
	_, err := k.write(k.t.Context(), k.path(name), []byte(text))
	testkit.Must(k.t, err)
}

// sweepLater sweeps as if all that exists were old.
func (k *keeper) sweepLater() error {
	return k.retention.sweep(k.t.Context(), time.Now().Add(time.Hour))
}

func (k *keeper) wantFiles(want ...string) {
	k.t.Helper()
	entries, err := os.ReadDir(k.dir)
	testkit.Must(k.t, err)
	var got []string
	for _, e := range entries {
		got = append(got, e.Name())
	}
	if !slices.Equal(got, want) {
		k.t.Errorf("the files are %q, want %q", got, want)
	}
}

func (k *keeper) wantAfterSweep(want ...string) {
	k.t.Helper()
	testkit.Must(k.t, k.sweepLater())
	k.wantFiles(want...)
}

func (k *keeper) record() []byte {
	data, err := os.ReadFile(k.retention.ledger.path)
	testkit.Must(k.t, err)
	return data
}

var full = strings.Repeat("x", 1<<10-1) + "\n"

func TestOnlyFilesThatAreClosedAndOldAreDeleted(t *testing.T) {
	k := newKeeper(t)
	for _, name := range []string{"old", "touched", "locked"} {
		k.put(name, "a\n")
	}
	testkit.Must(t, k.retention.sweep(t.Context(), time.Now().Add(-time.Hour)))
	k.wantAfterSweep("locked", "old", "touched") // all are open
	k.restart()
	testkit.Must(t, k.retention.sweep(t.Context(), time.Now().Add(-time.Hour)))
	k.wantFiles("locked", "old", "touched")

	testkit.Must(t, os.Chtimes(k.path("touched"), time.Time{}, time.Now().Add(2*time.Hour)))
	writing, err := os.Open(k.path("locked"))
	testkit.Must(t, err)
	durable.TryLock(writing)
	k.wantAfterSweep("locked", "touched")
	testkit.Must(t, writing.Close())
	testkit.Must(t, k.retention.sweep(t.Context(), time.Now().Add(3*time.Hour)))
	k.wantFiles()
	if got := string(k.record()); got != `{"version":1}`+"\n" {
		t.Errorf("the record is %q", got)
	}
}

func TestAFileThatIsNotTheRecordedOneStays(t *testing.T) {
	k := newKeeper(t)
	testkit.WriteFile(t, k.path("earlier"), "theirs\n")
	testkit.WriteFile(t, k.path("empty"), "")
	for _, name := range []string{"earlier", "empty", "linked", "moved", "overwritten", "replaced", "ours"} {
		k.put(name, "ours\n")
	}
	k.restart()
	testkit.Must(t, os.Rename(k.path("moved"), k.path("moved.1")))
	testkit.Must(t, os.Rename(k.path("linked"), k.path("linked.1")))
	testkit.Must(t, os.Symlink("linked.1", k.path("linked")))
	testkit.Must(t, os.WriteFile(k.path("overwritten"), []byte("theirs\n"), 0o600))
	testkit.Must(t, os.Rename(testkit.WriteFile(t, k.path("copy"), "ours\n"), k.path("replaced")))
	k.wantAfterSweep("earlier", "empty", "linked", "linked.1", "moved.1", "overwritten", "replaced")
}

func TestAnothersFileStaysOnceItIsFull(t *testing.T) {
	k := newKeeper(t)
	testkit.WriteFile(t, k.path("app"), "theirs\n")
	for range 3 {
		k.put("app", full)
	}
	k.restart()
	testkit.Must(t, k.sweepLater())
	left, _ := filepath.Glob(k.path("*"))
	if len(left) != 1 {
		t.Fatalf("the files are %q", left)
	}
	if text, _ := os.ReadFile(left[0]); string(text) != "theirs\n" {
		t.Errorf("%s has %.20q", left[0], text)
	}
}

func TestACrashBetweenAnyTwoStepsLeavesNoFileForGood(t *testing.T) {
	for name, steps := range map[string]func(*keeper){
		"intended": func(k *keeper) { testkit.Must(k.t, k.retention.ledger.add(entry{Kind: intended, Path: k.path("app")})) },
		"created": func(k *keeper) {
			_, err := k.target(k.path("app"))
			testkit.Must(k.t, err)
		},
		"recorded but not written": func(k *keeper) {
			file, err := k.target(k.path("app"))
			testkit.Must(k.t, err)
			k.retention.claim(file, []byte("lost\n"))
		},
		"not yet renamed": func(k *keeper) {
			k.put("app", full)
			file, _ := k.target(k.path("app"))
			if k.retention.rename(file, k.path("nowhere/app")) == nil {
				k.t.Fatal("it was renamed")
			}
		},
		"renamed": func(k *keeper) {
			k.put("app", full)
			file, _ := k.target(k.path("app"))
			testkit.Must(k.t, k.retention.rename(file, k.path("app-full")))
		},
		"half an entry": func(k *keeper) {
			k.put("app", full)
			testkit.WriteFile(k.t, k.retention.ledger.path, string(k.record())+`{"kind":"ren`)
		},
		"half a new record": func(k *keeper) {
			k.put("app", full)
			testkit.WriteFile(k.t, k.retention.ledger.path+".new", `{"version":1}`+"\n"+`{"kind":"cre`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			k := newKeeper(t)
			steps(k)
			k.restart()
			testkit.Must(t, k.retention.sweep(t.Context(), time.Now().Add(-time.Hour)))
			k.put("app", "next\n")
			k.restart()
			k.wantAfterSweep()
		})
	}
}

func TestAnIntentionDoesNotCoverWhatAnotherWroteAfterACrash(t *testing.T) {
	k := newKeeper(t)
	testkit.Must(t, k.retention.ledger.add(entry{Kind: intended, Path: k.path("app")}))
	k.restart()
	testkit.WriteFile(t, k.path("app"), "theirs\n")
	k.wantAfterSweep("app")
	k.put("app", "ours\n")
	testkit.Must(t, os.Truncate(k.path("app"), 0))
	k.put("app", "ours\n")
	k.restart()
	k.wantAfterSweep("app")
}

func TestANewerRecordIsLeftAloneAndEventsGoOn(t *testing.T) {
	k := newKeeper(t)
	k.put("old", "a\n")
	k.restart()
	newer := bytes.Replace(k.record(), []byte(`"version":1`), []byte(`"version":2`), 1)
	testkit.WriteFile(t, k.retention.ledger.path, string(newer))
	k.put("new", "b\n")
	k.restart()
	if err := k.sweepLater(); !errors.Is(err, errNewerLedger) || !bytes.Equal(k.record(), newer) {
		t.Errorf("got %v, and the record %q", err, k.record())
	}
	k.wantFiles("new", "old")
}

func TestOldFilesAreDeletedWhenTheRecordCannotBeRewritten(t *testing.T) {
	k := newKeeper(t)
	k.put("old", "a\n")
	k.restart()
	testkit.Must(t, os.Mkdir(k.retention.ledger.path+".new", 0o700))
	if k.sweepLater() == nil {
		t.Error("the failure is not reported")
	}
	k.wantFiles()
}

func TestFailedCreationsDoNotFillTheRecord(t *testing.T) {
	k := newKeeper(t)
	for range mostWithdrawn + 1 {
		if _, err := k.retention.open(k.path("nowhere/app"), 0o600); err == nil {
			t.Fatal("it was created")
		}
	}
	k.wantAfterSweep()
	if lines := bytes.Count(k.record(), []byte("\n")); lines != 1 {
		t.Errorf("the record has %d lines", lines)
	}
}

// Whatever the record holds, another's file stays and a new one is deleted in time.
func FuzzLedger(f *testing.F) {
	f.Add([]byte(`{"version":1}` + "\n" + `{"kind":"intended","path":"theirs"}` + "\n"))
	f.Add([]byte(`{"kind":"created","path":"theirs","head_size":-1}` + "\n" + `{"kind":"renamed","path":"a","to":"theirs"}` + "\n{"))
	f.Add([]byte(`{"version":2}`))
	f.Add(make([]byte, 2*longestEntry))
	f.Fuzz(func(t *testing.T, record []byte) {
		k := newKeeper(t)
		t.Chdir(k.dir)
		_, err := readEntries(bytes.NewReader(append(slices.Clone(record), '\n')), func(e entry) {
			if strings.Contains(e.Path+e.To, "/") {
				t.Skip("it names a path outside the test's directory")
			}
		})
		testkit.Must(t, err)
		testkit.WriteFile(t, k.retention.ledger.path, string(record))
		testkit.WriteFile(t, k.path("theirs"), "theirs\n")
		k.put("ours", "ours\n")
		k.restart()
		_ = k.sweepLater() // an entry may name what cannot be a file
		var first struct{ Version int }
		if json.NewDecoder(bytes.NewReader(record)).Decode(&first) == nil && first.Version > ledgerVersion {
			k.wantFiles("ours", "theirs")
		} else {
			k.wantFiles("theirs")
		}
	})
}

func TestFilesThatAreIdleAreClosedAndThenDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newKeeper(t)
		k.put("idle", "a\n")
		time.Sleep(idleTime + idleTime/2)
		k.put("busy", "a\n")
		time.Sleep(idleTime)
		synctest.Wait()
		// The files' times are those of the real clock.
		info, err := os.Stat(k.path("busy"))
		testkit.Must(t, err)
		testkit.Must(t, k.retention.sweep(t.Context(), info.ModTime().Add(time.Hour)))
		k.wantFiles("busy")
	})
}
