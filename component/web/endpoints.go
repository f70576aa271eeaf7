package web

import "github.com/skidway/skidway/component/transport"

// Endpoints makes the input a component.Listener.
func (s *Server) Endpoints() []*transport.Endpoint { return s.endpoints }
