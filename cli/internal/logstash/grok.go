package logstash

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/skidway/skidway/filter/parse"
)

var (
	// grokReference finds all that begins like one. Logstash takes the rest as text.
	grokReference = lazyRegexp(`%\{(\w+)(?::([^:{}]+)(:\w+)?)?\}|%\{`)
	namedGroup    = lazyRegexp(`\(\?<([^=!>][^>]*)>`)
	// logstashCapture has what Logstash allows in the name of a field.
	logstashCapture = lazyRegexp(`^[\pL\pN_@\[\].?-]+$`)
)

// A grokMatch is some patterns to try in turn on a field.
type grokMatch struct {
	reference string
	patterns  []string
}

func (p *plugin) grok() []*table {
	p.only("named_captures_only", "true")
	p.only("keep_empty_captures", "false")
	p.only("patterns_files_glob", "*")
	p.ignore("timeout_scope tag_on_timeout singles")
	matches := p.grokMatches()
	shared := p.grokSettings(matches)
	newParse := func(m grokMatch) *table {
		rule := newRule("parse", "field", unlessMessage(m.reference), "grok", oneOrList(m.patterns))
		for i, key := range shared.keys {
			rule.set(key, shared.values[i])
		}
		return rule
	}
	tags, firstWins := p.failureTags("_grokparsefailure"), p.flag(true, "break_on_match")
	if len(matches) == 1 && (firstWins || len(matches[0].patterns) == 1) {
		return p.decorated(newParse(matches[0]).with("required", true, "tag_on_failure", tags))
	}
	var all []*table
	flag := p.c.scratch("matched")
	tryOne := func(m grokMatch) *table {
		return newParse(m).with("tag_on_failure", noTags, "on_success", rules(setFlag(flag)))
	}
	for i, m := range matches {
		if firstWins && i > 0 {
			all = append(all, when(not(test(flag, "*")).text, tryOne(m))...)
		} else if firstWins {
			all = append(all, tryOne(m))
		}
		for j := 0; !firstWins && j < len(m.patterns); j++ {
			all = append(all, tryOne(grokMatch{m.reference, m.patterns[j : j+1]}))
		}
	}
	return append(all, newSwitch(newCase(test(flag, "*").text, p.decorations()), newCase("", addTags(tags...))))
}

func unlessMessage(reference string) string {
	if name := field(reference); name != "message" {
		return name
	}
	return ""
}

func oneOrList(texts []string) any {
	if len(texts) == 1 {
		return texts[0]
	}
	return texts
}

func (p *plugin) grokMatches() (all []grokMatch) {
	overwritten := fields(p.texts("overwrite"))
	add := func(reference, written string) {
		i := slices.IndexFunc(all, func(m grokMatch) bool { return m.reference == reference })
		if i < 0 {
			i, all = len(all), append(all, grokMatch{reference: reference})
		}
		pattern, captures := p.grokPattern(written)
		all[i].patterns = append(all[i].patterns, pattern)
		for _, name := range fields(captures) {
			if (name == field(reference) || name == "host" || name == "type") && !slices.Contains(overwritten, name) {
				p.note("the capture `%s` replaces that field, where Logstash would make a list of both; give it another name to keep both", name)
			}
		}
	}
	p.eachPair("match", add)
	for _, written := range p.texts("pattern") {
		add("message", written)
	}
	if len(all) == 0 {
		p.refuse("`match` is missing; correct the original")
	}
	return all
}

// grokPattern gives the captures their names in Skidway, and returns those in Logstash.
func (p *plugin) grokPattern(written string) (pattern string, captures []string) {
	rename := func(reference string) string {
		captures = append(captures, reference)
		if strings.Contains(reference, ".") || strings.HasPrefix(reference, "[[") {
			return exactField(reference)
		}
		return reference
	}
	pattern = namedGroup().ReplaceAllStringFunc(written, func(found string) string {
		name, _, _ := strings.Cut(found[len("(?<"):len(found)-1], ":")
		return "(?<" + rename(name) + found[len("(?<"+name):] // with any type
	})
	pattern = grokReference().ReplaceAllStringFunc(pattern, func(found string) string {
		switch parts := grokReference().FindStringSubmatch(found); {
		case parts[1] == "" || parts[2] != "" && !logstashCapture().MatchString(parts[2]):
			p.note("a `%%{` that Logstash does not read as a reference stays plain text, so the pattern is unlikely to match; correct it")
			return `%\{` + found[2:]
		case parts[2] == "":
			return found
		case parts[3] != ":int" && parts[3] != ":float": // Logstash knows no other type
			return "%{" + parts[1] + ":" + rename(parts[2]) + "}"
		default:
			return "%{" + parts[1] + ":" + rename(parts[2]) + parts[3] + "}"
		}
	})
	return pattern, captures
}

// grokSettings returns the keys that every rule of the filter has.
func (p *plugin) grokSettings(matches []grokMatch) *table {
	definitions, used := new(table), ""
	p.eachPair("pattern_definitions", func(name, written string) {
		pattern, _ := p.grokPattern(written)
		used += pattern
		definitions.set(name, pattern)
	})
	for _, m := range matches {
		used += strings.Join(m.patterns, " ")
	}
	dirs := p.texts("patterns_dir")
	for _, dir := range dirs {
		p.path(dir)
	}
	// The user's own files may use any of the bundled patterns.
	namesDiffer, needsBundled := len(dirs) > 0, ""
	for _, found := range grokReference().FindAllStringSubmatch(used, -1) {
		if name := found[1]; name != "" && definitions.get(name) == nil {
			pattern := parse.DescribePattern(name)
			namesDiffer = namesDiffer || pattern.HasLogstashNames
			if !pattern.Exists && len(dirs) == 0 || !p.ecs && pattern.Captures && !pattern.HasLogstashNames {
				needsBundled = name
			}
		}
	}
	settings := newTable("target", field(p.text("target")))
	switch folder := p.named("legacy", "ecs-v1"); {
	case p.c.Patterns != "" && (namesDiffer || needsBundled != ""):
		dirs = slices.Insert(dirs, 0, bundledPatterns(p.c.Patterns, folder))
	case needsBundled != "":
		p.note("%s needs Logstash's own patterns; pass --patterns, or set LOGSTASH_PATTERNS to the `%s` folder of logstash-patterns-core", needsBundled, folder)
		dirs = slices.Insert(dirs, 0, "${LOGSTASH_PATTERNS}")
	case namesDiffer && !p.ecs:
		settings.with("names", "logstash")
	}
	if milliseconds, _ := strconv.Atoi(p.text("timeout_millis")); milliseconds > 0 {
		settings.with("timeout", strconv.Itoa(milliseconds)+"ms")
	}
	return settings.with("patterns_dir", oneOrList(dirs), "definitions", definitions)
}

// bundledPatterns takes the folder itself, or a directory that has it inside.
func bundledPatterns(dir, folder string) string {
	for _, inner := range []string{filepath.Join(dir, folder), filepath.Join(dir, "patterns", folder)} {
		if _, err := os.Stat(inner); err == nil {
			return inner
		}
	}
	return dir
}
