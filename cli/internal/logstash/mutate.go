package logstash

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// mutate follows Logstash's fixed order, whatever order the settings are written in.
func (p *plugin) mutate() (all []*table) {
	add := func(more ...*table) { all = append(all, more...) }
	// Most operations take a name as it is written, but these also fill it in.
	const dynamicName = "a field's name is not constant"
	p.eachPair("coerce", func(key, value string) { add(when(test(field(key), "=null").text, p.setText(key, value))...) })
	p.eachPair("rename", func(from, to string) {
		if isDynamic(from + to) {
			add(p.inRuby(dynamicName, "event.rename(event.sprintf(%s), event.sprintf(%s))", from, to))
		} else {
			add(newRule("rename", "from", field(from), "to", field(to)))
		}
	})
	p.eachPair("update", func(key, value string) { add(when(exists(key).text, p.setText(key, value))...) })
	p.eachPair("replace", func(key, value string) { add(p.setText(key, value)) })
	p.eachPair("convert", func(key, kind string) { add(p.convert(key, kind)...) })
	add(p.gsub()...)
	for _, operation := range [][2]string{{"uppercase", "upper(%s)"}, {"capitalize", "upper(%s[0:1]) + lower(%[1]s[1:])"}, {"lowercase", "lower(%s)"}, {"strip", "trim(%s)"}} {
		for _, reference := range p.texts(operation[0]) {
			add(setExpression(reference, fmt.Sprintf(operation[1], operand(reference))))
		}
	}
	p.eachPair("split", func(key, separator string) { add(p.splitText(key, separator)...) })
	p.eachPair("join", func(key, separator string) {
		add(when(exists(inside(key, "0")).text, setExpression(key, fmt.Sprintf("join(map(%s, string(#)), %s)", operand(key), p.constant(separator))))...)
	})
	p.eachPair("merge", func(into, from string) {
		add(newRule("set", "field", field(into), "expr", operand(from), "append", true))
	})
	p.eachPair("copy", func(from, to string) { add(newRule("set", "field", field(to), "expr", operand(from))) })
	p.has("tag_on_failure") // none of these rules raises an error
	return append(all, p.decorations()...)
}

// constant returns a text for an expression.
func (p *plugin) constant(text string) string {
	if hasVariable(text) {
		p.refuse("a variable would be pasted into an expression; write its value in the original")
	}
	return strconv.Quote(text)
}

func (p *plugin) convert(reference, kind string) (all []*table) {
	name := field(reference)
	if kind == "integer_eu" || kind == "float_eu" {
		all = rules(newRule("replace", "field", name, "regex", `\.`).set("with", ""), newRule("replace", "field", name, "regex", ",", "with", "."))
	}
	own := map[string]string{"integer": "int", "int": "int", "integer_eu": "int", "float": "float", "float_eu": "float", "string": "string", "boolean": "bool"}[kind]
	if own == "" {
		p.refuse("there is no conversion to `%s`; write a `timestamp` or `set` rule", kind)
		return nil
	}
	return append(all, newRule("convert", "fields", newTable(name, own), "loose", true))
}

func (p *plugin) gsub() (all []*table) {
	texts := p.texts("gsub")
	if len(texts)%3 != 0 {
		p.refuse("`gsub` takes a field, a pattern and a replacement for each change; correct the original")
		return nil
	}
	for change := range slices.Chunk(texts, 3) {
		if expr, ok := re2(change[1]); ok && expr != "" && !isDynamic(change[1]+change[2]) {
			all = append(all, newRule("replace", "field", field(change[0]), "regex", expr).set("with", replacement(change[2])))
		} else {
			all = append(all, p.inRuby("a `replace` rule cannot make this change", "event.gsub(%s, event.sprintf(%s), event.sprintf(%s))", change...))
		}
	}
	return all
}

// splitText is Ruby's split, which leaves out empty parts at the end, and takes a space
// for any run of blanks.
func (p *plugin) splitText(reference, separator string) []*table {
	text, tidy := operand(reference), newRule("replace", "field", field(reference))
	if separator == " " {
		text = "trim(" + text + ")"
		tidy.with("regex", `\s+`, "with", " ")
	} else {
		tidy.with("regex", "(?:"+regexp.QuoteMeta(separator)+`)+\z`).set("with", "")
	}
	return rules(tidy, setExpression(reference, fmt.Sprintf("split(%s, %s)", text, p.constant(separator))))
}
