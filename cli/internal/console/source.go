package console

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/skidway/skidway/cli/internal/rewrite"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/nodes/config"
)

// A topology is the file at one moment.
type topology struct {
	*config.File
	data []byte
}

func (c *Console) readTopology() (t topology, err error) {
	t.data, err = os.ReadFile(c.config.Path)
	if err == nil {
		t.File, err = config.Parse(c.config.Path, t.data, c.config.Catalog)
	}
	return t, err
}

// A source is a pipeline's rules as written, and the file that holds them.
type source struct {
	topology
	pipeline  string
	route     string // which is to get the pipeline, if the file does not have that yet
	path      string
	content   []byte
	rulesFile bool
	rules     []*option.Node
}

func (t topology) source(pipeline string) (*source, error) {
	table := t.Pipelines.Get(pipeline)
	if table == nil {
		return nil, errChanged
	}
	rulesFile, err := rulesFileOf(table)
	if err != nil {
		return nil, err
	}
	s := &source{topology: t, pipeline: pipeline, rulesFile: rulesFile != "", rules: table.Get("rules").AsList()}
	if err := s.read(cmp.Or(rulesFile, table.File)); err != nil || !s.rulesFile {
		return s, err
	}
	root, err := option.ParseJSON(s.path, s.content)
	s.rules = root.AsList()
	return s, err
}

// read takes the file that holds the rules: the topology, one that it includes, or a rules file.
func (s *source) read(path string) (err error) {
	s.path, s.content = path, s.data
	if path != s.Path {
		s.content, err = os.ReadFile(path)
	}
	return err
}

func rulesFileOf(table *option.Node) (string, error) {
	written := table.Get("rules_file")
	if written == nil {
		return "", nil
	}
	if len(table.Get("rules").AsList()) > 0 {
		return "", written.Errorf("`rules_file` cannot stand beside `rules`; keep one of them")
	}
	var path option.Path
	filled, _, err := written.Expand()
	if err == nil {
		err = path.UnmarshalOption(filled)
	}
	return string(path), err
}

// version changes with either file.
func (s *source) version() string {
	return fmt.Sprintf("%x", sha256.Sum256(slices.Concat(s.data, []byte{0}, s.content)))
}

// rewritten returns the content of the source's file with these rules.
func (s *source) rewritten(rules []rewrite.Item) ([]byte, error) {
	if s.route != "" {
		return rewrite.AddPipeline(s.content, s.route, s.pipeline, rules)
	}
	if s.rulesFile {
		return rewrite.RulesFile(s.content, rules)
	}
	return rewrite.Topology(s.content, s.pipeline, rules)
}

// A pipelineView is a source as the page gets it. Each rule is JSON in a
// string, with its variables unfilled.
type pipelineView struct {
	Name     string      `json:"name"`
	Route    string      `json:"route,omitempty"` // as in source
	Inputs   []inputView `json:"inputs"`
	File     string      `json:"file"`
	Version  string      `json:"version"`
	MatchAll bool        `json:"match_all"`
	Rules    []string    `json:"rules"`
	Error    string      `json:"error,omitempty"`
}

func (t topology) view(pipeline string, vars variables) pipelineView {
	s, err := t.source(pipeline)
	if err != nil {
		return pipelineView{Name: pipeline, Rules: []string{}, Error: vars.hide(err.Error())}
	}
	return s.view(vars)
}

func (s *source) view(vars variables) pipelineView {
	view := pipelineView{Name: s.pipeline, Route: s.route, Inputs: s.inputViews(vars), Rules: []string{}}
	table := s.Pipelines.Get(s.pipeline)
	view.File, view.Version = filepath.Base(s.path), s.version()
	if s.rulesFile {
		view.File = table.Get("rules_file").Text
	}
	view.MatchAll = table.Get("match") != nil && table.Get("match").Text == "all"
	for _, rule := range s.rules {
		if rule.Kind != option.Table {
			view.Error = vars.hide(rule.Errorf("a rule must be a table").Error())
		}
		view.Rules = append(view.Rules, string(s.withoutSecrets(rule).AppendJSON(nil)))
	}
	return view
}

type pipelinesReply struct {
	Pipelines []pipelineView `json:"pipelines"`
	// Proposed has, for each route, the pipeline that saving a first rule would add to it.
	Proposed []pipelineView `json:"proposed"`
	Revision string         `json:"revision"`
	Forms    []form         `json:"forms"`
}

func (c *Console) pipelines(context.Context, struct{}) (pipelinesReply, error) {
	reply, vars := pipelinesReply{Pipelines: []pipelineView{}, Proposed: []pipelineView{}, Revision: c.revision()}, c.variables()
	for _, kind := range c.config.Catalog.AllRules() {
		reply.Forms = append(reply.Forms, formOf(kind))
	}
	t, err := c.readTopology()
	if err != nil {
		return reply, err
	}
	for _, name := range t.Pipelines.Keys {
		reply.Pipelines = append(reply.Pipelines, t.view(name, vars))
	}
	for _, route := range t.AllRoutes {
		s, err := t.proposedSource(route.Name)
		if err != nil {
			return reply, vars.hideIn(err)
		}
		reply.Proposed = append(reply.Proposed, s.view(vars))
	}
	return reply, nil
}

// revision changes with the topology, and with any file that holds a pipeline or
// a route. One that cannot be read counts as empty.
func (c *Console) revision() string {
	t, err := c.readTopology()
	paths := map[string]bool{}
	if err == nil {
		for _, table := range slices.Concat(t.Pipelines.Items, t.Routes.Items) {
			rulesFile, _ := rulesFileOf(table)
			paths[table.File], paths[rulesFile] = true, true
		}
	}
	sum := sha256.New()
	sum.Write(t.data)
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		content, _ := os.ReadFile(path)
		sum.Write(content)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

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

	s := &source{topology: topology{&file, t.data}, pipeline: name, route: route}
	return s, s.read(path)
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
