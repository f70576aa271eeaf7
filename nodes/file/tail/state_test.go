package tail

import (
	"context"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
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

// A refuser is an intake that refuses its first batch, and would take the rest.
type refuser struct {
	*rig
	refused bool
}

func (r *refuser) Submit(ctx context.Context, b *event.Batch, receipt component.Receipt) error {
	if r.refused {
		return r.rig.Submit(ctx, b, receipt)
	}
	r.refused = true
	b.Release()
	return errors.New("refused")
}

func TestNoOffsetIsSavedPastARefusedBatch(t *testing.T) {
	r := newRig(t, "paths", "app.log")
	r.write("app.log", "a\n")
	r.once()
	lines := numbered("line", 20_000)
	r.writeLines("app.log", lines)
	f := r.follower()
	c, batches := startSubmitter(t.Context(), &refuser{rig: r}, f.state), 0
	for f.fillOutbox(); len(f.outbox) > 0; f.fillOutbox() {
		c.batches <- f.outbox[0]
		f.outbox, batches = f.outbox[1:], batches+1
	}
	c.finish()
	f.finish()
	if batches < 2 {
		t.Fatalf("the lines made %d batches", batches)
	}
	r.once()
	r.want(texts("a"), lines)
}

func TestAnInputTakesOverTheNewestOffsetsOfThoseThatLeft(t *testing.T) {
	r := newRig(t, "paths", "app.log")
	for _, name := range texts("m", "z", "a", "last") {
		r.env.StateDir = filepath.Join(filepath.Dir(r.env.StateDir), name)
		r.env.Name, r.env.AllInputs = name, texts(name)
		r.write("app.log", name+"\n")
		r.once()
	}
	r.want(texts("m", "z", "a", "last"))
}

func TestOffsetsThatAnotherProcessUsesAreNotTakenOver(t *testing.T) {
	r := newRig(t, "paths", "app.log")
	r.write("app.log", "a\n")
	r.once()
	unlock, err := lockState(r.env.StateDir)
	testkit.Must(t, err)
	defer unlock()
	r.env.StateDir = filepath.Join(filepath.Dir(r.env.StateDir), "other")
	r.env.Name, r.env.AllInputs = "other", texts("other")
	r.once()
	r.want(texts("a", "a"))
}

func TestOffsetsThatWereDeletedAreSavedWholeAgain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	s := loadState(dir, observe.Discard())
	s.header.Version = stateVersion
	s.add(record{Rank: 0})
	s.add(record{Rank: 1})
	s.save()
	testkit.Must(t, os.RemoveAll(dir))
	s.update(1, func(r *record) { r.Offset = 7 })
	s.save() // which may only find that there is nothing to append to
	if !s.save() {
		t.Fatal("saving does not recover")
	}
	if again := loadState(dir, s.report); len(again.records) != 2 || again.records[1].Offset != 7 {
		t.Errorf("the records are %+v", again.records)
	}
}

func TestMalformedMarksAreRefused(t *testing.T) {
	const sum = "12345678"
	for name, data := range map[string]string{
		"cut short": "\x05\x05\x00123", "begins before the file": "\x05\x06\x00" + sum, "resumes before the file": "\x05\x05\x06" + sum,
	} {
		if new(marks).UnmarshalText(base64.RawStdEncoding.AppendEncode(nil, []byte(data))) == nil {
			t.Errorf("%s: it was read", name)
		}
	}
}
