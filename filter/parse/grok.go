package parse

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/internal/match"
)

// GrokOptions are the keys that a grok parser shares with the parse rule.
type GrokOptions struct {
	Definitions map[string]string `key:"definitions" help:"More patterns, by name."`
	PatternsDir []option.Path     `key:"patterns_dir" help:"A directory of pattern files as Logstash reads them, or several."`
	Timeout     time.Duration     `key:"timeout" help:"How long a pattern that needs backtracking may take over one record; by default 500ms."`
	Names       string            `key:"names" default:"ecs" oneof:"ecs,logstash" help:"Whether the built-in patterns give the names of ECS, or those that Logstash gives without it."`
}

// defaultGrokTimeout is far more than an ordinary match of the largest record takes.
const defaultGrokTimeout = 500 * time.Millisecond

type grokOptions struct {
	Pattern []string `key:"pattern" required:"true" help:"An expression with %{PATTERN:field} or %{PATTERN:field:int}, or several to try in turn."`
	GrokOptions
}

func (o *grokOptions) build(c clock) (component.Parser, error) {
	return o.GrokOptions.build("pattern", o.Pattern, c)
}

// Parser returns the parser for the patterns of a rule's grok key.
func (o GrokOptions) Parser(patterns []string, zone *time.Location) (component.Parser, error) {
	return o.build("grok", patterns, newClock(zone))
}

func (o GrokOptions) build(key string, patterns []string, c clock) (component.Parser, error) {
	definitions := builtInPatterns()
	if o.Names == "logstash" {
		definitions.useLegacyNames()
	}
	for _, dir := range o.PatternsDir {
		if err := definitions.readDir(string(dir)); err != nil {
			return nil, option.At("patterns_dir", err)
		}
	}
	for name, text := range o.Definitions {
		definitions[name] = definition{text: text}
	}
	var all regexes
	for _, pattern := range patterns {
		x, err := newGrok(pattern, definitions, cmp.Or(o.Timeout, defaultGrokTimeout), c)
		if err != nil {
			return nil, option.At(key, err)
		}
		all = append(all, x)
	}
	return all, nil
}

// Limits on a pattern once its names are filled in.
const (
	maxGrokSize     = 1 << 20
	maxGrokDepth    = 100
	maxGrokCaptures = 2000
)

// wildcardGroup names the group of a %{DATA} or %{GREEDYDATA} that has no field.
const wildcardGroup = "%"

var (
	grokReference = regexp.MustCompile(`%\{(\w+)(?::([^:{}>)]+)(?::(\w+))?)?\}`)
	// brokenReference finds what was meant as one, in text that holds none.
	brokenReference = regexp.MustCompile(`%\{ *[A-Za-z_][^ }]*\}?`)
	grokKinds       = map[string]captureKind{
		"string": asText, "int": asInt, "long": asInt, "float": asFloat, "double": asFloat, "bool": asBool, "boolean": asBool,
	}
)

func newGrok(pattern string, definitions definitions, timeout time.Duration, c clock) (*regex, error) {
	if pattern == "" {
		return nil, errors.New("the pattern is empty; write a field as %{PATTERN:field}")
	}
	g := grokExpansion{definitions: definitions}
	if err := g.expand(pattern, nil); err != nil {
		return nil, err
	}
	ruby, err := match.CompileRuby(g.expr.String(), timeout)
	if err != nil {
		return nil, g.blame(err)
	}
	if len(ruby.Groups) > maxGrokCaptures {
		return nil, fmt.Errorf("the pattern has more than %d captures", maxGrokCaptures)
	}
	return (&regex{ruby: ruby}).withGroups(ruby.Groups, c), nil
}

// splitGroupName reads field, field:type, PATTERN:field or PATTERN:field:type.
func splitGroupName(name string) (field string, kind captureKind) {
	parts := strings.Split(name, ":")
	if len(parts) == 1 {
		return name, asText
	}
	if kind, typed := grokKinds[parts[len(parts)-1]]; typed {
		return parts[len(parts)-2], kind
	}
	return parts[1], asText
}

// A grokExpansion fills in references. As in Logstash, %{WORD:w} becomes a
// group called WORD:w.
type grokExpansion struct {
	definitions definitions
	expr        strings.Builder
	used        []usedDefinition // each after those that it uses
}

// A usedDefinition says where in the expression a definition stands.
type usedDefinition struct {
	name string
	span
}

func (g *grokExpansion) expand(pattern string, within []string) error {
	for {
		before, parts := pattern, grokReference.FindStringSubmatch(pattern)
		if parts != nil {
			before, pattern, _ = strings.Cut(pattern, parts[0])
		}
		if broken := brokenReference.FindString(before); broken != "" {
			return g.locate(within, fmt.Errorf("`%.60s` is not of the form %%{PATTERN}, %%{PATTERN:field} or %%{PATTERN:field:type}", broken))
		}
		g.expr.WriteString(before)
		if parts == nil {
			return nil
		}
		if err := g.check(parts, within); err != nil {
			return g.locate(within, err)
		}
		name := parts[1]
		g.expr.WriteString(groupOpening(name, parts[2], parts[3]))
		start := g.expr.Len()
		if err := g.expand(g.definitions[name].text, append(within, name)); err != nil {
			return err
		}
		g.used = append(g.used, usedDefinition{name, span{start, g.expr.Len()}})
		g.expr.WriteString(")")
	}
}

func groupOpening(name, field, kind string) string {
	// Logstash ignores a ? after a field, and its own files have some.
	field = strings.ReplaceAll(field, "?", "")
	_, namedAsType := grokKinds[field]
	switch {
	case field == "" && (name == "DATA" || name == "GREEDYDATA"):
		return "(?<" + wildcardGroup + ">"
	case field == "":
		return "(?:"
	case kind == "" && !namedAsType:
		return "(?<" + name + ":" + field + ">"
	}
	return "(?<" + name + ":" + field + ":" + cmp.Or(kind, "string") + ">"
}

func (g *grokExpansion) check(reference, within []string) error {
	name, kind := reference[1], reference[3]
	_, defined := g.definitions[name]
	_, isKind := grokKinds[kind]
	switch {
	case !defined:
		remedy := option.Suggest(name, slices.Sorted(maps.Keys(g.definitions)))
		if !strings.HasSuffix(remedy, "?") { // there are too many to list
			remedy = "add it to `definitions`, or name its file in `patterns_dir`"
		}
		return fmt.Errorf("unknown grok pattern `%s`; %s", name, remedy)
	case g.definitions[name].onlyECS:
		return fmt.Errorf("`%s` is built in only with the names of ECS; put the `legacy` folder of logstash-patterns-core first in `patterns_dir`", name)
	case kind != "" && !isKind:
		return fmt.Errorf("unknown type in `%s`; %s", reference[0], option.Suggest(kind, slices.Sorted(maps.Keys(grokKinds))))
	case len(within) == 0 && strings.Count(reference[2], "[") != strings.Count(reference[2], "]"):
		return fmt.Errorf("the field in `%s` has a bracket that is not closed; write it as [a][b]", reference[0])
	case slices.Contains(within, name):
		return fmt.Errorf("grok pattern `%s` is defined by itself", name)
	case len(within) == maxGrokDepth:
		return fmt.Errorf("patterns refer to each other more than %d deep", maxGrokDepth)
	case g.expr.Len() > maxGrokSize:
		return errors.New("the pattern grows past 1 MiB when its names are filled in")
	}
	return nil
}

// locate says which definition, the last of within, a problem is in.
func (g *grokExpansion) locate(within []string, err error) error {
	if len(within) == 0 {
		return err
	}
	name := within[len(within)-1]
	if d := g.definitions[name]; d.file != "" {
		return fmt.Errorf("%s:%d: in `%s`: %w", d.file, d.line, name, err)
	}
	return fmt.Errorf("in `%s`: %w", name, err)
}

// blame returns the problem of the innermost definition that has one, or else err.
func (g *grokExpansion) blame(err error) error {
	checked := map[string]bool{}
	for _, used := range g.used {
		text := g.expr.String()[used.from:used.to]
		if checked[used.name] || strings.Contains(text, `\k`) || strings.Contains(text, `\g`) { // its group may be elsewhere
			continue
		}
		checked[used.name] = true
		if own := match.CheckRuby(text); own != nil {
			return g.locate([]string{used.name}, own)
		}
	}
	return err
}
