// Package catalog is the one list that joins the protocols to the node.
package catalog

import (
	"github.com/skidway/skidway/nodes/component"
	"github.com/skidway/skidway/nodes/stdio"
	"github.com/skidway/skidway/nodes/syslog"
	"github.com/skidway/skidway/nodes/tcp"
	"github.com/skidway/skidway/nodes/udp"
)

// All holds every input and output type.
var All = component.Catalog{
	Inputs: []component.InputType{
		stdio.Input,
		tcp.Input,
		udp.Input,
		syslog.Input,
		// inputs
	},
	Outputs: []component.OutputType{
		stdio.Output,
		tcp.Output,
		udp.Output,
		syslog.Output,
		// outputs
	},
}
