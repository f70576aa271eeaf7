package tail

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

func TestRotationLosesAndRepeatsNothing(t *testing.T) {
	rotations := map[string]func(r *rig, to string){
		"rename":       func(r *rig, to string) { r.rename("app.log", to) },
		"copytruncate": func(r *rig, to string) { r.copyTruncate("app.log", to) },
		"compress":     func(r *rig, to string) { r.rename("app.log", to); r.compress(to, to+".gz") },
		"copy and compress": func(r *rig, to string) {
			r.copyTruncate("app.log", to)
			r.compress(to, to+".gz")
		},
	}
	for name, rotate := range rotations {
		for _, paths := range []string{"app.log", "app.log*"} {
			for _, size := range []int{3, 9000} {
				old, rest, middle, fresh := numbered("old", size), numbered("rest", size), numbered("middle", size), numbered("new", 3*size)
				name := fmt.Sprint(name, " ", paths, " ", size)
				t.Run(name+" running", func(t *testing.T) {
					t.Parallel()
					r := newRig(t, "paths", paths)
					r.writeLines("app.log", old)
					r.start()
					r.want(old)
					r.pressure.Lock()
					r.writeLines("app.log", rest)
					rotate(r, "app.log.1")
					tick()
					r.writeLines("app.log", fresh)
					r.pressure.Unlock()
					r.wantInAll(old, rest, fresh)
				})
				t.Run(name+" twice while stopped", func(t *testing.T) {
					t.Parallel()
					r := newRig(t, "paths", paths)
					r.writeLines("app.log", old)
					r.once()
					r.writeLines("app.log", rest)
					rotate(r, "app.log.2")
					tick()
					r.writeLines("app.log", middle)
					rotate(r, "app.log.1")
					tick()
					r.writeLines("app.log", fresh)
					r.start()
					r.wantInAll(old, rest, middle, fresh)
				})
			}
		}
	}
}

func TestAFileMovedAnywhereIsReadToItsEnd(t *testing.T) {
	r := newRig(t, "paths", "app.log")
	r.write("app.log", "a\n")
	r.write("attic/.keep", "")
	r.start()
	r.want(texts("a"))
	r.rename("app.log", "attic/whatever")
	r.write("attic/whatever", "b\n")
	r.write("app.log", "c\n")
	r.want(texts("a", "b", "c"))
	r.stop()
	r.write("attic/whatever", "late\n")
	r.start()
	r.wantInAll(texts("a", "b", "c", "late"))
}

func TestAnEmptyFileFilledAndCopiedWhileStopped(t *testing.T) {
	t.Parallel() // it mostly waits
	r := newRig(t, "paths", "app.log")
	r.write("app.log.2", "from before\n")
	tick()
	r.write("app.log", "")
	r.once()
	tick()
	r.write("app.log", "a\n")
	r.copyTruncate("app.log", "app.log.1")
	r.once()
	r.want(texts("a"))
	tick()
	r.write("app.log", "b\n")
	r.copyTruncate("app.log", "app.log.0")
	tick()
	r.write("app.log", "c\n")
	r.start()
	r.wantInAll(texts("a", "b", "c"))
}

func TestLinesReadBetweenCopyAndTruncationRepeatNothing(t *testing.T) {
	for _, size := range []int{2, 500} {
		r, old := newRig(t, "paths", "app.log*"), numbered("old", size)
		r.writeLines("app.log", old)
		r.start()
		r.want(old)
		r.write("app.log.1", r.read("app.log"))
		tick()
		r.write("app.log", "gap\n")
		r.want(old, texts("gap"))
		r.truncate("app.log")
		r.write("app.log", "new\n")
		r.wantInAll(old, texts("gap", "new"))
	}
}

// This holds also where the first kilobytes agree.
func TestReplacedContentIsReadFromItsStart(t *testing.T) {
	for _, banner := range [][]string{nil, numbered("banner", 200)} {
		for name, empty := range map[string]func(*rig, string){"truncated": (*rig).truncate, "deleted": (*rig).remove} {
			for _, running := range []bool{false, true} {
				t.Run(fmt.Sprint(name, len(banner), running), func(t *testing.T) {
					r, old, fresh := newRig(t, "paths", "app.log"), slices.Concat(banner, numbered("old", 40)), slices.Concat(banner, numbered("new", 90))
					r.writeLines("app.log", old)
					r.start()
					r.want(old)
					if !running {
						r.stop()
					}
					empty(r, "app.log")
					r.writeLines("app.log", fresh)
					if !running {
						r.start()
					}
					r.wantInAll(old, fresh)
				})
			}
		}
	}
}

func TestFilesWithTheSameTextAreAllRead(t *testing.T) {
	r, lines := newRig(t, "paths", "*.log", "idle_timeout", "20ms"), numbered("same", 100)
	r.writeLines("job-1.log", lines)
	r.start()
	r.writeLines("job-2.log", lines)
	r.want(lines, lines)
	r.stop()
	r.remove("job-1.log")
	tick()
	r.writeLines("job-3.log", lines)
	r.start()
	r.wantInAll(lines, lines, lines)
}

func TestTruncationUnderAWriterThatDoesNotAppend(t *testing.T) {
	r, old := newRig(t, "paths", "app.log"), numbered("old", 60_000)
	writer, err := os.Create(r.path("app.log"))
	testkit.Must(t, err)
	defer writer.Close()
	fmt.Fprintln(writer, strings.Join(old, "\n"))
	r.start()
	r.want(old)
	r.truncate("app.log")
	fmt.Fprintln(writer, "after the hole")
	r.wantInAll(old, texts("after the hole"))
}

func TestArchives(t *testing.T) {
	r, old, live := newRig(t, "paths", "*"), numbered("old", 20_000), numbered("live", 100)
	r.write("app.log.1.gz", gzipped(strings.Join(old, "\n")))
	r.write("app.log.3.gz", gzipped(""))
	tick()
	r.writeLines("app.log", live)
	r.write("kept.gz", gzipped(r.read("app.log")))
	r.start()
	r.wantInAll(old, live)
}

func TestAnArchiveThatIsStillBeingWritten(t *testing.T) {
	r, lines := newRig(t, "paths", "*.gz", "poll_interval", "20ms"), numbered("line", 50_000)
	packed := gzipped(strings.Join(lines, "\n") + "\n")
	r.write("a.gz", packed[:len(packed)/2])
	r.start()
	r.write("a.gz", packed[len(packed)/2:])
	r.wantInAll(lines)
}

func TestADamagedArchiveGivesWhatItHasAndFails(t *testing.T) {
	r, packed := newRig(t, "paths", "a.gz", "follow", "false"), gzipped("a\nb\n")
	r.write("a.gz", packed[:len(packed)-4])
	r.start()
	if err := <-r.ended; err == nil || !strings.Contains(err.Error(), "a.gz was not read to its end") {
		t.Errorf("got %v", err)
	}
	r.cancel = nil
	r.want(texts("a", "b"))
}

func TestDeletedFilesAreDrainedAndBounded(t *testing.T) {
	const rotations, size = 50, 3000
	for _, limit := range []int64{512, 8} {
		r := newRig(t, "paths", "app.log", "idle_timeout", "50ms", "max_open_files", fmt.Sprint(limit))
		r.pressure.Lock()
		r.start()
		written := 0
		for i := range rotations {
			lines := numbered(fmt.Sprint("file", i), size)
			r.writeLines("app.log.new", lines)
			r.rename("app.log.new", "app.log")
			written += len(r.read("app.log"))
			testkit.Eventually(t, "the file to be found", func() bool {
				saved, _ := os.ReadFile(r.env.StateDir + "/" + stateName)
				return strings.Contains(string(saved), fmt.Sprintf(`"rank":%d,`, i))
			})
			if held := r.count("open_files"); held > limit+1 {
				t.Fatalf("%d files are open", held)
			}
		}
		shown := r.count("deleted_files_held")
		r.pressure.Unlock()
		testkit.Eventually(t, "every byte to be read or counted, and the deleted files closed", func() bool {
			return len(strings.Join(r.got(), "\n"))+1+int(r.count("abandoned_bytes")) >= written && r.count("deleted_files_held") == 0
		})
		if lost := r.count("abandoned_bytes"); shown == 0 || (lost > 0) != (limit < rotations) || lost == 0 && len(r.got()) != rotations*size {
			t.Errorf("with %d descriptors: %d deleted files shown, %d bytes abandoned, %d events", limit, shown, lost, len(r.got()))
		}
	}
}

func TestADeletedFileIsReadBeforeStopping(t *testing.T) {
	r, lines := newRig(t, "paths", "app.lo[g]"), numbered("line", 100_000)
	r.writeLines("app.log", lines)
	r.pressure.Lock()
	r.start()
	testkit.Eventually(t, "the first save", func() bool { return statFile(r.env.StateDir+"/"+stateName) != nil })
	r.remove("app.log")
	r.cancel()
	r.pressure.Unlock()
	r.stop()
	r.wantInAll(lines)
}

func TestAKubeletRotationBehindALink(t *testing.T) {
	r := newRig(t, "paths", "containers/*.log")
	r.write("pods/app/0.log", "a\n")
	r.write("containers/.keep", "")
	testkit.Must(t, os.Symlink(r.path("pods/app/0.log"), r.path("containers/app.log")))
	testkit.Must(t, os.Symlink(r.path("pods/app/0.log"), r.path("containers/alias.log")))
	r.start()
	r.want(texts("a"))
	r.rename("pods/app/0.log", "pods/app/0.log.20260304-091011")
	r.write("pods/app/0.log.20260304-091011", "b\n")
	r.write("pods/app/0.log", "c\n")
	r.want(texts("a", "b", "c"))
	r.stop()
	r.write("pods/app/0.log", "d\n")
	r.rename("pods/app/0.log", "pods/app/0.log.20260304-101011")
	r.compress("pods/app/0.log.20260304-091011", "pods/app/0.log.20260304-091011.gz")
	r.write("pods/app/0.log", "e\n")
	r.start()
	r.wantInAll(texts("a", "b", "c", "d", "e"))
}

func TestAFileFirstSeenBetweenCopyAndTruncation(t *testing.T) {
	r := newRig(t, "paths", "app.log*")
	r.write("app.log.1", "a\n")
	tick()
	r.write("app.log", "a\nb\n")
	r.start()
	r.want(texts("a", "b"))
	r.truncate("app.log")
	r.write("app.log", "c\n")
	r.wantInAll(texts("a", "b", "c"))
}

func TestACopySeenOnlyEmptyAndThenDeletedRepeatsNothing(t *testing.T) {
	r := newRig(t, "paths", "app.log*")
	r.write("app.log", "a\n")
	r.once()
	r.write("app.log.1", "")
	f := r.follower()
	r.write("app.log", "b\n")
	r.copyTruncate("app.log", "app.log.1")
	r.compress("app.log.1", "app.log.1.gz")
	f.scan()
	stopped, cancel := context.WithCancel(t.Context())
	cancel()
	testkit.Must(t, f.run(stopped, r))
	r.once()
	r.wantInAll(texts("a", "b"))
}

// With copytruncate, logrotate dates an archive from before it made the copy.
func TestAnArchiveDatedBeforeItsLastLines(t *testing.T) {
	t.Parallel() // it mostly waits
	for _, read := range [][]string{nil, texts("a")} {
		r := newRig(t, "paths", "app.log")
		r.write("app.log", "")
		dated := statFile(r.path("app.log")).info.ModTime()
		tick()
		if read != nil {
			r.writeLines("app.log", read)
		}
		r.once()
		r.write("app.log", "b\n")
		r.copyTruncate("app.log", "app.log.1")
		r.compress("app.log.1", "app.log.1.gz")
		testkit.Must(t, os.Chtimes(r.path("app.log.1.gz"), dated, dated))
		r.once()
		r.want(read, texts("b"))
	}
}

func TestAnArchiveThatIsReadHalfWrittenIsReadOnWhenItGrows(t *testing.T) {
	for _, written := range []int{12, 2000} { // before its first text, and after
		r, lines := newRig(t, "paths", "*.gz"), numbered("line", 5000)
		packed := gzipped(strings.Join(lines, "\n") + "\n")
		r.write("a.gz", packed[:written])
		now := time.Now()
		r.system.now = func() time.Time { return now }
		f := r.follower()
		r.readAll(f)
		r.write("a.gz", packed[written:])
		for range 3 {
			now = now.Add(restTime)
			f.keepUp()
			r.readAll(f)
		}
		r.want(lines)
		r.wantGaps(false)
	}
}

func TestAnArchiveGivesOnlyThePartThatWasAppended(t *testing.T) {
	r, first, second := newRig(t, "paths", "*.gz"), numbered("first", 100), numbered("second", 100)
	r.write("a.gz", gzipped(strings.Join(first, "\n")+"\n"))
	r.once()
	r.write("a.gz", gzipped(strings.Join(second, "\n")+"\n"))
	r.once()
	r.wantInAll(first, second)
}

func TestALineThatIsCutByTwoTruncationsIsJoined(t *testing.T) {
	r, now := newRig(t, "paths", "app.log"), time.Now()
	r.system.now = func() time.Time { return now }
	r.system.writer = func(path string, _ os.FileInfo, _ time.Time) writerState {
		if filepath.Base(path) == "app.log" {
			return writerOpen
		}
		return writerClosed
	}
	r.write("app.log", "first\none ")
	f := r.follower()
	read := func() {
		for range 3 {
			now = now.Add(restTime)
			f.keepUp()
			r.readAll(f)
		}
	}
	read()
	for i, text := range texts("long ", "line\nlast\n") {
		r.copyTruncate("app.log", fmt.Sprint("app.log-", i))
		r.write("app.log", text)
		read()
	}
	f.drain(func(pendingBatch) bool { return false })
	f.finish()
	r.wantInAll(texts("first", "one long line", "last"))
	r.wantGaps(false)
}

func TestACopyThatIsFilledWhileItIsExaminedRepeatsNothing(t *testing.T) {
	for _, paths := range []string{"app.log", "app.log*"} {
		r, old := newRig(t, "paths", paths), numbered("old", 100)
		born := r.system.born
		r.system.born = func(file *os.File) int64 { // called just after the file's size is taken
			if filepath.Base(file.Name()) == "app.log.1" && r.read("app.log.1") == "" {
				r.writeLines("app.log.1", old)
			}
			return born(file)
		}
		r.writeLines("app.log", old)
		f := r.follower()
		r.readAll(f)
		tick()
		r.write("app.log.1", "")
		r.scanAndRead(f)
		r.truncate("app.log")
		r.write("app.log", "new\n")
		r.scanAndRead(f)
		r.want(old, texts("new"))
	}
}

func TestADeletedCopyRepeatsNothingOfAnArchiveThatIsStillUnread(t *testing.T) {
	r, old := newRig(t, "paths", "app.log*"), numbered("old", 100)
	r.writeLines("app.log", old)
	f := r.follower()
	r.readAll(f)
	r.write("app.log.1", "")
	r.scanAndRead(f) // which opens the copy while it is empty
	dated := time.Now()
	tick()
	r.write("app.log", "last\n")
	r.copyTruncate("app.log", "app.log.1")
	r.compress("app.log.1", "app.log.2.gz") // as after two rotations
	testkit.Must(t, os.Chtimes(r.path("app.log.2.gz"), dated, dated))
	r.write("app.log", "new\n")
	r.scanAndRead(f)
	r.want(old, texts("last", "new"))
}
