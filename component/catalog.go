package component

// A Catalog is the types that a topology file may use.
type Catalog struct {
	Inputs  []InputType
	Outputs []OutputType
}
