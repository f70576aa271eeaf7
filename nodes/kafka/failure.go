package kafka

import (
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skidway/skidway/component"
)

// isRefusal reports whether err is about the records rather than the cluster.
func isRefusal(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) ||
		errors.Is(err, kerr.InvalidRecord) || errors.Is(err, kerr.InvalidTopicException)
}

// sendFailure describes an error that is no refusal. A broker's error code names
// a fault of the cluster, except for the two that one record can also cause.
func sendFailure(topic string, err error) error {
	f := component.Failure{Err: topicError(topic, err)}
	if code, ok := errors.AsType[*kerr.Error](err); ok && code != kerr.UnknownServerError && code != kerr.CorruptMessage {
		f.Kind = component.Unavailable
	}
	return f
}

// lostAnswers notices a broker that keeps closing the connection instead of
// answering a send. An idempotent client would repeat that send for ever, and
// the node would learn of it only at ack_timeout.
//
// The first repeat is left to the client, because the broker recognises it and
// does not store it twice. The lock makes it safe for the client's goroutines.
type lostAnswers struct {
	mu      sync.Mutex
	brokers map[int32]bool // those that have lost one in this send
	failure error
}

// OnBrokerE2E implements kgo.HookBrokerE2E.
func (l *lostAnswers) OnBrokerE2E(broker kgo.BrokerMetadata, key int16, request kgo.BrokerE2E) {
	if key != kmsg.Produce.Int16() || request.Err() == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.brokers[broker.NodeID] {
		l.failure = fmt.Errorf("broker %d did not answer: %w", broker.NodeID, request.Err())
	}
	l.brokers[broker.NodeID] = true
}

// reset begins a new send.
func (l *lostAnswers) reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.brokers)
	l.failure = nil
}

func (l *lostAnswers) err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}
