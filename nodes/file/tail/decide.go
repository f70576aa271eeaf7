package tail

import "slices"

// A decision says whether a file that agrees with a tail is that tail's.
type decision uint8

const (
	rejected decision = iota
	proven
	// probable says that only a header may be known, so the file goes on trial.
	probable
	// rewound is for a file whose text past the marks that agree may not be the
	// tail's, as after a crash of the machine. That text is read again.
	rewound
	// incomplete is for a file that cannot be judged until its writer has gone on.
	incomplete
)

// decide weighs the evidence other than content, which has already agreed.
func (f *follower) decide(c *candidate, cl claim, result match) decision {
	t := cl.tail
	inPlace := c.home == t.Home && (f.origins.of(t) != nil || t.loss.from == t.Home)
	switch {
	case result == differs:
		return rewound
	case t.Shortened && !cl.exact:
		return rejected
	case t.Role.unwanted():
		own := t.Role == foreign && c.likeness < suffixed && uncompressed(c.home) == t.loss.from
		return provenIf(result == hasAll && !c.wanted && (cl.exact || own))
	case (t.Packed || t.Rescued) && (t.Size != c.info.Size() || t.Modified != modified(c.info)) && (t.Packed && !t.Finished || !cl.exact || result != hasAll) && (c.oneLine(cl.agreed) || f.onlyHeader(c, t, cl.agreed)):
		return rejected // an archive or a rescued file does not grow, so this is another file
	case t.gone() && (!t.loss.pending || t.loss.from == "") && !cl.exact && c.oneLine(cl.agreed):
		return rejected // so little proves nothing of a file that was gone before
	case t.gone() && !cl.exact && t.Role != written && t.Continues && uncompressed(c.home) != t.loss.from && t.Size == t.Marks.end() && f.onlyHeader(c, t, cl.agreed):
		return rejected // a finished copy does not grow
	case inPlace:
		return f.decideReplacement(c, cl, result)
	case c.home == t.Home || c.path == t.Source && t.Role == written:
		return rejected
	case result == hasPart:
		return f.decideShorterCopy(c, cl)
	case t.unlinked() && (cl.exact || f.writerOf(t, f.now) == writerOpen):
		return rejected // the deleted file has as much, or may yet get more
	case !t.gone() && !t.unlinked():
		// The log's own file agrees too. Unless c is a copy of that, what they share
		// is a header, which was written again after c was rotated away.
	case t.Size == c.info.Size() && t.Modified == modified(c.info), uncompressed(c.home) == t.loss.from && t.loss.pending:
		return proven
	case cl.exact && f.duplicates[inodeOf(c.info)].original == t: // it was seen being copied
		return proven
	case !f.onlyHeader(c, t, cl.agreed):
		if _, liveHasText := compareWith(f.livePath(t), nil); !liveHasText && !cl.exact && !c.packed && (c.likeness < schemed || cl.agreed.end() < fullyMarked) {
			return probable // there was nothing to compare with
		}
		return proven
	case cl.exact && c.packed && c.likeness >= ambiguous:
		return proven
	case f.origins.of(t) == nil && !t.loss.pending:
		return rejected
	}
	since := min(t.Modified, t.Found, f.lastLook())
	if c.origin == nil || c.origin.home != t.Home || c.likeness < schemed || modified(c.info) < since {
		return rejected
	}
	return probable
}

func provenIf(holds bool) decision {
	if holds {
		return proven
	}
	return rejected
}

// livePath returns the path that leads to the present file of t's log.
func (f *follower) livePath(t *tail) string {
	if o := f.origins.byHome[t.Home]; o != nil {
		return o.source
	}
	return t.Home
}

// onlyHeader reports whether the marks that c agrees with may cover nothing but
// what every file of the log begins with.
func (f *follower) onlyHeader(c *candidate, t *tail, agreed marks) bool {
	result, hasText := compareWith(f.livePath(t), agreed)
	if hasText && result != hasPart {
		return result == hasAll
	}
	// Failing that, the log's earlier files show whether it has a header.
	shared := false
	for _, other := range f.series[t.Series] {
		if other != t && other.Role != foreign && c.beginsLike(other) {
			within := slices.DeleteFunc(slices.Clone(other.Marks), func(m mark) bool { return m.End > agreed.end() })
			if result, _, _ := within.compare(c.content); result == differs {
				return false
			}
			shared = true
		}
	}
	return shared || c.oneLine(agreed)
}

// decideReplacement is for a file that has taken the place of the tail's own, as
// a longer copy does that rsync or an editor puts there.
func (f *follower) decideReplacement(c *candidate, cl claim, result match) decision {
	t := cl.tail
	switch {
	case result == hasAll && t.Modified == modified(c.info) && t.loss.inode != inodeOf(c.info):
		return proven
	case c.oneLine(t.Marks[:len(cl.agreed)]) && result == hasAll:
		return rejected
	case t.unlinked(): // a writer that has the deleted file open goes on there
		return provenIf(f.writerOf(t, f.now) != writerOpen)
	case c.blank != nil || t.loss.inode == inodeOf(c.info) && (t.Born == c.born || t.Born == 0):
		// It was seen empty or short. That is a copy being written only if much of
		// the same text comes back at once; otherwise the log has begun again.
		if t.Marks.end() < headSize || !t.loss.pending && f.now.Sub(t.loss.at) > restTime {
			return rejected
		}
	case !t.loss.pending && t.loss.at.IsZero() || !t.loss.pending && f.now.Sub(t.loss.at) > restTime:
		return provenIf(result == hasAll && !cl.exact && t.Marks.end() >= headSize)
	}
	if result == hasPart && f.mayGrow(modified(c.info)) && !f.lostInCrash(t, c.unknown) {
		return incomplete
	}
	return provenIf(result == hasAll)
}

// decideShorterCopy is for a file that lacks the last lines known of the tail, as
// a copy does that was made just before they were written.
func (f *follower) decideShorterCopy(c *candidate, cl claim) decision {
	t := cl.tail
	result, hasText := compareWith(f.livePath(t), cl.agreed)
	switch {
	case f.duplicates[inodeOf(c.info)].original == t, t.isNewerThan(c) && !f.onlyHeader(c, t, cl.agreed):
		return proven
	case c.likeness < schemed || !t.loss.pending || t.loss.from != t.Home:
		return rejected
	case hasText && result == differs:
		return proven
	case t.isNewerThan(c) || c.packed: // an archive may be dated by its compression
		return rewound
	}
	return rejected
}

// lostInCrash reports whether u is the very file of t, changed while the machine
// was down after a crash.
func (f *follower) lostInCrash(t *tail, u *unknown) bool {
	return f.state.crashed && f.scans == 1 && t.loss.inode == inodeOf(u.info) && !t.Packed && !t.Role.unwanted()
}
