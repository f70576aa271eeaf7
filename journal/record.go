package journal

import (
	"sort"
	"time"
)

// DefaultPriority is what a Priority of 0 stands for.
const DefaultPriority = 10

const (
	maxPriority = 100
	maxNote     = 1024
)

// A Record is the unit that is written, handed out and acknowledged.
type Record struct {
	Seq      uint64    // set by the journal; never goes back, but may skip
	Time     time.Time // set by the journal
	Count    int       // events in it, at least 1
	Priority int       // 1 to 100, lower first; 0 means DefaultPriority
	Note     string    // a label stored with it, cut to 1 KiB
	Data     []byte    // never changed, by the journal or by its callers
	Memo     Memo      // optional, never stored
	// Source, which is optional and never stored, names a series of records that
	// stay in order even if their Priority changes.
	Source string
	// SyncMayWait, which is never stored, says that nobody waits for the record. It is
	// written at once, but may wait a few milliseconds for others to share its fsync.
	SyncMayWait bool

	logged logPlace // set if it was written to the plain log
}

func validPriority(priority int) bool { return priority >= 1 && priority <= maxPriority }

// removal returns what stands for r once it is removed: a record of no events.
func removal(r Record) Record { return Record{Seq: r.Seq, Time: r.Time, Priority: r.Priority} }

// onlyInLog reports whether r's data has to be read back from the plain log.
func (r *Record) onlyInLog() bool { return r.Data == nil && r.logged.dataSize > 0 }

// dataSize is the length of the data, wherever that is.
func (r *Record) dataSize() int {
	if r.onlyInLog() {
		return r.logged.dataSize
	}
	return len(r.Data)
}

// diskCost is an upper bound on the disk that r takes.
func (r *Record) diskCost() int64 {
	size := int64(frameSize(r))
	return size + size/1024 + recordOverhead
}

// recordsFrom returns the end of a sorted list, from seq on.
func recordsFrom(records []Record, seq uint64) []Record {
	return records[sort.Search(len(records), func(i int) bool { return records[i].Seq >= seq }):]
}

// recordsWithin returns the start of a list, up to the record that uses up budget bytes.
func recordsWithin(records []Record, budget int) []Record {
	for i := range records {
		budget -= int(records[i].diskCost())
		if budget <= 0 {
			return records[:i+1]
		}
	}
	return records
}

// A recordInfo is what the index remembers of a record without holding its data.
type recordInfo struct {
	seq         uint64
	time        int64
	count, size int
}

func (r *Record) info() recordInfo {
	return recordInfo{r.Seq, r.Time.UnixNano(), r.Count, r.dataSize()}
}

func infosOf(records []Record) []recordInfo {
	infos := make([]recordInfo, len(records))
	for i := range records {
		infos[i] = records[i].info()
	}
	return infos
}

// searchInfos finds seq in a sorted list, as slices.BinarySearch does.
func searchInfos(infos []recordInfo, seq uint64) (int, bool) {
	i := sort.Search(len(infos), func(i int) bool { return infos[i].seq >= seq })
	return i, i < len(infos) && infos[i].seq == seq
}

// An amount measures some records.
type amount struct{ records, events, bytes int64 }

// amount is zero for a removed record.
func (r recordInfo) amount() amount {
	if r.count == 0 {
		return amount{}
	}
	return amount{1, int64(r.count), int64(r.size)}
}

func (a *amount) add(other amount) {
	*a = amount{a.records + other.records, a.events + other.events, a.bytes + other.bytes}
}

func (a amount) times(factor int64) amount {
	return amount{factor * a.records, factor * a.events, factor * a.bytes}
}
