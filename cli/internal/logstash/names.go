package logstash

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// This file settles whether fields have ECS's names, and converts references to them, and
// Logstash's sprintf.

var (
	bracketed  = lazyRegexp(`^(\[+[^\[\]]+\]+)+$`)
	simplePart = lazyRegexp(`^@*[\pL\pN_-]+$`)
)

// partsOf splits [a][b], and [[a][b]] too. In any other name, a dot is only a dot.
func partsOf(reference string) []string {
	if !bracketed().MatchString(reference) {
		return []string{reference}
	}
	return strings.FieldsFunc(reference, func(r rune) bool { return r == '[' || r == ']' })
}

func joinParts(parts []string) string {
	if parts[0] != "" && parts[0][0] != '-' && !slices.ContainsFunc(parts, func(part string) bool { return !simplePart().MatchString(part) }) {
		return strings.Join(parts, ".")
	}
	return "[" + strings.Join(parts, "][") + "]"
}

// exactField returns the name for where Skidway takes one just as it is written: in
// an add rule, or a capture.
func exactField(reference string) string { return joinParts(partsOf(reference)) }

// field returns Skidway's name for a field, or "" for none. Since @a also means a, the
// field @a itself is @@a.
func field(reference string) string {
	if reference == "" {
		return ""
	}
	parts := partsOf(reference)
	if first := parts[0]; strings.HasPrefix(first, "@") && first != "@timestamp" && first != "@metadata" {
		parts[0] = "@" + first
	}
	return joinParts(parts)
}

// onlyItself keeps one of these names from also finding the field that another protocol
// has for the same purpose.
func onlyItself(name string, among ...string) string {
	if slices.Contains(among, name) {
		return "@" + name
	}
	return name
}

func fields(references []string) (all []string) {
	for _, reference := range references {
		all = append(all, field(reference))
	}
	return all
}

// inside returns the reference to a member of a field, or of the event if that is "".
func inside(reference, member string) string {
	if reference == "" {
		return member
	}
	return "[" + strings.Join(slices.Concat(partsOf(reference), partsOf(member)), "][") + "]"
}

// scratchReference returns a scratch field as Logstash would refer to it.
func scratchReference(name string) string { return "[" + strings.ReplaceAll(name, ".", "][") + "]" }

var (
	plainInExpression = lazyRegexp(`^[a-zA-Z_]\w*(\.[a-zA-Z_]\w*)*$`)
	// These words mean something else in an expression.
	reservedInExpression = lazyRegexp(`^(host|severity)$|\b(and|or|not|in|let|if|else|nil|true|false|matches|contains|startsWith|endsWith)\b`)
)

// operand returns a field as an expression reads it.
func operand(reference string) string {
	name := field(reference)
	if plainInExpression().MatchString(name) && !reservedInExpression().MatchString(name) {
		return name
	}
	return "$env[" + strconv.Quote(name) + "]"
}

var sprintfPart = lazyRegexp(variableForm + `|%\{\{[^}]+\}\}|%\{[^}]+\}|%?\{`)

var sprintfHole = lazyRegexp(`%\{[^}]+\}`)

// isDynamic reports whether Logstash fills in text from the event.
func isDynamic(text string) bool { return sprintfHole().MatchString(text) }

// onlyField returns the reference if text is one field and nothing else, or else "".
func onlyField(text string) string {
	if sprintfHole().FindString(text) != text || text == "" || text[2] == '+' || text[2] == '{' {
		return ""
	}
	return text[2 : len(text)-1]
}

// template converts a text that Logstash fills in with sprintf.
func (p *plugin) template(text string) string {
	var out strings.Builder
	done := 0
	for _, at := range sprintfPart().FindAllStringIndex(text, -1) {
		before, found := text[done:at[0]], text[at[0]:at[1]]
		if found[0] != '$' && strings.HasSuffix(before, "%") {
			before = strings.TrimSuffix(before, "%") + "{%}"
		} else if found[0] != '$' && strings.HasSuffix(before, "$") {
			before += notAVariable
		}
		out.WriteString(before + p.hole(found))
		done = at[1]
	}
	return out.String() + text[done:]
}

func (p *plugin) hole(found string) string {
	switch inner := strings.Trim(found[1:], "{}"); {
	case found[0] == '$':
		return found
	case found == "{":
		return "{{"
	case found == "%{":
		return "{%}{{"
	case inner == "+%s":
		return "{@timestamp:%s}"
	case strings.HasPrefix(found, "%{{") || strings.HasPrefix(inner, "+"):
		return p.timeHole(strings.TrimPrefix(inner, "+"), strings.HasPrefix(found, "%{{"))
	default:
		if inner != "@timestamp" {
			p.c.note(p.Position, "where an event lacks a field, Logstash leaves %%{name} in a text, and Skidway writes -; write {name|other} for another text")
		}
		return "{" + onlyItself(field(inner), "severity") + "}"
	}
}

// setText returns a rule that gives a field a text, which may be dynamic.
func (p *plugin) setText(reference, text string) *table {
	return newRule("set", "field", field(reference)).set("template", p.template(text))
}

// setExpression returns a rule that, as Logstash's filters do, passes over a value of
// the wrong type.
func setExpression(reference, expression string) *table {
	return newRule("set", "field", field(reference), "expr", expression, "tag_on_failure", noTags)
}

// These are names that only Logstash itself gives, with ECS and without it, or
// settings that only one of its generations has.
var (
	signOfECS = lazyRegexp(`\[source\]\[address\]|\[event\]\[original\]|\[log\]\[file\]\[path\]|\[user_agent\]\[original\]|` +
		`\[log\]\[syslog\]|\[@metadata\]\[input\]|\[geo\]\[|\bdata_stream\w*\s*=>|\bssl_enabled\s*=>|geoip\s*\{\s*source\s*=>\s*["'][^"']*\[ip\]["']\s*\}`)
	signOfLegacy = lazyRegexp(`source\s*=>\s*["']\[?clientip\]?["']|\[geoip\]\[(?:longitude|latitude|country_code2)\]|\[os_(?:name|major)\]|` +
		`\b(?:document_type|index_type|embedded|protocol)\s*=>|\bsyslog_(?:severity|facility)|%\{host\}`)
)

// settleECS decides whether the source ran with ECS's names.
func (c *converter) settleECS() {
	s := c.source
	if chosen := cmp.Or(c.ECS, s.settings["pipeline.ecs_compatibility"]); chosen != "" {
		c.ecs = chosen != "disabled"
		return
	}
	c.ecs = signOfECS().MatchString(s.text) && !signOfLegacy().MatchString(s.text)
	if c.ecs {
		c.note(s.Position, "fields get the names of Logstash 8, which the configuration seems to use; if it ran without ECS, pass --ecs disabled")
	} else {
		c.note(s.Position, "fields get the names of Logstash 7, such as clientip; if the configuration ran with ECS, as is the default from 8 on, pass --ecs v8")
	}
}

// named returns the one of two names that the plugin gives.
func (p *plugin) named(legacy, ecs string) string {
	if p.ecs {
		return ecs
	}
	return legacy
}
