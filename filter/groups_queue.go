package filter

import "cmp"

// A groupQueue is a heap of groups: the ended ones, and then the oldest first.
type groupQueue []*group

const notQueued = -1

func (q groupQueue) Len() int { return len(q) }

func (q groupQueue) Less(i, j int) bool {
	if q[i].ended != q[j].ended {
		return q[i].ended
	}
	return cmp.Or(q[i].opened.Compare(q[j].opened), cmp.Compare(q[i].id.Lo, q[j].id.Lo)) < 0
}

func (q groupQueue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].place, q[j].place = i, j
}

func (q *groupQueue) Push(g any) { g.(*group).place, *q = len(*q), append(*q, g.(*group)) }

func (q *groupQueue) Pop() any {
	last := len(*q) - 1
	g := (*q)[last]
	g.place, (*q)[last], *q = notQueued, nil, (*q)[:last]
	return g
}
