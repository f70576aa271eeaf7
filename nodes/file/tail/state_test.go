package tail

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
)

func (r *rig) editState(edit func(saved string) string) {
	path := filepath.Join(r.env.StateDir, stateName)
	saved, err := os.ReadFile(path)
	testkit.Must(r, err)
	testkit.WriteFile(r, path, edit(string(saved)))
}

func TestDamagedStateIsSetAsideAndLosesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		damage  func(string) string
		repeats bool
	}{
		"empty":       {func(string) string { return "" }, true},
		"garbage":     {func(string) string { return "\x00\xff\n{" }, true},
		"later":       {func(string) string { return string(appendLine(nil, header{Version: 99})) }, true},
		"changed":     {func(s string) string { return strings.Replace(s, `"offset":2`, `"offset":4`, 1) }, true},
		"torn append": {func(s string) string { return s + `1234abcd {"rank":0,"off` }, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "paths", "app.log")
			r.write("app.log", "a\n")
			r.once()
			r.editState(c.damage)
			r.write("app.log", "b\n")
			r.options.Start = "end"
			r.start()
			if c.repeats {
				r.wantInAll(texts("a", "a", "b"))
			} else {
				r.wantInAll(texts("a", "b"))
			}
			if statFile(filepath.Join(r.env.StateDir, damagedName)) == nil || r.count("damaged_state") != 1 {
				t.Error("the damage was not kept and counted, once")
			}
		})
	}
}

func TestNothingIsReadUntilItsGenerationIsSaved(t *testing.T) {
	r := newRig(t, "paths", "app.log")
	r.write("app.log", "a\n")
	obstacle := filepath.Join(r.env.StateDir, stateName+".new")
	testkit.Must(t, os.MkdirAll(obstacle, 0o700))
	r.start()
	testkit.Eventually(t, "the failure to be reported", func() bool { return len(r.env.Report.Troubles()) > 0 })
	time.Sleep(2 * saveInterval)
	r.want()
	testkit.Must(t, os.Remove(obstacle))
	r.wantInAll(texts("a"))
}

func TestVanishedFilesAreForgotten(t *testing.T) {
	r := newRig(t, "paths", "*.log")
	r.write("app.log", "a secret\n")
	r.once()
	r.remove("app.log")
	r.once()
	r.editState(func(saved string) string {
		if strings.Contains(saved, "secret") {
			t.Error("a file's text was saved")
		}
		return saved
	})
	s := loadState(r.env.StateDir, r.env.Report)
	if len(s.records) != 1 {
		t.Fatalf("%d files are remembered at first", len(s.records))
	}
	s.update(0, func(r *record) { r.Gone -= int64((rememberFor + time.Hour).Seconds()) })
	s.saveAtStop()
	r.once()
	s = loadState(r.env.StateDir, r.env.Report)
	if len(s.records) != 0 {
		t.Errorf("%d files are remembered for good", len(s.records))
	}
}

func TestASaveWritesOnlyWhatChanged(t *testing.T) {
	s := loadState(t.TempDir(), observe.Discard())
	s.header.Version = stateVersion
	for rank := range uint64(5000) {
		s.add(record{Rank: rank})
	}
	size := func() int64 {
		s.save()
		return statFile(filepath.Join(s.dir, stateName)).info.Size()
	}
	before := size()
	s.update(7, func(r *record) { r.Offset = 1 })
	s.update(8, func(r *record) { r.Forgotten = true })
	if grown := size() - before; grown <= 0 || grown > 200 || size() != before+grown {
		t.Errorf("two changes took %d bytes", grown)
	}
	if again := loadState(s.dir, s.report); len(again.records) != 4999 || again.records[7].Offset != 1 {
		t.Errorf("got %d records, and %+v", len(again.records), again.records[7])
	}
}

func FuzzState(f *testing.F) {
	f.Add(appendLine(appendLine(nil, header{Version: stateVersion}), record{Rank: 1}))
	f.Fuzz(func(t *testing.T, data []byte) {
		s := newState("", nil)
		if s.parse(data) == nil && !strings.Contains(strings.ToLower(string(data)), "version") {
			t.Errorf("%q was taken for saved offsets", data)
		}
	})
}
