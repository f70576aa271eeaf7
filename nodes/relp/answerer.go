package relp

import (
	"time"

	"github.com/skidway/skidway/component/transport"
)

const (
	// mostQueued bounds how many turns a connection is read ahead of its answers.
	mostQueued = 64
	// answersPerWrite bounds the memory that a sender which does not read can hold.
	answersPerWrite = 256
)

// answers are those owed to a run of messages.
type answers struct {
	first, count int
	// stored gives their receipt. It is nil if the messages were all empty.
	stored <-chan error
}

// An answerer acknowledges one sender's messages, in order, once they are stored.
//
// It never answers with an error, since librelp discards a message that gets one.
// It closes the connection instead, and the sender repeats what was unanswered.
type answerer struct {
	queue   chan answers
	conn    *transport.Conn
	timeout time.Duration
	// err is why it gave up. Read it once run has returned.
	err error
}

// run returns when the queue is closed and every receipt has come.
func (a *answerer) run() {
	for next := range a.queue {
		if next.stored != nil {
			a.note(<-next.stored)
		}
		for done := 0; done < next.count && a.err == nil; done += answersPerWrite {
			a.note(a.acknowledge(numberAfter(next.first, done), min(next.count-done, answersPerWrite)))
		}
	}
}

func (a *answerer) note(err error) {
	if err != nil && a.err == nil {
		a.err = err
		a.conn.Abort()
	}
}

func (a *answerer) acknowledge(first, count int) error {
	frames := make([]byte, 0, count*len("999999999 rsp 6 200 OK\n"))
	for i := range count {
		frames = appendFrame(frames, numberAfter(first, i), commandAnswer, statusOK)
	}
	return a.conn.WriteWithin(frames, a.timeout)
}
