package logstash

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// This file converts the filters that take a text apart, but for grok.

func (p *plugin) json() []*table {
	tags := p.failureTags("_jsonparsefailure")
	if p.flag(false, "skip_on_invalid_json") {
		tags = noTags
	}
	return p.decorated(newRule("parse", "field", unlessMessage(p.required("source")), "parser", "json", "target", field(p.text("target")), "tag_on_failure", tags))
}

func (p *plugin) date() []*table {
	match := p.texts("match")
	if len(match) < 2 {
		p.refuse("`match` takes a field and its formats; correct the original")
		return nil
	}
	var formats []string
	for _, pattern := range match[1:] {
		if format := strings.Join(strings.Fields(p.timeFormat(pattern)), " "); !slices.Contains(formats, format) {
			formats = append(formats, format)
		}
	}
	if locale := p.text("locale"); locale != "" && !strings.HasPrefix(strings.ToLower(locale), "en") && strings.Contains(strings.Join(formats, ""), "%b") {
		p.refuse("months are read only in English; put a `lookup` or `replace` rule before the `timestamp` rule")
	}
	target := field(p.text("target"))
	if target == "@timestamp" {
		target = ""
	} else if reference := rubyText(p.text("target")); target != "" && !slices.Contains(p.c.times, reference) {
		p.c.times = append(p.c.times, reference)
	}
	return p.decorated(newRule("timestamp", "field", field(match[0]), "formats", formats, "timezone", p.text("timezone"), "target", target,
		"tag_on_failure", p.failureTags("_dateparsefailure")))
}

// addParser returns the name of a parser with these keys.
func (p *plugin) addParser(parser *table) string {
	if name := p.c.findEqual("parsers", parser); name != "" {
		return name
	}
	return p.c.add("parsers", p.c.componentName(parser.text("type"), cmp.Or(p.text("id"), p.text("target"), p.text("source"), "message")), parser)
}

func (p *plugin) csv() []*table {
	p.only("autodetect_column_names", "false")
	p.has("skip_empty_columns", "skip_empty_rows") // inputs skip empty lines
	if cmp.Or(p.text("quote_char"), `"`) != `"` {
		p.note("only double quotes enclose a cell, whatever `quote_char` is; a cell that begins with one must end with one")
	}
	p.note("an empty cell gives no field, where Logstash may give null")
	if !p.flag(true, "autogenerate_column_names") {
		p.note("cells past the last column are kept, as column7 and so on; add a `remove` rule if there are any")
	}
	target, columns := p.text("target"), p.textsOr("columns", "column1")
	var after []*table
	var isHeader []query
	for i, column := range columns {
		isHeader = append(isHeader, test(field(inside(target, column)), "="+quoted(column)))
		if bracketed().MatchString(column) {
			columns[i] = fmt.Sprint("column", i+1) // the parser makes no nested field
			after = append(after, newRule("rename", "from", field(inside(target, columns[i])), "to", field(inside(target, column))))
		} else if slices.Contains(columns[i+1:], column) { // the last of one name wins
			columns[i] = ""
		}
	}
	if p.flag(false, "skip_header") {
		after = append(after, newRule("filter", "condition", join("AND", isHeader...).text))
	}
	p.eachPair("convert", func(column, kind string) { after = append(after, p.convertCell(inside(target, column), kind)...) })
	parser := p.addParser(newRule("csv", "columns", columns, "separator", p.text("separator"), "ragged", true, "skip_empty", true))
	return p.decorated(newRule("parse", "field", unlessMessage(p.text("source")), "parser", parser, "target", field(target),
		"tag_on_failure", []string{"_csvparsefailure"}), after...)
}

// convertCell leaves a cell that is not of the type as it is, where mutate would make 0 of it.
func (p *plugin) convertCell(reference, kind string) []*table {
	spelling := map[string]string{"integer": `^\s*[+-]?\d+\s*$`, "float": `\d`, "boolean": `(?i)^\s*(?:true|false)\s*$`}[kind]
	if spelling == "" {
		p.refuse("there is no conversion to `%s`; write a `timestamp` or `set` rule", kind)
		return nil
	}
	name := field(reference)
	return when(test(name, matching(spelling)).text, newRule("convert", "fields", newTable(name, kind), "tag_on_failure", noTags))
}

func (p *plugin) kv() (all []*table) {
	p.only("recursive", "false")
	p.has("whitespace", "tag_on_failure", "tag_on_timeout", "timeout_millis") // the parser never fails, or takes long
	if !p.flag(true, "allow_duplicate_values") {
		p.note("a pair that is repeated gives a list; use uniq in a `set` rule if that matters")
	}
	source, target := cmp.Or(p.text("source"), "message"), p.text("target")
	parser := newRule("kv")
	// A separator that is a pattern is first replaced with one character, in a copy.
	for _, s := range [][4]string{{"field_split", "field_separators", " ", "\x1e"}, {"value_split", "value_separators", "", "\x1f"}} {
		characters, written := p.characters(s[0]), p.text(s[0]+"_pattern")
		if written == "" && len(characters) > utf8.RuneCountInString(characters) { // the parser takes only ASCII
			written = "[" + p.text(s[0]) + "]"
		}
		parser.with(s[1], cmp.Or(characters, s[2]))
		if written != "" {
			expr, _ := re2(written) // the rule is checked later
			copied := p.c.scratch("pairs")
			p.note("`%s_pattern` also splits inside quotes; see whether your values hold it", s[0])
			all, source = append(all, newRule("replace", "field", field(source), "target", copied, "regex", expr, "with", s[3])), scratchReference(copied)
			parser.with(s[1], s[3])
		}
	}
	parser.with("prefix", p.text("prefix"), "keep", p.texts("include_keys"), "skip", p.texts("exclude_keys"), "trim_key", p.characters("trim_key")+p.characters("trimkey"),
		"trim_value", p.characters("trim_value")+p.characters("trim"), "brackets", p.flag(true, "include_brackets"), "skip_empty", !p.flag(false, "allow_empty_values"))
	if isDynamic(parser.text("prefix") + strings.Join(p.texts("include_keys", "exclude_keys"), "")) {
		p.refuse("the prefix or the keys depend on the event; use an external filter")
	}
	rule := newRule("parse", "field", unlessMessage(source), "parser", p.addParser(parser), "target", field(target), "tag_on_failure", noTags)
	var after []*table
	if p.has("transform_key", "transform_value", "remove_char_key", "remove_char_value") {
		pairs := p.c.scratch("pairs")
		rule.set("target", pairs)
		after = rules(p.inRuby("the `kv` parser does not change keys and values", "event.take_pairs(%s, %s, [%s, %s], [%s, %s])", scratchReference(pairs), target,
			p.text("transform_key"), p.text("remove_char_key"), p.text("transform_value"), p.text("remove_char_value")))
	}
	all = append(all, p.decorated(rule, after...)...)
	p.eachPair("default_keys", func(key, value string) {
		all = append(all, when(not(exists(inside(target, key))).text, newRule("add", "fields", new(table).set(exactField(inside(target, key)), value)))...)
	})
	return all
}

var (
	dissectHole  = lazyRegexp(`%\{([+?&*]?)([^}]*?)(?:/(\d+))?(->)?\}`)
	braceEscaper = strings.NewReplacer("{", "{{", "}", "}}")
)

// A dissectPart is one of several holes that make one field.
type dissectPart struct {
	order           int
	separator, name string
}

func (p *plugin) dissect() (all []*table) {
	p.has("add_field", "remove_field", "add_tag", "remove_tag") // they follow each mapping that matches, so none without one
	tags := p.failureTags("_dissectfailure")
	for _, mapping := range p.pairs("mapping") {
		pattern, after := p.dissectPattern(strings.Join(p.textsOf(mapping.Value), ""))
		rule := newRule("parse", "field", unlessMessage(mapping.Key), "pattern", pattern, "required", true, "tag_on_failure", tags)
		all = append(all, p.decorated(rule, after...)...)
	}
	p.eachPair("convert_datatype", func(reference, kind string) { all = append(all, p.convertDatatype(reference, kind)...) })
	return all
}

// convertDatatype keeps and tags what is no number, where mutate would make 0 of it.
func (p *plugin) convertDatatype(reference, kind string) []*table {
	name, suffix := field(reference), "_"+reference+"_"+kind
	all := append(when(not(exists(reference)).text, addTags("_dataconversionnullvalue"+suffix)...),
		newRule("convert", "fields", newTable(name, "float"), "tag_on_failure", []string{"_dataconversionuncoercible" + suffix}))
	switch strings.ToLower(kind) {
	case "float":
	case "int": // which cuts off a fraction
		all = append(all, when(test(name, matching(`^-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?$`)).text, p.convert(reference, "int")...)...)
	default:
		p.refuse("`convert_datatype` takes int or float; correct the original")
	}
	return all
}

// dissectPattern also returns the rules that join the parts of a field.
func (p *plugin) dissectPattern(mapping string) (pattern string, after []*table) {
	parts, done := map[string][]dissectPart{}, 0
	var joined []string
	holes := dissectHole().FindAllStringSubmatch(mapping, -1)
	isUsedAs := func(modifier, reference string) bool {
		return slices.ContainsFunc(holes, func(h []string) bool { return h[1] == modifier && h[2] == reference })
	}
	keys := map[string]string{} // the scratch fields of holes that name other fields
	for i, at := range dissectHole().FindAllStringIndex(mapping, -1) {
		before, modifier, reference, name := mapping[done:at[0]], holes[i][1], holes[i][2], ""
		switch {
		case reference == "" || modifier == "?" && !isUsedAs("&", reference):
		case modifier == "?" || modifier == "*":
			name = p.c.scratch("key")
			keys[reference] = scratchReference(name)
		case modifier == "&":
			name = p.c.scratch("value")
			after = append(after, p.inRuby("a field's name is not constant", "event.rename(%s, event.get(%s))", scratchReference(name), cmp.Or(keys[reference], reference)))
		case isUsedAs("+", reference):
			order, _ := strconv.Atoi(holes[i][3]) // none is 0
			name = p.c.scratch("part")
			if parts[reference] == nil {
				joined = append(joined, reference)
			}
			parts[reference] = append(parts[reference], dissectPart{order, cmp.Or(before, " "), name})
		default:
			name = exactField(reference)
		}
		pattern, done = pattern+braceEscaper.Replace(before)+"{"+name+holes[i][4]+"}", at[1]
	}
	if done < len(mapping) { // Logstash passes over whatever follows
		pattern += braceEscaper.Replace(mapping[done:]) + "{}"
	}
	for _, reference := range joined {
		slices.SortStableFunc(parts[reference], func(a, b dissectPart) int { return a.order - b.order })
		template := "{" + parts[reference][0].name + "|}"
		for _, part := range parts[reference][1:] {
			template += p.template(part.separator) + "{" + part.name + "|}"
		}
		after = append(after, newRule("set", "field", field(reference), "template", template))
	}
	return pattern, after
}
