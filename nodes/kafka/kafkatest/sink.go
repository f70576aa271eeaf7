// Package kafkatest has a Kafka cluster for measuring an output against.
package kafkatest

import "github.com/twmb/franz-go/pkg/kfake"

// Topic is the one topic of a Sink.
const Topic = "logs"

// A Sink is a broker on loopback that counts records and keeps none.
type Sink struct{ *kfake.Cluster }

// NewSink starts one.
func NewSink() (*Sink, error) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, Topic), kfake.BlackholeProduce())
	return &Sink{cluster}, err
}

// Address returns the value for `brokers`.
func (s *Sink) Address() string { return s.ListenAddrs()[0] }

// Count returns how many records it has taken.
func (s *Sink) Count() (records int64) {
	for _, partition := range s.PartitionInfos(Topic) {
		records += partition.HighWatermark
	}
	return records
}
