package observe

// A Balance is what has become of the events of an input, a route, a journal or a link,
// over all restarts. Received, Added and Repeats add up to the rest of the events.
type Balance struct {
	Received int64 `json:"received"`
	// Added are copies, splits, summaries, replays, and what was restored or moved here.
	Added int64 `json:"added"`
	// Repeats went through again, as after a crash.
	Repeats int64 `json:"repeats"`

	Delivered int64 `json:"delivered"`
	Waiting   int64 `json:"waiting"`
	// Removed were dropped, absorbed or sent to a stream by a rule.
	Removed     int64 `json:"removed"`
	DeadLetters int64 `json:"dead_letters"`
	// Dropped were discarded because a setting or a purge said so.
	Dropped int64 `json:"dropped"`
	// Moved were taken to another node by a drain or, if dead letters, replayed.
	Moved int64 `json:"moved"`
	Lost  int64 `json:"lost"`
	// AtRisk were with a node that has fallen silent. Only a fleet's audit knows of them.
	AtRisk int64 `json:"at_risk"`

	// Gaps are the places where an input may have missed events, and Missed the events that
	// it knows it has missed. Neither is part of the sums.
	Gaps   int64 `json:"gaps"`
	Missed int64 `json:"missed"`
}

// Surplus is by how much what has left or waits exceeds what came in. It is 0 if every
// event is accounted for.
func (b Balance) Surplus() int64 {
	return b.Delivered + b.Waiting + b.Removed + b.DeadLetters + b.Dropped + b.Moved + b.Lost + b.AtRisk - b.Received - b.Added - b.Repeats
}

// Plus returns the sum of two balances.
func (b Balance) Plus(o Balance) Balance {
	return Balance{
		b.Received + o.Received, b.Added + o.Added, b.Repeats + o.Repeats, b.Delivered + o.Delivered, b.Waiting + o.Waiting,
		b.Removed + o.Removed, b.DeadLetters + o.DeadLetters, b.Dropped + o.Dropped, b.Moved + o.Moved, b.Lost + o.Lost,
		b.AtRisk + o.AtRisk, b.Gaps + o.Gaps, b.Missed + o.Missed,
	}
}
