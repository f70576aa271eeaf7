package journal

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skidway/skidway/journal/internal/pebblestore"
)

var modelSeeds = flag.Int("seeds", 12, "how many runs TestModel makes")

// A model knows what a journal owes, and checks it after each random step.
type model struct {
	*testing.T
	rng  *rand.Rand
	o    Options
	disk *faultyFS
	j    *Journal

	lastID  int
	owed    map[int]Record // synced, and not delivered or excused; without Data
	out     map[int]uint64 // handed out
	settled map[int]bool   // delivered or dropped: a crash may bring these back
	hurt    map[int]bool   // in the file that has just been damaged
	dropped int64          // of Stats.DroppedFull, accounted for
}

func TestModel(t *testing.T) {
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) { newModel(t, seed).run() })
		})
	}
}

func newModel(t *testing.T, seed int) *model {
	m := &model{
		T: t, rng: rand.New(rand.NewPCG(uint64(seed), 0)), o: small(),
		owed: map[int]Record{}, settled: map[int]bool{}, hurt: map[int]bool{},
	}
	m.o.WhenFull = []Policy{Block, DropOldest, DropNewest}[seed%3]
	m.o.MaxAge = time.Duration(seed/3%2) * time.Hour
	m.o.Retain = time.Duration(seed/6%2) * 20 * time.Minute
	if seed%5%2 == 1 {
		m.o.memory = scarce().memory
	}
	m.start(m.o.FS)
	return m
}

func (m *model) start(fs vfs.FS) {
	m.disk = newFaultyFS(fs)
	m.disk.slowEvery = 11 // so that Pebble's work in the background overlaps the journal's
	m.o.FS, m.out, m.dropped = m.disk, map[int]uint64{}, 0
	m.j = open(m, m.o)
}

func (m *model) run() {
	steps := []func(){
		m.write, m.write, m.write, m.flood, m.keepUp, m.read, m.read, m.read, m.ack, m.ack, m.ack,
		m.rewind, m.rewrite, m.wait, m.restart, m.crash, m.damage, m.fillDisk,
	}
	for range 120 {
		steps[m.rng.IntN(len(steps))]()
		m.check(false)
	}
	m.rewind()
	for len(m.owed) > 0 {
		m.read()
		m.ack()
	}
	must(m, m.j.Drained(m.Context()))
}

func (m *model) newRecord(size int) Record {
	m.lastID++
	return Record{Count: 1 + m.rng.IntN(9), Priority: []int{10, 10, 1, 50}[m.rng.IntN(4)], Data: payload(m.lastID, size), SyncMayWait: m.lastID%3 == 0}
}

func (m *model) owe(r Record) {
	m.owed[m.lastID] = Record{Count: r.Count, Priority: r.Priority, Time: time.Now()}
}

func (m *model) writeSome(n, most int) {
	for range n {
		r := m.newRecord(m.rng.IntN(most))
		if !tryPut(m, m.j, r) {
			return
		}
		if dropped := m.j.Stats().DroppedFull; m.o.WhenFull == DropNewest && dropped > m.dropped {
			equal(m, "events dropped", dropped-m.dropped, int64(r.Count))
			m.dropped = dropped
			return
		}
		m.owe(r)
	}
}

func (m *model) write() { m.writeSome(m.rng.IntN(20), 8000) }
func (m *model) flood() { m.writeSome(m.rng.IntN(20), 200_000) }

// keepUp passes a few segments' worth through, so that logs are deferred.
func (m *model) keepUp() {
	for range m.rng.IntN(30) {
		m.read()
		m.ack()
		if m.j.Stats().Bytes < 1<<20 {
			m.writeSome(2, 30_000)
			m.check(false)
		}
	}
}

func (m *model) read() {
	for range m.rng.IntN(25) {
		r, ok := m.j.TryNext()
		if !ok {
			equal(m, "records not handed out", len(m.owed)-len(m.out), 0)
			return
		}
		id := idOf(m, r)
		if _, owed := m.owed[id]; !owed || m.out[id] != 0 {
			m.Fatalf("record %d was handed out again", id)
		}
		for other, earlier := range m.owed {
			if earlier.Priority == r.Priority && earlier.Seq < r.Seq && m.out[other] == 0 {
				m.Fatalf("record %d overtook %d", id, other)
			}
		}
		m.out[id] = r.Seq
	}
}

func (m *model) settle(id int) {
	m.settled[id] = true
	delete(m.owed, id)
	delete(m.out, id)
}

func (m *model) ack() {
	for _, id := range slices.Sorted(maps.Keys(m.out)) {
		if m.rng.IntN(4) > 0 {
			m.j.Ack(m.out[id])
			m.settle(id)
		}
	}
}

func (m *model) anyOwed() (int, bool) {
	if len(m.owed) == 0 {
		return 0, false
	}
	return slices.Sorted(maps.Keys(m.owed))[m.rng.IntN(len(m.owed))], true
}

func (m *model) rewind() {
	m.j.Rewind()
	clear(m.out)
}

// rewrite gives records new ids, so that an old one coming back is noticed.
func (m *model) rewrite() {
	for range m.rng.IntN(6) {
		id, ok := m.anyOwed()
		if !ok {
			return
		}
		r := m.owed[id]
		m.lastID++
		r.Count = m.rng.IntN(3)
		must(m, m.j.Rewrite(r.Seq, payload(m.lastID, 0), r.Count))
		if r.Count > 0 {
			m.owed[m.lastID] = r
			if m.out[id] != 0 {
				m.out[m.lastID] = r.Seq
			}
		}
		delete(m.owed, id)
		delete(m.out, id)
	}
	if m.rng.IntN(2) == 0 {
		m.crash()
	}
}

func (m *model) wait() {
	time.Sleep(time.Duration(m.rng.IntN(4)*7)*time.Minute + 7*time.Second)
}

func (m *model) restart() {
	must(m, m.j.Close())
	m.start(m.disk.FS)
}

func (m *model) cutPower() vfs.FS {
	synctest.Wait()
	cfg := vfs.CrashCloneCfg{UnsyncedDataPercent: m.rng.IntN(3) * 50, RNG: rand.New(rand.NewPCG(m.rng.Uint64(), 0))}
	fs := m.disk.FS.(*vfs.MemFS).CrashClone(cfg)
	must(m, m.j.Close())
	return fs
}

func (m *model) crash() {
	m.start(m.cutPower())
	m.check(true)
}

// damage spoils a stretch of one file, and excuses just the records there.
func (m *model) damage() {
	fs := m.cutPower()
	paths := files(fs, testDir)
	path := paths[m.rng.IntN(len(paths))]
	intact := func(b []byte) []Record {
		if isLog(path) {
			b = pebblestore.StripBlockHeaders(slices.Clone(b))
		}
		return scanFrames(b).intact
	}
	if fs.PathBase(path) != editsName {
		alter(m, fs, path, func(b []byte) []byte {
			before := intact(slices.Clone(b))
			at := m.rng.IntN(len(b) + 1)
			if m.rng.IntN(3) == 0 {
				b = b[:at]
			} else {
				clear(b[at:min(at+m.rng.IntN(5000), len(b))])
			}
			after := intact(b)
			for _, r := range before {
				if !slices.ContainsFunc(after, func(kept Record) bool { return kept.Seq == r.Seq }) {
					m.hurt[idOf(m, r)] = true
				}
			}
			return b
		})
	}
	m.start(fs)
	m.check(true)
	clear(m.hurt) // a record that is still there had a second copy, and is owed like any other
}

// fillDisk has a write meet a full disk, which the reader has to get by on.
func (m *model) fillDisk() {
	if m.j.Stats().Bytes > 1<<20 {
		return
	}
	m.disk.set(func() { m.disk.capacity = m.disk.used + int64(m.rng.IntN(40_000)) })
	r := m.newRecord(50_000)
	done, err := start(m.Context(), m.j, r)
	must(m, err)
	m.owe(r)
	synctest.Wait()
	m.ack()
	time.Sleep(3 * time.Second)
	m.disk.set(func() { m.disk.capacity = 0 })
	must(m, <-done)
}

func (m *model) check(crashed bool) {
	if m.o.MaxAge > 0 {
		time.Sleep(time.Second) // expiry goes in steps
	}
	synctest.Wait()
	found := map[int]Record{}
	var events int64
	must(m, m.j.Scan(m.Context(), func(r Record, delivered bool) error {
		if id := int(le.Uint64(r.Data)); !delivered {
			if owed, ok := m.owed[id]; ok && owed.Count != r.Count || !ok && (!crashed || !m.settled[id]) {
				m.Fatalf("record %d with %d events should not be waiting", id, r.Count)
			}
			r.Data = nil
			found[id] = r
			events += int64(r.Count)
		}
		return nil
	}))
	stats := m.j.Stats()
	var dropped int64
	for id, r := range m.owed {
		if _, ok := found[id]; ok {
			continue
		}
		if aged := m.o.MaxAge > 0 && time.Since(r.Time) >= m.o.MaxAge; !aged && !m.hurt[id] {
			dropped += int64(r.Count)
		}
		m.settle(id)
	}
	// What a crash brought back can be dropped before the model has seen it.
	if counted := stats.DroppedFull - m.dropped; dropped > counted || dropped < counted && !crashed && m.o.MaxAge == 0 {
		m.Fatalf("%d events are missing, and %d were dropped", dropped, counted)
	}
	m.owed, m.dropped = found, stats.DroppedFull
	if stats.Events != events && (stats.Events < events || m.o.MaxAge == 0 || time.Since(stats.Oldest) < m.o.MaxAge) {
		m.Fatalf("Stats has %d events waiting, and Scan %d", stats.Events, events)
	}
	if peak := m.disk.peakUsed(); peak > m.o.MaxSize {
		m.Fatalf("the journal took %d bytes", peak)
	}
}
