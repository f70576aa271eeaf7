package parse

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/elastic/go-grok/patterns"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/option"
	"github.com/skidway/skidway/nodes/component"
)

type grokOptions struct {
	Pattern     []string          `key:"pattern" required:"true" help:"An expression with %{PATTERN:field} or %{PATTERN:field:int}, or several to try in turn."`
	Definitions map[string]string `key:"definitions" help:"More patterns, by name."`
}

func (o *grokOptions) build(c clock) (component.Parser, error) {
	definitions := grokDefinitions()
	maps.Copy(definitions, o.Definitions)
	var parsers firstOf
	for _, pattern := range o.Pattern {
		x, err := newGrok(pattern, definitions, c)
		if err != nil {
			return nil, option.At("pattern", err)
		}
		parsers = append(parsers, x)
	}
	return parsers, nil
}

// grokDefinitions returns the usual patterns. Only go-grok's definitions are
// used: its matcher builds a map for every line, and gives no offsets.
func grokDefinitions() map[string]string {
	all := map[string]string{}
	for _, set := range []map[string]string{
		patterns.Default, patterns.AWS, patterns.Bind9, patterns.Bro, patterns.Exim, patterns.Firewalls, patterns.HAProxy,
		patterns.Httpd, patterns.Java, patterns.Junos, patterns.Maven, patterns.MCollective, patterns.MongoDB,
		patterns.PostgreSQL, patterns.Rails, patterns.Redis, patterns.Ruby, patterns.Squid, patterns.Syslog,
	} {
		maps.Copy(all, set)
	}
	// Here go-grok's differ from Logstash's, which users' patterns were written for.
	all["IPV4"] = `\b` + all["IPV4"] + `\b`
	all["MONTHNUM2"], all["MONTHNUM"] = all["MONTHNUM"], `(?:1[0-2]|0?[1-9])`
	all["URIPATH"] = `(?:/[A-Za-z0-9$.+!*'(){},~:;=@#%&_\-]*)+`
	all["UNIXPATH"] = `(?:/[\w%!$@:.,+~-]*)+`
	all["SYSLOGPROG"] = `%{PROG:process.name}(?:\[%{POSINT:process.pid:int}\])?`
	return all
}

const maxGrokSize = 1 << 20

var (
	grokReference = regexp.MustCompile(`%\{(\w+)(?::([^:{}]+)(?::(\w+))?)?\}`)
	grokBrackets  = strings.NewReplacer("][", ".", "[", "", "]", "")
	grokKinds     = map[string]event.Kind{
		"string": event.String, "int": event.Number, "long": event.Number, "float": event.Number, "double": event.Number,
		"bool": event.Bool, "boolean": event.Bool,
	}
)

// A grokExpansion turns references into groups. They get names of its own
// making, since a field's may hold any character.
type grokExpansion struct {
	definitions map[string]string
	captures    map[string]capture
	expr        strings.Builder
}

func newGrok(pattern string, definitions map[string]string, c clock) (*Regex, error) {
	g := grokExpansion{definitions: definitions, captures: map[string]capture{}}
	if err := g.expand(pattern, nil); err != nil {
		return nil, err
	}
	x, err := newRegex(g.expr.String(), g.captures, c)
	if errors.Is(err, errNoGroup) {
		return nil, errors.New("the pattern names no field; write one as %{PATTERN:field}")
	} else if err != nil {
		return nil, err
	}
	x.skipEmpty = true
	return x, nil
}

func (g *grokExpansion) expand(pattern string, within []string) error {
	for {
		parts := grokReference.FindStringSubmatch(pattern)
		if parts == nil {
			g.expr.WriteString(pattern)
			return nil
		}
		before, after, _ := strings.Cut(pattern, parts[0])
		name, field, kindName := parts[1], parts[2], parts[3]
		definition, defined := g.definitions[name]
		kind, isKind := grokKinds[kindName]
		switch {
		case !defined:
			return fmt.Errorf("unknown grok pattern `%s`; %s", name, option.Suggest(name, slices.Sorted(maps.Keys(g.definitions))))
		case kindName != "" && !isKind:
			return fmt.Errorf("unknown type in `%s`; %s", parts[0], option.Suggest(kindName, slices.Sorted(maps.Keys(grokKinds))))
		case slices.Contains(within, name):
			return fmt.Errorf("grok pattern `%s` is defined by itself", name)
		case g.expr.Len() > maxGrokSize:
			return errors.New("the pattern grows past 1 MiB when its names are filled in")
		}
		opening := "(?:"
		if field != "" {
			group := fmt.Sprint("grok__", len(g.captures))
			g.captures[group], opening = capture{event.NameOf(grokBrackets.Replace(field)), kind}, "(?P<"+group+">"
		}
		g.expr.WriteString(before + opening)
		if err := g.expand(definition, append(within, name)); err != nil {
			return err
		}
		g.expr.WriteString(")")
		pattern = after
	}
}
