package store

import "github.com/skidway/skidway/journal"

const (
	// farBehind is more than a healthy sender lags by in a burst.
	farBehind = 256 << 20
	// tinyRecord is the size below which a record has next to nothing to lose.
	tinyRecord = 512
)

// hasBacklog reports whether what is written to an output's journal now will stay there
// for long, so that its bytes matter more than the time it takes to make them fewer.
func hasBacklog(j *journal.Journal) bool {
	// An output that has one destination down may be keeping up through the others.
	isDown := !j.Delivering() && len(j.Report().Troubles()) > 0
	return isDown || j.Stats().Bytes >= min(farBehind, j.Capacity()/2)
}
