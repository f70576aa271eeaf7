package logstash

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skidway/skidway/cli/internal/logstash/syntax"
)

// A plugin is one that is being converted. It knows which of its settings have been
// read, since any other may change what it does.
type plugin struct {
	*syntax.Plugin
	c        *converter
	ecs      bool
	read     map[string]bool
	problems []string
}

func (c *converter) newPlugin(written *syntax.Plugin) *plugin {
	p := &plugin{Plugin: written, c: c, ecs: c.ecs, read: map[string]bool{"id": true, "enable_metric": true, "periodic_flush": true}}
	if chosen := p.text("ecs_compatibility"); chosen != "" {
		p.ecs = chosen != "disabled"
	}
	return p
}

// values returns what is given under any of these names, in order. Logstash joins repeats.
func (p *plugin) values(names ...string) (all []syntax.Value) {
	for _, setting := range p.Settings {
		if slices.Contains(names, setting.Key) {
			all, p.read[setting.Key] = append(all, setting.Value), true
		}
	}
	return all
}

func (p *plugin) has(names ...string) bool { return len(p.values(names...)) > 0 }

var escapes = strings.NewReplacer(`\r`, "\r", `\n`, "\n", `\t`, "\t", `\\`, `\`, `\"`, `"`, `\'`, "'", `\0`, "\x00")

// textOf returns a string as Logstash reads it, which by default is with its backslashes.
func (c *converter) textOf(v syntax.Value) string {
	if v.Kind == syntax.Text && c.source.settings["config.support_escapes"] == "true" {
		return escapes.Replace(v.Text)
	}
	return v.Text
}

// textsOf returns a text, or those of a list.
func (p *plugin) textsOf(values ...syntax.Value) (all []string) {
	for _, v := range values {
		switch {
		case v.Kind == syntax.List:
			all = append(all, p.textsOf(v.Items...)...)
		case len(v.Pairs) > 0:
			p.refuse("line %d has a hash where Logstash takes text; correct the original", v.Line)
		case v.Kind != syntax.Hash:
			all = append(all, p.c.textOf(v))
		}
	}
	return all
}

func (p *plugin) texts(names ...string) []string { return p.textsOf(p.values(names...)...) }

// textsOr is texts with a default.
func (p *plugin) textsOr(name string, fallback ...string) []string {
	if !p.has(name) {
		return fallback
	}
	return append([]string{}, p.texts(name)...)
}

// text returns a setting that has one value, or "".
func (p *plugin) text(names ...string) string {
	all := slices.Compact(p.texts(names...))
	if len(all) == 0 {
		return ""
	} else if len(all) > 1 {
		p.refuse("`%s` takes one value; correct the original", names[0])
	}
	return all[0]
}

func (p *plugin) required(names ...string) string {
	if !p.has(names...) {
		p.refuse("`%s` is missing; correct the original", names[0])
	}
	return p.text(names...)
}

func (p *plugin) flag(fallback bool, names ...string) bool {
	switch text := p.text(names...); text {
	case "":
		return fallback
	case "true", "false":
		return text == "true"
	}
	p.refuse("`%s` must be true or false for the import; write its value in the original", names[0])
	return fallback
}

// pairs returns a hash, which may be written as a list of keys and values.
func (p *plugin) pairs(name string) (all []syntax.Pair) {
	for _, v := range p.values(name) {
		if v.Kind == syntax.Hash {
			all = append(all, v.Pairs...)
			continue
		}
		if v.Kind != syntax.List || len(v.Items)%2 != 0 {
			p.refuse("`%s` takes keys and values; correct the original", name)
			continue
		}
		for pair := range slices.Chunk(v.Items, 2) {
			all = append(all, syntax.Pair{Key: p.c.textOf(pair[0]), Value: pair[1]})
		}
	}
	return all
}

// eachPair visits each text that a hash has for each key.
func (p *plugin) eachPair(name string, visit func(key, value string)) {
	for _, pair := range p.pairs(name) {
		for _, value := range p.textsOf(pair.Value) {
			visit(pair.Key, value)
		}
	}
}

// ignore leaves out settings that only tune Logstash. The names have spaces between them.
func (p *plugin) ignore(names string) {
	var given []string
	for name := range strings.FieldsSeq(names) {
		if p.has(name) {
			given = append(given, name)
		}
	}
	if len(given) > 0 {
		p.note("Skidway has no use for `%s`; nothing needs doing", strings.Join(given, "`, `"))
	}
}

// only refuses a setting that has another value than these.
func (p *plugin) only(name string, allowed ...string) {
	if p.has(name) && !slices.Contains(allowed, p.text(name)) {
		p.refuse("`%s` converts only as %s; do without it, or use an external filter", name, strings.Join(allowed, " or "))
	}
}

func (p *plugin) note(format string, args ...any) {
	p.c.note(p.Position, "%s: %s", p.Name, fmt.Sprintf(format, args...))
}

func (p *plugin) refuse(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.problems, text) {
		p.problems = append(p.problems, text)
	}
}

// refuseAll is for a plugin that has no counterpart at all.
func (p *plugin) refuseAll(kind, remedy string) {
	for _, setting := range p.Settings {
		p.read[setting.Key] = true
	}
	p.refuse("Skidway has no such %s; %s", kind, remedy)
}

// refuseUnread refuses each setting that nothing has asked for.
func (p *plugin) refuseUnread() {
	for _, setting := range p.Settings {
		if !p.read[setting.Key] {
			p.refuse("`%s` has no counterpart; see whether you can do without it", setting.Key)
		}
	}
}

// verdict reports the plugin's problems, and returns them as one text, or "".
func (p *plugin) verdict() string {
	if len(p.problems) == 0 {
		return ""
	}
	return p.c.unconverted(p.Position, p.Name+": "+strings.Join(p.problems, ". Also, "))
}

// path notes that a relative path now starts elsewhere.
func (p *plugin) path(path string) string {
	if path != "" && !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "${") && !strings.Contains(path, ":") {
		p.note("%s now starts at the topology's directory; move the files there, or write the whole path", path)
	}
	return path
}

// secret returns a variable in place of a secret that the original spells out. The
// topology is valid only once that is set.
func (p *plugin) secret(what, text string) string {
	parts := variablePattern().FindStringSubmatch(text)
	switch {
	case text == "" || parts != nil && parts[0] == text && parts[3] == "":
		return text
	case parts != nil && parts[0] == text:
		p.note("the default of %s is not copied, since it is a secret; set that variable", parts[1])
		return "${" + parts[1] + "}"
	}
	name, known := p.c.secrets[text]
	if !known {
		name = p.c.newName("_", strings.ToUpper(p.Name+" "+what))
		p.c.secrets[text] = name
	}
	p.note("the %s is not copied; set the variable %s to it", what, name)
	return "${" + name + "}"
}

// login is secret for what a server checks. Without the variable the server refuses,
// and events wait, so the topology can be checked by those who lack it.
func (p *plugin) login(what, text string) string {
	if variable := p.secret(what, text); variable != text {
		return strings.TrimSuffix(variable, "}") + ":not-set}"
	}
	return text
}
