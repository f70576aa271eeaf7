// Package logstash converts a Logstash configuration into a topology.
//
// Each plugin becomes some tables, which are then written as TOML. Nothing is guessed: a
// plugin or setting that has no counterpart leaves a table that `check` refuses, and every
// difference is reported with its place in the original.
package logstash

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/skidway/skidway/cli/internal/logstash/syntax"
	"github.com/skidway/skidway/nodes/config"
)

// Options stand for what Logstash bundles or assumes. Any but Catalog may be empty.
type Options struct {
	Catalog config.Catalog
	// ECS is "disabled" or "v8".
	ECS string
	// Patterns is the directory of Logstash's own grok patterns.
	Patterns string
	// CityDatabase and ASNDatabase are MaxMind files.
	CityDatabase, ASNDatabase string
	// Programs says that the caller will write the Result's Programs.
	Programs bool
}

// A Result is a converted configuration.
type Result struct {
	// Programs are the files of the external filters, by name.
	Programs map[string]string
	Remarks  []Remark

	topology *topology
}

// Topology returns the TOML, in which programs are named as being in dir.
func (r *Result) Topology(dir string) string { return r.topology.text(dir) }

// Unconverted returns how many of the remarks are of that kind.
func (r *Result) Unconverted() (count int) {
	for _, remark := range r.Remarks {
		if remark.Unconverted {
			count++
		}
	}
	return count
}

// A Remark says what was not converted, or was with a difference, and what to do.
type Remark struct {
	syntax.Position
	Text        string
	Unconverted bool
}

func (r Remark) String() string {
	kind := "note"
	if r.Unconverted {
		kind = "unconverted"
	}
	return fmt.Sprintf("%s:%d: %s: %s", r.File, r.Line, kind, r.Text)
}

// A converter holds what all the pipelines of one import share.
type converter struct {
	Options
	*topology
	result *Result
	// source is the pipeline that is being converted, and ecs whether it has ECS's names.
	source *source
	ecs    bool
	// taken has the names of components, variables and scratch fields, and noted the notes so far.
	taken, noted map[string]bool
	// inputNames are the source's, and enclosing the conditions of the branches around
	// the filter that is being converted.
	inputNames, enclosing []string
	// usesScratch says that a rule has written a scratch field since those were last removed.
	usesScratch bool
	// fingerprints are the fields that fingerprint filters have written.
	fingerprints []string
	// times are the fields that date filters have written, as Ruby names them.
	times []string
	// senders and receivers have where each address between pipelines is used.
	senders, receivers map[string]syntax.Position
}

// Import reads a file, a directory of them or a pipelines.yml. A mistake in them is an
// option.Problem.
func Import(path string, o Options) (*Result, error) {
	c := &converter{
		Options: o, topology: newTopology(), result: &Result{Programs: map[string]string{}},
		taken: map[string]bool{}, noted: map[string]bool{}, senders: map[string]syntax.Position{}, receivers: map[string]syntax.Position{},
	}
	sources, err := c.read(path)
	if err != nil {
		return nil, err
	}
	for _, s := range sources {
		c.convert(s)
	}
	c.noteLooseAddresses()
	slices.SortStableFunc(c.result.Remarks, func(a, b Remark) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	c.result.topology = c.topology
	return c.result, nil
}

// note reports a difference. Of equal notes only the first is shown.
func (c *converter) note(at syntax.Position, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !c.noted[text] {
		c.noted[text], c.result.Remarks = true, append(c.result.Remarks, Remark{at, text, false})
	}
}

// unconverted reports why something is not converted, and returns the text for the topology.
func (c *converter) unconverted(at syntax.Position, why string) string {
	c.result.Remarks = append(c.result.Remarks, Remark{at, why, true})
	return fmt.Sprintf("%s, line %d: %s", baseName(at.File), at.Line, why)
}

var notInName = lazyRegexp(`[^\pL\pN]+`)

// newName returns a name that nothing has yet, made of these words and separator.
func (c *converter) newName(separator string, words ...string) string {
	const longest = 50
	letters := []rune(strings.Trim(notInName().ReplaceAllString(strings.Join(words, " "), separator), separator))
	base := cmp.Or(strings.TrimRight(string(letters[:min(len(letters), longest)]), separator), "unnamed")
	name := base
	for n := 2; c.taken[separator+name]; n++ {
		name = fmt.Sprint(base, separator, n)
	}
	c.taken[separator+name] = true
	return name
}

// componentName names an input, step or output.
func (c *converter) componentName(words ...string) string {
	return c.newName("-", strings.ToLower(strings.Join(words, " ")))
}

const scratchField = "@metadata.tmp"

// scratch returns a new field for rules to work in. It is removed after the filters.
func (c *converter) scratch(purpose string) string {
	c.usesScratch = true
	return scratchField + "." + c.newName("_", purpose)
}
