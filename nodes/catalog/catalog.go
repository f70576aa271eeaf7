// Package catalog is the one list that joins the protocols to the node.
package catalog

import (
	"github.com/skidway/skidway/nodes/component"
)

// All holds every input and output type.
var All = component.Catalog{
	Inputs: []component.InputType{
		// inputs
	},
	Outputs: []component.OutputType{
		// outputs
	},
}
