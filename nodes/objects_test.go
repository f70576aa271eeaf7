package nodes_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/store"
)

// A bucket keeps objects by name, so that a second Put replaces the first.
type bucket struct {
	mu      sync.Mutex
	objects map[string]string
	// unanswered has each Put store its object and then fail, as a time-out may.
	unanswered bool
}

type bucketStore struct {
	*bucket
	*bucketOptions
}

type bucketOptions struct {
	Size int           `key:"size" default:"1000000000"`
	Age  time.Duration `key:"age" default:"1h"`
	By   string        `key:"by" default:"app"`
}

func (b *bucket) outputType() component.OutputType {
	b.objects = map[string]string{}
	return component.DeclareObjectOutput(component.OutputType{Name: "bucket"}, func(o *bucketOptions, _ component.OutputEnv) (component.ObjectStore, error) {
		return bucketStore{b, o}, nil
	})
}

func (s bucketStore) Limits() component.ObjectLimits {
	return component.ObjectLimits{Size: int64(s.Size), Age: s.Age}
}

func (s bucketStore) Partition(dst []byte, e event.Event) []byte {
	return append(dst, e.Text(event.NameOf(s.By))...)
}

func (b *bucket) Put(_ context.Context, o component.Object) error {
	lines, err := io.ReadAll(o.Lines)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.objects[o.Partition+"/"+o.Name] = string(lines)
	if b.unanswered {
		return errors.New("timed out")
	}
	return err
}

func (b *bucket) setUnanswered(unanswered bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unanswered = unanswered
}

func (b *bucket) all() map[string]string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.objects)
}

// wantOnce checks that the bucket has just the events with these numbers, once each.
func (b *bucket) wantOnce(t *testing.T, from, to int) {
	t.Helper()
	var got, want []string
	for _, lines := range b.all() {
		got = append(got, strings.Fields(lines)...)
	}
	for i := from; i < to; i++ {
		want = append(want, nodetest.Message(i))
	}
	wantEqual(t, slices.Sorted(slices.Values(got)), want...)
}

func bucketTopology(keys string) string {
	return "inputs.in.type = 'feed'\nroutes.main.path = 'in => out'\n[outputs.out]\ntype = 'bucket'\nformat = 'message'\nretry_interval = '10ms'\n" + keys
}

func feedApps(n *nodetest.Node, from, to int) {
	var objects []string
	for i := from; i < to; i++ {
		objects = append(objects, fmt.Sprintf(`{"message":%q,"app":"app%d","n":%d}`, nodetest.Message(i), i%3, i))
	}
	n.Feed("in", objects...)
}

func TestObjectsAreGatheredByPartitionUntilTheyAreLargeEnough(t *testing.T) {
	b := new(bucket)
	n := nodetest.Start(t, bucketTopology("size = 1200"), b.outputType()) // 100 events
	for i := 0; i < 630; i += 30 {
		feedApps(n, i, i+30)
	}
	testkit.Eventually(t, "two sets", func() bool { return n.Output("out").Journal.Events == 30 })
	wantEqual(t, []int{len(b.all())}, 6)
	for name, lines := range b.all() {
		wantEqual(t, []int{len(lines)}, 1200)
		if !strings.HasPrefix(name, "app") {
			t.Errorf("an object is called %s", name)
		}
	}
	n.Stop()
	b.wantOnce(t, 0, 630)
}

func TestAnObjectIsSentWhenItIsOldEnough(t *testing.T) {
	b := new(bucket)
	n := nodetest.Start(t, bucketTopology("age = '10ms'"), b.outputType())
	feedApps(n, 0, 5)
	n.AwaitDrained("out")
	b.wantOnce(t, 0, 5)
}

// A copy of the data directory, taken while a Put is unanswered, is what a crash leaves.
func TestObjectsKeepTheirBoundariesOverACrashAndAChangeOfPartitions(t *testing.T) {
	b := new(bucket)
	kind := b.outputType()
	b.setUnanswered(true)
	n := nodetest.Start(t, bucketTopology("age = '1ms'"), kind)
	feedApps(n, 0, 30)
	testkit.Eventually(t, "a Put", func() bool { return len(b.all()) > 0 })
	feedApps(n, 30, 60)
	testkit.Must(t, n.Rewrite(bucketTopology("age = '1ms'\nby = 'n'")))

	after := nodetest.New(t, bucketTopology("age = '1ms'\nby = 'none'"), kind)
	testkit.Must(t, os.CopyFS(filepath.Join(after.Dir, "node.data"), os.DirFS(filepath.Join(n.Dir, "node.data"))))
	n.Stop()
	b.setUnanswered(false)
	testkit.Must(t, after.Start())
	after.AwaitDrained("out")
	b.wantOnce(t, 0, 60)
	wantEqual(t, []int{len(b.all())}, 4)
}

// The manifest is synced before the journal's acknowledgements are.
func TestRecordsThatWereSentAreNotSentAgainIfTheirAcknowledgementIsLost(t *testing.T) {
	b := new(bucket)
	kind := b.outputType()
	n := nodetest.Start(t, bucketTopology(""), kind)
	feedApps(n, 0, 30)
	after := nodetest.New(t, bucketTopology(""), kind)
	testkit.Must(t, os.CopyFS(filepath.Join(after.Dir, "node.data"), os.DirFS(filepath.Join(n.Dir, "node.data"))))
	n.Stop()
	objects := filepath.Join("node.data", "stream_output", "out", store.ObjectsDir)
	testkit.Must(t, os.RemoveAll(filepath.Join(after.Dir, objects)))
	testkit.Must(t, os.CopyFS(filepath.Join(after.Dir, objects), os.DirFS(filepath.Join(n.Dir, objects))))

	testkit.Must(t, after.Start())
	feedApps(after, 30, 40)
	after.Stop()
	b.wantOnce(t, 0, 40)
}

func TestADamagedManifestIsSetAside(t *testing.T) {
	b := new(bucket)
	n := nodetest.Start(t, bucketTopology(""), b.outputType())
	feedApps(n, 0, 30)
	n.Stop()
	testkit.WriteFile(t, filepath.Join(n.Dir, "node.data", "stream_output", "out", store.ObjectsDir, "manifest.json"), `{"version":1,"se`)
	testkit.Must(t, n.Start())
	feedApps(n, 30, 40)
	testkit.Eventually(t, "the report", func() bool { return n.Count("out", "damaged_state") == 1 })
	n.Stop()
	b.wantOnce(t, 0, 40)
}

func TestAPurgeReachesObjectsThatAreNotSentYet(t *testing.T) {
	b := new(bucket)
	n := nodetest.Start(t, bucketTopology("by = 'none'"), b.outputType())
	feedApps(n, 0, 30)
	b.setUnanswered(true)
	testkit.Must(t, n.Rewrite(bucketTopology("by = 'none'\nage = '1ms'")))
	testkit.Eventually(t, "a Put", func() bool { return len(b.all()) > 0 })
	count, err := n.Purge(t.Context(), store.Selection{Query: "n:<10"}, nil)
	testkit.Must(t, err)
	wantEqual(t, []int64{count}, 10)
	b.setUnanswered(false)
	n.AwaitDrained("out")
	b.wantOnce(t, 10, 30)
}
