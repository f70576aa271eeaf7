package tail

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/budget"
)

const trace = "ERROR failed\njava.io.IOException: full\n\tat a.B.c(B.java:1)\n\tat a.B.d(B.java:2)\nCaused by: x.Y\n\t... 6 more"

func TestPatternsExclusionsAndLateFiles(t *testing.T) {
	// With so long a poll, only notices can find the files.
	r := newRig(t, "paths", "logs/**/*.log", "exclude", "debug*", "poll_interval", "1h")
	r.start()
	r.write("logs/a/b/debug.log", "excluded\n")
	r.write("logs/a/b/other.txt", "not matched\n")
	r.write("logs/a/b/app.log", "deep\n")
	r.want(texts("deep"))
	testkit.Must(t, os.Symlink(r.path("logs"), r.path("logs/a/loop")))
	r.write("logs/a/b/app.log", "more\n")
	r.want(texts("deep", "more"))
	testkit.Must(t, os.RemoveAll(r.path("logs")))
	r.write("logs/a/b/app.log", "again\n")
	r.wantInAll(texts("deep", "more", "again"))
}

func TestStartAtTheEndAppliesToTheFirstRunOnly(t *testing.T) {
	r := newRig(t, "paths", "*", "start", "end")
	r.write("a.log", "old\nhalf")
	r.write("b.gz", gzipped("old\n"))
	r.start()
	r.write("a.log", " a line\n")
	r.want(texts("half a line"))
	r.stop()
	r.write("c.log", "new file\n")
	r.start()
	r.wantInAll(texts("half a line", "new file"))
}

func TestAMissingFileIsAnErrorUnlessFollowed(t *testing.T) {
	r := newRig(t, "paths", "absent.log", "follow", "false")
	in, _ := New(&r.options, r.env)
	if err := in.Open(); err == nil || !strings.Contains(err.Error(), "absent.log: no such file") {
		t.Errorf("got %v", err)
	}
}

func TestALastLineWaitsForItsNewline(t *testing.T) {
	r := newRig(t, "paths", "*.log", "idle_timeout", "1h")
	r.write("app.log", "a\nha")
	r.start()
	r.want(texts("a"))
	r.stop()
	r.start()
	r.write("app.log", "lf\ndone")
	r.want(texts("a", "half"))
	r.stop()
	r.options.IdleTimeout = 20 * time.Millisecond
	r.start()
	r.want(texts("a", "half", "done"))
	r.write("app.log", "\nlast")
	r.remove("app.log")
	r.wantInAll(texts("a", "half", "done", "last"))
}

func TestALongLineIsCutAndItsNeighboursKept(t *testing.T) {
	r, long := newRig(t, "paths", "app.log"), strings.Repeat("x", 5<<20)
	r.writeLines("app.log", texts("before", long, "after"))
	r.start()
	r.wantInAll(texts("before", long[:1<<20], "after"))
	if r.count("truncated") != 1 {
		t.Errorf("%d lines were counted as cut", r.count("truncated"))
	}
}

func TestUTF16AcrossARestart(t *testing.T) {
	for _, encoding := range []Encoding{utf16LE, utf16BE} {
		r := newRig(t, "paths", "app.log")
		encode := func(text string) string {
			encoded, err := encoding.charset.NewEncoder().String(text)
			testkit.Must(t, err)
			return encoded
		}
		// These characters hold the bytes of a newline.
		const tricky = "\u0a41\u4100\u0a41\u010a"
		second := encode("two 😀\r\n")
		r.write("app.log", encode("\ufeff"+tricky+"\r\n")+second[:5])
		r.start()
		r.want(texts(tricky))
		r.stop()
		r.write("app.log", second[5:])
		r.start()
		r.wantInAll(texts(tricky, "two 😀"))
	}
}

func TestATraceIsSentAfterItsTimeoutOrAtAStop(t *testing.T) {
	for _, timeout := range []time.Duration{20 * time.Millisecond, time.Hour} {
		r := newRig(t, "paths", "app.log").withRule("java", timeout)
		r.write("app.log", "INFO up\n"+trace+"\n")
		r.start()
		if timeout == time.Hour {
			r.want(texts("INFO up"))
			r.stop()
		}
		r.wantInAll(texts("INFO up", trace))
	}
}

func TestTheSavedOffsetStopsAtHeldLines(t *testing.T) {
	const piece = "2026-03-04T09:10:11Z stdout P held\n"
	for text, r := range map[string]*rig{
		"first\n" + trace + "\n":                                 newRig(t, "paths", "app.log").withRule("java", time.Hour),
		"first\n" + piece + "2026-03-04T09:10:11Z stderr F hi\n": newRig(t, "paths", "app.log", "idle_timeout", "1h").withContainers(),
	} {
		r.write("app.log", text)
		r.start()
		var offset int64
		testkit.Eventually(t, "a save", func() bool {
			s := loadState(r.env.StateDir, r.env.Report)
			offset = s.records[0].Offset
			return offset > 0
		})
		if offset != int64(len("first\n")) {
			t.Errorf("the offset of %q was saved as %d", text, offset)
		}
	}
}

func TestAStopInsideARecordLeavesItWhole(t *testing.T) {
	r := newRig(t, "paths", "app.log", "idle_timeout", "1h").withRule("java", time.Hour)
	r.write("app.log", "INFO up\n"+trace[:50])
	r.start()
	r.want(texts("INFO up"))
	r.stop()
	r.write("app.log", trace[50:])
	r.once()
	r.want(texts("INFO up", trace))
}

func TestPartialLinesAreJoinedByStream(t *testing.T) {
	r := newRig(t, "paths", "0.log").withContainers().withRule("java", time.Hour)
	for _, line := range texts("stdout P o", "stderr F ERROR", "stdout P u", "stderr P \tat ", "stdout F t", "stderr F a.b()", "stdout F next") {
		r.write("0.log", "2026-03-04T09:10:11Z "+line+"\n")
	}
	r.once()
	r.wantInAll(texts("out", "next", "ERROR\n\tat a.b()"))
}

func TestRepeatsKeepTheirIDsAndLongerEventsDoNot(t *testing.T) {
	for _, c := range []struct{ first, more, again string }{
		{"two\n", "next\n", "two"},
		{"two\n\tat a\n", "next\n", "two\n\tat a"},
		{"tw", "o\n", "two"},
		{"two\n", "\tat a\n", "two\n\tat a"},
		{"two\n\tat a\n", "\tat b\n", "two\n\tat a\n\tat b"},
	} {
		r := newRig(t, "paths", "app.log", "idle_timeout", "10ms").withRule("java", 10*time.Millisecond)
		r.write("app.log", "one\n"+c.first)
		r.withholdReceipts()
		r.start()
		r.want(texts("one", strings.TrimSpace(c.first)))
		r.stop()
		r.write("app.log", c.more)
		r.once()
		if got := r.got(); got[2] != "one" || r.ids[2] != r.ids[0] || got[3] != c.again || (r.ids[3] == r.ids[1]) != (got[3] == got[1]) {
			t.Errorf("got %q with ids %v", got, r.ids)
		}
	}
}

func TestBusyFilesDoNotStarveQuietOnes(t *testing.T) {
	r := newRig(t, "paths", "*.log", "max_open_files", "3")
	r.writeLines("busy.log", numbered("busy", 200_000))
	tick()
	for i := range 40 {
		r.write(fmt.Sprint("quiet", i, ".log"), "quiet\n")
	}
	r.once()
	got := r.got()
	if len(got) != 200_040 || slices.Contains(got[20_000:], "quiet") || r.count("open_files") > 3 {
		t.Errorf("%d events, the first quiet one at %d, %d files open", len(got), slices.Index(got, "quiet"), r.count("open_files"))
	}
}

func TestClosedFilesAreStillFollowed(t *testing.T) {
	t.Parallel() // it mostly waits
	r := newRig(t, "paths", "*.log", "max_open_files", "2", "poll_interval", "1h")
	var want []string
	r.start()
	for round := range 3 {
		for i := range 6 {
			name, line := fmt.Sprint(i, ".log"), fmt.Sprint(round, i)
			if round == 2 {
				r.rename(name, name+".1")
				name += ".1"
			}
			r.write(name, line+"\n")
			want = append(want, line)
			r.want(want)
		}
	}
	r.wantInAll(want)
}

func FuzzLinesDoNotDependOnChunks(f *testing.F) {
	f.Add([]byte("\xff\xfea\x00\r\x00\n\x00\n\n\x00\x00\n\x00b"), uint8(2))
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		split := func(size int) (lines []string) {
			s := utf16LE.newSplitter(4)
			for chunk := range slices.Chunk(data, size) {
				s.Push(chunk)
				for r, ok := s.Next(); ok; r, ok = s.Next() {
					lines = append(lines, fmt.Sprint(r))
				}
			}
			return append(lines, fmt.Sprint(s.Flush()))
		}
		if whole, chunked := split(len(data)+1), split(int(size)+1); !slices.Equal(whole, chunked) {
			t.Errorf("got %v whole and %v in chunks", whole, chunked)
		}
	})
}

func TestAFileTakenOutOfTheSettingsIsLeftAlone(t *testing.T) {
	r := newRig(t, "paths", "*.log", "exclude", "b.*")
	exclude := r.options.Exclude
	r.options.Exclude = nil
	r.write("b.log", "b1\n")
	r.once()
	r.options.Exclude = exclude
	r.write("a.log", "a1\n")
	r.write("b.log", "b2\n")
	r.once()
	r.want(texts("b1", "a1"))
	r.options.Exclude = nil
	r.once()
	r.want(texts("b1", "a1", "b2"))
}

func TestANumberedNeighbourIsNoRotation(t *testing.T) {
	t.Parallel() // it mostly waits
	r := newRig(t, "paths", "worker")
	r.write("worker", "a\n")
	r.once()
	tick()
	r.write("worker-2", "not asked for\n")
	r.write("worker.8080", "nor this\n")
	r.rename("worker", "worker.1")
	r.write("worker", "b\n")
	r.start()
	r.wantInAll(texts("a", "b"))
}

func TestLinesThatEndInCRAlone(t *testing.T) {
	r, first, more := newRig(t, "paths", "app.log"), numbered("first", 9000), texts("more")
	r.write("app.log", strings.Join(first, "\r")+"\r")
	r.once()
	r.write("app.log", "more\r")
	r.start()
	r.wantInAll(first, more)

	// Among lines that end in LF, a CR is text.
	r = newRig(t, "paths", "app.log")
	r.write("app.log", "10%\r20%\r\ndone\n")
	r.once()
	r.write("app.log", "30%\r40%")
	r.once()
	r.want(texts("10%\r20%", "done", "30%\r40%"))
}

func TestEncodingsAreChosenByNameOrByMark(t *testing.T) {
	for _, c := range []struct{ encoding, text string }{
		{"windows-1252", "caf\xe9 \x80\r\n"},
		{"utf-16le", "c\x00a\x00f\x00\xe9\x00 \x00\xac\x20\n\x00"},
		{"utf-16be", "\x00c\x00a\x00f\x00\xe9\x00 \x20\xac\x00\n"},
		{"windows-1252", "\xef\xbb\xbfcafé €\n"},
	} {
		r := newRig(t, "paths", "app.log", "encoding", c.encoding)
		r.write("app.log", c.text)
		r.runUntilIdle()
		r.want(texts("café €"))
	}
	if err := new(Encoding).UnmarshalOption(&option.Node{Text: "ebcdic"}); err == nil {
		t.Error("an unknown encoding is taken")
	}
}

func TestStartAtTheEndKeepsAnUnfinishedLineWhateverItsEnding(t *testing.T) {
	for _, c := range []struct{ before, after string }{
		{"old\rolder\rn", "ew\rnext\r"},
		{"\xff\xfeo\x00\n\x00n\x00", "e\x00w\x00\n\x00n\x00e\x00x\x00t\x00\n\x00"},
		{"\xfe\xff\x00o\x00\n\x00n", "\x00e\x00w\x00\n\x00n\x00e\x00x\x00t\x00\n"},
	} {
		r := newRig(t, "paths", "app.log", "start", "end")
		r.write("app.log", c.before)
		f := r.follower()
		r.write("app.log", c.after)
		r.readAll(f)
		r.want(texts("new", "next"))
	}
}

// A table is a parser that puts the latest header row before each other row.
type table struct {
	header string
}

func (p *table) Header(_ string, row []byte) component.Header {
	if !strings.HasPrefix(string(row), "id,") {
		return component.NoHeader
	}
	p.header = string(row)
	return component.MatchingHeader
}

func (p *table) For(string) component.Parser { return p }

func (p *table) Parse(e event.Event, text event.Value) bool {
	e.Set(event.Message, e.Batch().PutString(p.header+" "+string(e.Batch().Bytes(text))))
	return true
}

func TestAHeaderRowIsRecalledAfterARestart(t *testing.T) {
	for _, ending := range []string{"\n", "\r"} {
		r := newRig(t, "paths", "app.csv")
		r.env.Records.Parser = new(table)
		r.write("app.csv", "id,name"+ending+"1,a"+ending)
		r.runUntilIdle()
		r.env.Records.Parser = new(table)
		r.write("app.csv", "2,b"+ending+"3,c"+ending)
		r.runUntilIdle()
		r.want(texts("id,name 1,a", "id,name 2,b", "id,name 3,c"))
	}
}

func TestAFiniteRunRefusesADirectoryAndAPipe(t *testing.T) {
	for name, want := range map[string]string{"dir": "is a directory", "pipe": "is not a regular file"} {
		r := newRig(t, "paths", name, "follow", "false")
		testkit.Must(t, errors.Join(os.Mkdir(r.path("dir"), 0o700), syscall.Mkfifo(r.path("pipe"), 0o600)))
		if err := (&input{options: &r.options}).Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestFilesAreClosedForAComponentThatWaitsForDescriptors(t *testing.T) {
	const files = 200
	r := newRig(t, "paths", "*.log")
	r.system.descriptors = budget.NewDescriptors(files)
	for i := range files {
		r.write(fmt.Sprint("app", i, "x.log"), fmt.Sprintln(i))
	}
	f := r.follower()
	r.readAll(f)
	other := r.system.descriptors.NewAccount(r.env.Report)
	defer other.Close()
	for other.TryTake() {
	}
	before := r.count("open_files")
	f.scan()
	if after := r.count("open_files"); after >= before || !other.TryTake() {
		t.Errorf("%d of %d files are still open, and the other component waits", after, before)
	}
	if got := len(r.got()); got != files {
		t.Errorf("got %d lines of %d", got, files)
	}
}

func TestAnExclusionWithASlashIsMatchedAgainstThePath(t *testing.T) {
	r := newRig(t, "paths", "**/*.log", "exclude", "debug/*.log")
	r.write("debug/a.log", "excluded\n")
	r.write("app/debug/a.log", "read\n")
	r.once()
	r.want(texts("read"))
}

func TestAPatternWithAnOpenBracketIsRefused(t *testing.T) {
	if err := new(Pattern).UnmarshalOption(&option.Node{Text: "app[1.log"}); !strings.Contains(fmt.Sprint(err), "a backslash before") {
		t.Errorf("got %v", err)
	}
}

func TestTextOnBothSidesOfAHoleIsRead(t *testing.T) {
	for _, size := range []int{holeSize, 3 * chunkSize} {
		for _, c := range [][2]string{{"a\n", "b\n"}, {"\xff\xfea\x00\n\x00", "b\x00\n\x00"}, {"\xfe\xff\x00a\x00\n", "\x00b\x00\n"}} {
			r := newRig(t, "paths", "app.log")
			r.write("app.log", c[0]+strings.Repeat("\x00", size)+c[1])
			r.once()
			r.wantInAll(texts("a", "b"))
		}
	}
}

func TestAFileThatCannotBeOpenedForAWhileIsReportedAndReadOn(t *testing.T) {
	r, now := newRig(t, "paths", "app.log"), time.Now()
	r.system.now = func() time.Time { return now }
	r.write("app.log", "a\n")
	f := r.follower()
	r.readAll(f)
	f.failed(f.tails[0], &os.PathError{Op: "open", Path: r.path("app.log"), Err: syscall.EIO})
	if got := fmt.Sprint(r.env.Report.Troubles()); !strings.Contains(got, syscall.EIO.Error()) {
		t.Errorf("the troubles are %s", got)
	}
	r.write("app.log", "b\n")
	for range 3 {
		now = now.Add(time.Minute)
		f.keepUp()
		r.readAll(f)
	}
	r.want(texts("a", "b"))
	if got := r.env.Report.Troubles(); len(got) > 0 {
		t.Errorf("the troubles are still %v", got)
	}
}
