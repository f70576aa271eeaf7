package journal

const (
	maxMemoBytes = 3 << 20
	minMemoBytes = 256 // what keeping one costs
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
func (m *memos) keep(r *Record) {
	memo := r.Memo
	if memo == nil {
		return
	}
	r.Memo = nil
	size := max(memo.Size(), minMemoBytes)
	if m.bytes+size > maxMemoBytes {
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
