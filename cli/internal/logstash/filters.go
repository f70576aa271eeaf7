package logstash

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skidway/skidway/cli/internal/logstash/syntax"
	"github.com/skidway/skidway/component/option"
)

// filterOf returns how a filter becomes rules, or nil. Each such function also places
// the options that all filters share.
func filterOf(name string) func(*plugin) []*table {
	return map[string]func(*plugin) []*table{
		"cidr": (*plugin).cidr, "clone": (*plugin).clone, "csv": (*plugin).csv, "date": (*plugin).date, "dissect": (*plugin).dissect,
		"dns": (*plugin).dns, "drop": (*plugin).drop, "fingerprint": (*plugin).fingerprint, "geoip": (*plugin).geoip, "grok": (*plugin).grok,
		"json": (*plugin).json, "json_encode": (*plugin).jsonEncode, "kv": (*plugin).kv, "mutate": (*plugin).mutate, "prune": (*plugin).prune,
		"ruby": (*plugin).ruby, "split": (*plugin).split, "syslog_pri": (*plugin).syslogPriority, "translate": (*plugin).translate,
		"urldecode": (*plugin).urlDecode, "useragent": (*plugin).userAgent, "uuid": (*plugin).uuid,
		"multiline": (*plugin).multilineFilter, "truncate": (*plugin).truncate,
	}[name]
}

// filterRemedies are for the filters that have a rule of a like purpose.
var filterRemedies = map[string]string{
	"aggregate": "write an `aggregate` rule", "throttle": "write a `throttle` or `dedupe` rule", "metrics": "write a `metric` rule",
	"xml":     "write a `parse` rule with the `xml` parser",
	"elapsed": "write an `aggregate` rule with first and last", "anonymize": "write a `redact` rule",
	"de_dot": "the `opensearch` output replaces dots unless it has dotted_keys = \"keep\"",
}

// filters converts the statements of a filter section, or of a branch in one.
func (c *converter) filters(body []syntax.Statement) (all []*table) {
	for _, statement := range body {
		var made []*table
		if statement.Plugin != nil {
			made = c.filter(statement.Plugin)
		} else if statement.Branches != nil {
			made = c.branches(statement.Branches)
		}
		all = append(all, withComments(statement.Comments, made)...)
	}
	return all
}

func (c *converter) branches(branches []syntax.Branch) []*table {
	tests := conditions{c: c}
	var cases []*table
	for _, branch := range branches {
		var condition query
		if branch.Condition != nil {
			condition = tests.convert(branch.Condition)
		}
		c.enclosing = append(c.enclosing, condition.text)
		next := newCase(condition.text, c.filters(branch.Body))
		c.enclosing = c.enclosing[:len(c.enclosing)-1]
		next.comments, cases = branch.Comments, append(cases, next)
	}
	if len(cases) == 1 {
		return append(tests.before, when(cases[0].text("condition"), cases[0].tables("rules")...)...)
	}
	return append(tests.before, newSwitch(cases...))
}

func (c *converter) filter(written *syntax.Plugin) (made []*table) {
	p := c.newPlugin(written)
	if convert := filterOf(p.Name); convert != nil {
		made = convert(p)
	} else {
		p.refuseAll("filter", cmp.Or(filterRemedies[p.Name], "do its work with rules or an external filter"))
	}
	p.refuseUnread()
	if why := p.verdict(); why != "" {
		return append(rules(newTable(option.Unconverted, why)), made...)
	}
	if id := p.text("id"); id != "" && len(made) == 1 && !made[0].external && !hasVariable(id) {
		made[0].keys, made[0].values = slices.Insert(made[0].keys, 1, "name"), slices.Insert(made[0].values, 1, any(c.newName(" ", id)))
	}
	return c.validated(p.Position, p.Name, made)
}

// decorations are the rules for the options that all filters have, in Logstash's order.
func (p *plugin) decorations() []*table {
	return slices.Concat(p.addFields(), p.removeFields(), p.addTags("add_tag"), p.removeTags())
}

// decorated has the decorations follow a rule's success.
func (p *plugin) decorated(rule *table, first ...*table) []*table {
	return rules(rule.with("on_success", slices.Concat(first, p.decorations())))
}

// failureTags are for a rule's tag_on_failure.
func (p *plugin) failureTags(usual string) []string { return p.textsOr("tag_on_failure", usual) }

func (p *plugin) addFields() (all []*table) {
	var constants *table // of the last rule, if that adds some
	p.eachPair("add_field", func(key, value string) {
		switch name := exactField(key); {
		case isDynamic(key) || hasVariable(key):
			constants, all = nil, append(all, p.inRuby("a field's name is not constant", "event.append(event.sprintf(%s), event.sprintf(%s))", key, value))
		case isDynamic(value):
			constants, all = nil, append(all, p.setText(key, value).with("append", true))
		case constants == nil || constants.get(name) != nil:
			constants = new(table).set(name, value)
			all = append(all, newRule("add", "fields", constants, "append", true))
		default:
			constants.set(name, value)
		}
	})
	return all
}

func (p *plugin) removeFields() (all []*table) {
	var names []string
	for _, reference := range p.texts("remove_field") {
		switch {
		case isDynamic(reference):
			all = append(all, p.inRuby("a field's name is not constant", "event.remove(event.sprintf(%s))", reference))
		case strings.Contains(reference, "*"):
			p.note("Logstash has no wildcards, so `remove_field` did nothing for %s; a `remove` rule has them", reference)
		case reference != "":
			names = append(names, field(reference))
		}
	}
	if len(names) > 0 {
		all = append(all, newRule("remove", "fields", names))
	}
	return all
}

func (p *plugin) addTags(setting string) []*table {
	tags := p.texts(setting)
	if !slices.ContainsFunc(tags, isDynamic) {
		return addTags(tags...)
	}
	var all []*table
	for _, tag := range tags {
		all = append(all, p.setText("tags", tag).with("append", true))
	}
	return all
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`)

func (p *plugin) removeTags() (all []*table) {
	var tags []string
	for _, tag := range p.texts("remove_tag") {
		if isDynamic(tag) || strings.ContainsAny(tag, ",[{") {
			all = append(all, p.inRuby("a tag is not a plain word", "event.untag(event.sprintf(%s))", tag))
		} else {
			tags = append(tags, globEscaper.Replace(tag))
		}
	}
	if len(tags) > 0 {
		all = append(all, newRule("remove", "tags", tags))
	}
	return all
}
