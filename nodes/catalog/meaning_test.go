package catalog_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/catalog"
	"github.com/skidway/skidway/nodes/nodetest"
)

// A meaning is what an event says, whichever protocol carries it.
type meaning struct {
	time          time.Time
	severity      int // syslog's code
	host, message string
}

// A sent event has a meaning, and fields in which its input's protocol states it.
type sent struct {
	meaning
	stated map[string]any
}

// A received event is what a destination made of one. A protocol with a header
// gives its meaning, and one that carries fields gives those.
type received struct {
	raw     string
	meaning *meaning
	fields  map[string]any
}

// scratch is a value that events have only in @metadata.
const scratch = "only-in-metadata"

var serial = regexp.MustCompile(`event-\d+`)

// An inbox gathers what one destination received, by each event's serial number.
type inbox struct {
	sync.Mutex
	events map[string]received
	poll   func() // nil unless events must be fetched
}

func (in *inbox) add(r received) {
	in.Lock()
	defer in.Unlock()
	in.events[serial.FindString(r.raw)] = r
}

func (in *inbox) await(t *testing.T, count int) (events map[string]received) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint(count, " events"), func() bool {
		if in.poll != nil {
			in.poll()
		}
		in.Lock()
		defer in.Unlock()
		events = maps.Clone(in.events)
		return len(events) >= count
	})
	return events
}

// A world is one node with an input and an output of every type, on one route.
type world struct {
	*testing.T
	random *rand.Rand
	node   *nodetest.Node
	extras []any // for nodetest.Start
	sent   map[string]sent
}

func (w *world) newMeaning() meaning {
	tails := []string{"", " plain words", ` "quoted" \ {a} %{b} <13>`, " zoë 日本語", "\ttab"}
	return meaning{
		time:     time.UnixMilli(1e12 + w.random.Int64N(8e11)).UTC(),
		severity: w.random.IntN(8),
		host:     fmt.Sprintf("origin-%d.example.com", w.random.IntN(1000)),
		message:  fmt.Sprintf("event-%d%s", len(w.sent), pick(w, tails...)),
	}
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

// records makes some events in one protocol's own form.
func (w *world) records(write func(*world, meaning) (record string, stated map[string]any)) (all []string) {
	for range 12 {
		m := w.newMeaning()
		record, stated := write(w, m)
		w.sent[serial.FindString(m.message)] = sent{m, stated}
		all = append(all, record)
	}
	return all
}

func TestMeaningSurvivesFromEachInputToEachOutput(t *testing.T) {
	t.Parallel()
	for _, metadata := range []bool{false, true} {
		t.Run(fmt.Sprint("metadata=", metadata), func(t *testing.T) {
			w := &world{T: t, random: rand.New(rand.NewPCG(14, uint64(len(t.Name())))), sent: map[string]sent{}, extras: []any{catalog.All}}
			for name, in := range w.start(metadata) {
				t.Run(name, func(t *testing.T) {
					keeps := metadata || name == "lumberjack" || name == "zeromq" || name == "forward"
					events := in.await(t, len(w.sent))
					for id, want := range w.sent {
						got := events[id]
						if problem := got.differsFrom(want); problem != "" {
							t.Errorf("%s: %s; it was sent as %v", got.raw, problem, want.stated)
						}
						if name != "syslog" && name != "relp" && strings.Contains(got.raw, scratch) != keeps {
							t.Errorf("%s: @metadata should be there: %v", got.raw, keeps)
						}
					}
				})
			}
		})
	}
}

// start runs the node, sends to each input, and returns the destinations by type.
func (w *world) start(metadata bool) map[string]*inbox {
	var tables strings.Builder
	var inputs, outputs []string
	var senders []func()
	inboxes := map[string]*inbox{}
	for _, kind := range catalog.All.Inputs {
		if sources[kind.Name] == nil {
			w.Fatalf("add the input %s to sources", kind.Name)
		}
		keys, send := sources[kind.Name](w)
		inputs, senders = append(inputs, "from_"+kind.Name), append(senders, send)
		fmt.Fprintf(&tables, "[inputs.from_%s]\ntype = %[1]q\n%s\n", kind.Name, keys)
	}
	for _, kind := range catalog.All.Outputs {
		if destinations[kind.Name] == nil {
			w.Fatalf("add the output %s to destinations", kind.Name)
		}
		inboxes[kind.Name] = &inbox{events: map[string]received{}}
		outputs = append(outputs, "to_"+kind.Name)
		keys := destinations[kind.Name](w, inboxes[kind.Name])
		fmt.Fprintf(&tables, "[outputs.to_%s]\ntype = %[1]q\nmetadata = %v\n%s\n", kind.Name, metadata, keys)
	}
	fmt.Fprintf(&tables, "[pipelines.note]\nrules = [{ type = 'add', fields = { '@metadata.note' = %q } }]\n", scratch)
	fmt.Fprintf(&tables, "[routes.all]\npath = '%s => note => %s'\n", strings.Join(inputs, ", "), strings.Join(outputs, ", "))
	w.node = nodetest.Start(w.T, tables.String(), w.extras...)
	for _, send := range senders {
		send()
	}
	return inboxes
}

func (r received) differsFrom(want sent) string {
	if r.meaning != nil {
		if *r.meaning != want.meaning {
			return fmt.Sprintf("it means %v, not %v", *r.meaning, want.meaning)
		}
		return ""
	}
	at, err := time.Parse(time.RFC3339, fmt.Sprint(r.fields["@timestamp"]))
	if err != nil || !at.Equal(want.time) || r.fields["message"] != want.message {
		return fmt.Sprintf("its time is not %v, or its message not %q", want.time, want.message)
	}
	for _, name := range slices.Sorted(maps.Keys(want.stated)) {
		// Stores change the dots in names.
		if got := strings.ReplaceAll(fmt.Sprint(r.fields[name]), "host_name", "host.name"); got != fmt.Sprint(want.stated[name]) {
			return fmt.Sprintf("its %s is %s", name, got)
		}
	}
	return ""
}
