package tail

import (
	"slices"

	"github.com/skidway/skidway/event"
)

// version1Fields are those of a record of version 1 that version 2 lacks.
type version1Fields struct {
	Generation event.ID     `json:"generation"`
	First      version1Mark `json:"first"`
	Head       version1Mark `json:"head"`
	Last       version1Mark `json:"last"`
}

// A version1Mark is a hash of the window before End.
type version1Mark struct {
	End int64  `json:"end"`
	Sum uint64 `json:"sum"`
}

// migrate completes r if it is of version 1, and reports whether it was.
func (old *version1Fields) migrate(r *record) bool {
	if old.Generation == (event.ID{}) {
		return false
	}
	r.Key, r.Series = old.Generation, seriesOf(r.Source)
	for _, m := range []version1Mark{old.First, old.Head, old.Last} {
		if m.End > r.Marks.end() {
			r.Marks = append(slices.Clip(r.Marks), mark{Start: max(0, m.End-windowSize), End: m.End, Sum: m.Sum})
		}
	}
	return true
}
