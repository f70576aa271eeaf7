package journal

import (
	"maps"
	"sync"
	"sync/atomic"
)

const (
	maxMemoBytes = 3 << 20
	minMemoBytes = 256 // what keeping one costs
)

// A Memo is a record's decoded form, which spares a reader that keeps up from
// decoding it. Its methods must not call the journal.
type Memo interface {
	Size() int
	Release()
}

// memos is a cache of the memos of records that have not been handed out. Each
// is either taken or released, exactly once. Its lock is taken after all others.
type memos struct {
	mu    sync.Mutex
	bySeq map[uint64]keptMemo
	bytes atomic.Int64 // changed only with the lock held
}

type keptMemo struct {
	Memo
	size, priority int
}

// fits reports whether a memo of this size would be kept. A reader that is
// delivering is allowed one memo, however small the journal's share of memory.
func (m *memos) fits(size int, memory memory) bool {
	held := m.size()
	if held == 0 && memory.sending.Member() {
		return size <= maxMemoBytes
	}
	return held+size <= memory.mostMemos()
}

func (m *memos) size() int { return int(m.bytes.Load()) }

// keep takes over the record's memo. If there is no room it is the new one that
// goes, since the reader comes to the older ones first.
func (m *memos) keep(r *Record, memory memory) {
	memo := r.Memo
	if memo == nil {
		return
	}
	r.Memo = nil
	size := max(memo.Size(), minMemoBytes)
	if !m.fits(size, memory) {
		memo.Release()
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bySeq[r.Seq] = keptMemo{memo, size, r.Priority}
	m.bytes.Add(int64(size))
}

// take hands over a record's memo, or nil.
func (m *memos) take(seq uint64) Memo {
	m.mu.Lock()
	defer m.mu.Unlock()
	kept := m.bySeq[seq]
	delete(m.bySeq, seq)
	m.bytes.Add(-int64(kept.size))
	return kept.Memo
}

func (m *memos) release(seq uint64) {
	if memo := m.take(seq); memo != nil {
		memo.Release()
	}
}

func (m *memos) releaseIf(unwanted func(seq uint64, priority int) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.bySeq, func(seq uint64, kept keptMemo) bool {
		if !unwanted(seq, kept.priority) {
			return false
		}
		m.bytes.Add(-int64(kept.size))
		kept.Release()
		return true
	})
}

func (m *memos) releaseAll() { m.releaseIf(func(uint64, int) bool { return true }) }
