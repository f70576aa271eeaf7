package journal

import "github.com/skidway/skidway/internal/budget"

// memory is a journal's part of the process's memory budget.
//
// Its share of the writing pool bounds each of its buffers. They are not all full
// at once: a store and a plain log exclude each other, and the queue empties into
// them. Its reader is in the sending pool while it acknowledges records, and in
// the smaller waiting pool at other times.
type memory struct{ writing, sending, waiting *budget.Share }

func newMemory(m *budget.Memory) memory {
	if m == nil {
		m = budget.ProcessMemory()
	}
	return memory{m.Writing.NewShare(), m.Sending.NewShare(), m.Waiting.NewShare()}
}

func (m memory) leave() {
	m.writing.SetMember(false)
	m.sending.SetMember(false)
	m.waiting.SetMember(false)
}

// affordsStore allows for two memtables and two segments of records in memory.
func (m memory) affordsStore(segmentSize int64) bool {
	return int64(m.writing.Bytes()) >= 4*segmentSize+1<<20
}

func (m memory) mostQueued() int64 { return int64(min(m.writing.Bytes()/3, maxQueuedBytes)) }
func (m memory) mostMemos() int    { return min(m.writing.Bytes()/3, maxMemoBytes) }

// mostLoggedData is how much of the plain log's data may also be in memory.
func (m memory) mostLoggedData() int { return m.writing.Bytes() / 3 }

// mostLoggedRecords is how many records a plain log may have. Each takes some
// memory even without its data, until it is in a table.
func (m memory) mostLoggedRecords() int {
	const perRecord, least = 256, 64
	return max(m.writing.Bytes()/2/perRecord, least)
}

func (m memory) readAhead() int {
	if m.sending.Member() {
		return m.sending.Bytes()
	}
	return m.waiting.Bytes()
}

// ReadAhead returns how many bytes of decoded and formatted events the reader
// may hold now. It may always hold one record. The answer is larger while the
// reader acknowledges records, and smaller while other journals' readers do.
func (j *Journal) ReadAhead() int { return j.memory.readAhead() }

// Delivering reports whether the reader has lately acknowledged records.
func (j *Journal) Delivering() bool { return j.memory.sending.Member() }
