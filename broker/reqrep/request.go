// Package reqrep shares requests out among ZeroMQ REP workers, and says what
// became of each. An external filter uses it to reach its addresses, and a
// reqrep broker to reach the workers on its backend.
package reqrep

import (
	"encoding/binary"
	"time"
)

// A Request is one message for a worker. It must not change until it is settled.
type Request struct {
	Frames [][]byte
	// Timeout counts from when the worker has answered all that came before.
	Timeout time.Duration
	// Alone keeps other requests off the worker meanwhile, so that its death
	// can be put down to this one.
	Alone bool
	// Probe, for a request that goes alone, is a harmless frame that the same
	// worker has to answer first, to show that it was sound.
	Probe []byte
	// JSON has the reply to the probe count only if AddReply takes it.
	JSON bool
	// NoWait has the request settled as Unserved rather than wait for a
	// worker to appear.
	NoWait bool

	Owner Owner
	// Tag is the owner's own.
	Tag int
}

// An Owner hears once what became of each request that it submitted. It may
// submit more from within Settle. The reply is valid only during the call.
type Owner interface {
	Settle(r *Request, outcome Outcome, reply [][]byte)
}

// An Outcome is what became of a request. A broker sends its number to Skidway
// clients, so none may change.
type Outcome byte

// The outcomes.
const (
	Answered  Outcome = iota
	Suspected         // the worker left with this request and others unanswered
	Killed            // the worker left with only this request unanswered
	TimedOut
	Oversized   // the reply was past MaxMessage
	ProbeFailed // it killed the worker, or drew an invalid reply
	ProbeTimedOut
	Unserved // there was no worker, or the request was withdrawn
	outcomes
)

// Hung reports whether the worker may still be stuck.
func (o Outcome) Hung() bool { return o == TimedOut || o == ProbeTimedOut }

// A request's envelope is one frame and the empty delimiter. To a worker the
// frame is a serial number. A Skidway broker also gets the request's terms in
// it, and answers with the serial number and an outcome.
const (
	serialSize = 8
	termsSize  = serialSize + 8 + 1

	flagAlone  = 1
	flagProbed = 2 // the first frame after the envelope is the probe
	flagJSON   = 4
)

func appendTerms(serial []byte, r *Request) []byte {
	var flags byte
	if r.Alone {
		flags |= flagAlone
	}
	if r.Probe != nil {
		flags |= flagProbed
	}
	if r.JSON {
		flags |= flagJSON
	}
	return append(binary.BigEndian.AppendUint64(serial, uint64(r.Timeout)), flags)
}

// ParseRelayed reads what a Skidway client sends a broker. The request points
// into message.
func ParseRelayed(message [][]byte) (serial []byte, r Request, ok bool) {
	if len(message) < 3 || len(message[0]) != termsSize || len(message[1]) != 0 {
		return nil, r, false
	}
	terms, flags := message[0], message[0][termsSize-1]
	r = Request{
		Frames:  message[2:],
		Timeout: time.Duration(binary.BigEndian.Uint64(terms[serialSize:])),
		Alone:   flags&(flagAlone|flagProbed) != 0,
		JSON:    flags&flagJSON != 0,
		NoWait:  true, // the client may know a broker that has workers
	}
	if flags&flagProbed != 0 {
		r.Probe, r.Frames = r.Frames[0], r.Frames[1:]
	}
	return terms[:serialSize], r, len(r.Frames) > 0 && r.Timeout > 0
}

// AnswerHeader returns the frame that starts a broker's answer to a Skidway client.
// It overwrites the terms that followed serial.
func AnswerHeader(serial []byte, outcome Outcome) []byte { return append(serial, byte(outcome)) }

// parseReply reads what a worker, or a Skidway broker, sends back.
func parseReply(message [][]byte, relayed bool) (serial uint64, outcome Outcome, reply [][]byte, ok bool) {
	size := serialSize
	if relayed {
		size++
	}
	if len(message) < 2 || len(message[0]) != size || len(message[1]) != 0 {
		return 0, 0, nil, false
	}
	if relayed {
		outcome = Outcome(message[0][serialSize])
	}
	return binary.BigEndian.Uint64(message[0]), outcome, message[2:], outcome < outcomes
}
