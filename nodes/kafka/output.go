package kafka

import (
	"context"
	"errors"
	"math"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
)

// Output is the `kafka` output.
var Output = component.DeclareOutput(component.OutputType{
	Name:    "kafka",
	Help:    "Produces a Kafka record for each event, delivered once all in-sync replicas have it.",
	Formats: format.Text,
}, newSender)

type outputOptions struct {
	clusterOptions
	Topic        format.Template  `key:"topic" required:"true" help:"The topic, a template such as logs-{app}."`
	Key          *format.Template `key:"key" help:"The record's key, a template. Events with one key share a partition, and so stay in order."`
	Compression  string           `key:"compression" default:"snappy" oneof:"snappy,lz4,zstd,gzip,none" help:"How batches of records are compressed."`
	CreateTopics bool             `key:"create_topics" help:"Asks for a missing topic to be created, where the brokers allow that."`
	Idempotent   bool             `key:"idempotent" default:"true" help:"Lets brokers discard a batch that the client sends twice. Turn it off where they deny that right."`
}

func (o *outputOptions) Uses() []transport.Use { return o.uses(o.Topic.String()) }

const (
	// largestBatch is far past a topic's usual limit. That one applies after
	// compression, so it is left to the broker.
	largestBatch = 32 << 20
	// recordRetries rides out a change of leader. After that the node reports the
	// cause and tries again itself.
	recordRetries = 6
)

var codecs = map[string]kgo.CompressionCodec{
	"snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	"gzip": kgo.GzipCompression(), "none": kgo.NoCompression(),
}

type sender struct {
	*outputOptions
	client []kgo.Opt
}

func newSender(o *outputOptions, env component.OutputEnv) (component.Sender, error) {
	client, err := o.clientOptions(env.ConnectTimeout)
	if o.CreateTopics {
		client = append(client, kgo.AllowAutoTopicCreation())
	}
	if !o.Idempotent { // the client then has one request under way, so order is kept
		client = append(client, kgo.DisableIdempotentWrite())
	}
	return &sender{o, append(client,
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.RecordRetries(recordRetries),
		kgo.ProducerBatchCompression(codecs[o.Compression]), kgo.ProducerBatchMaxBytes(largestBatch),
		// The client holds one delivery, and sends nothing until it has it all.
		kgo.ManualFlushing(), kgo.MaxBufferedRecords(math.MaxInt32),
	)}, errors.Join(err, option.At("topic", checkTopicTemplate(&o.Topic)))
}

func (*sender) Traits() component.Traits { return component.Traits{Payloads: true} }

// Partition implements component.Partitioner. A key ties an event to one of its
// topic's partitions, which can be down by itself, so only events of the same
// topic and key show that it is up.
func (s *sender) Partition(dst []byte, e event.Event) []byte {
	dst = s.Topic.Append(dst, e, escapeTopic)
	if s.Key != nil {
		dst = s.Key.Append(append(dst, ' '), e, nil)
	}
	return dst
}

func (s *sender) Connect(ctx context.Context, _ *component.Destination) (component.Conn, error) {
	life, abort := context.WithCancel(context.Background())
	lost := new(lostAnswers)
	client, err := kgo.NewClient(append([]kgo.Opt{kgo.WithContext(life), kgo.WithHooks(lost)}, s.client...)...)
	if err != nil {
		abort()
		return nil, err
	}
	p := &producer{outputOptions: s.outputOptions, client: client, abort: abort, lost: lost, topics: map[string]string{}}
	if err := s.check(ctx, client); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// check reports why the cluster, or the one topic that must exist, cannot be used.
func (s *sender) check(ctx context.Context, client *kgo.Client) error {
	var needed []string
	topic, fixed := s.Topic.Prefix()
	if fixed && !s.CreateTopics {
		needed = []string{topic}
	}
	states, err := checkCluster(ctx, client, needed)
	if cause := states[topic].err; cause != nil {
		return topicError(topic, cause)
	}
	return err
}
