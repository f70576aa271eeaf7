package filter

import (
	"container/list"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/skidway/skidway/event"
)

// This file is the state of the dedupe and aggregate rules: groups of events that
// have been absorbed, each of which ends in one summary.
//
// What a batch adds to a group stays in a share of its own until the batch is sure to
// be stored. So a batch that is run again is counted once, even if other inputs have
// added to the group meanwhile. A group is emitted only when no other batch has a
// share in it. Each batch saves the summaries of the groups that it has added to.

const (
	// maxGroupsSize bounds the memory of one rule at one place.
	maxGroupsSize = 32 << 20
	// maxGroupSize is where a group whose lists keep growing ends early.
	maxGroupSize = 256 << 10
	// Each batch saves its groups whole. So that a list which grows slowly is not written
	// over and over, a group of slowGroupSize ends once it has been saved mostSaves times over.
	slowGroupSize = 32 << 10
	mostSaves     = 64
	// groupOverhead is about what a group takes besides its values.
	groupOverhead = 512
)

// A grouping is how a rule makes groups and summaries.
type grouping struct {
	by      []event.Ref
	window  time.Duration
	maxKeys int
	columns []column
	end     *Condition
	// dedupes has each group's first event pass, and its summary be a whole event.
	dedupes bool
	// baseRefs are the fields that any other summary takes from its first event.
	baseRefs []event.Ref
}

func (g *grouping) rule() Rule {
	g.baseRefs = slices.Concat(baseFields, g.by)
	return Rule{ReadOnly: true, Remembers: true, NewState: func() State {
		return &groups{grouping: g, seed: rand.Uint64(), open: map[xxh3.Uint128]*group{}, shares: map[*Pass]*[]*share{}}
	}}
}

type groups struct {
	*grouping
	seed uint64
	ids  event.Minter
	open map[xxh3.Uint128]*group
	// queue has the groups that are not emitted: the ended ones, and then the oldest first.
	queue list.List
	// count and size also cover the groups that are being emitted.
	count, size int
	shares      map[*Pass]*[]*share
	sum         totals // room to add up shares in
}

type group struct {
	key xxh3.Uint128
	// id is new for each group. One derived from an event could come again after a
	// crash with another count, and a store would drop that as a repeat.
	id     event.ID
	opened time.Time
	queued *list.Element // nil once it is emitted
	size   int
	// written is the sum of its sizes at each save.
	written int
	// base is the fields that the summary takes from one event.
	base []byte
	// hashes are those that redact rules have put in base.
	hashes []byte
	totals totals
	shares []*share

	awaitsFirst bool
	// saved says that some pass has saved the group, and baseSaved that such a pass was kept.
	saved, baseSaved bool
}

// A share is what one pass has added to a group.
type share struct {
	group  *group
	pass   *Pass
	totals totals
}

func (s *groups) Apply(run *Run, e event.Event) Outcome {
	key, hasKey := s.keyOf(run, e)
	if !hasKey {
		return Unchanged
	}
	g := s.open[key]
	if g != nil && run.Now().Sub(g.opened) >= s.window {
		s.endGroup(g)
		g = nil
	}
	if s.dedupes && s.passes(run, key, g) {
		return Unchanged
	}
	ends, shown := s.end != nil && s.end.Match(e), e
	if !s.dedupes || g.base == nil {
		shown = run.Redacted(e)
	}
	for i := range s.columns {
		if !s.columns[i].accepts(shown) {
			return run.Fail(s.columns[i].failure)
		}
	}
	if g == nil {
		ends, g = ends || s.isFull(), s.startGroup(run, key)
	}
	grown := s.holdBase(run, g, shown) + s.shareOf(run, g).totals.add(run, s.columns, shown)
	g.size, s.size = g.size+grown, s.size+grown
	if ends || !s.dedupes && grown > 0 && (g.isTooLarge() || s.size >= maxGroupsSize) {
		s.endGroup(g)
		if len(g.shares) == 1 {
			s.emit(run, g)
		}
	}
	return Dropped
}

func (g *group) isTooLarge() bool {
	return g.size >= maxGroupSize || g.size >= slowGroupSize && g.written >= mostSaves*g.size
}

// keyOf returns false for an event that lacks one of the fields.
func (s *groups) keyOf(run *Run, e event.Event) (xxh3.Uint128, bool) {
	run.text = run.text[:0]
	for i := range s.by {
		kind, value, exists := s.by[i].Get(e)
		if !exists || kind == event.Null {
			return xxh3.Uint128{}, false
		}
		run.text = append(binary.AppendUvarint(append(run.text, byte(kind)), uint64(len(value))), value...)
	}
	return xxh3.Hash128Seed(run.text, s.seed), true
}

func (s *groups) isFull() bool { return s.count > s.maxKeys-1 || s.size >= maxGroupsSize }

// passes reports whether a dedupe rule lets an event of the group g, which may be
// nil, go on: because it is the first, or because there is no room to hold it.
func (s *groups) passes(run *Run, key xxh3.Uint128, g *group) bool {
	if g != nil && !g.awaitsFirst {
		return g.base == nil && s.size >= maxGroupsSize
	}
	if g != nil {
		g.awaitsFirst = false
	} else if s.makeRoom() {
		g = s.startGroup(run, key)
	} else {
		return true
	}
	run.Undo(func() { g.awaitsFirst = true })
	return true
}

// makeRoom forgets the oldest group that has had no repeat, if it has to and finds one soon.
func (s *groups) makeRoom() bool {
	const mostTries = 16
	oldest := s.queue.Front()
	for tries := 0; s.isFull() && oldest != nil && tries < mostTries; tries++ {
		g := oldest.Value.(*group)
		oldest = oldest.Next()
		if g.base == nil {
			s.dequeue(g)
			s.release(g)
		}
	}
	return !s.isFull()
}

func (s *groups) startGroup(run *Run, key xxh3.Uint128) *group {
	g := &group{key: key, id: s.ids.Next(), opened: run.Now(), size: groupOverhead}
	g.queued, s.open[key] = s.queue.PushBack(g), g
	s.count, s.size = s.count+1, s.size+g.size
	return g
}

// endGroup lets no more events join g, and makes it due.
func (s *groups) endGroup(g *group) {
	delete(s.open, g.key)
	s.queue.MoveToFront(g.queued)
}

func (s *groups) dequeue(g *group) {
	if s.open[g.key] == g {
		delete(s.open, g.key)
	}
	s.queue.Remove(g.queued)
	g.queued = nil
}

func (s *groups) release(g *group) { s.count, s.size = s.count-1, s.size-g.size }

var baseFields = []event.Ref{event.NewRef(event.Timestamp.String()).Exact(), event.NewRef(event.Source.String()).Exact()}

// holdBase gives a group its base if it has none, and returns the bytes that this took.
// The base has, for each field, its key or its number in baseRefs, its kind and its value.
func (s *groups) holdBase(run *Run, g *group, e event.Event) (size int) {
	if g.base != nil {
		return 0
	}
	packed := run.text[:0]
	if b := e.Batch(); s.dedupes {
		for _, f := range e.Fields() {
			packed = appendSized(append(appendSized(packed, b.KeyName(f.Key)), byte(f.Value.Kind)), b.Bytes(f.Value))
		}
	}
	for i := 0; !s.dedupes && i < len(s.baseRefs); i++ {
		if kind, text, exists := s.baseRefs[i].Get(e); exists {
			packed = appendSized(append(binary.AppendUvarint(packed, uint64(i)), byte(kind)), text)
		}
	}
	run.text, g.base, g.hashes = packed, append([]byte{}, packed...), appendHashes(nil, packed, run.made, run.pass.hashed)
	return len(g.base) + len(g.hashes)
}

func (s *groups) shareOf(run *Run, g *group) *share {
	pass := run.pass
	for _, own := range g.shares {
		if own.pass == pass {
			return own
		}
	}
	if s.shares[pass] == nil {
		s.shares[pass] = new([]*share)
		run.Keep(func() { s.settle(pass, true) })
		run.Undo(func() { s.settle(pass, false) })
	}
	own, all := &share{group: g, pass: pass}, s.shares[pass]
	g.shares, *all = append(g.shares, own), append(*all, own)
	return own
}

// settle takes a pass's shares out of their groups, and adds them up if it was kept.
func (s *groups) settle(pass *Pass, kept bool) {
	for _, own := range *s.shares[pass] {
		g := own.group
		g.shares = slices.DeleteFunc(g.shares, func(other *share) bool { return other == own })
		if kept {
			g.totals.merge(s.columns, &own.totals)
			g.baseSaved = true
			// The values that the share has replaced take no more room.
			size := groupOverhead + len(g.base) + len(g.hashes) + g.totals.size()
			if g.queued != nil && len(g.shares) == 0 {
				g.size, s.size = size, s.size+size-g.size
			}
		}
	}
	delete(s.shares, pass)
}

// emit emits g's summary. If the pass is undone, g is open again.
func (s *groups) emit(run *Run, g *group) {
	wasOpen := s.open[g.key] == g || len(g.shares) > 0
	s.dequeue(g)
	if g.totals.events > 0 || len(g.shares) > 0 {
		s.summarize(run.Emit(), g)
	}
	if g.saved {
		run.Unsave(g.id)
	}
	run.Keep(func() { s.release(g) })
	run.Undo(func() {
		g.queued = s.queue.PushFront(g)
		if wasOpen {
			s.open[g.key] = g
		}
	})
}

// Tick emits at most a full batch, so that many groups ending at once take little memory.
func (s *groups) Tick(run *Run, last bool) {
	for next := s.queue.Front(); next != nil && (run.emitting == nil || !run.emitting.Full()); {
		g := next.Value.(*group)
		next = next.Next()
		switch isDue := last || s.open[g.key] != g || run.Now().Sub(g.opened) >= s.window; {
		case !isDue && g.opened.Before(run.Now()) && next != nil && next.Value.(*group).opened.Before(g.opened):
			// An undone pass has put g before older groups.
		case !isDue:
			return
		case g.base == nil:
			s.dequeue(g)
			s.release(g)
		case len(g.shares) == 0:
			s.emit(run, g)
		}
	}
}

// Save includes other passes' shares. If one of those is undone and then the node
// crashes, the summary counts too many, but never too few.
func (s *groups) Save(run *Run, saved *event.Batch) {
	if s.shares[run.pass] == nil {
		return
	}
	for _, own := range *s.shares[run.pass] {
		switch g := own.group; {
		case g.queued == nil && !g.saved: // it was opened and emitted in this pass
		case s.dedupes && g.baseSaved:
			s.writeTotals(run.SavedChanges().Add(g.id), g, nil)
		default:
			s.summarize(saved, g)
			g.saved, g.written = true, g.written+g.size
		}
	}
}

func (s *groups) summarize(b *event.Batch, g *group) {
	e := b.Add(g.id)
	s.writeBase(e, g.base)
	s.writeTotals(e, g, slices.Clip(g.hashes))
}

func appendSized(dst, text []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func cutSized(packed []byte) (text, rest []byte) {
	size, n := binary.Uvarint(packed)
	return packed[n : n+int(size)], packed[n+int(size):]
}

func (s *groups) writeBase(e event.Event, packed []byte) {
	b := e.Batch()
	for len(packed) > 0 {
		var key, text []byte
		number, n := binary.Uvarint(packed)
		if s.dedupes {
			key, packed = cutSized(packed)
		} else {
			packed = packed[n:]
		}
		kind := event.Kind(packed[0])
		text, packed = cutSized(packed[1:])
		if s.dedupes {
			e.Append(b.KeyOf(key), b.Put(kind, text))
		} else {
			s.baseRefs[number].Set(e, b.Put(kind, text))
		}
	}
}

func (s *groups) writeTotals(e event.Event, g *group, hashes []byte) {
	all := &s.sum
	all.events = 0
	clear(all.cells)
	all.merge(s.columns, &g.totals)
	for _, own := range g.shares {
		all.merge(s.columns, &own.totals)
	}
	listHashes(e, all.write(e, s.columns, hashes))
}
