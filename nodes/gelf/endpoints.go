package gelf

import (
	"github.com/skidway/skidway/internal/transport"
	"github.com/skidway/skidway/nodes/component"
)

// Endpoints makes the input a component.Listener.
func (in *input) Endpoints() []*transport.Endpoint { return in.Input.(component.Listener).Endpoints() }
