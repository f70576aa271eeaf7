package kafka

import (
	"errors"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// recordWeight is about what the client holds for a record, besides its bytes.
	recordWeight = 200
	// inflation is how many times their compressed size the fetches may take.
	inflation     = 4
	smallestFetch = 1 << 10
)

var errOverBudget = errors.New("left for the next fetch")

// A budget bounds what the client unpacks between two polls. Brokers limit a
// fetch only by its compressed size, and logs can shrink a thousandfold. A batch
// that is not unpacked is fetched again.
type budget struct {
	kgo.Decompressor
	limit                  int64
	fetchSize, largestSize int32
	spent                  atomic.Int64
}

func newBudget(o *inputOptions) (*budget, error) {
	// Only a client makes a decompressor with a limit. This one connects to nothing.
	maker, err := kgo.NewClient(kgo.MaxDecompressBatchBytes(int(o.MaxBatchSize)))
	if err != nil {
		return nil, err
	}
	defer maker.Close()
	return &budget{
		Decompressor: maker.OptValue(kgo.WithDecompressor).(kgo.Decompressor),
		limit:        inflation * int64(o.FetchSize) * int64(o.MaxFetches), fetchSize: int32(o.FetchSize), largestSize: int32(o.FetchSize),
	}, nil
}

func (b *budget) Decompress(batch []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if b.spent.Load() >= b.limit {
		return nil, errOverBudget
	}
	return b.Decompressor.Decompress(batch, codec)
}

// OnFetchBatchRead is one of the client's hooks.
func (b *budget) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, read kgo.FetchBatchMetrics) {
	b.spent.Add(int64(read.UncompressedBytes + read.NumRecords*recordWeight))
}

// renew is called after each poll. It sizes fetches so that few are wasted.
func (b *budget) renew(client *kgo.Client) {
	switch spent := b.spent.Swap(0); {
	case spent >= b.limit:
		b.fetchSize = max(b.fetchSize/2, smallestFetch)
	case spent < b.limit/2:
		b.fetchSize = min(b.fetchSize+b.fetchSize/4, b.largestSize)
	}
	client.UpdateFetchMaxBytes(b.fetchSize, b.fetchSize)
}
