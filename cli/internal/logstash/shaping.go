package logstash

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// This file converts the filters that drop, copy or trim events, and the smallest others.

func (p *plugin) drop() []*table {
	p.has("add_field", "remove_field", "add_tag", "remove_tag") // Logstash never applies them
	percentage, err := strconv.ParseFloat(cmp.Or(p.text("percentage"), "100"), 64)
	if err != nil {
		p.refuse("`percentage` must be a number for the import; write its value in the original")
	}
	if percentage >= 100 && len(p.c.enclosing) == 0 {
		return rules(newRule("filter", "condition", always.text))
	} else if percentage >= 100 {
		return rules(newRule("filter"))
	}
	return rules(newRule("sample", "rate", literal(strconv.FormatFloat((100-percentage)/100, 'f', -1, 64))))
}

func (p *plugin) split() []*table {
	source := cmp.Or(p.text("field"), "message")
	target, terminator := cmp.Or(p.text("target"), source), p.constant(cmp.Or(p.text("terminator"), "\n"))
	parts := fmt.Sprintf(`filter(type(%s) == "string" ? split(%[1]s, %s) : %[1]s, # != nil and # != "")`, operand(source), terminator)
	list, split := field(source), newRule("split", "field", field(source)) // no part then has to be given a copy of the whole list
	if field(target) != field(source) {
		list = p.c.scratch("parts")
		split.with("field", list, "target", field(target))
	}
	all := p.decorated(newRule("set", "field", list, "expr", parts, "required", true, "tag_on_failure", []string{"_split_type_failure"}), split)
	if list == field(source) && len(all[0].tables("on_success")) == 1 {
		return all
	}
	// A text of one part gets neither the target nor the decorations.
	whole := p.c.scratch("whole")
	isWhole := fmt.Sprintf(`type(%s) == "string" and not (%[1]s contains %s) ? true : nil`, operand(source), terminator)
	return append(rules(setExpression(scratchReference(whole), isWhole)), when(not(test(whole, "*")).text, all...)...)
}

func (p *plugin) clone() []*table {
	clones := p.texts("clones")
	if len(clones) == 0 {
		p.has("add_field", "remove_field", "add_tag", "remove_tag") // they apply only to clones
		return nil
	}
	name := p.c.scratch("clone")
	mark := newRule("set", "field", p.named("type", "tags"), "expr", name, "append", p.ecs)
	return append(rules(newRule("add", "fields", newTable(name, append([]string{""}, clones...))), newRule("split", "field", name)),
		when(not(test(name, `=""`)).text, append(p.decorations(), mark)...)...)
}

func (p *plugin) prune() []*table {
	p.only("interpolate", "false")
	var all []*table
	for _, setting := range [][3]string{{"whitelist_names", "keep", "select"}, {"blacklist_names", "fields", "reject"}} {
		var globs []string
		patterns := p.texts(setting[0])
		for _, pattern := range patterns {
			if name, isSimple := glob(pattern); isSimple {
				globs = append(globs, name)
			}
		}
		// A wildcard would reach @metadata too, which prune leaves alone.
		reachesMetadata := setting[1] == "fields" && slices.ContainsFunc(globs, matchesMetadata)
		if len(globs) < len(patterns) || reachesMetadata {
			all = append(all, p.inRuby("a `remove` rule has no regular expressions", "event.prune(:"+setting[2]+", %s)", "(?:"+strings.Join(patterns, ")|(?:")+")"))
		} else if len(globs) > 0 && setting[1] == "keep" {
			all = append(all, newRule("remove", "keep", append(globs, "@metadata")))
		} else if len(globs) > 0 {
			all = append(all, newRule("remove", "fields", globs))
		}
	}
	return append(all, p.decorations()...)
}

func matchesMetadata(glob string) bool {
	matches, _ := path.Match(glob, "@metadata") // a glob that it cannot read does not match
	return matches
}

func (p *plugin) jsonEncode() []*table {
	source := p.required("source")
	expression := fmt.Sprintf(`type(%s) == "string" ? toJSON(%[1]s) : string(%[1]s)`, operand(source))
	return p.decorated(newRule("set", "field", field(cmp.Or(p.text("target"), source)), "expr", expression))
}

func (p *plugin) urlDecode() []*table {
	p.only("charset", "UTF-8")
	p.has("tag_on_failure") // what does not decode stays as it is
	source := cmp.Or(p.text("field"), "message")
	if p.flag(false, "all_fields") {
		return append(rules(p.inRuby("no rule changes every field", "event.urldecode_all")), p.decorations()...)
	}
	return append(rules(setExpression(source, "urldecode("+operand(source)+")")), p.decorations()...)
}

func (p *plugin) uuid() []*table {
	target := p.required("target")
	p.note("the value is the event's id, which has 32 hexadecimal digits and no hyphens")
	var condition string
	if !p.flag(false, "overwrite") {
		condition = not(exists(target)).text
	}
	return append(when(condition, newRule("set", "field", field(target), "template", "{@id}")), p.decorations()...)
}

func (p *plugin) fingerprint() []*table {
	target, method := cmp.Or(p.text("target"), p.named("fingerprint", "[event][hash]")), cmp.Or(p.text("method"), "SHA1")
	sources, key := p.textsOr("source", "message"), p.text("key")
	p.has("base64encode")
	p.c.fingerprints = append(p.c.fingerprints, field(target))
	switch {
	case method == "UUID":
		p.note("the value is the event's id, which has 32 hexadecimal digits and no hyphens")
		return append(rules(newRule("set", "field", field(target), "template", "{@id}")), p.decorations()...)
	case method == "PUNCTUATION" || strings.HasPrefix(method, "IPV") || p.flag(false, "concatenate_all_fields"):
		p.refuse("the `fingerprint` rule only hashes the fields that it names; name them, or use an external filter")
	case !p.flag(false, "concatenate_sources") && len(sources) > 1: // each hash replaces the one before
		sources = sources[len(sources)-1:]
	}
	p.note("the hash is another than Logstash's, and an event that lacks one of the fields gets none; expect no match with hashes that are stored")
	return p.decorated(newRule("fingerprint", "fields", fields(sources), "target", field(target), "key", p.secret("key", key)))
}

func (p *plugin) truncate() (all []*table) {
	length := p.required("length_bytes")
	if _, err := strconv.Atoi(length); err != nil || !p.has("fields") {
		p.refuse("it converts only with `fields` and a constant length; name the fields")
	}
	p.note("the length counts characters and not bytes; lower it if text that is not ASCII must fit")
	for _, reference := range p.texts("fields") {
		all = append(all, setExpression(reference, fmt.Sprintf(`type(%s) == "string" ? %[1]s[0:%s] : nil`, operand(reference), length)))
	}
	return append(all, p.decorations()...)
}

// multilineFilter has the inputs join the lines. That can be done if the conditions
// around the filter do no more than pick inputs by their type.
func (p *plugin) multilineFilter() []*table {
	p.only("source", "message")
	p.ignore("stream_identity max_age allow_duplicates")
	p.note("the lines are joined by the input, and so before any rule")
	joining, found := p.multiline(), false
	for _, name := range p.c.inputNames {
		in := p.c.sections["inputs"].get(name).(*table)
		constants, _ := in.get("fields").(*table)
		ofType := test("type", "="+quoted(cmp.Or(constants, new(table)).text("type"))).text
		if !slices.ContainsFunc(p.c.enclosing, func(condition string) bool { return condition != ofType }) {
			found = found || in.get("multiline") == nil
			if !slices.Contains(joinsLines, in.text("type")) || in.get("multiline") != nil {
				p.refuse("the input `%s` cannot join these lines; join them where they are read", name)
			} else {
				in.set("multiline", joining)
			}
		}
	}
	if !found {
		p.refuse("it is not plain which input the lines come from; give that input `multiline`")
	}
	return append(when(test("message", `~"\n"`).text, addTags("multiline")...), p.decorations()...)
}
