// Package kafkatest has a Kafka cluster for measuring an output against.
package kafkatest

import "github.com/twmb/franz-go/pkg/kfake"

// Topic is the one topic of a Sink.
const Topic = "logs"

// A Sink is a broker on loopback that counts records and keeps none.
type Sink struct{ cluster *kfake.Cluster }

// NewSink starts one.
func NewSink() (*Sink, error) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, Topic), kfake.BlackholeProduce())
	if err != nil {
		return nil, err
	}
	return &Sink{cluster}, nil
}

// Address returns the value for `brokers`.
func (s *Sink) Address() string { return s.cluster.ListenAddrs()[0] }

// Count returns how many records it has taken.
func (s *Sink) Count() (records int64) {
	for _, partition := range s.cluster.PartitionInfos(Topic) {
		records += partition.HighWatermark
	}
	return records
}

// Close stops it.
func (s *Sink) Close() { s.cluster.Close() }
