package file_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/file"
	"github.com/skidway/skidway/nodes/nodetest"
)

var extensions = []string{".log", ".gz", ".zst"}

type writer struct{ *nodetest.Node }

func startWriter(t *testing.T, path, keys string) writer {
	return writer{nodetest.Start(t, fmt.Sprintf(`inputs.in.type = "feed"
		routes.main.path = "in => out"
		[outputs.out]
		type = "file"
		format = "message"
		retry_interval = "20ms"
		path = %q
		%s`, path, keys), file.Output)}
}

func (w writer) deliver(objects ...string) {
	w.Feed("in", objects...)
	w.AwaitDrained("out")
}

func (w writer) say(message string) { w.deliver(fmt.Sprintf(`{"message":%q}`, message)) }

func unpack(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	switch filepath.Ext(path) {
	case ".gz":
		var stream io.Reader
		stream, err = gzip.NewReader(bytes.NewReader(data))
		if err == nil {
			data, err = io.ReadAll(stream)
		}
	case ".zst":
		decoder, _ := zstd.NewReader(nil)
		defer decoder.Close()
		data, err = decoder.DecodeAll(data, nil)
	}
	return string(data), err
}

func wantText(t *testing.T, path, want string) {
	t.Helper()
	if got, err := unpack(path); got != want || err != nil {
		t.Fatalf("%s has %.200q (%v), want %.200q", filepath.Base(path), got, err, want)
	}
}

// watchLines calls stored for each line that a file gains.
func watchLines(t *testing.T, path string, stored func(string)) {
	var watcher sync.WaitGroup
	t.Cleanup(watcher.Wait)
	watcher.Go(func() {
		for seen := 0; t.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
			if text, err := unpack(path); err == nil && strings.HasSuffix(text, "\n") {
				for line := range strings.Lines(text[seen:]) {
					stored(line)
				}
				seen = len(text)
			}
		}
	})
}

func TestSenderContract(t *testing.T) {
	t.Parallel()
	for _, extension := range extensions {
		t.Run(extension, func(t *testing.T) {
			t.Parallel()
			nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
				dir := filepath.Join(t.TempDir(), "archive")
				testkit.Must(t, os.MkdirAll(filepath.Join(dir, "taken"+extension), 0o700))
				path := filepath.Join(dir, "out"+extension)
				watchLines(t, path, stored)
				var locked *os.File
				return nodetest.Peer{
					Output:  fmt.Sprintf("type = 'file'\npath = %q", dir+"/{name|out}"+extension),
					Refused: `{"name":"taken"}`,
					Down: func() {
						testkit.Must(t, os.RemoveAll(dir))
						testkit.WriteFile(t, dir, "in the way")
					},
					Up: func() { testkit.Must(t, os.Remove(dir)) },
					Stall: func() {
						locked, _ = os.Open(path)
						testkit.Must(t, syscall.Flock(int(locked.Fd()), syscall.LOCK_EX))
					},
					Resume: func() { testkit.Must(t, locked.Close()) },
				}
			}, file.Output)
		})
	}
}

func TestValuesStayInsideOneName(t *testing.T) {
	w := startWriter(t, "out/{a}/{a}{a}.log", "max_open_files = 2")
	long := strings.Repeat("é", 400)
	values := []string{"web", "..", "../../x", "/etc", "", `a\u0000b\n`, long + "1", long + "2"}
	var objects []string
	for _, value := range slices.Concat(values, values) {
		objects = append(objects, `{"message":"hi","a":"`+value+`"}`)
	}
	w.deliver(objects...)
	paths, _ := filepath.Glob(filepath.Join(w.Dir, "out/*/*.log"))
	if len(paths) != len(values) {
		t.Fatalf("got the files %q", paths)
	}
	for _, path := range paths {
		wantText(t, path, "hi\nhi\n")
		for name, most := range map[string]fs.FileMode{path: 0o640, filepath.Dir(path): fs.ModeDir | 0o750} {
			if info, _ := os.Stat(name); info.Mode()&^most != 0 {
				t.Errorf("%s has mode %v", name, info.Mode())
			}
		}
	}
	wantText(t, filepath.Join(w.Dir, "out/_._.._x/_._.._x_._.._x.log"), "hi\nhi\n")
}

func TestAFileRotatedFromOutsideIsReopened(t *testing.T) {
	for _, extension := range extensions {
		dir := filepath.Join(t.TempDir(), "logs")
		path, rotated := filepath.Join(dir, "out"+extension), filepath.Join(dir, "old"+extension)
		w := startWriter(t, path, "")
		w.say("a")
		testkit.Must(t, os.Rename(path, rotated))
		w.say("b")
		wantText(t, rotated, "a\n")
		wantText(t, path, "b\n")
		testkit.Must(t, os.Truncate(path, 0))
		w.say("c")
		wantText(t, path, "c\n")
		testkit.Must(t, os.RemoveAll(dir))
		w.say("d")
		wantText(t, path, "d\n")
	}
}

func TestAnUnfinishedLineIsEndedAndKept(t *testing.T) {
	path := testkit.WriteFile(t, filepath.Join(t.TempDir(), "out.log"), "another's, torn")
	startWriter(t, path, "").say("mine")
	wantText(t, path, "another's, torn\nmine\n")
}

func TestACompressedFileTornAnywhereIsMended(t *testing.T) {
	t.Parallel()
	for _, extension := range extensions[1:] {
		path := filepath.Join(t.TempDir(), "out"+extension)
		w := startWriter(t, path, "")
		w.say("synced")
		first, _ := os.ReadFile(path)
		w.say("torn by a crash")
		both, _ := os.ReadFile(path)
		for size := 1; size < len(both); size++ {
			testkit.Must(t, os.Remove(path))
			testkit.WriteFile(t, path, string(both[:size]))
			w.say("next")
			if size < len(first) {
				wantText(t, path, "next\n")
			} else {
				wantText(t, path, "synced\nnext\n")
			}
		}
	}
}

func TestAnothersCompressedFileLosesNoBytes(t *testing.T) {
	var theirs bytes.Buffer
	packer := gzip.NewWriter(&theirs)
	fmt.Fprintln(packer, "theirs")
	testkit.Must(t, packer.Close())
	path := testkit.WriteFile(t, filepath.Join(t.TempDir(), "out.gz"), theirs.String())
	w := startWriter(t, path, "")
	w.say("a")
	w.Restart()
	w.say("b")
	wantText(t, path, "theirs\na\nb\n")
	for _, content := range []string{theirs.String()[:theirs.Len()-3], "plain text\n"} {
		testkit.Must(t, os.Remove(path))
		testkit.WriteFile(t, path, content)
		w.say("c")
		wantText(t, path, "c\n")
		aside, _ := filepath.Glob(path + ".*.damaged")
		wantText(t, aside[len(aside)-1], content)
	}
}

func TestOneFailingFileRepeatsNothingInTheOthers(t *testing.T) {
	dir := t.TempDir()
	testkit.Must(t, syscall.Mkfifo(filepath.Join(dir, "secret"), 0o600))
	w := startWriter(t, dir+"/{to}", "")
	w.Feed("in", `{"message":"a","to":"good"}`, `{"message":"b","to":"secret"}`, `{"message":"c","to":"good"}`)
	testkit.Eventually(t, "the failure", func() bool { return len(w.Output("out").Troubles) > 0 })
	testkit.Must(t, os.Remove(filepath.Join(dir, "secret")))
	w.AwaitDrained("out")
	wantText(t, filepath.Join(dir, "good"), "a\nc\n")
	wantText(t, filepath.Join(dir, "secret"), "b\n")
	if strings.Contains(w.Log.String(), "secret") {
		t.Error("the log quotes an event")
	}
}

func TestTwoWritersShareAFile(t *testing.T) {
	for _, extension := range extensions {
		path := filepath.Join(t.TempDir(), "out"+extension)
		writers := map[string]writer{"a": startWriter(t, path, ""), "b": startWriter(t, path, "")}
		var feeders sync.WaitGroup
		for letter, w := range writers {
			feeders.Go(func() {
				for range 30 {
					w.Feed("in", slices.Repeat([]string{`{"message":"` + strings.Repeat(letter, 5000) + `"}`}, 20)...)
				}
				w.AwaitDrained("out")
			})
		}
		feeders.Wait()
		text, err := unpack(path)
		lines := slices.Sorted(strings.Lines(text))
		if err != nil || len(lines) != 1200 || len(slices.Compact(lines)) != 2 {
			t.Errorf("%s has %d lines, or mixed ones: %v", extension, len(lines), err)
		}
	}
}

// With 2 files open every delivery is synced as a whole filesystem, where that is
// possible. With a batch_size of 5, its files are synced together instead.
func TestFarMoreNamesThanOpenFilesGetEveryLineOnceInOrder(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		extension, keys string
		names           int
	}{{".log", "", 5000}, {".gz", "max_open_files = 2", 300}, {".log", "max_open_files = 3\nbatch_size = 5", 30}} {
		w := startWriter(t, "out/{a}"+c.extension, c.keys)
		for round := range 3 {
			var objects []string
			for name := range c.names {
				objects = append(objects, fmt.Sprintf(`{"message":"%d.%d","a":%[1]d}`, name, round))
			}
			w.Feed("in", objects...)
		}
		w.AwaitDrained("out")
		for name := range c.names {
			wantText(t, filepath.Join(w.Dir, "out", fmt.Sprint(name, c.extension)), fmt.Sprintf("%d.0\n%[1]d.1\n%[1]d.2\n", name))
		}
	}
}
