package config

import (
	"cmp"
	"slices"

	"github.com/skidway/skidway/broker"
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/filter/external"
)

// This file says where components meet the network. It goes by what their types
// declare, builds nothing, and reads as much as it can of a table with mistakes or
// unset variables. A plan reports those.

// A Port is an address that a component listens on or dials.
type Port struct {
	transport.Use
	// Protocol is the type of the input or output; brokers and filters have "zeromq".
	Protocol string
	// Network is "tcp", "udp" or "unix", also for an address that names no scheme.
	Network string
	// Sends says that events leave through it.
	Sends bool
}

func ports(protocol, defaultScheme string, sends bool, uses ...transport.Use) (all []Port) {
	for _, use := range uses {
		settled := transport.Address{Scheme: cmp.Or(use.Scheme, defaultScheme)}
		all = append(all, Port{use, protocol, settled.Network(), sends})
	}
	return all
}

// Ports returns the ports of the input, output or filter with this name.
func (f *File) Ports(name string) []Port {
	switch f.KindOf(name) {
	case "input":
		if kind, err := f.InputType(Outline(f.Inputs.Get(name))); err == nil {
			return ports(kind.Name, kind.Scheme, false, declaredUses(f.Inputs.Get(name), kind.Options())...)
		}
	case "output":
		if kind, err := f.outputType(Outline(f.Outputs.Get(name))); err == nil {
			return outputPorts(kind, f.Outputs.Get(name))
		}
	case "filter":
		return ports("zeromq", "", true, declaredUses(f.Filters.Get(name), new(external.Options))...)
	}
	return nil
}

func declaredUses(table *option.Node, options any) []transport.Use {
	_ = option.Decode(Outline(table), options)
	if networked, ok := options.(component.Networked); ok {
		return networked.Uses()
	}
	return nil
}

func outputPorts(kind component.OutputType, table *option.Node) []Port {
	own := kind.Options()
	uses := declaredUses(table, own)
	if len(kind.Schemes) == 0 {
		return ports(kind.Name, "", true, uses...)
	}
	var o AddressOptions
	_ = option.Decode(Outline(table), &o)
	for _, to := range o.Destinations {
		o.Address = append(o.Address, to.Address)
	}
	return ports(kind.Name, kind.Schemes[0], true, append(uses, roleOf(own).Uses(o.Address...)...)...)
}

// BrokerPorts returns a broker's topology, and its frontend and backend.
func (f *File) BrokerPorts(name string) (topology string, frontend, backend Port) {
	var o broker.Options
	_ = option.Decode(Outline(f.Brokers.Get(name)), &o)
	both := ports("zeromq", "", false, transport.Listening.Uses(o.Frontend, o.Backend)...)
	both[1].Sends = true
	return o.Topology, both[0], both[1]
}

// Outline returns a copy of a value with its variables filled in. A text with one
// that is not set stays as it is written. Outline returns nil for nil.
func Outline(n *option.Node) *option.Node {
	if n == nil {
		return nil
	}
	if filled, _, err := n.Expand(); err == nil {
		return filled
	}
	partly := *n
	partly.Items = slices.Clone(n.Items)
	for i, item := range n.Items {
		partly.Items[i] = Outline(item)
	}
	return &partly
}
