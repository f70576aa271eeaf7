package external

import (
	"errors"

	"github.com/skidway/skidway/broker/reqrep"
)

// Why an event follows on_failure.
const (
	reasonKilled    = "the filter died on it"
	reasonTimedOut  = "the filter timed out on it"
	reasonOversized = "the reply is larger than 16 MiB"
	reasonFrames    = "the reply does not have one frame for each event"
	reasonNotJSON   = "the reply is not a JSON object or an array of objects"
	reasonTooMuch   = "the replies to its batch take more than 48 MiB"
	reasonTooLarge  = "the event is larger than 15 MiB, too large to send"
)

const (
	// everyEventFails is the subject under which failed probes are reported.
	everyEventFails  = "the filter"
	mostOnTrust      = 10
	maxProbe         = 64 << 10
	stockProbeText   = "skidway probe"
	stockProbeObject = `{"message":"` + stockProbeText + `"}`
)

// A failure proves little. Replies that a worker had written may have died with
// it, and it may be failing on everything. So only a failure on a request of one
// event is a strike, and the last strike counts only if the same worker gave a
// valid reply to a probe just before.

// answered takes a reply, and returns the requests to send for its faulty parts.
func (c *call) answered(r *reqrep.Request, reply [][]byte) (again []*reqrep.Request) {
	f := c.filter
	for n := range r.Frames {
		i, fault := r.Tag+n, reasonFrames
		if len(reply) == len(r.Frames) {
			fault = c.accept(i, reply[n])
		}
		if (fault == "" || r.Probe != nil) && f.failing.Load() && f.failing.Swap(false) {
			f.report.Healed(everyEventFails)
		}
		if fault == "" {
			continue
		}
		f.report.Warn("the filter sent an invalid reply", "cause", fault)
		if len(r.Frames) == 1 {
			c.items[i].strikes++
		}
		switch {
		case r.Probe != nil:
			c.finish(i, fault)
		case c.lastAttempt(i):
			again = append(again, c.loneRequest(i, 1))
		default:
			again = append(again, new(c.request(i, 1)))
		}
	}
	return again
}

// unanswered takes a failure, and returns the requests to send next.
func (c *call) unanswered(r *reqrep.Request, outcome reqrep.Outcome) (again []*reqrep.Request) {
	f, it := c.filter, &c.items[r.Tag]
	switch {
	case outcome == reqrep.Suspected:
		return append(again, c.loneRequest(r.Tag, len(r.Frames)))
	case len(r.Frames) > 1:
		for n := range r.Frames {
			again = append(again, c.loneRequest(r.Tag+n, 1))
		}
		return again
	case outcome == reqrep.ProbeFailed || outcome == reqrep.ProbeTimedOut:
		f.failing.Store(true)
		f.report.Broken(everyEventFails, errors.New("it dies, times out or gives an invalid reply on a probe too, so no event is blamed"),
			"events wait; mend the filter, or raise `timeout`")
		// The strikes were the worker's fault. Other events get their turn first.
		it.strikes, c.gaveProbe = 0, false
		return append(again, new(c.request(r.Tag, 1)))
	case r.Probe != nil:
		c.finish(r.Tag, reasonFor(outcome))
		return nil
	}
	it.strikes++
	return append(again, c.loneRequest(r.Tag, 1))
}

func reasonFor(outcome reqrep.Outcome) string {
	switch outcome {
	case reqrep.TimedOut:
		return reasonTimedOut
	case reqrep.Oversized:
		return reasonOversized
	}
	return reasonKilled
}

// loneRequest returns a request that has a worker to itself.
func (c *call) loneRequest(first, count int) *reqrep.Request {
	r := c.request(first, count)
	r.Alone = true
	if c.lastAttempt(first) {
		r.Probe, r.JSON = c.probe(first), c.filter.field == nil
	}
	return &r
}

func (c *call) lastAttempt(i int) bool {
	return c.items[i].strikes >= max(c.filter.options.Attempts-1, 1)
}

// probe returns something that a sound worker should answer: if possible, an
// event that one has answered. A filter that fails on all real events may well
// pass a made-up one, so that vouches for only a few. Past those, item i is its
// own probe, and waits until some event is answered.
func (c *call) probe(i int) []byte {
	f := c.filter
	switch answered := f.answered.Load(); {
	case answered != nil:
		return *answered
	case int(f.failed.Load())+c.unsettled > mostOnTrust && len(c.frames[i]) <= maxProbe:
		return c.frames[i]
	case f.field != nil:
		return []byte(stockProbeText)
	}
	return []byte(stockProbeObject)
}
