package kafka

import (
	"bytes"
	"fmt"

	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/event"
)

const longestTopic = 249

func illegalInTopic(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
}

// escapeTopic is the format.Escape that writes _ for what Kafka does not allow.
func escapeTopic(dst, value []byte) []byte {
	for _, r := range string(value) {
		if illegalInTopic(r) {
			r = '_'
		}
		dst = append(dst, byte(r))
	}
	return dst
}

var errTopicName = fmt.Errorf("a topic's name has 1 to %d letters, digits, dots, dashes and underscores, and is not . or .. alone", longestTopic)

func checkTopic(name []byte) error {
	if len(name) == 0 || len(name) > longestTopic || string(name) == "." || string(name) == ".." || bytes.ContainsFunc(name, illegalInTopic) {
		return errTopicName
	}
	return nil
}

// checkTopicTemplate finds a template whose own text is illegal, and so would
// make a dead letter of every event.
func checkTopicTemplate(t *format.Template) error {
	batch := event.NewBatch()
	defer batch.Release()
	sample := batch.Add(event.ID{})
	sample.Set(event.Timestamp, batch.PutString("2001-02-03T04:05:06Z"))
	name := t.Append(nil, sample, escapeTopic)
	if !t.IsFixed() {
		name = append(name, '-') // stands for what an event would add
	}
	return checkTopic(name)
}
