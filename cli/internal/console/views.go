package console

import (
	"context"
	"net/http"

	"github.com/skidway/skidway/cli/internal/admin"
)

// A reachableNode is one beside the console, or a member of its fleet.
type reachableNode interface {
	// with calls use with the node's client, for an action as `fleet.allow` names it.
	with(ctx context.Context, action string, use func(*admin.Client) error) error
	variables() variables
}

// eventViews answers the calls of the Live events and Journals views.
type eventViews struct{ node reachableNode }

func (v eventViews) calls() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{"search": answer(v.search), "event": answer(v.wholeEvent), "replay": answer(v.replay), "tap": v.tap}
}
