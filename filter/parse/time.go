package parse

import (
	"time"

	"github.com/skidway/skidway/component/timestamp"
)

// These are short names for what nearly every parser uses.
type (
	clock = timestamp.Clock
	stamp = timestamp.Parts
	// A TimeReader rewrites times as RFC 3339 in UTC.
	TimeReader = timestamp.Reader
	// A Zone is a `timezone` setting.
	Zone = timestamp.Zone
)

func newClock(zone *time.Location) clock { return timestamp.NewClock(zone) }

func commonTimes(c clock) TimeReader { return timestamp.Common(c) }
