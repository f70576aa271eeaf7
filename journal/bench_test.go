package journal

import (
	"sync"
	"testing"
)

const (
	benchBytes  = 50_000
	benchEvents = 1200
)

// pour writes n records as fast as the journal takes them, and waits for all.
func pour(b testing.TB, j *Journal, n int) {
	var synced sync.WaitGroup
	synced.Add(n)
	entries := []Entry{{j, Record{Count: benchEvents, Data: payload(0, benchBytes)}}}
	done := func(error) { synced.Done() }
	for range n {
		must(b, Write(b.Context(), entries, done))
	}
	synced.Wait()
}

func deliver(b *testing.B, j *Journal, n int) {
	for range n {
		r, err := j.Next(b.Context())
		if err != nil {
			b.Error(err)
			return
		}
		j.Ack(r.Seq)
	}
}

func benchJournal(b *testing.B) *Journal {
	b.SetBytes(benchBytes)
	b.ReportAllocs()
	return open(b, Options{Dir: b.TempDir(), MaxSize: 1 << 40})
}

func BenchmarkReaderKeepsUp(b *testing.B) {
	j := benchJournal(b)
	var reader sync.WaitGroup
	reader.Go(func() { deliver(b, j, b.N) })
	pour(b, j, b.N)
	reader.Wait()
}

func BenchmarkBacklogIn(b *testing.B) {
	j := benchJournal(b)
	pour(b, j, b.N)
	b.ReportMetric(float64(j.Stats().Disk)/float64(b.N), "disk-B/op")
}

func BenchmarkBacklogOut(b *testing.B) {
	j := benchJournal(b)
	pour(b, j, b.N)
	b.ResetTimer()
	deliver(b, j, b.N)
}
