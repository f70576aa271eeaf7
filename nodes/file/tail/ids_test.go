package tail

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

func TestARenamedInputSendsNothingAgain(t *testing.T) {
	r := newRig(t, "paths", "app.log")
	r.write("app.log", "a\n")
	r.once()
	r.env.StateDir = filepath.Join(filepath.Dir(r.env.StateDir), "renamed")
	r.env.Name, r.env.AllInputs = "renamed", texts("renamed")
	r.write("app.log", "b\n")
	r.once()
	r.want(texts("a", "b"))
}

func TestClonesNeverGiveDifferentLinesOneID(t *testing.T) {
	for name, c := range map[string]struct{ host, line string }{
		"other text, same name": {"image", "other\n"},
		"same text, other name": {"clone", "first\n"},
	} {
		t.Run(name, func(t *testing.T) {
			r, image := newRig(t, "paths", "app.log"), filepath.Join(t.TempDir(), "image")
			r.system.host = "image"
			r.write("app.log", "booted\nready\n")
			r.once()
			testkit.Must(t, os.CopyFS(image, os.DirFS(r.env.StateDir)))
			r.write("app.log", "first\n")
			r.once()

			testkit.Must(t, os.Truncate(r.path("app.log"), int64(len("booted\nready\n"))))
			r.write("app.log", c.line)
			r.env.StateDir, r.system.host = image, c.host
			r.once()
			r.want(texts("booted", "ready", "first", strings.TrimSpace(c.line))) // each with its own id
		})
	}
}

func TestAfterAPowerCutUnchangedLinesKeepTheirIDs(t *testing.T) {
	r, kept := newRig(t, "paths", "app.log"), numbered("kept", 500)
	r.writeLines("app.log", kept)
	size := int64(len(r.read("app.log")))
	r.writeLines("app.log", numbered("lost", 500))
	f := r.follower()
	r.readAll(f)
	f.state.save()
	f.closeFiles()

	r.system.boot = "the next boot"
	testkit.Must(t, os.Truncate(r.path("app.log"), size))
	r.writeLines("app.log", numbered("next", 600))
	r.once()
	got := r.got()
	if !slices.Equal(got[len(got)-600:], numbered("next", 600)) {
		t.Fatal("the lines written after the cut did not all arrive")
	}
	for i, line := range got {
		if first := slices.Index(got, line); slices.Index(r.ids, r.ids[i]) != first {
			t.Fatalf("event %d, %q, lacks the id of its first copy or has another line's", i, line)
		}
	}
}

func TestAPreallocatedLogGivesItsLinesAndNoZeros(t *testing.T) {
	r, lines := newRig(t, "paths", "app.log", "poll_interval", "10ms"), numbered("line", 300)
	r.write("app.log", strings.Repeat("\x00", 64<<10))
	file, err := os.OpenFile(r.path("app.log"), os.O_WRONLY, 0)
	testkit.Must(t, err)
	defer file.Close()
	r.start()
	for i := 100; i <= len(lines); i += 100 {
		_, err := file.WriteString(strings.Join(lines[i-100:i], "\n") + "\n")
		testkit.Must(t, err)
		r.want(lines[:i])
	}
	r.wantInAll(lines)
}

func TestALineIsHeldForAsLongAsItsWriterHasTheFileOpen(t *testing.T) {
	r := newRig(t, "paths", "app.log")
	file, err := os.Create(r.path("app.log"))
	testkit.Must(t, err)
	_, err = file.WriteString("whole\npassword=")
	testkit.Must(t, err)
	r.runUntilIdle()
	r.want(texts("whole"))
	_, err = file.WriteString("hunter2")
	testkit.Must(t, err)
	testkit.Must(t, file.Close())
	r.runUntilIdle()
	r.want(texts("whole", "password=hunter2"))

	r.write("app.log", "2\n")
	r.runUntilIdle()
	r.want(texts("whole", "password=hunter2", "password=hunter22"))
}

func TestPaddingThatIsFilledWithoutAChangeOfTimeIsRead(t *testing.T) {
	r := newRig(t, "paths", "app.log")
	r.write("app.log", strings.Repeat("\x00", 4096))
	f := r.follower()
	r.readAll(f)
	before := statFile(r.path("app.log")).info.ModTime()
	file, err := os.OpenFile(r.path("app.log"), os.O_WRONLY, 0)
	testkit.Must(t, err)
	_, err = file.WriteString("mapped\n")
	testkit.Must(t, errors.Join(err, file.Close(), os.Chtimes(file.Name(), before, before)))
	f.scan()
	r.readAll(f)
	r.want(texts("mapped"))
}

func TestAnArchiveKeepsItsIDsOnAMachineWithAnotherName(t *testing.T) {
	r, lines := newRig(t, "paths", "*.gz"), numbered("line", 3)
	r.write("a.gz", gzipped(strings.Join(lines, "\n")+"\n"))
	r.withholdReceipts()
	r.start()
	r.want(lines)
	r.stop()
	first := r.ids
	r.messages, r.ids, r.system.host = nil, nil, "renamed"
	r.once()
	r.want(lines)
	if !slices.Equal(r.ids, first) {
		t.Errorf("the ids were %v, and are %v", first, r.ids)
	}
}
