package gelf

import (
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/transport"
)

// Endpoints makes the input a component.Listener.
func (in *input) Endpoints() []*transport.Endpoint { return in.Input.(component.Listener).Endpoints() }
