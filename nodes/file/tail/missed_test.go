package tail

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
)

// These tests are about what happens to a log while the input is not looking.

func (r *rig) wantGaps(want bool) {
	r.Helper()
	if got := r.count(observe.GapCounter); got > 0 != want {
		r.Errorf("%d gaps were reported", got)
	}
}

func TestRotationsWhileStoppedAreReadUnderEveryNaming(t *testing.T) {
	for naming, nameOf := range namings {
		if naming == "shifted" {
			nameOf = func(n int) string { return fmt.Sprint("app.log.", 4-n) }
		}
		for _, suffix := range []string{"", ".gz", ".zst", ".xz"} {
			t.Run(naming+suffix, func(t *testing.T) {
				r := newRig(t, "paths", "app.log")
				want := numbered("0", 50)
				r.writeLines("app.log", want)
				r.once()
				for n := 1; n <= 3; n++ {
					lines := numbered(fmt.Sprint(n), 50)
					r.writeLines("app.log", lines)
					want = append(want, lines...)
					text := r.read("app.log")
					if suffix != "" {
						text = compressed(t, suffix, text)
					}
					r.write(nameOf(n)+suffix, text)
					r.remove("app.log")
				}
				r.write("app.log", "last\n")
				r.runUntilIdle()
				r.want(want, texts("last"))
				r.wantGaps(false)
			})
		}
	}
}

func TestAMissedRotationInBzip2IsRead(t *testing.T) {
	r := newRig(t, "paths", "app.log")
	r.write("app.log", "first\n")
	r.once()
	r.rename("app.log", "app.log.2")
	r.write("app.log.1.bz2", "\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\x96\xda\x59\xcf\x00\x00\x03\x41\x80\x00\x10\x0e\x01\x88\x00\x20\x00\x31\x0c\x01\x0d\x31\xa9\xce\x00\x78\xbb\x92\x29\xc2\x84\x84\xb6\xd2\xce\x78")
	r.write("app.log", "third\n")
	r.runUntilIdle()
	r.want(texts("first", "second", "third"))
}

func TestRotationsWithTheSameFewLinesAreAllRead(t *testing.T) {
	r := newRig(t, "paths", "job.log")
	r.write("job.log", "day one\n")
	r.once()
	r.rename("job.log", "job.log.3")
	r.write("job.log.2", "backup done\n")
	r.write("job.log.1", "backup done\n")
	r.write("job.log", "today\n")
	r.runUntilIdle()
	r.want(texts("day one", "backup done", "backup done", "today"))
}

func TestARotationOutOfReachIsReportedWithTheRemedy(t *testing.T) {
	r := newRig(t, "paths", "app.log")
	r.write("app.log", "a\n")
	r.once()
	r.write("app.log", "b\n")
	testkit.Must(t, os.Mkdir(r.path("old"), 0o700))
	r.rename("app.log", "old/app.log.1")
	r.write("app.log", "c\n")
	r.runUntilIdle()
	r.want(texts("a", "c"))
	r.wantGaps(true)
	if !strings.Contains(r.log.String(), "add the place where they are kept to `paths`") {
		t.Error("the log does not say how to reach the lines")
	}
}

func TestAPodThatStartsAndRotatesWhileStoppedIsReadWhole(t *testing.T) {
	r := newRig(t, "paths", "pods/*/*.log")
	r.write("pods/old/0.log", "old\n")
	r.once()
	r.write("pods/new/0.log.20260304-091001.gz", gzipped("a\n"))
	r.write("pods/new/0.log.20260304-091002", "b\n")
	r.write("pods/new/0.log", "c\n")
	r.runUntilIdle()
	r.want(texts("old", "a", "b", "c"))
}

func TestALogKnownOnlyByItsHeaderIsFollowedThroughCopytruncate(t *testing.T) {
	r, rows := newRig(t, "paths", "app.log"), numbered("row", 1000)
	r.write("app.log", "time,user\n")
	r.once()
	r.writeLines("app.log", rows)
	r.copyTruncate("app.log", "app.log.1")
	r.write("app.log", "time,user\nlast\n")
	r.runUntilIdle()
	r.want(texts("time,user"), rows, texts("time,user", "last"))
}

func TestFilesThatShareALongHeaderAreBothRead(t *testing.T) {
	r, header := newRig(t, "paths", "*.log"), numbered("banner", 200)
	r.writeLines("a.log", append(header, "a"))
	r.once()
	r.remove("a.log")
	r.writeLines("b.log", append(header, "b"))
	r.once()
	r.want(header, texts("a"), header, texts("b"))
}

func TestALongerCopyInALogsPlaceGivesOnlyItsNewLines(t *testing.T) {
	r, old, added := newRig(t, "paths", "app.log"), numbered("old", 1000), numbered("new", 1000)
	r.writeLines("app.log", old)
	r.start()
	r.want(old)
	r.writeLines(".copy", append(old, added...))
	r.rename(".copy", "app.log")
	r.wantInAll(old, added)
}

func TestAContainersLineIsJoinedAcrossARotation(t *testing.T) {
	r := newRig(t, "paths", "0.log").withContainers()
	r.write("0.log", "2026-03-04T09:10:11Z stdout F first\n")
	r.once()
	r.write("0.log", "2026-03-04T09:10:12Z stdout P lo\n")
	r.rename("0.log", "0.log.20260304-091012")
	r.write("0.log", "2026-03-04T09:10:12Z stdout F ng\n")
	r.runUntilIdle()
	r.want(texts("first", "long"))
}

func TestDeletedFilesOutlastAStopWhileHeldBack(t *testing.T) {
	for size, fits := range map[string]bool{"1MiB": true, "1KiB": false} {
		r, lines := newRig(t, "paths", "app.log", "rescue_size", size), numbered("held", 1000)
		r.writeLines("app.log", lines)
		f := r.follower()
		r.remove("app.log")
		f.drain(func(pendingBatch) bool { return false })
		f.finish()
		f.closeFiles()
		r.wantGaps(!fits)
		r.runUntilIdle()
		if !fits {
			lines = lines[:1024/len(lines[0]+"\n")]
		}
		r.want(lines)
		if left := namesIn(f.state.rescueDir); len(left) > 0 {
			t.Errorf("copies are left: %v", left)
		}
	}
}

func TestAFiniteRunReadsZstdAndFailsOnWhatItCannotRead(t *testing.T) {
	r := newRig(t, "paths", "*", "follow", "false")
	r.write("events.zst", compressed(t, ".zst", "a\n")+compressed(t, ".zst", "b\n"))
	r.write("other.zip", "PK\x03\x04\x14\x00\x00\x00\x08\x00")
	err := r.follower().run(t.Context(), r)
	r.want(texts("a", "b"))
	if err == nil || !strings.Contains(err.Error(), "other.zip") {
		t.Errorf("the run ended with %v", err)
	}
}

func (r *rig) wantLogged(text string) {
	r.Helper()
	if !strings.Contains(r.log.String(), text) {
		r.Errorf("the log does not say %q", text)
	}
}

func TestARotationThatCannotBeReadIsOneGap(t *testing.T) {
	r := newRig(t, "paths", "app.log")
	r.write("app.log", "first\n")
	r.runUntilIdle()
	r.rename("app.log", "app.log.2")
	r.write("app.log.1.zip", "PK\x03\x04 and so on")
	r.write("app.log", "third\n")
	r.runUntilIdle()
	r.want(texts("first", "third"))
	r.wantLogged("compressed with zip")
	if gaps := r.count(observe.GapCounter); gaps != 1 {
		t.Errorf("%d gaps were reported", gaps)
	}
}

func TestAMissedRotationThatHasAWriterIsReportedAndNotRead(t *testing.T) {
	r := newRig(t, "paths", "app.log")
	r.system.writer = func(_ string, info os.FileInfo, _ time.Time) writerState {
		if info.Name() == "app.log.1" {
			return writerOpen
		}
		return writerClosed
	}
	r.write("app.log", "first\n")
	r.runUntilIdle()
	r.rename("app.log", "app.log.2")
	r.write("app.log.1", "another program's\n")
	r.write("app.log", "third\n")
	r.runUntilIdle()
	r.want(texts("first", "third"))
	r.wantGaps(true)
	r.wantLogged("a program has it open for writing")
}

func TestAFileWrittenAfterThePresentOneIsReportedAndNotRead(t *testing.T) {
	r := newRig(t, "paths", "app.log")
	r.write("app.log", "first\n")
	r.runUntilIdle()
	r.rename("app.log", "app.log.2")
	r.write("app.log", "third\n")
	r.write("app.log.1", "another program's\n")
	testkit.Must(t, os.Chtimes(r.path("app.log"), time.Time{}, time.Now().Add(-time.Minute)))
	r.runUntilIdle()
	r.want(texts("first", "third"))
	r.wantGaps(true)
	r.wantLogged("it was written to after the log's present file")
}

func TestALogWhoseDirectoryMovesIsFollowedThroughRotationsThere(t *testing.T) {
	r := newRig(t, "paths", "*/app.log")
	r.write("here/app.log", "a\n")
	r.runUntilIdle()
	r.rename("here", "there")
	r.write("there/app.log", "b\n")
	r.runUntilIdle()
	r.write("there/app.log", "c\n")
	r.copyTruncate("there/app.log", "there/app.log.1")
	r.write("there/app.log", "d\n")
	r.runUntilIdle()
	r.want(texts("a", "b", "c", "d"))
	r.wantGaps(false)
}

func TestADeletedFileThatDoesNotFitTheRescueIsCounted(t *testing.T) {
	r := newRig(t, "paths", "app.log", "rescue_size", "0")
	r.write("app.log", "never read\n")
	f := r.follower()
	r.remove("app.log")
	f.drain(func(pendingBatch) bool { return false })
	f.finish()
	if got := r.count("abandoned_bytes"); got != int64(len("never read\n")) {
		t.Errorf("%d bytes count as abandoned", got)
	}
	r.wantLogged("raise `rescue_size`")
}

func TestRotationsInADirectoryOfTheirOwnAreReadOnceAndInOrder(t *testing.T) {
	r, first, second := newRig(t, "paths", "**/app.log*"), numbered("first", 100), numbered("second", 100)
	r.writeLines("app.log", first[:50])
	r.once()
	r.writeLines("app.log", first[50:])
	r.compress("app.log", "old/app.log.2.gz")
	r.writeLines("old/app.log.1", second)
	r.write("app.log", "live\n")
	for i, name := range texts("old/app.log.2.gz", "old/app.log.1", "app.log") {
		testkit.Must(t, os.Chtimes(r.path(name), time.Time{}, time.Now().Add(time.Duration(i)*100*time.Millisecond)))
	}
	r.runUntilIdle()
	r.want(first, second, texts("live"))
	r.wantGaps(false)
}

func TestADeletedFileThatCannotBeCopiedIsCounted(t *testing.T) {
	r := newRig(t, "paths", "app.log")
	r.write("app.log", "never read\n")
	f := r.follower()
	testkit.WriteFile(t, f.state.rescueDir, "in the way")
	r.remove("app.log")
	f.drain(func(pendingBatch) bool { return false })
	f.finish()
	if got := r.count("abandoned_bytes"); got != int64(len("never read\n")) {
		t.Errorf("%d bytes count as abandoned", got)
	}
	r.wantLogged("cannot be copied into the data directory")
}

func TestHalfALineIsNotRescued(t *testing.T) {
	r, line := newRig(t, "paths", "app.log", "rescue_size", "1KiB"), strings.Repeat("x", 2000)+"\n"
	r.write("app.log", line)
	f := r.follower()
	r.remove("app.log")
	f.drain(func(pendingBatch) bool { return false })
	f.finish()
	f.closeFiles()
	if got := r.count("abandoned_bytes"); got != int64(len(line)) {
		t.Errorf("%d bytes count as abandoned", got)
	}
	r.runUntilIdle()
	r.want()
}

func TestTheSameTextWithTheSameTimeInANewFileIsNotReadAgain(t *testing.T) {
	r := newRig(t, "paths", "app.log")
	r.write("app.log", "a\nb\n")
	r.once()
	r.write("restored", "a\nb\n")
	testkit.Must(t, os.Chtimes(r.path("restored"), time.Time{}, statFile(r.path("app.log")).info.ModTime()))
	r.rename("restored", "app.log")
	r.runUntilIdle()
	r.write("app.log", "c\n")
	r.runUntilIdle()
	r.want(texts("a", "b", "c"))
}
