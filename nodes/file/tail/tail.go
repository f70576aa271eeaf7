package tail

import (
	"os"
	"slices"
	"time"

	"github.com/skidway/skidway/event"
)

// A record is what is saved of one tail.
type record struct {
	// Rank is the record's key. Tails that were found later have higher ones.
	Rank      uint64 `json:"rank"`
	Forgotten bool   `json:"forgotten,omitzero"`
	identity
	progress
}

// An identity says which text a record is about, and where that is. It is saved
// as soon as it is known.
type identity struct {
	// Key is the secret from which ids are made, past the last of Epochs.
	Key    event.ID `json:"key,omitzero"`
	Epochs []epoch  `json:"epochs,omitzero"`
	Marks  marks    `json:"marks,omitzero"`

	// Source is the path that it was first found by, and Home that path without
	// links. Path is where it is now, if that is known.
	Source string `json:"source,omitzero"`
	Home   string `json:"home,omitzero"`
	Path   string `json:"path,omitzero"`
	// Series is shared by a log and its rotations, which are read in order of Place.
	Series string `json:"series,omitzero"`
	Place  int    `json:"place,omitzero"`
	// Schemes are the ways in which the log's rotations have been named.
	Schemes []string `json:"schemes,omitzero"`
	// Since is when the input began to follow the log, and Found when it found this
	// text, both in Unix nanoseconds. The log's missed rotations are dated between them.
	Since int64 `json:"since,omitzero"`
	Found int64 `json:"found,omitzero"`

	Inode  inode `json:"inode,omitzero"`
	Born   int64 `json:"born,omitzero"`
	Packed bool  `json:"packed,omitzero"`
	// HomeInode and HomeBorn identify the file that it was written to.
	HomeInode inode `json:"home_inode,omitzero"`
	HomeBorn  int64 `json:"home_born,omitzero"`
	// Size and Modified are from when the marks last held.
	Size     int64 `json:"size,omitzero"`
	Modified int64 `json:"modified,omitzero"`
	// Gone is when it vanished, in Unix seconds.
	Gone int64 `json:"gone,omitzero"`

	// Unsettled says that it may have grown before it vanished, and that the search
	// for a file with its text has not ended.
	Unsettled bool `json:"unsettled,omitzero"`

	Role role `json:"role,omitzero"`
	// Continues says that it was written to the same file as the tail before it,
	// after a truncation, and so may begin with the rest of that one's last line.
	Continues bool `json:"continues,omitzero"`
	// Detached says that the files before it had been deleted when it was found, so
	// that others may have come between.
	Detached bool `json:"detached,omitzero"`
	// Shortened says that its file is a copy that lacks its last lines, so that no
	// longer file can continue it.
	Shortened bool `json:"shortened,omitzero"`
	// Rescued says that Path is a copy in the data directory.
	Rescued bool `json:"rescued,omitzero"`
}

// A role says whether a tail's text is to be read.
type role string

const (
	// written is for a log that was found where it is written.
	written role = ""
	// rotated is for one that was found only after its rotation.
	rotated role = "rotated"
	// likely and doubtful files lie outside `paths`, and are watched for a while.
	// If they lie still, the first becomes rotated and the second is reported.
	likely   role = "likely"
	doubtful role = "doubtful"
	// ignored and foreign files are recorded so that they never seem new. A foreign
	// one has been seen to grow, and so is another program's log.
	ignored role = "ignored"
	foreign role = "foreign"
)

func (r role) onTrial() bool  { return r == likely || r == doubtful }
func (r role) unwanted() bool { return r == ignored || r == foreign }

// A progress says how far a tail was read. It is saved once the events are journaled.
type progress struct {
	// Offset is where reading resumes.
	Offset int64 `json:"offset,omitzero"`
	// Sent is where the last event of each stream ended, if that is past Offset.
	// What ends there or before is not sent again.
	Sent [streamCount]int64 `json:"sent,omitzero"`
	// Finished says that an archive has been read to its end.
	Finished bool `json:"finished,omitzero"`
	// Rewinds tells the progress of this reading from that of an earlier one.
	Rewinds int `json:"rewinds,omitzero"`
}

// A tail is one run of a log's text, whichever file holds it. Its progress is
// ahead of the saved one, which waits for receipts.
type tail struct {
	record
	// ranked is false until the end of the scan that found it.
	ranked bool
	// unplaced says that only its file's age can tell where in its series it belongs.
	unplaced bool

	content *content // nil while closed
	// seenAs is the path that the last scan found it by.
	seenAs string
	// checked says that its marks have held since its last failure.
	checked bool
	// sought says that the unclaimed files have been compared with it, as it is now.
	sought bool
	loss   loss
	trial  trial

	*reader // nil until the first turn that needs it
	zeros   zeros
	// syncedEnd is how far its marks went when they were last synced for their own
	// sake, which has happened markSyncs times.
	syncedEnd int64
	markSyncs int
	// heardAt is when it last had something new.
	heardAt time.Time
	// notices counts the announced changes since it was last read to its end.
	notices int

	// It is not read until the tail before it is read up to previousEnd.
	previous    *tail
	previousEnd int64
	// inherited is unfinished text of earlier tails, which this one completes.
	inherited []*fragment
	// While later tails have yet to send lent of its fragments, the saved offset
	// stays at handedOverFrom.
	handedOver     int
	handedOverFrom int64

	// unread says that it needs a turn, and awaitsScan that it cannot have one yet.
	unread, awaitsScan bool
	// begun says that it waits for no previous tail any more.
	begun           bool
	queued, touched bool
}

// blank reports whether the file has been empty so far, and so could be anything.
func (t *tail) blank() bool { return len(t.Marks) == 0 && !t.Packed }

func (t *tail) gone() bool { return t.Gone != 0 }

// mayHaveFile reports whether it has a file, or one is still being looked for.
func (t *tail) mayHaveFile() bool { return !t.gone() || t.loss.pending }

// nameless reports whether the file is open but was deleted.
func (t *tail) nameless() bool { return t.Path == "" && t.content != nil }

// unlinked reports whether the file was deleted, but is still open or was rescued.
func (t *tail) unlinked() bool { return t.nameless() || t.Rescued && !t.gone() }

// isDeleted reports whether the open file has lost its name, whatever scans have seen.
func (t *tail) isDeleted() bool {
	if t.content == nil {
		return false
	}
	info, err := t.content.file.Stat()
	return err == nil && deleted(info)
}

// hasText is false for a blank file and for an empty archive.
func (t *tail) hasText() bool { return len(t.Marks) > 0 }

// position returns where the next read begins.
func (t *tail) position() int64 {
	if t.reader == nil {
		return t.Offset
	}
	return t.lines.Offset() + t.lines.Pending()
}

func (p *progress) sentUpTo() int64 { return max(p.Offset, slices.Max(p.Sent[:])) }

// unreadBytes is an estimate for an archive, whose text has no known size.
func (t *tail) unreadBytes() int64 {
	switch {
	case t.Finished || t.blank():
		return 0
	case t.Packed:
		return t.Size
	}
	return max(0, t.Size-max(t.position(), t.sentUpTo()))
}

// checkpoint returns what may be saved once the events so far are journaled.
func (t *tail) checkpoint() progress {
	p := t.progress
	if t.reader != nil {
		p.Offset = t.holdsFrom()
	}
	if t.handedOver > 0 {
		p.Offset = t.handedOverFrom
	}
	for stream, sent := range p.Sent {
		if sent <= p.Offset {
			p.Sent[stream] = 0
		}
	}
	p.Finished = p.Finished && t.handedOver == 0 && p.Offset == t.position()
	return p
}

func (t *tail) note(info os.FileInfo) { t.Size, t.Modified = info.Size(), modified(info) }

func (t *tail) changed(info os.FileInfo) bool {
	return t.Size != info.Size() || t.Modified != modified(info)
}

// verify checks that the open file still has the text of ms.
func (t *tail) verify(ms marks) error {
	result, _, err := ms.compare(t.content)
	if err == nil && result != hasAll {
		return errReplaced
	}
	return err
}

// verifyEnds is a quick verify, of the first window and the last mark. It takes
// what it can from p, which was just read.
func (t *tail) verifyEnds(p textRange) error {
	head := 0
	for head+1 < len(t.Marks) && t.Marks[head+1].End <= windowSize {
		head++
	}
	t.content.known = p
	defer func() { t.content.known = textRange{} }()
	return t.verify(marks{t.Marks[head], t.Marks[len(t.Marks)-1]})
}

// markEnd learns the text at the end of an open file, ahead of reading it. The
// more is known, the less another file can be mistaken for it.
func (t *tail) markEnd() {
	if t.content == nil || t.Packed || t.blank() || t.Size <= t.Marks.end() {
		return
	}
	p, _ := t.content.ending(t.Size) // its turn meets the same error
	if p.end() == t.Size && p.text[len(p.text)-1] != 0 && t.verifyEnds(p) == nil {
		t.Marks = t.Marks.with(p, t.position(), t.checkpoint().Offset)
	}
}
