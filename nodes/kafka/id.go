package kafka

import (
	"encoding/binary"
	"encoding/hex"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"

	"github.com/skidway/skidway/event"
)

// An event's id travels with a checksum of the value that it names. Stream
// processors copy a record's headers to all the records they make of it, and a
// store would take those for repeats of one event.
const (
	idHeader  = "skidway-id"
	sumHeader = "skidway-sum"

	sumLength = 16
)

func appendSum(dst, value []byte) []byte {
	var sum [sumLength / 2]byte
	binary.BigEndian.PutUint64(sum[:], xxh3.Hash(value))
	return hex.AppendEncode(dst, sum[:])
}

// carriedID returns the id in r's headers, if r's value is still the one sent.
func carriedID(r *kgo.Record) (event.ID, bool) {
	var text, sum []byte
	for _, header := range r.Headers {
		switch header.Key {
		case idHeader:
			text = header.Value
		case sumHeader:
			sum = header.Value
		}
	}
	id, ok := event.ParseID(text)
	return id, ok && string(sum) == string(appendSum(make([]byte, 0, sumLength), r.Value))
}

// An identifier gives a record the same id each time it is read.
//
// Topic, partition and offset alone would not do. A topic can be deleted and
// made again, so its id stands for its name. A log that lost its end, in an
// unclean election or a restore from backup, hands out the same offsets again,
// so the record's leader epoch and stored timestamp count too.
type identifier struct {
	minter event.Minter
	run    run
	base   event.ID
}

// A run is up to 1<<runBits neighbouring records. Their ids are neighbours too,
// which keeps them small in the journal.
type run struct {
	Topic            topicID
	Partition, Epoch int32
	Number           int64
}

const runBits = 24

func (n *identifier) id(topic topicID, r *kgo.Record) event.ID {
	if id, ok := carriedID(r); ok {
		return id
	}
	if topic == (topicID{}) { // the broker is too old to tell a topic from its namesake
		return n.minter.Next()
	}
	if this := (run{topic, r.Partition, r.LeaderEpoch, r.Offset >> runBits}); this != n.run {
		name, _ := binary.Append([]byte("kafka"), binary.BigEndian, this) // a run has a fixed size
		n.run, n.base = this, event.HashID(name)
	}
	return n.base.Plus(uint64(r.Timestamp.UnixMilli())<<runBits | uint64(r.Offset)&(1<<runBits-1))
}
