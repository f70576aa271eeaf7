package journal

import (
	"time"

	"github.com/skidway/skidway/internal/budget"
)

// memory is a journal's part of the process's memory budget. It needs mu.
type memory struct {
	writing, sending, waiting budget.Share
	// logged is at least the bytes of data in memory that the plain log has too.
	logged int
	// delivered and deliveredAt are the count of delivered events, and when it
	// was last seen to grow.
	delivered   int64
	deliveredAt time.Time
}

func newMemory(m *budget.Memory) memory {
	if m == nil {
		m = budget.ProcessMemory()
	}
	return memory{writing: m.Writing.NewShare(), sending: m.Sending.NewShare(), waiting: m.Waiting.NewShare()}
}

func (m *memory) leave() {
	m.writing.SetMember(false)
	m.sending.SetMember(false)
	m.waiting.SetMember(false)
}

// The journal's share of the writing pool bounds each of its buffers. They are
// not all full at once: a store and a plain log exclude each other, and the queue
// empties into them.

// affordsStore allows for two memtables and two segments of held records.
func (m *memory) affordsStore(segmentSize int64) bool {
	return int64(m.writing.Bytes()) >= 4*segmentSize+1<<20
}

func (m *memory) mostQueued() int64 { return int64(min(m.writing.Bytes()/3, maxQueuedBytes)) }
func (m *memory) mostMemos() int    { return min(m.writing.Bytes()/3, maxMemoBytes) }

// mostHeld returns how many records a plain log may have. Each takes some memory
// even without its data, until it is in a table.
func (m *memory) mostHeld() int {
	const perRecord, least = 256, 64
	return max(m.writing.Bytes()/2/perRecord, least)
}

// withinMemory returns a record that was just synced, as it is to be held. If it
// is in the plain log, it keeps its data only for a reader that is about to take
// it. It needs both locks.
func (j *Journal) withinMemory(r Record) Record {
	if r.logged.dataSize == 0 {
		return r
	}
	m := &j.memory
	most := m.writing.Bytes() / 3
	if m.logged > most {
		j.dropLoggedData()
	}
	if backlog := j.totals.waiting.bytes; backlog > 0 && (!m.sending.Member() || backlog > int64(m.sending.Bytes())) {
		r.Data = nil
	}
	m.logged += len(r.Data)
	return r
}

// dropLoggedData frees the data that can be read back from the plain log. It
// needs both locks.
func (j *Journal) dropLoggedData() {
	for _, l := range j.lanes {
		if len(l.segments) == 0 {
			continue
		}
		held := l.segments[len(l.segments)-1].held
		for i := range held {
			if held[i].logged.dataSize > 0 {
				held[i].Data = nil
			}
		}
	}
	j.memory.logged = 0
}

// ReadAhead returns how many bytes of decoded and formatted events the reader
// may hold now. It may always hold one record. The answer is larger while the
// reader acknowledges records, and smaller while other journals' readers do.
func (j *Journal) ReadAhead() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.memory.readAhead()
}

func (m *memory) readAhead() int {
	if m.sending.Member() {
		return m.sending.Bytes()
	}
	return m.waiting.Bytes()
}

// followReader puts the reader in the pool that suits it, and returns when that
// may change with no further acknowledgement. It needs mu.
func (j *Journal) followReader(now time.Time) (due time.Time) {
	m := &j.memory
	if j.counts.Delivered != m.delivered {
		m.delivered, m.deliveredAt = j.counts.Delivered, now
	}
	sending := now.Sub(m.deliveredAt) < idleAfter
	m.sending.SetMember(sending)
	m.waiting.SetMember(!sending && j.totals.waiting.records > 0)
	if sending {
		return m.deliveredAt.Add(idleAfter)
	}
	return time.Time{}
}
