// Package useragent reads User-Agent headers, for the useragent rule.
//
// The patterns are those of ua-parser, which Logstash uses too. Its own matcher
// compiles all 1,200 at the start and tries each on every new header. Here a pattern
// is compiled and tried only if the header has some text that it needs.
package useragent

import (
	"cmp"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ua-parser/uap-go/uaparser"
	"go.yaml.in/yaml/v3"

	"github.com/skidway/skidway/event"
)

// MaxSize is how much of a header is worth reading.
const MaxSize = 1024

// A Client is what a header names. A name that is not known is "Other".
type Client struct {
	Browser, System Product
	Device          string
}

// A Product is a name and the parts of its version, any of which may be empty.
type Product struct {
	Name  string
	Parts [4]string
}

// Version joins the parts that there are with dots.
func (p Product) Version() string {
	return strings.Join(slices.DeleteFunc(p.Parts[:], func(part string) bool { return part == "" }), ".")
}

// Full returns the name and the version.
func (p Product) Full() string { return strings.TrimSpace(p.Name + " " + p.Version()) }

type pattern struct {
	// needs has sets of texts in lower case. A match holds one from each set.
	needs    [][]string
	compiled func() *regexp.Regexp
	// results are the templates of the name and of the version's parts.
	results []string
}

var patterns = sync.OnceValue(func() (all struct{ browsers, systems, devices []pattern }) {
	var lists map[string][]map[string]string
	if err := yaml.Unmarshal(uaparser.DefinitionYaml, &lists); err != nil {
		panic(err) // the text is part of the program
	}
	all.browsers = newPatterns(lists["user_agent_parsers"], "family", "v1", "v2", "v3", "v4")
	all.systems = newPatterns(lists["os_parsers"], "os", "os_v1", "os_v2", "os_v3", "os_v4")
	all.devices = newPatterns(lists["device_parsers"], "device")
	return all
})

func newPatterns(entries []map[string]string, results ...string) (all []pattern) {
	for _, entry := range entries {
		expr := entry["regex"]
		if entry["regex_flag"] == "i" {
			expr = "(?i)" + expr
		}
		p := pattern{compiled: sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })}
		if tree, err := syntax.Parse(expr, syntax.Perl); err == nil {
			p.needs = neededTexts(tree)
		}
		for i, result := range results {
			p.results = append(p.results, cmp.Or(entry[result+"_replacement"], "$"+strconv.Itoa(i+1)))
		}
		all = append(all, p)
	}
	return all
}

// neededTexts returns sets of texts, such that every match holds one from each.
func neededTexts(re *syntax.Regexp) (sets [][]string) {
	switch {
	case re.Op == syntax.OpLiteral:
		return [][]string{{strings.ToLower(string(re.Rune))}}
	case re.Op == syntax.OpConcat, re.Op == syntax.OpCapture, re.Op == syntax.OpPlus, re.Op == syntax.OpRepeat && re.Min > 0:
		for _, sub := range re.Sub {
			sets = append(sets, neededTexts(sub)...)
		}
		// The rarest first: that is the set whose shortest text is longest.
		slices.SortStableFunc(sets, func(a, b []string) int { return shortest(b) - shortest(a) })
	case re.Op == syntax.OpAlternate:
		var either []string
		for _, sub := range re.Sub {
			own := neededTexts(sub)
			if len(own) == 0 {
				return nil
			}
			either = append(either, own[0]...)
		}
		return [][]string{either}
	}
	return sets
}

func shortest(texts []string) int {
	return len(slices.MinFunc(texts, func(a, b string) int { return len(a) - len(b) }))
}

// Parse reads a header.
func Parse(header string) Client {
	all, lower := patterns(), strings.ToLower(header)
	return Client{find(all.browsers, header, lower), find(all.systems, header, lower), find(all.devices, header, lower).Name}
}

func find(patterns []pattern, header, lower string) Product {
	has := func(text string) bool { return strings.Contains(lower, text) }
	lacks := func(set []string) bool { return !slices.ContainsFunc(set, has) }
	for _, p := range patterns {
		if slices.ContainsFunc(p.needs, lacks) {
			continue
		}
		re := p.compiled()
		bounds := re.FindStringSubmatchIndex(header)
		if bounds == nil {
			continue
		}
		fill := func(template string) string {
			return strings.TrimSpace(string(re.ExpandString(nil, template, header, bounds)))
		}
		found := Product{Name: fill(p.results[0])}
		for i, template := range p.results[1:] {
			found.Parts[i] = fill(template)
		}
		if found.Name != "" {
			return found
		}
	}
	return Product{Name: "Other"}
}

// appendMembers appends each name and value that is not empty, with a comma after it.
func appendMembers(dst []byte, prefix string, pairs ...string) []byte {
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			dst = append(event.AppendQuoted(append(event.AppendQuoted(dst, []byte(prefix+pair[0])), ':'), []byte(pair[1])), ',')
		}
	}
	return dst
}

// AppendECS appends a JSON object with the names of the Elastic Common Schema.
func (c Client) AppendECS(dst []byte) []byte {
	dst = appendMembers(append(dst, '{'), "", "name", c.Browser.Name, "version", c.Browser.Version())
	dst = appendMembers(append(dst, `"os":{`...), "", "name", c.System.Name, "version", c.System.Version(), "full", c.System.Full())
	dst = appendMembers(append(event.CloseJSON(dst, '}'), `,"device":{`...), "", "name", c.Device)
	return append(event.CloseJSON(dst, '}'), '}')
}

// AppendFlat appends a JSON object with the names that Logstash gives without ECS.
func (c Client) AppendFlat(dst []byte, prefix string) []byte {
	b, s := c.Browser, c.System
	return event.CloseJSON(appendMembers(append(dst, '{'), prefix,
		"name", b.Name, "version", b.Version(), "major", b.Parts[0], "minor", b.Parts[1], "patch", b.Parts[2],
		"os", s.Name, "os_name", s.Name, "os_full", s.Full(), "os_version", s.Version(),
		"os_major", s.Parts[0], "os_minor", s.Parts[1], "os_patch", s.Parts[2], "device", c.Device), '}')
}
