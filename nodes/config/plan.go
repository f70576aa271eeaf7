package config

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/parse"
	"github.com/skidway/skidway/journal"
)

// Env is what a Plan is made with, besides the file.
type Env struct {
	// Node is the node to run; empty means all of them.
	Node string
	// DataDir overrides every other way to name the data directory.
	DataDir string
	// Reporter returns a component's reporter; nil discards.
	Reporter func(kind, name string) *observe.Reporter
	Stdin    io.Reader
	Stdout   io.Writer
}

// A Plan is what one process runs. Nothing in it has done any I/O but read
// settings, so making one disturbs no running node.
type Plan struct {
	File *File
	Settings
	Routes  []*Route
	Inputs  map[string]*Input
	Steps   map[string]*Step
	Outputs map[string]*Output
	Brokers map[string]*Broker
	// Files are those whose saving changes the plan.
	Files []string
	// RuleState is where rules save what they have absorbed, and OtherRuleState the
	// directories where they may have done so under another choice of node.
	RuleState      journal.Options
	OtherRuleState []string
	// Reporting is nil if the node reports to no fleet.
	Reporting *Reporting
	// Certificates are the `tls` tables of all that runs.
	Certificates []transport.TLS
	// DrainMarks are the files that say that the node is being drained. It makes the first.
	DrainMarks []string
	// Throttles says that the file has a throttle rule, which may be another node's.
	Throttles bool

	routesFrom map[string][]*Route
}

// A planner builds each component when it is first needed.
type planner struct {
	*File
	env  Env
	plan *Plan
	// commands holds, by address, the filter that starts a program there.
	commands map[string]string
}

func (f *File) newPlanner(env Env) *planner {
	if env.Reporter == nil {
		env.Reporter = func(string, string) *observe.Reporter { return observe.Discard() }
	}
	own := *f // problems found here are not the next plan's
	own.problems, own.read = slices.Clone(f.problems), slices.Clone(f.read)
	return &planner{File: &own, env: env, commands: map[string]string{}, plan: &Plan{
		File: f, Settings: f.Settings,
		Inputs: map[string]*Input{}, Steps: map[string]*Step{}, Outputs: map[string]*Output{}, Brokers: map[string]*Broker{},
		routesFrom: map[string][]*Route{},
	}}
}

// Plan builds the components that env.Node's routes use, filling in only their
// variables. Its error is an *Error.
func (f *File) Plan(env Env) (*Plan, error) {
	p := f.newPlanner(env)
	p.build()
	return p.plan, AsError(p.problems...)
}

// DataDir returns the data directory of env.Node, without looking at its
// components.
func (f *File) DataDir(env Env) (string, error) {
	// A running node is reached even while its file has mistakes, or lacks a variable here.
	p := f.newPlanner(env)
	p.problems = []error{f.CheckNode(env.Node)}
	var own option.Path
	if written := f.Nodes.Get(env.Node).Get("data_dir"); written != nil && env.DataDir == "" {
		p.note(written.Locate(own.UnmarshalOption(p.expand(written))))
	}
	p.settleDataDir(own)
	return string(p.plan.DataDir), AsError(p.problems...)
}

// Pipeline builds one pipeline by itself.
func (f *File) Pipeline(name string) (*Step, error) {
	p := f.newPlanner(Env{})
	if f.Pipelines.Get(name) == nil {
		return nil, AsError(fmt.Errorf("%s has no pipeline `%s`; %s", f.Path, name, option.Suggest(name, f.Pipelines.Keys)))
	}
	step := p.step(name)
	return step, AsError(p.problems...)
}

func (p *planner) build() {
	node := p.selectNode()
	for _, name := range node.Routes {
		p.note(p.unfilledRoutes[name])
	}
	for _, route := range p.AllRoutes {
		if !slices.Contains(node.Routes, route.Name) {
			continue
		}
		p.plan.Routes = append(p.plan.Routes, route)
		for _, name := range route.Inputs {
			p.plan.routesFrom[name] = append(p.plan.routesFrom[name], route)
			if !strings.HasPrefix(name, StreamPrefix) {
				p.input(name)
			}
		}
		for _, name := range route.Steps {
			p.step(name)
		}
		for _, name := range route.Outputs {
			p.output(name)
			for _, input := range route.Inputs {
				queue := &p.plan.Outputs[name].Queue
				queue.Sources = append(queue.Sources, route.Source(input))
			}
		}
	}
	for _, name := range node.Brokers {
		if p.Brokers.Get(name) != nil {
			p.broker(name)
		}
	}
	if len(node.Routes)+len(node.Brokers) == 0 && AsError(p.problems...) == nil {
		p.note(p.root.Errorf("there is nothing to run; add a route, such as [routes.main] with path = \"INPUT => OUTPUT\""))
	}
	p.plan.RuleState = journal.Options{WhenFull: journal.Block, Report: p.env.Reporter("rules", "state")}
	p.plan.RuleState.Dir, p.plan.OtherRuleState = p.dirOfNode(p.dataPath(RuleStateDir, ""))
	p.reporting(node)
	own, others := p.dirOfNode(p.dataPath("draining", ""))
	p.plan.DrainMarks = append([]string{own}, others...)
	p.plan.Throttles = p.hasRule("throttle")
	p.checkFlow()
	p.checkRules()
	p.plan.Files = slices.Compact(slices.Sorted(slices.Values(append(p.read, p.Path))))
}

// selectNode returns what is to run, and settles the node's own settings.
func (p *planner) selectNode() (node NodeOptions) {
	switch table := p.Nodes.Get(p.env.Node); {
	case table != nil:
		p.note(option.Decode(p.expand(table), &node))
	case p.env.Node != "":
		p.note(p.CheckNode(p.env.Node))
	case len(p.Nodes.Keys) == 0:
		node.Routes, node.Brokers = p.Routes.Keys, p.Brokers.Keys
	default:
		for _, table := range p.Nodes.Items {
			var one NodeOptions
			p.note(option.Decode(p.expand(table), &one))
			node.Fleet = cmp.Or(node.Fleet, one.Fleet)
			node.Routes, node.Brokers = append(node.Routes, one.Routes...), append(node.Brokers, one.Brokers...)
		}
	}
	p.plan.Metrics = cmp.Or(node.Metrics, p.Metrics)
	if p.plan.Metrics != nil {
		address := *p.plan.Metrics
		p.note(p.root.Locate(option.At("metrics", address.Settle("http", "tcp"))))
		p.plan.Metrics = &address
	}
	p.settleDataDir(node.DataDir)
	return node
}

func (p *planner) settleDataDir(ofNode option.Path) {
	beside := strings.TrimSuffix(p.Path, filepath.Ext(p.Path)) + ".data"
	dir, err := filepath.Abs(cmp.Or(p.env.DataDir, os.Getenv("SKIDWAY_DATA_DIR"), string(ofNode), string(p.Settings.DataDir), beside))
	p.note(err)
	p.plan.DataDir = option.Path(dir)
}

// decode fills targets from table, and reports whether that went well.
func (p *planner) decode(table *option.Node, targets ...any) bool {
	err := option.Decode(table, targets...)
	p.note(err)
	return err == nil
}

// filled returns the table with its variables filled in, or nil if one cannot be.
func (p *planner) filled(table *option.Node) *option.Node {
	table = p.expand(table)
	if p.problems[len(p.problems)-1] != nil {
		return nil
	}
	p.noteCertificates(table)
	return table
}

// fingerprint is the same for two tables only if they differ in no key but
// the ignored ones.
func fingerprint(table *option.Node, ignored ...string) string {
	var text []byte
	for _, key := range slices.Sorted(slices.Values(table.Keys)) {
		if !slices.Contains(ignored, key) {
			text = table.Get(key).AppendJSON(append(text, "\n"+key+"="...))
		}
	}
	return string(text)
}

// The parts of the data directory.
const (
	JournalsDir    = "stream_output"
	DeadLettersDir = "dead_letters"
	InputsDir      = "inputs"
	OutputsDir     = "outputs"
	RuleStateDir   = "rule_state"
	AccountsDir    = "accounts"
	FleetDir       = "fleet"
	// NameSuffix begins what tells apart several directories of one component.
	NameSuffix = "@"
)

func (p *planner) dataPath(part, name string) string {
	return filepath.Join(string(p.plan.DataDir), part, name)
}

// dirOfNode returns this process's form of a directory, and the forms that another choice
// of node gives it. Nodes may share a data directory, and a journal has one user.
func (p *planner) dirOfNode(plain string) (own string, others []string) {
	if p.env.Node != "" {
		return plain + NameSuffix + p.env.Node, []string{plain}
	}
	for _, node := range p.Nodes.Keys {
		others = append(others, plain+NameSuffix+node)
	}
	return plain, others
}

// usedParsers returns a fingerprint of the named parsers that one component took
// from its library, and has their files watched. Editing any other parser then
// leaves the component running, with its state.
func (p *planner) usedParsers(library *parse.Library) (text string) {
	names, files := library.Used()
	for _, name := range names {
		table, read, _ := p.Parsers.Get(name).Expand() // building it has reported the error
		p.read = append(p.read, read...)
		if table != nil {
			text += "\nparser " + name + fingerprint(table)
		}
	}
	return text + p.usedFiles(files)
}

// usedFiles returns a fingerprint of the files' content, and has them watched.
func (p *planner) usedFiles(paths []string) (text string) {
	p.read = append(p.read, paths...)
	for _, path := range paths {
		content, _ := os.ReadFile(path) // building the component has reported any error
		text += "\nfile " + event.HashID(content).String()
	}
	return text
}
