package observe

import (
	"slices"
	"time"
)

// AnswerBuckets are the upper bounds of Destination.Answers.
var AnswerBuckets = [...]time.Duration{
	time.Millisecond, 5 * time.Millisecond, 25 * time.Millisecond, 100 * time.Millisecond,
	500 * time.Millisecond, 2500 * time.Millisecond, 10 * time.Second,
}

// A Destination is the figures of one place that an output sends to.
type Destination struct {
	Name     string `json:"name"`
	Group    string `json:"group,omitempty"`
	Weight   int    `json:"weight"`
	Up       bool   `json:"up"`
	Events   int64  `json:"events"`
	Bytes    int64  `json:"bytes"`
	Connects int64  `json:"connects"`
	// Answers counts sends by how long their answer took; the last is the rest.
	Answers    [len(AnswerBuckets) + 1]int64 `json:"answers"`
	AnswerTime time.Duration                 `json:"answer_time"`
}

// CountAnswer adds one send that was answered.
func (d *Destination) CountAnswer(took time.Duration) {
	bucket, _ := slices.BinarySearch(AnswerBuckets[:], took)
	d.Answers[bucket]++
	d.AnswerTime += took
}
