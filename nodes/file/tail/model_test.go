package tail

import (
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/budget"
)

var (
	histories = flag.Int("histories", 1000, "how many histories the model test tries")
	firstSeed = flag.Int("seed", 0, "the seed of its first history")
)

// TestHistoriesOfALog runs the follower, step by step, against random histories
// of a log. Every line must arrive whole, in order and under one id, and no line
// of a neighbour may. A line may be missing only where no reader could be sure
// of having it, and then a gap must have been reported.
func TestHistoriesOfALog(t *testing.T) {
	root, err := os.MkdirTemp("/dev/shm", "histories")
	if err != nil {
		root = t.TempDir()
	}
	defer os.RemoveAll(root)
	root, err = filepath.EvalSymlinks(root)
	testkit.Must(t, err)
	notices := newWatcher(true, observe.Discard()) // shared, since closing one is slow
	defer notices.close()

	failures, totals := 0, map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		h := newHistory(t, uint64(seed), filepath.Join(root, fmt.Sprint(seed)), notices)
		h.run()
		if problem := h.check(totals); problem != "" {
			failures++
			t.Errorf("-seed %d: %s (%s)", seed, problem, h.trace[0])
			if *histories == 1 {
				t.Log(strings.Join(h.trace, "\n"))
			}
		}
		testkit.Must(t, os.RemoveAll(filepath.Dir(h.dir)))
		if failures == 20 {
			break
		}
	}
	t.Logf("%v", totals)
}

// A history is a world, and a node that follows its log.
type history struct {
	*world
	options Options
	env     component.InputEnv
	system  system
	notices *watcher // nil if the node only polls
	node    *follower

	// wide says that `paths` covers the rotations, and prunes that old ones are deleted.
	wide, prunes bool
	// heldBack says that the node takes no batches, and pending has those that it has
	// journaled but not acknowledged.
	heldBack bool
	pending  []pendingBatch
	// mayRepeat says that the node has stopped with events unacknowledged.
	mayRepeat bool
	// learned says that the node has seen a rotation whose name it can rely on.
	learned bool
	// doubt says that it had to go by names that it could not rely on.
	doubt bool
	// held lines are in deleted files that the node had open, and unreachable ones
	// in deleted files that it had not, or that a kill closed.
	held, unreachable map[int]bool
	pruned            []*rotation

	traced   map[uint64]string
	messages []string
	ids      []event.ID
}

type traceWriter struct{ *world }

func (w traceWriter) Write(line []byte) (int, error) {
	w.logf("    %s", strings.ReplaceAll(strings.TrimSpace(string(line)), w.dir, ""))
	return len(line), nil
}

func setModified(t testing.TB, file *os.File, at time.Time) {
	when := unix.NsecToTimeval(at.UnixNano())
	testkit.Must(t, unix.Futimes(int(file.Fd()), []unix.Timeval{when, when}))
}

func newHistory(t testing.TB, seed uint64, root string, notices *watcher) *history {
	w := &world{
		TB: t, Rand: rand.New(rand.NewPCG(seed, 0)), dir: filepath.Join(root, "logs"), now: time.Unix(1_800_000_000, 0),
		optional: map[int]bool{}, divided: map[int]bool{}, paused: map[int]bool{}, born: map[inode]int64{}, firstLinesReplaced: map[int]bool{},
	}
	testkit.Must(t, os.MkdirAll(w.dir, 0o700))
	w.style, w.naming = pick(w, styles), pick(w, slices.Sorted(maps.Keys(namings)))
	w.compression, w.header = pick(w, compressions), pick(w, headers)
	w.buffered, w.delayCompress, w.keepsTimes = w.chance(50), w.chance(40), w.chance(50)
	if w.style == "link" && w.naming == "shifted" {
		w.naming = "logback"
	}
	if w.style == "rename, late writer" && !strings.HasPrefix(namings[w.naming](1), "app.log") {
		w.style = "rename" // a program that names its own rotations is never late
	}
	h := &history{world: w, wide: w.style != "link" && w.chance(30), prunes: w.chance(25), held: map[int]bool{}, unreachable: map[int]bool{}, traced: map[uint64]string{}}
	h.learned = w.style == "link" || strings.HasPrefix(namings[w.naming](1), "app.log")
	w.between = func() {
		if w.chance(35) {
			h.act()
		}
	}

	h.options = Options{
		Paths: []Pattern{{dir: w.dir, rest: "app.log"}}, Follow: true, IdleTimeout: 5 * time.Minute, PollInterval: time.Second,
		MaxOpenFiles: pick(w, []int{1, 512, 512}), RescueSize: 1 << 30,
	}
	if h.wide {
		h.options.Paths[0].rest = "app*"
	}
	report := observe.New(slog.New(slog.NewTextHandler(traceWriter{w}, nil)))
	h.env = component.InputEnv{Report: report, StateDir: filepath.Join(root, "inputs", "app"), Records: &component.Records{MaxEventSize: 1 << 20, Report: report}}
	seesWriters, hasBirths := w.chance(70), w.chance(70)
	h.system = system{
		now: func() time.Time { return w.now }, descriptors: budget.NewDescriptors(4096), host: "host", boot: "boot",
		born: func(file *os.File) int64 {
			if !hasBirths {
				return 0
			}
			return w.born[inodeOfFile(t, file)]
		},
		writer: func(_ string, info os.FileInfo, _ time.Time) writerState {
			switch {
			case !seesWriters:
				return writerUnknown
			case w.writes(inodeOf(info)):
				return writerOpen
			}
			return writerClosed
		},
	}
	if w.chance(50) {
		h.notices = notices
	}
	w.logf("%s; %s%s; header %d; delay %v; times %v; wide %v; prunes %v; files %d; writers %v; births %v; notices %v", w.style, w.naming, w.compression,
		len(w.header), w.delayCompress, w.keepsTimes, h.wide, h.prunes, h.options.MaxOpenFiles, seesWriters, hasBirths, h.notices != nil)
	return h
}

func (h *history) run() {
	h.writer = h.begin()
	h.append(h.writer, h.header)
	if h.chance(50) {
		h.log()
	}
	h.start()
	if !h.learned && h.chance(80) { // as on a node that has run for a while
		between := h.between
		h.between = h.catchUp
		h.log()
		h.log()
		h.catchUp()
		h.rotate()
		h.catchUp()
		h.between, h.learned = between, true
	}
	h.node.fillOutbox() // its first look is saved
	for range 5 + h.IntN(25) {
		switch n := h.IntN(100); {
		case n < 30:
			h.log()
		case n < 50:
			h.doubt = h.doubt || !h.learned
			h.rotate()
		case n < 53:
			h.pause()
		case n < 56:
			h.replace()
		case n < 60 && h.neighbour == nil && !h.wide:
			h.startNeighbour()
		case n < 68 && h.prunes:
			h.prune()
		default:
			h.act()
		}
		h.takeNotices()
	}

	h.flush()
	if h.node == nil {
		h.start()
	}
	h.heldBack = false
	for range 12 {
		h.catchUp()
	}
	// One more run must find nothing more.
	h.stop()
	h.start()
	h.catchUp()
	h.stop()
	for _, file := range []*os.File{h.writer, h.neighbour} {
		_ = file.Close()
	}
}

// act has the node do something, or something happen to it.
func (h *history) act() {
	h.takeNotices()
	h.pass(pick(h.world, []time.Duration{0, 10 * time.Millisecond, 100 * time.Millisecond, 400 * time.Millisecond}))
	switch n := h.IntN(100); {
	case h.node == nil && n < 35:
		h.start()
	case h.node == nil:
	case n < 15:
		h.stop()
	case n < 25:
		h.kill()
	case n < 35:
		h.heldBack = !h.heldBack
		h.logf("  held back: %v", h.heldBack)
	default:
		h.logf("  step")
		for range 1 + h.IntN(3) {
			h.step()
		}
		if h.chance(50) {
			h.acknowledge()
		}
		if h.chance(50) && !h.node.unsaved {
			h.node.state.save()
		}
	}
}

// takeNotices is what a running node does at once, whatever else it is doing.
func (h *history) takeNotices() {
	if h.node != nil {
		h.node.now = h.now
		h.node.watcher.take(h.node.notice)
	}
}

func (h *history) start() {
	h.logf("  start")
	notices := h.notices
	if notices == nil {
		notices = newWatcher(false, h.env.Report)
	}
	h.node = newFollower(&h.options, h.env, h.system, notices)
	h.traceTails()
}

func (h *history) step() {
	f := h.node
	f.keepUp()
	h.traceTails()
	f.fillOutbox()
	if len(f.outbox) > 0 && !h.heldBack && !f.unsaved {
		h.journal(f.outbox[0])
		f.outbox = f.outbox[1:]
	}
}

// traceTails notes what has become of each tail, when one history is looked into.
func (h *history) traceTails() {
	for _, t := range h.node.tails {
		if *histories > 1 {
			return
		}
		if text := describe(t); h.traced[t.Rank] != text {
			h.traced[t.Rank] = text
			h.logf("    %s", text)
		}
	}
}

func describe(t *tail) string {
	return fmt.Sprintf("#%d.%d %s %s %d", t.Rank, t.Place, filepath.Base(t.Path), t.Role, t.Marks.end())
}

// catchUp gives the node a second, in which it reads all that it can.
func (h *history) catchUp() {
	h.logf("  catch up")
	h.pass(time.Second)
	for h.step(); len(h.node.outbox)+len(h.node.queue) > 0 && !h.heldBack; {
		h.step()
	}
	h.acknowledge()
}

func (h *history) journal(s pendingBatch) {
	for _, e := range s.batch.All() {
		message := string(e.Text(event.Message))
		if !strings.HasPrefix(message, "#") {
			h.messages, h.ids = append(h.messages, message), append(h.ids, e.ID())
			h.logf("    got %.12q", message)
		}
	}
	s.batch.Release()
	h.pending = append(h.pending, s)
}

func (h *history) acknowledge() {
	for _, s := range h.pending {
		h.node.state.confirm(s.checkpoints)
	}
	h.pending = nil
}

func (h *history) stop() {
	h.logf("  stop")
	h.node.drain(func(s pendingBatch) bool {
		if !h.heldBack {
			h.journal(s)
		}
		return !h.heldBack
	})
	h.acknowledge()
	h.node.finish()
	h.traceTails()
	clear(h.held)
	h.end()
}

func (h *history) kill() {
	h.logf("  kill")
	h.mayRepeat, h.pending = true, nil
	maps.Copy(h.unreachable, h.held)
	h.end()
}

func (h *history) end() {
	h.node.closeFiles()
	h.node.watcher.endScan() // drops every watch
	h.node.watcher.take(func(notice) {})
	h.node = nil
}

// prune deletes the oldest rotation.
func (h *history) prune() {
	if len(h.rotations) < 2 {
		return
	}
	r, lines := h.rotations[0], h.unreachable
	id := inodeOf(statFile(h.path(r.name)).info)
	if h.node != nil && h.options.MaxOpenFiles > 1 && slices.ContainsFunc(h.node.held, func(t *tail) bool { return t.Inode == id && !t.blank() }) {
		lines = h.held
	}
	for line := r.first; line < r.end; line++ {
		lines[line] = true
	}
	// Nothing shows that the next file found has the rest of a divided line.
	if h.rotations[1].first < r.end {
		h.unreachable[r.end-1] = true
	}
	h.remove(r.name)
	h.pruned, h.rotations = append(h.pruned, r), h.rotations[1:]
}

// check returns what is wrong with the events that arrived, if anything.
func (h *history) check(totals map[string]int) string {
	idOf, textOf, latest := map[int]event.ID{}, map[event.ID]string{}, -1
	gaps := h.env.Report.Counts()[observe.GapCounter]
	totals["histories"]++
	totals["lines"] += len(h.lines)
	totals["rotations"] += h.rotated
	for i, message := range h.messages {
		id := h.ids[i]
		if text, seen := textOf[id]; seen && text != message {
			return fmt.Sprintf("%.20q and %.20q share an id", text, message)
		}
		textOf[id] = message
		var line int
		_, _ = fmt.Sscanf(message, "line %d", &line)
		switch first, seen := idOf[line]; {
		case message == "neighbour":
			return "a neighbour's line arrived"
		case line >= len(h.lines) || message != h.lines[line]:
			if !h.mayBePart(message) {
				return fmt.Sprintf("%.20q is no whole line", message)
			}
		// One line may be a header, and so does not prove that a replacement is a copy.
		case seen && h.firstLinesReplaced[line]:
		case seen && first != id && !h.doubt:
			return fmt.Sprintf("line %d has two ids", line)
		// Where a copy lacks lines that were read, it may be unclear which it has.
		case seen && !h.mayRepeat && !h.doubt && len(h.optional) == 0:
			return fmt.Sprintf("line %d is repeated", line)
		case !seen && line < latest && !h.doubt:
			return fmt.Sprintf("line %d comes after line %d", line, latest)
		default:
			idOf[line], latest = id, max(latest, line)
		}
	}
	missing := 0
	for line := range h.lines {
		// The parts of a line cannot be joined until it is known which files are one log's.
		if _, arrived := idOf[line]; arrived || h.optional[line] || h.divided[line] && h.doubt && h.wide {
			continue
		}
		missing++
		if !h.unreachable[line] && (!h.doubt || h.wide) {
			return fmt.Sprintf("line %d is lost", line)
		} else if gaps == 0 && (!h.unreachable[line] || h.partlyRead(line, idOf) && !h.replaced) {
			return fmt.Sprintf("line %d is lost without a word", line)
		}
	}
	switch {
	case missing > 0:
		totals["histories with reported loss"]++
	case gaps > 0 && len(h.optional)+len(h.unreachable) == 0 && !h.prunes && !h.doubt && !h.replaced && h.neighbour == nil:
		return "a gap was reported where there can be none"
	}
	return ""
}

// partlyRead reports whether another line of the deleted file that had this one
// has arrived. A file that came and went unseen may leave no sign.
func (h *history) partlyRead(line int, arrived map[int]event.ID) bool {
	for _, r := range h.pruned {
		for other := r.first + 1; r.first <= line && line < r.end && other < r.end; other++ {
			if _, ok := arrived[other]; ok {
				return true
			}
		}
	}
	return false
}

// mayBePart reports whether message is the start of a line that its writer left
// unfinished, or part of one that a rotation divided and whose other part is gone.
func (h *history) mayBePart(message string) bool {
	for line, text := range h.lines {
		excused := h.unreachable[line] || h.doubt
		if (h.paused[line] || excused) && strings.HasPrefix(text, message) || excused && strings.HasSuffix(text, message) {
			return true
		}
	}
	return false
}
