package wire

import (
	"context"
	"errors"
	"slices"
)

// ErrNoPeer says that no connected peer would take a parcel.
var ErrNoPeer = errors.New("no peer is connected, or none subscribes to the topic")

// A Subject is what is known ahead of the topics that will be published.
type Subject struct {
	Prefix []byte
	// Whole says that Prefix is the one topic.
	Whole bool
}

func (h *Hub) hasPeer(s Subject) bool {
	return slices.ContainsFunc(h.peers, func(p *peer) bool {
		return !h.Fanout || p.topics.match(s.Prefix) || !s.Whole && p.topics.extend(s.Prefix)
	})
}

// AwaitPeer waits for a peer; with Fanout, for one that may want the subject.
func (h *Hub) AwaitPeer(ctx context.Context, s Subject) error {
	return h.await(ctx, func() bool { return h.hasPeer(s) })
}

// AwaitRoom waits until a parcel would be sent at once, or gives ErrNoPeer.
func (h *Hub) AwaitRoom(ctx context.Context, s Subject) error {
	var alone bool
	err := h.await(ctx, func() bool {
		alone = !h.hasPeer(s)
		return alone || h.Fanout && h.unsettled < skidwayShare || !h.Fanout && h.choose() != nil
	})
	if err == nil && alone {
		return ErrNoPeer
	}
	return err
}

// Drain waits until every parcel is settled or no peer is left.
func (h *Hub) Drain(ctx context.Context) {
	_ = h.await(ctx, func() bool { return h.unsettled == 0 || len(h.peers) == 0 })
}

// AwaitNoPeers waits until no peer is connected.
func (h *Hub) AwaitNoPeers(ctx context.Context) {
	_ = h.await(ctx, func() bool { return len(h.peers) == 0 })
}

func (h *Hub) await(ctx context.Context, done func() bool) error {
	for {
		h.mu.Lock()
		if closed := h.closed; closed != nil || done() {
			h.mu.Unlock()
			return closed
		}
		if h.changed == nil {
			h.changed = make(chan struct{})
		}
		changed := h.changed
		h.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
