package tail

import (
	"os"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

// On a busy machine, a scan or a write can stall in the middle of a rotation.

func TestCopyIsNewerThanAStalledWriteThatItLacks(t *testing.T) {
	r, copied, late := newRig(t, "paths", "app.log"), numbered("copied", 100), texts("late")
	date := func(name string, at time.Time) { testkit.Must(t, os.Chtimes(r.path(name), at, at)) }
	begun := time.Now().Add(-time.Second)
	r.writeLines("copy", copied)
	date("copy", begun.Add(100*time.Millisecond))
	r.writeLines("app.log", append(copied, late...))
	date("app.log", begun)
	r.start()
	r.want(copied, late)
	r.rename("copy", "app.log.1")
	r.truncate("app.log")
	r.write("app.log", "fresh\n")
	r.wantInAll(copied, late, texts("fresh"))
}

func TestArchiveIsFoundBeforeTheCopyThatItPacks(t *testing.T) {
	r, old := newRig(t, "paths", "app.log*"), numbered("old", 100)
	r.writeLines("app.log", old)
	r.once()
	r.writeLines("copy", old)
	r.truncate("app.log")
	r.write("app.log.1.gz", gzipped(r.read("copy")))
	r.start()
	r.rename("copy", "app.log.1")
	r.write("app.log", "fresh\n")
	r.want(old, texts("fresh"))
	r.remove("app.log.1")
	r.wantInAll(old, texts("fresh"))
}

func TestLogIsFilledAndCopiedDuringAScan(t *testing.T) {
	r, lines := newRig(t, "paths", "app.log"), numbered("line", 100)
	r.write("app.log", "")
	f := r.follower()
	stale := f.list()
	tick()
	r.writeLines("app.log", lines)
	r.writeLines("app.log.1", lines)
	stale.add(statFile(r.path("app.log.1")))
	f.match(stale)
	f.scan()
	r.readAll(f)
	r.want(lines)
}
