package config

import (
	"fmt"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/option"
)

// Archive builds by itself an output that can be read back, whether or not a route uses
// it. It also returns the output's id_field.
func (f *File) Archive(name string) (_ component.Archive, idField string, err error) {
	if f.Outputs.Get(name) == nil {
		return nil, "", AsError(fmt.Errorf("%s has no output `%s`; %s", f.Path, name, option.Suggest(name, f.Outputs.Keys)))
	}
	p := f.newPlanner(Env{})
	p.output(name)
	if err := AsError(p.problems...); err != nil {
		return nil, "", err
	}
	var built any
	out := p.plan.Outputs[name]
	if out.NewStore != nil {
		built, err = out.NewStore()
	} else {
		built, err = out.NewSender()
	}
	archive, ok := built.(component.Archive)
	switch {
	case err != nil:
	case !ok:
		err = out.table.Errorf("`%s` has the type %s, which cannot be read back; name an s3 or a file output", name, out.Type)
	case out.Format != format.JSON:
		err = out.table.Errorf("`%s` has the format %s, and only json can be read back; read its files with a file input", name, out.Format)
	}
	return archive, out.IDField, AsError(err)
}
