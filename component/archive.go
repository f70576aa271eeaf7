package component

import (
	"context"
	"io"
	"time"
)

// An Archive is a Sender or an ObjectStore whose lines can be read back, which is what
// `skidway restore` does.
type Archive interface {
	// List calls visit with each file or object. It returns how many more look like
	// an archive's, but have a name that this output's settings would not give them.
	List(ctx context.Context, visit func(ArchiveFile)) (others int, err error)
}

// An ArchiveFile is one file or object of an Archive.
type ArchiveFile struct {
	Name string
	Size int64
	// Times holds the time of each of its events.
	Times Period
	// Open returns its bytes as they are stored: plain, gzip or zstd. The caller may
	// pause for any time, before the call and between reads.
	Open func(context.Context) (io.ReadCloser, error)
}

// A Period is the times from Since up to but not including Until. A zero time is no limit.
type Period struct{ Since, Until time.Time }

// Contains reports whether at is in the period.
func (p Period) Contains(at time.Time) bool {
	return (p.Since.IsZero() || !at.Before(p.Since)) && (p.Until.IsZero() || at.Before(p.Until))
}

// Overlaps reports whether some time is in both periods.
func (p Period) Overlaps(other Period) bool { return !p.endsBy(other.Since) && !other.endsBy(p.Since) }

func (p Period) endsBy(at time.Time) bool {
	return !p.Until.IsZero() && !at.IsZero() && !p.Until.After(at)
}
