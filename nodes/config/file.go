// Package config reads a topology file and turns one node of it into a Plan:
// components that are checked and built, but not started.
package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
)

// MaxFileSize is the largest topology file that is read.
const MaxFileSize = 16 << 20

// maxSection is the most tables in one section, since checking compares them in pairs.
const maxSection = 2000

// Settings are the keys at the top of the file.
type Settings struct {
	NodeSettings
	Include      []string      `key:"include" help:"More files with sections, as paths or patterns such as \"conf.d/*.toml\"."`
	Watch        bool          `key:"watch" default:"true" help:"Reload when this file, or one that it names, is saved."`
	DrainTimeout time.Duration `key:"drain_timeout" default:"5s" help:"How long a stopping node goes on delivering. The rest stays in its journals."`
}

// NodeSettings stand at the top of the file, or in a node to override that.
type NodeSettings struct {
	DataDir option.Path        `key:"data_dir" help:"Where journals and offsets are kept. The default is NAME.data beside NAME.toml."`
	Metrics *transport.Address `key:"metrics" help:"Where to serve /metrics, /healthz and /readyz."`
	Fleet   *option.Node       `key:"fleet" help:"The fleet broker to report to, as { address = [...], tls = {...}, allow = [...] }."`
}

// NodeOptions is a table under [nodes].
type NodeOptions struct {
	Routes  []string `key:"routes" help:"The routes that this node runs."`
	Brokers []string `key:"brokers" help:"The brokers that this node runs."`
	NodeSettings
}

// Sections are the file's tables, each as written.
type Sections struct {
	Inputs    *option.Node `key:"inputs" help:"Where events come from."`
	Parsers   *option.Node `key:"parsers" help:"Parsers that take options."`
	Pipelines *option.Node `key:"pipelines" help:"Lists of rules."`
	Filters   *option.Node `key:"filters" help:"External programs that see each event."`
	Outputs   *option.Node `key:"outputs" help:"Where events go."`
	Routes    *option.Node `key:"routes" help:"Which inputs feed which outputs, through which steps."`
	Brokers   *option.Node `key:"brokers" help:"Fixed points between nodes."`
	Nodes     *option.Node `key:"nodes" help:"What each process runs."`
	Tests     *option.Node `key:"tests" help:"Examples that skidway test runs through pipelines."`
}

// A File is a topology file whose components have not been looked into yet.
type File struct {
	Path    string
	Catalog Catalog
	Settings
	Sections
	// AllRoutes are the routes of every node, in the file's order.
	AllRoutes []*Route

	root     *option.Node
	read     []string // files that variables were read from
	problems []error
	unfilled error // those of the problems that are variables
	// unfilledRoutes lack a variable, which matters only to a node that runs them.
	unfilledRoutes map[string]error
}

// Load reads the file at path, and those that it includes. It fails only if one is not
// TOML or is past a limit; Plan reports other problems, so that they are all seen at once.
func Load(path string, catalog Catalog) (*File, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, AsError(err)
	}
	return Parse(path, data, catalog)
}

// Parse is Load for a file's content.
func Parse(path string, data []byte, catalog Catalog) (*File, error) {
	root, err := option.ParseTOML(path, data)
	if err != nil {
		return nil, AsError(err)
	}
	f := &File{Path: path, Catalog: catalog, root: root, unfilledRoutes: map[string]error{}}
	if err := f.include(); err != nil {
		unloaded, _ := errors.AsType[*Error](AsError(err))
		unloaded.Files = append(f.read, path)
		return nil, unloaded
	}
	for i, value := range root.Items {
		if value.Kind == option.Text {
			root.Items[i] = f.expand(value)
		}
	}
	f.note(option.Decode(root, &f.Settings, &f.Sections))
	for key, section := range map[string]**option.Node{
		"inputs": &f.Inputs, "parsers": &f.Parsers, "pipelines": &f.Pipelines, "filters": &f.Filters,
		"outputs": &f.Outputs, "routes": &f.Routes, "brokers": &f.Brokers, "nodes": &f.Nodes,
	} {
		if *section != nil && len((*section).Keys) > maxSection {
			return nil, AsError((*section).Errorf("there are more than %d %s; divide the file", maxSection, key))
		}
		*section = f.namedTables(key, *section)
	}
	f.checkNamesAreUnique()
	for i, name := range f.Routes.Keys {
		before := len(f.problems)
		if route := f.readRoute(name, f.expand(f.Routes.Items[i])); route != nil {
			f.AllRoutes = append(f.AllRoutes, route)
		}
		if f.problems[before] != nil { // from expand
			f.unfilledRoutes[name], f.problems = errors.Join(f.problems[before:]...), f.problems[:before]
		}
	}
	for _, node := range f.Nodes.Items {
		f.checkMembers(node.Get("routes"), "route", f.Routes)
		f.checkMembers(node.Get("brokers"), "broker", f.Brokers)
	}
	return f, nil
}

func (f *File) note(err error) { f.problems = append(f.problems, err) }

func (f *File) expand(n *option.Node) *option.Node {
	n, read, err := n.Expand()
	f.read, f.unfilled = append(f.read, read...), errors.Join(f.unfilled, err)
	f.note(err)
	return n
}

// ValidName is one plain word, since a name goes into paths and routes.
var ValidName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)

// namedTables returns the section with only its well-formed members.
func (f *File) namedTables(key string, section *option.Node) *option.Node {
	good := &option.Node{File: f.Path, Line: 1, Kind: option.Table}
	if section == nil {
		return good
	}
	if section.Kind != option.Table {
		f.note(section.Errorf("`%s` holds named tables; write [%[1]s.NAME]", key))
		return good
	}
	for i, name := range section.Keys {
		switch table := section.Items[i]; {
		case table.Kind != option.Table:
			f.note(table.Errorf("`%s` must be inside a named table; write [%s.NAME] above it", name, key))
		case !ValidName.MatchString(name) || utf8.RuneCountInString(name) > 60:
			f.note(table.Errorf("the name %q may have only letters, digits, `_`, `-` and `.`, up to 60", name))
		default:
			good.Keys, good.Items = append(good.Keys, name), append(good.Items, table)
		}
	}
	return good
}

func (f *File) checkNamesAreUnique() {
	seen := map[string]*option.Node{}
	for _, section := range []*option.Node{f.Inputs, f.Pipelines, f.Filters, f.Outputs} {
		for i, name := range section.Keys {
			if other := seen[name]; other != nil {
				f.note(section.Items[i].Errorf("the name `%s` is also used %s; inputs, pipelines, filters and outputs each need their own", name, placeOf(other, section.Items[i])))
			}
			seen[name] = section.Items[i]
		}
	}
}

// placeOf says where n stands, to one who reads of a mistake in from.
func placeOf(n, from *option.Node) string {
	if n.File == from.File {
		return fmt.Sprint("on line ", n.Line)
	}
	return fmt.Sprintf("at %s:%d", n.File, n.Line)
}

func (f *File) checkMembers(list *option.Node, kind string, section *option.Node) {
	for _, member := range list.AsList() {
		if section.Get(member.Text) == nil && !strings.Contains(member.Text, "${") {
			f.note(member.Errorf("there is no %s `%s`; %s", kind, member.Text, option.Suggest(member.Text, section.Keys)))
		}
	}
}

// CheckNode returns an *Error unless name is empty or one of the file's nodes.
func (f *File) CheckNode(name string) error {
	if name == "" || f.Nodes.Get(name) != nil {
		return nil
	}
	return AsError(fmt.Errorf("%s has no node `%s`; %s", f.Path, name, option.Suggest(name, f.Nodes.Keys)))
}

// KindOf returns "input", "pipeline", "filter" or "output", or "" if the file
// has no such component.
func (f *File) KindOf(name string) string {
	sections := []*option.Node{f.Inputs, f.Pipelines, f.Filters, f.Outputs}
	if i := slices.IndexFunc(sections, func(s *option.Node) bool { return s.Get(name) != nil }); i >= 0 {
		return []string{"input", "pipeline", "filter", "output"}[i]
	}
	return ""
}

// An Error is everything that is wrong with a file, one problem a line.
type Error struct {
	problems []error
	// Files are set if the topology could not be loaded. Saving one of them may mend it.
	Files []string
}

func (e *Error) Error() string   { return errors.Join(e.problems...).Error() }
func (e *Error) Unwrap() []error { return e.problems }

// AsError gathers problems into an *Error, or returns nil if there is none.
func AsError(problems ...error) error {
	var e Error
	for _, p := range option.Problems(errors.Join(problems...)) {
		e.problems = append(e.problems, p)
	}
	if e.problems == nil {
		return nil
	}
	return &e
}
