package journal

import (
	"time"

	"github.com/skidway/skidway/internal/budget"
)

// memory is a journal's part of the process's memory budget. It needs mu.
type memory struct {
	writing, sending, waiting budget.Share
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
