package external

import (
	"bytes"
	"sync"

	"github.com/skidway/skidway/broker/reqrep"
	"github.com/skidway/skidway/event"
)

// batchBytes is the size past which a request takes no more events.
const batchBytes = 1 << 20

// A call is one batch on its way through the filter.
type call struct {
	filter *Filter
	frames [][]byte // what is sent for each item
	done   chan struct{}
	count  counts

	mu         sync.Mutex
	items      []item
	unsettled  int
	gaveProbe  bool
	replies    []byte
	replyBytes int          // the memory that the replies will take as events
	scratch    *event.Batch // where replies are checked; nil once the call has ended
}

// An item is an event that goes to the filter.
type item struct {
	index      int // in the batch
	start, end int // of its reply, in call.replies
	failure    string
	strikes    int
}

// newCall copies what is to be sent, so that b is not needed while it waits.
func newCall(f *Filter, b *event.Batch) *call {
	c := &call{filter: f, done: make(chan struct{}), scratch: event.NewBatch()}
	var text []byte
	for i, e := range b.All() {
		if f.options.Condition != nil && !f.options.Condition.Match(e) {
			continue
		}
		if text == nil {
			text, c.items, c.frames = make([]byte, 0, b.Size()), make([]item, 0, b.Len()-i), make([][]byte, 0, b.Len()-i)
		}
		start := len(text)
		// An empty field passes by: sent and returned as it is, it would read as a drop.
		text = f.appendRequest(text, e)
		if len(text) > start {
			c.items, c.frames = append(c.items, item{index: i}), append(c.frames, text[start:])
		}
	}
	c.unsettled, c.replies = len(c.items), make([]byte, 0, len(text)+len(text)/4)
	return c
}

func (f *Filter) appendRequest(dst []byte, e event.Event) []byte {
	if f.field == nil {
		return e.AppendJSON(dst)
	}
	_, text, _ := f.field.Get(e)
	return append(dst, text...)
}

// firstRequests groups the items into requests.
func (c *call) firstRequests() []*reqrep.Request {
	most := c.filter.options.Batch
	slab := make([]reqrep.Request, 0, len(c.items)/most+1)
	requests := make([]*reqrep.Request, 0, cap(slab))
	for first := 0; first < len(c.items); {
		end, size := first+1, len(c.frames[first])
		for ; end < len(c.items) && end-first < most && size+len(c.frames[end]) <= batchBytes; end++ {
			size += len(c.frames[end])
		}
		if size > maxFrame {
			c.finish(first, reasonTooLarge)
		} else {
			slab = append(slab, c.request(first, end-first))
			requests = append(requests, &slab[len(slab)-1])
		}
		first = end
	}
	return requests
}

func (c *call) request(first, count int) reqrep.Request {
	return reqrep.Request{Frames: c.frames[first : first+count], Timeout: c.filter.options.Timeout, Owner: c, Tag: first}
}

// Settle takes a request's outcome, and sends again what has to be.
func (c *call) Settle(r *reqrep.Request, outcome reqrep.Outcome, reply [][]byte) {
	var again []*reqrep.Request
	c.mu.Lock()
	switch {
	case c.scratch == nil:
	case outcome == reqrep.Answered:
		again = c.answered(r, reply)
	default:
		again = c.unanswered(r, outcome)
	}
	c.mu.Unlock()
	if len(again) > 0 {
		c.filter.retries.Add(int64(len(again)))
		c.filter.pool.Submit(again...)
	}
}

// accept keeps the reply for item i, or says what is wrong with it.
func (c *call) accept(i int, reply []byte) (fault string) {
	size, fault := c.filter.checkReply(c.scratch, reply)
	if fault != "" {
		return fault
	}
	if c.replyBytes+size > reqrep.MaxReplies && size > 0 {
		return reasonTooMuch
	}
	if !c.gaveProbe && len(c.frames[i]) <= maxProbe {
		c.gaveProbe = true
		c.filter.answered.Store(new(bytes.Clone(c.frames[i])))
	}
	c.replyBytes += size
	c.items[i].start = len(c.replies)
	c.replies = append(c.replies, reply...)
	c.items[i].end = len(c.replies)
	c.finish(i, "")
	return ""
}

// finish settles item i for good, as a failure if there is a reason.
func (c *call) finish(i int, reason string) {
	c.items[i].failure = reason
	if reason != "" {
		c.filter.failed.Add(1)
	}
	c.unsettled--
	if c.unsettled == 0 {
		close(c.done)
	}
}

// end makes the call deaf to answers still to come.
func (c *call) end() {
	c.mu.Lock()
	c.scratch.Release()
	c.scratch = nil
	abandoned := c.unsettled > 0
	c.mu.Unlock()
	if abandoned {
		c.filter.pool.Withdraw(func(r *reqrep.Request) bool { return r.Owner == c })
	}
}
