package check

import "slices"

// A Series is one quantity of one process, measured at even intervals.
type Series []int64

// Quarters returns the median of each quarter of at least four measures.
func (s Series) Quarters() (medians [4]int64) {
	for i := range medians {
		quarter := slices.Sorted(slices.Values(s[i*len(s)/4 : (i+1)*len(s)/4]))
		medians[i] = quarter[len(quarter)/2]
	}
	return medians
}

// Flat reports whether the last quarter is within a fifth, plus slack, of the
// second. The first is for warming up.
func (s Series) Flat(slack int64) bool {
	q := s.Quarters()
	return q[3] <= q[1]+q[1]/5+slack
}
