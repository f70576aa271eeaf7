package config

import (
	"slices"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/filter/parse"
)

// A Catalog is the types that a topology file may use. The built-in parsers and
// rules are always there. If two types have one name, the first is used.
type Catalog struct {
	Inputs  []component.InputType
	Outputs []component.OutputType
	Parsers []parse.Type
	Rules   []filter.RuleType
}

// With returns a catalog that also has the types of more. Those come first, so
// that they keep their names if a later Skidway builds in a type of the same one.
func (c Catalog) With(more Catalog) Catalog {
	return Catalog{
		slices.Concat(more.Inputs, c.Inputs), slices.Concat(more.Outputs, c.Outputs),
		slices.Concat(more.Parsers, c.Parsers), slices.Concat(more.Rules, c.Rules),
	}
}

// AllParsers returns the catalog's parsers and the built-in ones.
func (c Catalog) AllParsers() []parse.Type { return slices.Concat(c.Parsers, parse.Types) }

// AllRules returns the catalog's rules and the built-in ones.
func (c Catalog) AllRules() []filter.RuleType { return slices.Concat(c.Rules, filter.RuleTypes) }

// NewParsers returns a library of the file's named parsers and the catalog's.
func (f *File) NewParsers() *parse.Library {
	return parse.NewLibrary(f.Parsers, f.Catalog.AllParsers())
}
