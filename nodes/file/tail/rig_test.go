package tail

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/multiline"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
)

// A rig runs an input on real files, and is its intake.
type rig struct {
	testing.TB
	dir     string
	options Options
	env     component.InputEnv
	system  system
	log     *testkit.Buffer
	cancel  func()
	ended   chan error

	// pressure is locked to hold Submit up.
	pressure sync.Mutex
	mu       sync.Mutex
	messages []string
	ids      []event.ID
	// crashing makes receipts fail, as when the process dies after journaling.
	crashing bool
	withheld []component.Receipt
}

// newRig takes pairs of an option's key and value.
func newRig(t testing.TB, settings ...string) *rig {
	r := &rig{TB: t, dir: t.TempDir(), system: realSystem()}
	table := &option.Node{Kind: option.Table}
	for pair := range slices.Chunk(settings, 2) {
		table.Keys, table.Items = append(table.Keys, pair[0]), append(table.Items, &option.Node{File: r.path("x.toml"), Text: pair[1]})
	}
	testkit.Must(t, option.Decode(table, &r.options))
	r.env.Report, r.log = testkit.Reporter(t)
	r.env.StateDir = filepath.Join(t.TempDir(), "state")
	r.env.Records = &component.Records{MaxEventSize: 1 << 20, Report: r.env.Report}
	t.Cleanup(r.stop)
	return r
}

func (r *rig) withRule(preset string, timeout time.Duration) *rig {
	r.options.Multiline = new(multiline.Rule)
	testkit.Must(r, r.options.Multiline.UnmarshalOption(&option.Node{Text: preset}))
	r.options.Multiline.Timeout = timeout
	return r
}

func (r *rig) withContainers() *rig {
	r.env.Records.AfterContainer = new(component.Records)
	return r
}

func (r *rig) Submit(_ context.Context, b *event.Batch, receipt component.Receipt) error {
	r.pressure.Lock()
	defer r.pressure.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range b.All() {
		r.messages, r.ids = append(r.messages, string(e.Text(event.Message))), append(r.ids, e.ID())
	}
	b.Release()
	if r.crashing {
		r.withheld = append(r.withheld, receipt)
	} else {
		receipt(nil)
	}
	return nil
}

func (r *rig) SubmitRecord(context.Context, []byte, component.Receipt) error {
	return errors.ErrUnsupported
}

// follower returns one that has taken its first look, for the test to drive.
func (r *rig) follower() *follower {
	f := newFollower(&r.options, r.env, r.system, newWatcher(true, r.env.Report))
	r.Cleanup(func() {
		f.closeFiles()
		f.watcher.close()
	})
	return f
}

// readAll has f read all that it can, and takes the events.
func (r *rig) readAll(f *follower) {
	for f.fillOutbox(); len(f.outbox) > 0; f.fillOutbox() {
		s := f.outbox[0]
		f.outbox = f.outbox[1:]
		testkit.Must(r, r.Submit(context.Background(), s.batch, func(error) { f.state.confirm(s.checkpoints) }))
	}
}

// scanAndRead has f look at the files and take all that it can, gathering nothing.
func (r *rig) scanAndRead(f *follower) {
	f.scan()
	r.readAll(f)
	f.closeBatch()
	r.readAll(f)
}

func (r *rig) start() {
	in := &input{options: &r.options, env: r.env, system: r.system}
	testkit.Must(r, in.Open())
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	r.cancel, r.ended = cancel, ended
	go func() { ended <- errors.Join(in.Run(ctx, r), in.Close()) }()
}

func (r *rig) stop() {
	if r.cancel == nil {
		return
	}
	r.cancel()
	testkit.Eventually(r, "the input to stop", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, receipt := range r.withheld {
			receipt(errors.New("crashed"))
		}
		r.withheld = nil
		return len(r.ended) > 0
	})
	r.cancel, r.crashing = nil, false
	testkit.Must(r, <-r.ended)
}

func (r *rig) withholdReceipts() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.crashing = true
}

// once reads all there is, as with follow = false.
func (r *rig) once() {
	follow := r.options.Follow
	r.options.Follow = false
	r.start()
	testkit.Eventually(r, "the input to end", func() bool { return len(r.ended) > 0 })
	r.stop()
	r.options.Follow = follow
}

// runUntilIdle runs the input for what it takes to be ten minutes, and stops it.
func (r *rig) runUntilIdle() {
	var ahead time.Duration
	system := r.system
	system.now = func() time.Time { return time.Now().Add(ahead) }
	system.writer = func(path string, info os.FileInfo, _ time.Time) writerState {
		return r.system.writer(path, info, time.Now())
	}
	f := newFollower(&r.options, r.env, system, newWatcher(false, r.env.Report))
	for ; ahead < 10*time.Minute; ahead += ahead/2 + time.Second {
		f.keepUp()
		r.readAll(f)
	}
	f.drain(func(pendingBatch) bool { return false })
	f.finish()
	f.closeFiles()
}

func (r *rig) got() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.messages)
}

// want waits for exactly these messages, all told, each with its own id.
func (r *rig) want(messages ...[]string) {
	r.Helper()
	want := slices.Concat(messages...)
	testkit.Eventually(r, fmt.Sprint(len(want), " events"), func() bool { return len(r.got()) >= len(want) || r.cancel == nil })
	r.mu.Lock()
	defer r.mu.Unlock()
	seen := map[event.ID]bool{}
	for i, got := range r.messages {
		if i >= len(want) || got != want[i] || seen[r.ids[i]] {
			r.Fatalf("event %d of %d is %.80q (its id is a repeat: %v), want %.80q", i, len(r.messages), got, seen[r.ids[i]], want[min(i, len(want)):min(i+1, len(want))])
		}
		seen[r.ids[i]] = true
	}
	if len(r.messages) < len(want) {
		r.Fatalf("got %d events, want %d", len(r.messages), len(want))
	}
}

// wantInAll is want, and then checks that one more run finds nothing more.
func (r *rig) wantInAll(messages ...[]string) {
	r.Helper()
	r.want(messages...)
	r.stop()
	r.once()
	r.want(messages...)
}

func (r *rig) count(counter string) int64 { return r.env.Report.Counter(counter).Load() }

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) write(name, text string) {
	testkit.Must(r, os.MkdirAll(filepath.Dir(r.path(name)), 0o700))
	f, err := os.OpenFile(r.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	testkit.Must(r, err)
	_, err = f.WriteString(text)
	testkit.Must(r, errors.Join(err, f.Close()))
}

func (r *rig) writeLines(name string, lines []string) { r.write(name, strings.Join(lines, "\n")+"\n") }

func (r *rig) read(name string) string {
	data, err := os.ReadFile(r.path(name))
	testkit.Must(r, err)
	return string(data)
}

func (r *rig) rename(from, to string) { testkit.Must(r, os.Rename(r.path(from), r.path(to))) }
func (r *rig) remove(name string)     { testkit.Must(r, os.Remove(r.path(name))) }
func (r *rig) truncate(name string)   { testkit.Must(r, os.Truncate(r.path(name), 0)) }

func (r *rig) copyTruncate(from, to string) {
	r.write(to, r.read(from))
	r.truncate(from)
}

func (r *rig) compress(from, to string) {
	r.write(to, gzipped(r.read(from)))
	r.remove(from)
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

// tick lets the filesystem's coarse clock move on.
func tick() { time.Sleep(25 * time.Millisecond) }

func numbered(prefix string, count int) (lines []string) {
	for i := range count {
		lines = append(lines, fmt.Sprintf("%s %06d of the log", prefix, i))
	}
	return lines
}

func texts(lines ...string) []string { return lines }
