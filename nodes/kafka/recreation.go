package kafka

import (
	"context"
	"encoding/hex"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skidway/skidway/component/observe"
)

// A topicID tells a topic from an earlier one of the same name. It is zero if the
// brokers are too old to give one.
type topicID = [16]byte

// A topicHistory notices topics that are deleted and made again while a client
// runs. A client never reads the new topic, so the input must then make a new
// client, with a new history.
type topicHistory struct {
	report *observe.Reporter
	// young has the names of the topics that were made after the input started, and so
	// lasts from one client to the next. All their records are new, so `start = "end"`
	// does not apply to them.
	young *sync.Map
	// fromStart has the partitions to read from their beginning. The client calls
	// inspect and adjust in turn, when the group assigns it some.
	fromStart map[string][]int32

	// mu guards the rest, and is never held over a request.
	mu sync.Mutex
	// current holds the id under which the client knows each topic.
	current map[string]topicID
	// gone holds the topics that the client has known and then lost.
	gone map[string]bool
}

// missing notes that the cluster does not have a topic, or not under the id that
// the client asked for.
func (h *topicHistory) missing(topic string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, h.gone[topic] = h.current[topic]
	h.young.Store(topic, true)
}

// fetched notes the id under which the client has asked for a topic.
func (h *topicHistory) fetched(topic string, id topicID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, known := h.current[topic]; !known && id != (topicID{}) {
		h.current[topic] = id
	}
}

// exists notes a topic's present id, and reports whether the client knows an
// earlier topic by that name.
func (h *topicHistory) exists(topic string, id topicID) (recreated bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	earlier, known := h.current[topic]
	if !known {
		h.current[topic] = id
		return false
	}
	// Without ids, an absence is the only sign.
	if earlier == id && (id != topicID{} || !h.gone[topic]) {
		return false
	}
	h.young.Store(topic, true)
	h.report.Warn("a topic was deleted and made again; the new one is read from its beginning", "topic", topic)
	return true
}

// Most brokers store offsets by the topic's name, so a commit that comes late is
// taken for the new topic's, and would skip its first records. Each commit's
// metadata therefore names the topic's id.
const labelPrefix = "skidway topic-id="

func label(id topicID) string { return labelPrefix + hex.EncodeToString(id[:]) }

func labelOffsets(request *kmsg.OffsetCommitRequest) error {
	for _, topic := range request.Topics {
		if topic.TopicID == (topicID{}) {
			continue
		}
		metadata := label(topic.TopicID)
		for i := range topic.Partitions {
			topic.Partitions[i].Metadata = &metadata
		}
	}
	return nil
}

// inspect picks out the partitions to read from their beginning.
func (h *topicHistory) inspect(ctx context.Context, client *kgo.Client, committed *kmsg.OffsetFetchResponse) error {
	var names []string
	for _, topic := range committed.Topics {
		names = append(names, topic.Topic)
	}
	topics, err := describeTopics(ctx, client, names)
	if err != nil {
		return err
	}
	h.fromStart = map[string][]int32{}
	for _, topic := range committed.Topics {
		id := topics[topic.Topic].id
		_, young := h.young.Load(topic.Topic)
		for _, p := range topic.Partitions {
			labelled := p.Metadata != nil && strings.HasPrefix(*p.Metadata, labelPrefix)
			stale := labelled && id != (topicID{}) && *p.Metadata != label(id)
			if stale {
				h.report.Warn("the group's offset is for an earlier topic of this name; reading from the beginning", "topic", topic.Topic)
			}
			if stale || p.Offset < 0 && young {
				h.fromStart[topic.Topic] = append(h.fromStart[topic.Topic], p.Partition)
			}
		}
	}
	return nil
}

func (h *topicHistory) adjust(_ context.Context, starts map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	for topic, partitions := range h.fromStart {
		for _, partition := range partitions {
			if _, assigned := starts[topic][partition]; assigned {
				starts[topic][partition] = kgo.NewOffset().AtStart()
			}
		}
	}
	return starts, nil
}
