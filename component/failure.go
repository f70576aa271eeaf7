package component

import "time"

// A Failure is an error from a send that says what kind of fault it was, so that
// the node can choose how to try again. Any other error is Unexplained, unless
// it is plainly a time-out, a failure to connect or a full disk.
type Failure struct {
	// Err is logged, so it quotes no event and no credential.
	Err  error
	Kind FailureKind
	// Reason is the destination's own words. They may quote an event, so they are
	// only stored with a dead letter.
	Reason string
	// Wait is how long the destination asked to be left alone.
	Wait time.Duration
}

func (f Failure) Error() string { return f.Err.Error() }
func (f Failure) Unwrap() error { return f.Err }

// A FailureKind says whose fault a failed send may be.
type FailureKind int

const (
	// Unexplained may be the fault of the destination or of one event. The node
	// finds out by sending the events apart.
	Unexplained FailureKind = iota
	// Unavailable is certainly the destination's fault, so no event is blamed.
	Unavailable
	// TimedOut may only mean that the send was too large to finish in time.
	TimedOut

	// The kinds below are rejections: the destination answered, and blamed what
	// was sent. If Send returns one, the Conn may be used again.

	// Rejected means that none of the unmarked events was stored, or that storing
	// one twice does no harm.
	Rejected
	// PartlyRejected means that the good events may have been stored. They are
	// sent again singly, so that none is stored more than twice.
	PartlyRejected
	// TooLarge is Rejected, but an event that draws it alone is refused at once.
	TooLarge
)

// IsRejection reports whether the destination blamed what was sent.
func (k FailureKind) IsRejection() bool { return k >= Rejected }
