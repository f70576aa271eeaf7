package journal

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/journal/internal/pebblestore"
)

// stopped returns a journal of 100 records, some in segments and, if it was
// killed, the last in its head.
func stopped(t *testing.T, killed bool) Options {
	o := small()
	o.SegmentSize = minSegmentSize
	j := open(t, o)
	putSpan(t, j, 0, 100, 3000)
	if killed {
		return kill(o)
	}
	must(t, j.Close())
	o.Report = observe.Discard()
	return o
}

func without(ids []int, lost ...int) []int {
	return slices.DeleteFunc(ids, func(id int) bool { return slices.Contains(lost, id) })
}

// survives checks that a journal delivers all but the lost records, counts and
// reports those, and goes on working.
func survives(t *testing.T, o Options, lost ...int) {
	t.Helper()
	j := open(t, o)
	put(t, j, record(100, 3000))
	sameIDs(t, drain(t, j), without(span(0, 101), lost...))
	equal(t, "damaged", j.Stats().Damaged, int64(len(lost)))
	if len(lost) > 0 && o.Report.LastFailure().Text == "" {
		t.Fatal("the damage was not reported")
	}
	must(t, j.Drained(t.Context()))
	j = reopen(t, j, o)
	sameIDs(t, drain(t, j), nil)
	equal(t, "damaged after a restart", j.Stats().Damaged, 0)
}

func TestTornLastRecord(t *testing.T) {
	for _, killed := range []bool{false, true} {
		o := stopped(t, killed)
		path, offset := locate(t, o, 99)
		equal(t, "in a log", isLog(path), killed)
		alter(t, o.FS, path, func(b []byte) []byte { return b[:offset+1500] })
		survives(t, o, 99)
		equal(t, "files set aside", len(files(o.FS, o.FS.PathJoin(o.Dir, DamagedDir))), 1)
	}
}

func TestFlippedByteCostsOneRecord(t *testing.T) {
	for _, id := range []int{0, 50, 97} {
		for _, shift := range []int{100, -20, -frameHeader} { // body, header, mark
			o := stopped(t, true)
			path, offset := locate(t, o, id)
			equal(t, "in a log", isLog(path), id == 97)
			alter(t, o.FS, path, func(b []byte) []byte { b[offset+shift] ^= 0x55; return b })
			survives(t, o, id)
		}
	}
}

func TestAnyByteOfATableCostsAtMostItsRecord(t *testing.T) {
	o := small()
	j := open(t, o)
	putSpan(t, j, 0, 3, 3000)
	must(t, j.Close())
	path := filesLike(o, isTable)[0]
	table := contents(t, o.FS, path)
	for at := range table {
		if at < 9000 && at%3000 > 200 {
			continue // the middle of a record's data
		}
		damaged := powerCut(o)
		alter(t, damaged.FS, path, func(b []byte) []byte { b[at] ^= 0xc1; return b })
		want := span(0, 3)
		for id := range 3 {
			if start := bytes.Index(table, payload(id, 24)); start-frameHeader <= at && at < start+3000 {
				want = without(want, id)
			}
		}
		j, err := Open(damaged)
		must(t, err)
		sameIDs(t, drain(t, j), want)
		must(t, j.Close())
	}
}

func TestDamageInALargeRecordDoesNotStallTheReader(t *testing.T) {
	o := small()
	o.MaxSize = 0
	j := open(t, o)
	put(t, j, record(0, 16<<20))
	put(t, j, record(1, 100))
	must(t, j.Close())
	alter(t, o.FS, filesLike(o, isTable)[0], func(b []byte) []byte { b[len(b)/2] ^= 0x55; return b })
	sameIDs(t, drain(t, open(t, o)), []int{1})
}

func TestRecordAfterALostTailIsHandedOut(t *testing.T) {
	o := small()
	j := open(t, o)
	putSpan(t, j, 0, 2, 100)
	first := next(t, j)
	must(t, j.Rewrite(first.Seq+1, nil, 0))
	j = reopen(t, j, o)
	put(t, j, record(2, 100))
	equal(t, "first", idOf(t, next(t, j)), 0)
	equal(t, "second", idOf(t, next(t, j)), 2)
}

func TestDamageAroundRecordsCostsNothing(t *testing.T) {
	garble := func(b []byte) []byte { return bytes.Repeat([]byte{0xa5}, len(b)) }
	for _, part := range []string{"MANIFEST", "OPTIONS", "marker", ledgerName, formatPrefix} {
		for _, remove := range []bool{false, true} {
			o := stopped(t, true)
			paths := filesLike(o, func(path string) bool { return strings.Contains(path, part) })
			if len(paths) == 0 {
				t.Fatalf("no %s file", part)
			}
			for _, path := range paths {
				alter(t, o.FS, path, garble)
				if remove {
					must(t, o.FS.Remove(path))
				}
			}
			survives(t, o)
		}
	}
	o := stopped(t, true)
	for _, path := range filesLike(o, isTable) {
		alter(t, o.FS, path, func(b []byte) []byte { return append(b[:len(b)-60], garble(b[:60])...) })
	}
	alter(t, o.FS, filesLike(o, isLog)[0], func(b []byte) []byte {
		copy(b, garble(b[:pebblestore.LogBlockHeader]))
		copy(b[pebblestore.LogBlock:], garble(b[:pebblestore.LogBlockHeader]))
		return b
	})
	survives(t, o)
}

func TestLostSegmentIsCounted(t *testing.T) {
	for _, emptied := range []bool{false, true} {
		o := stopped(t, false)
		path := filesLike(o, isTable)[1]
		var lost []int
		for _, r := range scanFrames(contents(t, o.FS, path)).intact {
			lost = append(lost, idOf(t, r))
		}
		alter(t, o.FS, path, func([]byte) []byte { return nil })
		if !emptied {
			must(t, o.FS.Remove(path))
		}
		survives(t, o, lost...)
	}
}

func TestSegmentRemovedUnderARunningJournal(t *testing.T) {
	o := stopped(t, false)
	j := open(t, o)
	must(t, o.FS.Remove(filesLike(o, isTable)[0]))
	got := drain(t, j)
	sameIDs(t, got, span(int(j.Stats().Damaged), 100))
	must(t, j.Drained(t.Context()))
}

func TestUndecodableRecordIsSetAside(t *testing.T) {
	o := stopped(t, false)
	j := open(t, o)
	for id := range 100 {
		if r := next(t, j); id == 40 {
			j.SetAside(r.Seq, errors.New("unknown codec"))
		}
	}
	equal(t, "damaged", j.Stats().Damaged, 1)
	equal(t, "reported", strings.Contains(o.Report.LastFailure().Text, "set aside"), true)
	sameIDs(t, drain(t, open(t, powerCut(o))), without(span(0, 100), 40))
	kept := files(o.FS, o.FS.PathJoin(o.Dir, DamagedDir))
	equal(t, "the copy", bytes.Equal(contents(t, o.FS, kept[0]), payload(40, 3000)), true)
}

func TestWhatIsSetAsideStaysWithinMaxSize(t *testing.T) {
	o, _ := measured(t)
	j := open(t, o)
	for id := range 100 {
		put(t, j, record(id, 100_000))
		j.SetAside(next(t, j).Seq, errors.New("unknown codec"))
	}
	equal(t, "damaged", j.Stats().Damaged, 100)
	kept := files(o.FS, o.FS.PathJoin(o.Dir, DamagedDir))
	equal(t, "the newest kept", idOf(t, Record{Data: contents(t, o.FS, kept[len(kept)-1])}), 99)
}

func TestLedgerOverflowRepeatsAndLosesNothing(t *testing.T) {
	e := ledgerEntry{generation: 1}
	for priority := 1; priority <= maxPriority; priority++ {
		l := laneEntry{priority: priority, unreadSeq: 1 << 62}
		for i := range uint64(1000) {
			l.unacked = append(l.unacked, recordInfo{seq: 1<<61 + i})
		}
		e.lanes = append(e.lanes, l)
	}
	slot := e.appendSlot(nil)
	got, ok := parseSlot(slot)
	if !ok || len(slot) > slotSize || len(got.lanes) != maxPriority {
		t.Fatalf("a slot of %d bytes with %d lanes", len(slot), len(got.lanes))
	}
	for _, l := range got.lanes {
		if n := uint64(len(l.unacked)); n < 1000 {
			equal(t, "cursor", l.unreadSeq, 1<<61+n)
		}
	}
}

func FuzzScanFrames(f *testing.F) {
	frame := appendFrame(nil, &Record{Seq: 1, Count: 2, Priority: 3, Note: "note", Data: []byte("data")})
	f.Add(frame)
	f.Add(slices.Concat(frame[:20], frame, frame[:len(frame)-1]))
	f.Fuzz(func(t *testing.T, b []byte) {
		for _, r := range scanFrames(b).intact {
			if !bytes.Contains(b, appendFrame(nil, &r)) {
				t.Fatalf("record %d is not in the input", r.Seq)
			}
		}
		scanFrames(pebblestore.StripBlockHeaders(slices.Clone(b)))
	})
}

func FuzzParseSlot(f *testing.F) {
	f.Add(ledgerEntry{1, 2, 3, []laneEntry{{10, 9, []recordInfo{{seq: 4}, {seq: 6}}}}}.appendSlot(nil)[slotHeader:])
	f.Fuzz(func(t *testing.T, body []byte) {
		slot := append(make([]byte, slotHeader), body...)
		le.PutUint32(slot[4:], uint32(len(slot)))
		le.PutUint32(slot, checksum(slot[4:]))
		if e, ok := parseSlot(slot); ok {
			again, ok := parseSlot(e.appendSlot(nil))
			equal(t, "parses again", ok && len(again.lanes) == len(e.lanes), true)
		}
	})
}

func FuzzParseName(f *testing.F) {
	f.Add(summary{priority: 10, first: 1, last: 9, oldest: -5, newest: 6, written: amount{1, 2, 3}}.name())
	f.Fuzz(func(t *testing.T, name string) {
		if s, ok := parseName(name); ok {
			equal(t, "name", s.name(), name)
		}
	})
}

func TestEveryDamagedFileIsLogged(t *testing.T) {
	o := stopped(t, true)
	var log *testkit.Buffer
	o.Report, log = testkit.Reporter(t)
	for _, id := range []int{0, 50, 97} {
		path, offset := locate(t, o, id)
		alter(t, o.FS, path, func(b []byte) []byte { b[offset+100] ^= 0x55; return b })
	}
	survives(t, o, 0, 50, 97)
	equal(t, "losses in the log", strings.Count(log.String(), "events_lost=1"), 3)
}
