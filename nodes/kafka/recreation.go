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

// A topicHistory notices topics that are deleted and made again while an input
// runs. A client never reads the new topic, so the input must then make a new
// client. The history lasts from one client to the next. Its lock only guards
// the maps, and is never held over a request.
type topicHistory struct {
	report *observe.Reporter

	mu sync.Mutex
	// current holds the id under which the present client knows each topic.
	current map[string]topicID
	// gone holds the topics that the present client has known and then lost.
	gone map[string]bool
	// young holds the topics that were made after the input started. All their
	// records are new, so `start = "end"` does not apply to them.
	young map[string]bool
}

// forgetClient is called before a new client starts.
func (h *topicHistory) forgetClient() {
	h.mu.Lock()
	defer h.mu.Unlock()
	clear(h.current)
	clear(h.gone)
}

// missing notes that the cluster does not have a topic, or not under the id that
// the client asked for.
func (h *topicHistory) missing(topic string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, known := h.current[topic]
	h.gone[topic], h.young[topic] = known, true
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
	h.young[topic] = true
	h.report.Warn("a topic was deleted and made again; the new one is read from its beginning", "topic", topic)
	return true
}

func (h *topicHistory) isYoung(topic string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.young[topic]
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

// A startChooser picks out the partitions to read from their beginning, when the
// group assigns them. The client calls its two methods in turn.
type startChooser struct {
	history   *topicHistory
	fromStart map[string][]int32
}

func (s *startChooser) inspect(ctx context.Context, client *kgo.Client, committed *kmsg.OffsetFetchResponse) error {
	var names []string
	for _, topic := range committed.Topics {
		names = append(names, topic.Topic)
	}
	topics, err := describeTopics(ctx, client, names)
	if err != nil {
		return err
	}
	s.fromStart = map[string][]int32{}
	for _, topic := range committed.Topics {
		id := topics[topic.Topic].id
		for _, p := range topic.Partitions {
			labelled := p.Metadata != nil && strings.HasPrefix(*p.Metadata, labelPrefix)
			stale := labelled && id != (topicID{}) && *p.Metadata != label(id)
			if stale {
				s.history.report.Warn("the group's offset is for an earlier topic of this name; reading from the beginning", "topic", topic.Topic)
			}
			if stale || p.Offset < 0 && s.history.isYoung(topic.Topic) {
				s.fromStart[topic.Topic] = append(s.fromStart[topic.Topic], p.Partition)
			}
		}
	}
	return nil
}

func (s *startChooser) adjust(_ context.Context, starts map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	for topic, partitions := range s.fromStart {
		for _, partition := range partitions {
			if _, assigned := starts[topic][partition]; assigned {
				starts[topic][partition] = kgo.NewOffset().AtStart()
			}
		}
	}
	return starts, nil
}
