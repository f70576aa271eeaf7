package reqrep

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/skidway/skidway/event"
)

// MaxReplies keeps what a filter makes of one batch within what a record can hold.
const MaxReplies = event.MaxSize * 3 / 4

var errNotJSON = errors.New("not a JSON object or an array of objects")

// AddReply appends to b the events of a filter's JSON reply to the event with
// this id and origin. Past MaxReplies it returns event.ErrTooLarge.
func AddReply(b *event.Batch, id event.ID, origin int, reply []byte) error {
	add := func(id event.ID, object []byte) bool {
		e := b.Add(id)
		e.SetOrigin(origin)
		return e.ParseJSON(b.Put(event.String, object))
	}
	if !bytes.HasPrefix(bytes.TrimSpace(reply), []byte("[")) {
		if len(reply) > 0 && !add(id, reply) {
			return errNotJSON
		}
		return nil
	}
	had := b.Size()
	array, ok := b.ParseJSONValue(b.Put(event.String, reply))
	if !ok {
		return errNotJSON
	}
	n := 0
	for part := range event.Elements(b.Bytes(array)) {
		if !add(id.Derive(strconv.Itoa(n)), part.JSON) {
			return errNotJSON
		}
		n++
		if b.Size()-had > MaxReplies {
			return event.ErrTooLarge
		}
	}
	return nil
}

// isValidReply reports whether reply is a valid one to r's probe.
func (r *Request) isValidReply(reply [][]byte) bool {
	b := event.NewBatch()
	defer b.Release()
	return len(reply) == 1 && (!r.JSON || AddReply(b, event.ID{}, 0, reply[0]) == nil)
}
