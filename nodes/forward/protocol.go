// Package forward carries batches from one cluster's journal to another's, over
// one full-duplex HTTP/2 request.
//
// The request's body is a run of records, each after its length in four bytes,
// big-endian. The reply's body has one answer byte for each, in order.
package forward

import "github.com/skidway/skidway/event"

const (
	// mediaType marks request and reply, and carries the protocol's version.
	mediaType   = "application/vnd.skidway.forward.v1"
	defaultPath = "/forward"
	lengthSize  = 4
	// maxRecord allows for a batch that compression made longer.
	maxRecord = event.MaxSize + 1<<20
	// mostUnanswered is how many records may await their answers.
	mostUnanswered = 1024

	// versionHeader, in the reply, is the newest version of record that the input reads.
	versionHeader = "Skidway-Record-Version"
	// historyHeader asks, and in the reply allows, that records refer to earlier ones.
	historyHeader = "Skidway-History"
	yes           = "1"
)

// The answers.
const (
	journaled byte = iota
	malformed
	tooLarge
	// tooNew is the last answer: nothing after such a record is read.
	tooNew
)
