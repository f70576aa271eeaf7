// Package kafka produces to and consumes from Kafka.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
)

// clusterOptions say how to reach a cluster, for an input or an output.
type clusterOptions struct {
	Brokers  []transport.Address `key:"brokers" required:"true" help:"Some of the cluster's brokers, as host:9092, or tls://host:9093 for TLS."`
	TLS      *transport.TLS      `key:"tls" help:"Certificates for tls:// brokers."`
	User     string              `key:"user" help:"The SASL user name."`
	Password option.Secret       `key:"password" help:"The SASL password."`
	SASL     string              `key:"sasl" oneof:"plain,scram-sha-256,scram-sha-512" help:"How user and password are presented."`
	ClientID string              `key:"client_id" default:"skidway" help:"The name that brokers' logs and quotas know this client by."`
}

func (o *clusterOptions) uses(topics ...string) []transport.Use {
	uses := transport.Dialing.Uses(o.Brokers...)
	for i := range uses {
		uses[i].Topics = topics
	}
	return uses
}

// clientOptions checks o and returns its franz-go form. It does no I/O.
func (o *clusterOptions) clientOptions(connectTimeout time.Duration) ([]kgo.Opt, error) {
	seeds, err := transport.Endpoints("brokers", o.Brokers, o.TLS, transport.Dialing, "tcp", "tls")
	if err == nil && slices.ContainsFunc(seeds, func(e *transport.Endpoint) bool { return e.Secure() != seeds[0].Secure() }) {
		err = option.At("brokers", errors.New("mixes tls:// and plain addresses; a cluster is reached one way or the other"))
	}
	var targets []string
	for _, seed := range seeds {
		targets = append(targets, seed.Target())
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(targets...), kgo.ClientID(o.ClientID), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(250 * time.Millisecond), // follow a new leader soon
		kgo.Dialer(func(ctx context.Context, _, target string) (_ net.Conn, err error) {
			broker := *seeds[0] // the cluster names its other brokers
			broker.ConnectTimeout = connectTimeout
			broker.Host, broker.Port, err = net.SplitHostPort(target)
			if err != nil {
				return nil, err
			}
			conn, err := broker.Dial(ctx)
			if err != nil {
				return nil, err
			}
			return conn, nil
		}),
	}
	if o.SASL != "" {
		options = append(options, kgo.SASL(o.mechanism()))
	}
	return options, errors.Join(err, o.checkCredentials())
}

func (o *clusterOptions) checkCredentials() error {
	switch given := o.User != "" || o.Password != ""; {
	case given && o.SASL == "":
		return option.At("user", errors.New("needs `sasl`: \"plain\", \"scram-sha-256\" or \"scram-sha-512\", whichever the brokers take"))
	case o.SASL != "" && (o.User == "" || o.Password == ""):
		return option.At("sasl", errors.New("needs both `user` and `password`"))
	}
	return nil
}

func (o *clusterOptions) mechanism() sasl.Mechanism {
	switch auth := (scram.Auth{User: o.User, Pass: string(o.Password)}); o.SASL {
	case "scram-sha-256":
		return auth.AsSha256Mechanism()
	case "scram-sha-512":
		return auth.AsSha512Mechanism()
	}
	return plain.Auth{User: o.User, Pass: string(o.Password)}.AsMechanism()
}

// checkCluster reports why the cluster cannot be used, or else describes the
// topics. The client itself would keep trying in silence.
func checkCluster(ctx context.Context, client *kgo.Client, topics []string) (map[string]topicState, error) {
	err := client.Ping(ctx)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the broker hung up, as some do when the SASL login is wrong or missing, or when they want tls://")
	}
	if err != nil {
		return nil, err
	}
	return describeTopics(ctx, client, topics)
}

// A topicState is a topic's id, or why the topic cannot be used.
type topicState struct {
	id  topicID
	err error
}

func describeTopics(ctx context.Context, client *kgo.Client, topics []string) (map[string]topicState, error) {
	if len(topics) == 0 { // a request that names none asks for all
		return nil, nil
	}
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	states := map[string]topicState{}
	for _, topic := range response.Topics {
		if topic.Topic != nil {
			states[*topic.Topic] = topicState{topic.TopicID, kerr.ErrorForCode(topic.ErrorCode)}
		}
	}
	return states, nil
}

func isMissing(err error) bool {
	return errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.UnknownTopicID)
}

func topicError(topic string, err error) error {
	switch {
	case errors.Is(err, kerr.UnknownTopicID):
		return fmt.Errorf("topic %s was deleted, and may have been made again", topic)
	case isMissing(err):
		return fmt.Errorf("topic %s does not exist; create it", topic)
	case errors.Is(err, kerr.ClusterAuthorizationFailed): // producing needs no other right on the cluster
		return fmt.Errorf("the brokers deny idempotent writes; grant this user IdempotentWrite on the cluster, or set `idempotent = false`: %w", err)
	}
	return fmt.Errorf("topic %s: %w", topic, err)
}
