package broker

import (
	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/component/diagnosis"
	"github.com/skidway/skidway/component/observe"
)

// Diagnose adds the findings about a broker.
func Diagnose(x *diagnosis.Examiner, h observe.Health) {
	x.Faults("broker", h)
	if receivers, needsThem := h.Counts[observe.Receivers]; needsThem && receivers == 0 {
		severity := diagnosis.Warning
		if h.Counts["peers"] > 0 { // which are all senders, and wait
			severity = diagnosis.Critical
		}
		x.Add(diagnosis.About("broker", h.Name, "EMPTY", severity, " has no receivers", "nothing is connected to its backend"))
	}
	x.Drops("broker", h)
	x.Peers("broker", h)
}

// Describe returns a broker's part of a report to the fleet.
func Describe(o *Options, h observe.Health) fleet.Component {
	c := fleet.Component{
		Kind: "broker", Name: h.Name, Type: o.Topology, Events: h.Counts["events_out"] + h.Counts["replies"],
		Receivers: h.Counts[observe.Receivers], Resent: h.Counts["redelivered"],
	}
	if o.Topology != Fleet {
		c.Ports = []fleet.Port{fleet.PortAt("zeromq", o.Frontend, true, false), fleet.PortAt("zeromq", o.Backend, true, true)}
	}
	return c
}
