package filter

import (
	"container/heap"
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
	// mostSpareShares is about one for each event of two full batches. A split can make far more.
	mostSpareShares = 8192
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
		return &groups{grouping: g, seed: rand.Uint64(), open: map[xxh3.Uint128]*group{}, passes: map[*Pass]*passChanges{}}
	}}
}

type groups struct {
	*grouping
	seed uint64
	ids  event.Minter
	open map[xxh3.Uint128]*group
	// queue has the groups that are not emitted.
	queue groupQueue
	// count and size also cover the groups that are being emitted.
	count, size int
	// firsts are a dedupe rule's keys that have had no repeat, and so need no group.
	firsts firstEvents
	passes map[*Pass]*passChanges
	sum    totals // room to add up shares in
	// spareShares are reused, since with many groups nearly every event needs one.
	spareShares []*share
}

// passChanges is what a pass has done that is not sure to stand yet.
type passChanges struct {
	shares []*share
	// passed are the keys whose first event it has let pass.
	passed []xxh3.Uint128
}

type group struct {
	key xxh3.Uint128
	// id is new for each group. One derived from an event could come again after a
	// crash with another count, and a store would drop that as a repeat.
	id     event.ID
	opened time.Time
	place  int // in the queue, or notQueued
	ended  bool
	size   int
	// written is the sum of its sizes at each save.
	written int
	// base is the fields that the summary takes from one event.
	base []byte
	// hashes are those that redact rules have put in base.
	hashes []byte
	totals totals
	// shares begins the list of those that passes have in it, oldest first.
	shares *share

	awaitsFirst bool
	// saved says that some pass has saved the group, and baseSaved that such a pass was kept.
	saved, baseSaved bool
}

// A share is what one pass has added to a group.
type share struct {
	group  *group
	pass   *Pass
	totals totals
	next   *share // in the same group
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
	if s.dedupes && (g == nil || g.awaitsFirst) {
		g = s.groupForRepeat(run, key, g)
		if g == nil {
			return Unchanged
		}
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
		ends, g = ends || s.isFull(), s.startGroup(key, run.Now())
	}
	grown := s.holdBase(run, g, shown) + s.shareOf(run, g).totals.add(run, s.columns, shown)
	g.size, s.size = g.size+grown, s.size+grown
	if ends || !s.dedupes && grown > 0 && (g.isTooLarge() || s.size >= maxGroupsSize) {
		s.endGroup(g)
		if g.shares.next == nil {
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

func (s *groups) isFull() bool {
	return s.count+s.firsts.count >= s.maxKeys || s.size+s.firsts.count*firstEventSize >= maxGroupsSize
}

// groupForRepeat starts a dedupe rule's group if an event is its key's first repeat. It
// returns nil if the event is to pass: because it is the first, or there is no room to
// hold it. waiting is the key's group if the pass with its first event was undone.
func (s *groups) groupForRepeat(run *Run, key xxh3.Uint128, waiting *group) *group {
	seen, isKnown := s.firsts.take(key)
	for s.isFull() && s.firsts.count > 0 {
		s.firsts.forgetOldest()
	}
	switch {
	case waiting != nil:
		waiting.awaitsFirst = false
	case s.isFull():
		return nil
	case isKnown && run.Now().Sub(seen) < s.window:
		return s.startGroup(key, seen)
	default:
		s.firsts.add(key, run.Now())
	}
	changes := s.changesOf(run)
	changes.passed = append(changes.passed, key)
	return nil
}

func (s *groups) startGroup(key xxh3.Uint128, opened time.Time) *group {
	g := &group{key: key, id: s.ids.Next(), opened: opened, size: groupOverhead}
	heap.Push(&s.queue, g)
	s.open[key], s.count, s.size = g, s.count+1, s.size+g.size
	return g
}

// endGroup lets no more events join g, and makes it due.
func (s *groups) endGroup(g *group) {
	delete(s.open, g.key)
	g.ended = true
	heap.Fix(&s.queue, g.place)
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
			packed = appendBaseField(packed, b.KeyName(f.Key), f.Value.Kind, b.Bytes(f.Value))
		}
	}
	for i := 0; !s.dedupes && i < len(s.baseRefs); i++ {
		if kind, text, exists := s.baseRefs[i].Get(e); exists {
			packed = appendBaseField(packed, binary.AppendUvarint(make([]byte, 0, binary.MaxVarintLen32), uint64(i)), kind, text)
		}
	}
	run.text, g.base, g.hashes = packed, append([]byte{}, packed...), appendHashes(nil, packed, run.made, run.pass.hashed)
	return len(g.base) + len(g.hashes)
}

func (s *groups) changesOf(run *Run) *passChanges {
	pass := run.pass
	changes := s.passes[pass]
	if changes == nil {
		changes = new(passChanges)
		s.passes[pass] = changes
		run.Keep(func() { s.settle(pass, true) })
		run.Undo(func() { s.settle(pass, false) })
	}
	return changes
}

func (s *groups) shareOf(run *Run, g *group) *share {
	link := g.linkTo(run.pass)
	if *link != nil {
		return *link
	}
	if len(s.spareShares) == 0 {
		s.spareShares = append(s.spareShares, new(share))
	}
	last, changes := len(s.spareShares)-1, s.changesOf(run)
	own := s.spareShares[last]
	own.group, own.pass, s.spareShares = g, run.pass, s.spareShares[:last]
	*link, changes.shares = own, append(changes.shares, own)
	return own
}

// linkTo returns what points to a pass's share, or else the end of the list.
func (g *group) linkTo(pass *Pass) **share {
	link := &g.shares
	for *link != nil && (*link).pass != pass {
		link = &(*link).next
	}
	return link
}

// settle takes a pass's shares out of their groups, and adds them up if it was kept. If
// not, the first events that it let pass will come again.
func (s *groups) settle(pass *Pass, kept bool) {
	changes := s.passes[pass]
	for i := 0; !kept && i < len(changes.passed); i++ {
		s.firsts.take(changes.passed[i])
		if g := s.open[changes.passed[i]]; g != nil {
			g.awaitsFirst = true
		}
	}
	for _, own := range changes.shares {
		g := own.group
		*g.linkTo(pass) = own.next
		if kept {
			g.totals.merge(s.columns, &own.totals)
			g.baseSaved = true
			// The values that the share has replaced take no more room.
			size := groupOverhead + len(g.base) + len(g.hashes) + g.totals.size()
			if g.place != notQueued && g.shares == nil {
				g.size, s.size = size, s.size+size-g.size
			}
		}
		if len(s.spareShares) < mostSpareShares {
			own.totals.reset()
			*own, s.spareShares = share{totals: own.totals}, append(s.spareShares, own)
		}
	}
	delete(s.passes, pass)
}

// emit emits g's summary. If the pass is undone, g is open again.
func (s *groups) emit(run *Run, g *group) {
	wasOpen := !g.ended || g.shares != nil
	if !g.ended {
		delete(s.open, g.key)
	}
	heap.Remove(&s.queue, g.place)
	if g.totals.events > 0 || g.shares != nil {
		s.summarize(run.Emit(), g)
	}
	if g.saved {
		run.Unsave(g.id)
	}
	run.Keep(func() { s.release(g) })
	run.Undo(func() {
		if later := s.open[g.key]; wasOpen && later != nil {
			s.endGroup(later)
		}
		if wasOpen {
			s.open[g.key], g.ended = g, false
		}
		heap.Push(&s.queue, g)
	})
}

// Tick emits at most a full batch, so that many groups ending at once take little memory.
func (s *groups) Tick(run *Run, last bool) {
	isDue := func(opened time.Time) bool { return last || run.Now().Sub(opened) >= s.window }
	s.firsts.forgetDue(isDue)
	var shared []*group
	for len(s.queue) > 0 && (s.queue[0].ended || isDue(s.queue[0].opened)) && (run.emitting == nil || !run.emitting.Full()) {
		if g := s.queue[0]; g.shares == nil {
			s.emit(run, g)
		} else {
			shared = append(shared, heap.Pop(&s.queue).(*group))
		}
	}
	for _, g := range shared {
		heap.Push(&s.queue, g)
	}
}

// Save includes other passes' shares. If one of those is undone and then the node
// crashes, the summary counts too many, but never too few.
func (s *groups) Save(run *Run, saved *event.Batch) {
	if s.passes[run.pass] == nil {
		return
	}
	for _, own := range s.passes[run.pass].shares {
		switch g := own.group; {
		case g.place == notQueued && !g.saved: // it was opened and emitted in this pass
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

func appendBaseField(dst, key []byte, kind event.Kind, text []byte) []byte {
	dst = append(append(binary.AppendUvarint(dst, uint64(len(key))), key...), byte(kind))
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func cutSized(packed []byte) (text, rest []byte) {
	size, n := binary.Uvarint(packed)
	return packed[n : n+int(size)], packed[n+int(size):]
}

func (s *groups) writeBase(e event.Event, packed []byte) {
	b := e.Batch()
	for len(packed) > 0 {
		key, rest := cutSized(packed)
		text, next := cutSized(rest[1:])
		if s.dedupes {
			e.Append(b.KeyOf(key), b.Put(event.Kind(rest[0]), text))
		} else {
			number, _ := binary.Uvarint(key)
			s.baseRefs[number].Set(e, b.Put(event.Kind(rest[0]), text))
		}
		packed = next
	}
}

func (s *groups) writeTotals(e event.Event, g *group, hashes []byte) {
	all := &s.sum
	all.reset()
	all.merge(s.columns, &g.totals)
	for own := g.shares; own != nil; own = own.next {
		all.merge(s.columns, &own.totals)
	}
	listHashes(e, all.write(e, s.columns, hashes))
}
