package tail

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/skidway/skidway/component/testkit"
)

// A world is a program that writes a log, the rotation of that log, and other
// programs' logs beside it. Its files are real, and its clock is its own.
type world struct {
	testing.TB
	*rand.Rand
	dir   string
	now   time.Time
	trace []string
	// between is called between the steps of a rotation.
	between func()

	style, naming, compression string
	header                     string
	// buffered writers pause in mid-line. The other two say how archives are made.
	buffered, delayCompress, keepsTimes bool

	// lines are all that the program has logged, and unwritten the end of them that
	// is still in its buffer.
	lines     []string
	unwritten string
	writer    *os.File
	// fileStart is the first line of the present file.
	fileStart int
	// optional lines were destroyed by copytruncate, divided ones were cut in two by
	// it, and paused ones were left unfinished in a closed file.
	optional, divided, paused map[int]bool
	rotations                 []*rotation // oldest first
	replaced                  bool
	firstLinesReplaced        map[int]bool
	rotated                   int
	neighbour                 *os.File
	born                      map[inode]int64
}

// A rotation is a file that holds the lines from first to before end.
type rotation struct {
	name       string
	first, end int
}

var (
	styles       = []string{"rename", "rename, late writer", "copytruncate", "link"}
	compressions = []string{"", "", ".gz", ".gz", ".zst", ".xz"}
	// namings give the name of a log's nth rotation, but for "shifted".
	namings = map[string]func(n int) string{
		"shifted":       func(int) string { return "app.log.1" },
		"counted":       func(n int) string { return fmt.Sprint("app.log.", n+7) },
		"dateext":       func(n int) string { return fmt.Sprintf("app.log-202603%02d", n) },
		"kubelet":       func(n int) string { return fmt.Sprintf("app.log.20260304-0910%02d", n) },
		"log4j2":        func(n int) string { return fmt.Sprintf("app-%d.log", n+7) },
		"log4j2, dated": func(n int) string { return fmt.Sprintf("app-2026-03-04-%d.log", n+7) },
		"logback":       func(n int) string { return fmt.Sprintf("app.2026-03-%02d.log", n) },
	}
	headers = []string{"", "", "# time,user\n", strings.Repeat("# a long banner that every file of the log begins with\n", 100)}
)

func pick[T any](w *world, from []T) T { return from[w.IntN(len(from))] }

func (w *world) chance(percent int) bool { return w.IntN(100) < percent }

func (w *world) logf(format string, args ...any) {
	w.trace = append(w.trace, fmt.Sprintf(format, args...))
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

// date gives a file the world's time.
func (w *world) date(file *os.File) {
	w.now = w.now.Add(time.Millisecond)
	setModified(w, file, w.now)
}

func (w *world) create(name string) *os.File {
	file, err := os.OpenFile(w.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o600)
	testkit.Must(w, err)
	w.date(file)
	w.born[inodeOfFile(w, file)] = w.now.UnixNano()
	return file
}

func inodeOfFile(t testing.TB, file *os.File) inode {
	info, err := file.Stat()
	testkit.Must(t, err)
	return inodeOf(info)
}

func (w *world) append(file *os.File, text string) {
	if text != "" {
		_, err := file.WriteString(text)
		testkit.Must(w, err)
		w.date(file)
	}
}

func (w *world) read(name string) string {
	data, err := os.ReadFile(w.path(name))
	testkit.Must(w, err)
	return string(data)
}

func (w *world) rename(from, to string) {
	w.logf("rename %s to %s", from, to)
	testkit.Must(w, os.Rename(w.path(from), w.path(to)))
}

func (w *world) remove(name string) {
	w.logf("remove %s", name)
	testkit.Must(w, os.Remove(w.path(name)))
}

// begin makes the log's next file.
func (w *world) begin() *os.File {
	if w.style != "link" {
		return w.create("app.log")
	}
	name := namings[w.naming](w.rotated + 1)
	file := w.create(name)
	testkit.Must(w, os.Symlink(name, w.path(".link")))
	w.rename(".link", "app.log")
	return file
}

func (w *world) reopen() {
	if w.writer == nil {
		var err error
		w.writer, err = os.OpenFile(w.path("app.log"), os.O_WRONLY|os.O_APPEND, 0)
		testkit.Must(w, err)
	}
}

// log writes some lines, of which a buffered writer may keep the end.
func (w *world) log() {
	w.reopen()
	first, padding := len(w.lines), pick(w, []int{0, 40, 40, 900})
	if w.chance(1) {
		padding = 100_000
	}
	for range 1 + w.IntN(5) {
		line := fmt.Sprintf("line %d %s.", len(w.lines), strings.Repeat("x", w.IntN(padding+1)))
		w.lines, w.unwritten = append(w.lines, line), w.unwritten+line+"\n"
	}
	size := len(w.unwritten)
	if w.buffered && w.chance(70) {
		size -= 1 + w.IntN(len(w.lines[len(w.lines)-1]))
	}
	w.logf("log lines %d to %d, keeping %d bytes", first, len(w.lines)-1, len(w.unwritten)-size)
	w.append(w.writer, w.unwritten[:size])
	w.unwritten = w.unwritten[size:]
}

func (w *world) flush() {
	w.reopen()
	w.append(w.writer, w.unwritten)
	w.unwritten = ""
}

// pause closes the log, perhaps in mid-line.
func (w *world) pause() {
	w.logf("close the log")
	w.paused[len(w.lines)-1] = w.paused[len(w.lines)-1] || w.unwritten != ""
	if w.writer != nil {
		testkit.Must(w, w.writer.Close())
		w.writer = nil
	}
}

// replace puts a longer copy in the log's place, as rsync does.
func (w *world) replace() {
	w.flush()
	w.pause()
	text := w.read("app.log")
	if w.style == "link" || w.style == "copytruncate" && w.buffered || strings.Count(text, "\nline") == 0 {
		return
	}
	w.firstLinesReplaced[w.fileStart] = w.header == ""
	w.replaced, w.writer = true, w.create(".copy")
	w.append(w.writer, text)
	w.log()
	w.flush()
	w.pause()
	w.rename(".copy", "app.log")
}

func (w *world) rotate() {
	w.logf("rotate")
	w.rotated++
	if w.delayCompress && len(w.rotations) > 0 {
		w.compress(w.rotations[len(w.rotations)-1])
	}
	for i, r := range w.rotations {
		if w.naming == "shifted" {
			name := fmt.Sprint("app.log.", len(w.rotations)-i+1, strings.TrimPrefix(r.name, uncompressed(r.name)))
			w.rename(r.name, name)
			r.name = name
			w.between()
		}
	}
	r := &rotation{name: namings[w.naming](w.rotated), first: w.fileStart}
	if w.style == "copytruncate" {
		w.copyAndTruncate(r)
	} else {
		w.moveOn(r)
	}
	w.rotations = append(w.rotations, r)
	w.between()
	w.append(w.writer, w.header)
	if !w.delayCompress {
		w.between()
		w.compress(r)
	}
}

func (w *world) moveOn(r *rotation) {
	w.flush()
	if w.style != "link" {
		w.rename("app.log", r.name)
		w.between()
	}
	next := w.begin()
	if w.style == "rename, late writer" {
		w.between()
		w.log()
		w.between()
		w.flush()
	}
	w.pause()
	w.writer, w.fileStart, r.end = next, len(w.lines), len(w.lines)
}

func (w *world) copyAndTruncate(r *rotation) {
	w.reopen()
	if w.header != "" || w.paused[len(w.lines)-1] {
		w.flush()
	}
	w.logf("copy to %s", r.name)
	copied := w.create(r.name)
	w.writeInParts(copied, w.read("app.log"))
	testkit.Must(w, copied.Close())
	r.end, w.fileStart = len(w.lines), len(w.lines)
	if w.unwritten != "" { // a line is divided between the two files
		w.fileStart--
		w.divided[w.fileStart] = true
	} else if w.chance(15) {
		w.log()
		w.flush()
		for ; w.fileStart < len(w.lines); w.fileStart++ {
			w.optional[w.fileStart] = true
		}
	}
	w.between()
	w.logf("truncate")
	testkit.Must(w, w.writer.Truncate(0))
	w.date(w.writer)
}

func (w *world) writeInParts(file *os.File, text string) {
	cut := len(text) * w.IntN(2) / 2
	w.append(file, text[:cut])
	w.between()
	w.append(file, text[cut:])
}

// The compressors are kept, since making one costs more than a history.
var (
	gzipWriter = sync.OnceValue(func() *gzip.Writer {
		writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
		return writer
	})
	zstdWriter = sync.OnceValue(func() *zstd.Encoder {
		writer, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<15))
		return writer
	})
)

func compressed(t testing.TB, suffix, text string) string {
	var packed bytes.Buffer
	var writer io.WriteCloser
	var err error
	switch suffix {
	case ".gz":
		gzipWriter().Reset(&packed)
		writer = gzipWriter()
	case ".zst":
		zstdWriter().Reset(&packed)
		writer = zstdWriter()
	default:
		writer, err = xz.WriterConfig{DictCap: 4 << 10}.NewWriter(&packed)
		testkit.Must(t, err)
	}
	_, err = io.WriteString(writer, text)
	testkit.Must(t, err)
	testkit.Must(t, writer.Close())
	return packed.String()
}

func (w *world) compress(r *rotation) {
	if w.compression == "" {
		return
	}
	w.logf("compress %s", r.name)
	archive := w.create(r.name + w.compression)
	w.writeInParts(archive, compressed(w, w.compression, w.read(r.name)))
	if w.keepsTimes {
		setModified(w, archive, statFile(w.path(r.name)).info.ModTime())
	}
	testkit.Must(w, archive.Close())
	w.between()
	w.remove(r.name)
	r.name += w.compression
}

// startNeighbour starts another program, whose log looks like a rotation of ours.
func (w *world) startNeighbour() {
	names := []string{"app-error.log", "app-900.log", "app.log.900", "other.log"}
	name := pick(w, names)
	w.logf("neighbour %s", name)
	w.neighbour = w.create(name)
	w.append(w.neighbour, w.header+"neighbour\n")
}

// pass lets time go by. The neighbour is never quiet.
func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	if w.neighbour != nil {
		w.append(w.neighbour, "neighbour\n")
	}
}

func (w *world) writes(id inode) bool {
	return slices.ContainsFunc([]*os.File{w.writer, w.neighbour}, func(file *os.File) bool { return file != nil && inodeOfFile(w, file) == id })
}
