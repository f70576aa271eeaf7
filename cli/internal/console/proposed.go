package console

import (
	"fmt"
	"os"
	"slices"

	"github.com/skidway/skidway/cli/internal/rewrite"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/nodes/config"
)

// proposedSource returns an empty pipeline that is not in the file yet. Its
// topology has it as the route's last step, so that it is checked in its place.
func (t topology) proposedSource(route string) (*source, error) {
	at := slices.IndexFunc(t.AllRoutes, func(r *config.Route) bool { return r.Name == route })
	if at < 0 {
		return nil, errChanged
	}
	name, path := t.unusedName(route), t.Routes.Get(route).File
	file, changed := *t.File, *t.AllRoutes[at]
	changed.Steps = append(slices.Clone(changed.Steps), name)
	file.AllRoutes = slices.Clone(file.AllRoutes)
	file.AllRoutes[at] = &changed
	file.Pipelines = rewrite.Without(file.Pipelines)
	file.Pipelines.Keys = append(file.Pipelines.Keys, name)
	file.Pipelines.Items = append(file.Pipelines.Items, &option.Node{File: path, Kind: option.Table})

	s := &source{topology: topology{&file, t.data}, pipeline: name, route: route, path: path, content: t.data}
	var err error
	if path != t.Path { // the route is in an included file
		s.content, err = os.ReadFile(path)
	}
	return s, err
}

// unusedName returns a name for a route's new pipeline, short enough for a topology.
func (t topology) unusedName(route string) string {
	base := fmt.Sprintf("%.50s-rules", route)
	name := base
	for n := 2; t.KindOf(name) != "" || t.Routes.Get(name) != nil; n++ {
		name = fmt.Sprint(base, "-", n)
	}
	return name
}
