package journal

import "time"

const (
	maxMemoBytes = 3 << 20
	minMemoBytes = 256 // what keeping one costs

	// A writer that is just ahead of the reader waits this long for it, since a
	// record without its memo costs more to send. A reader that is more than
	// closeBehind records behind is slow or stopped, and holds no writer up.
	catchUpTime = 2 * time.Millisecond
	closeBehind = 64
	slowSync    = 5 * time.Millisecond
)

// memos are those of records that have not been handed out.
type memos struct {
	bySeq map[uint64]keptMemo
	bytes int
}

type keptMemo struct {
	Memo
	size, priority int
}

// keep takes over the record's memo. The older ones are worth more, since the
// reader comes to them first.
func (m *memos) keep(r *Record, room int) {
	memo := r.Memo
	if memo == nil {
		return
	}
	r.Memo = nil
	size := max(memo.Size(), minMemoBytes)
	if size > room {
		memo.Release()
		return
	}
	if m.bySeq == nil {
		m.bySeq = map[uint64]keptMemo{}
	}
	m.bySeq[r.Seq] = keptMemo{memo, size, r.Priority}
	m.bytes += size
}

func (m *memos) take(seq uint64) Memo {
	kept := m.bySeq[seq]
	delete(m.bySeq, seq)
	m.bytes -= kept.size
	return kept.Memo
}

func (m *memos) release(seq uint64) {
	if memo := m.take(seq); memo != nil {
		memo.Release()
	}
}

func (m *memos) releaseAll() {
	for seq := range m.bySeq {
		m.release(seq)
	}
}

// memoRoom returns how many more bytes of memos may be kept. A reader that is
// delivering is allowed one memo, however small the journal's share. It needs mu.
func (j *Journal) memoRoom() int {
	if j.memos.bytes == 0 && j.memory.sending.Member() {
		return maxMemoBytes
	}
	return j.memory.mostMemos() - j.memos.bytes
}

// letReadersCatchUp waits briefly for room to keep the demands' memos.
func letReadersCatchUp(demands []demand) {
	var timeout <-chan time.Time
	for _, d := range demands {
		for d.journal.readerIsJustBehind(d.memos) {
			if timeout == nil {
				timeout = time.After(catchUpTime)
			}
			select {
			case <-d.journal.taken:
			case <-timeout:
				return
			}
		}
	}
}

func (j *Journal) readerIsJustBehind(size int) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if size == 0 || j.memos.bytes == 0 || size <= j.memoRoom() {
		return false
	}
	var unread int64
	for _, l := range j.lanes {
		unread += l.waiting - int64(len(l.unacked)-l.redo)
	}
	// On a slow disk the reader waits too, and more should join the next fsync.
	return unread <= closeBehind && j.limits.FlushInterval+time.Duration(j.syncTime.Load()) < slowSync
}
