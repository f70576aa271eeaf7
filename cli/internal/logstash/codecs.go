package logstash

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skidway/skidway/cli/internal/logstash/syntax"
)

// codec returns the plugin's codec. Pass it to endCodec once its settings are read.
func (p *plugin) codec(usual string) *plugin {
	written := &syntax.Plugin{Position: p.Position, Name: usual}
	for _, v := range p.values("codec") {
		written = &syntax.Plugin{Position: v.Position, Name: v.Text, Settings: v.Pairs}
	}
	codec := p.c.newPlugin(written)
	if !codec.has("ecs_compatibility") {
		codec.ecs = p.ecs
	}
	return codec
}

func (p *plugin) endCodec(codec *plugin) {
	codec.refuseUnread()
	for _, problem := range codec.problems {
		p.refuse("the %s codec: %s", codec.Name, problem)
	}
}

// decode sets up an input for its codec, and returns the rules that do the rest.
func (p *plugin) decode(in input) (all []*table) {
	codec := p.codec("plain")
	defer p.endCodec(codec)
	with := func(pairs ...any) {
		for _, t := range in.tables {
			t.with(pairs...)
		}
	}
	if charset := strings.ToLower(codec.text("charset")); p.Name == "file" && charset != "utf-8" {
		with("encoding", strings.Replace(charset, "cp125", "windows-125", 1))
	} else if !slices.Contains([]string{"", "utf-8", "us-ascii", "ascii"}, charset) {
		p.note("text is read as UTF-8, so in JSON any other byte of %s becomes U+FFFD; have the senders use UTF-8", charset)
	}
	if !slices.Contains([]string{"", "\n", "\r\n", `\n`, `\r\n`}, codec.text("delimiter")) {
		codec.refuse("a record ends only with a newline or a zero byte; see the input's `framing`")
	}
	if codec.ecs {
		all = when(not(exists("[event][original]")).text, newRule("set", "field", "event.original", "expr", "message"))
	}
	switch codec.Name {
	case "plain":
	case "line", "json_lines":
		if p.Name == "udp" {
			with("framing", "line")
		}
		if codec.Name == "line" {
			break
		}
		fallthrough
	case "json":
		codec.ignore("decode_size_limit_bytes")
		all = append(all, newRule("parse", "parser", "json", "target", field(codec.text("target")), "move", true, "tag_on_failure", []string{"_jsonparsefailure"}))
	case "cef":
		all = append(all, codec.cef()...)
	case "multiline":
		if !slices.Contains(joinsLines, p.Name) {
			codec.refuse("this input cannot join lines, since it mixes its senders' events; join them where they are read")
		}
		with("multiline", codec.multiline())
		if tag := codec.textsOr("multiline_tag", "multiline"); len(tag) == 1 && tag[0] != "" {
			all = append(all, when(test("message", `~"\n"`).text, addTags(tag...)...)...)
		}
	default:
		codec.refuseAll("codec", "give the input a `parser`, or have the source send text")
	}
	return all
}

func (p *plugin) cef() []*table {
	p.note("@timestamp is taken from `rt`, and a syslog header gives fields of its own")
	rule := newRule("parse", "parser", "cef", "move", true, "timezone", p.text("default_timezone"), "tag_on_failure", []string{"_cefparsefailure"})
	if p.ecs {
		p.note("the usual extensions get their ECS names, and the others keep their keys")
		return rules(rule, newRule("ecs"))
	}
	return rules(rule.with("parser", p.addParser(newRule("cef", "names", "logstash"))))
}

// joinsLines are the inputs that take `multiline`.
var joinsLines = []string{"file", "stdin", "tcp", "udp"}

// linePatterns stand for the grok patterns that begin lines, since `multiline` has none.
var linePatterns = map[string]string{
	"TIMESTAMP_ISO8601": `\d{4}-\d\d?-\d\d?[T ]\d\d?:?\d\d(?::?\d\d(?:[:.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?`, "SYSLOGTIMESTAMP": `[A-Z][a-z]+ +\d\d? \d\d?:\d\d:\d\d`,
	"DATESTAMP": `\d\d?[./-]\d\d?[./-]\d{2,4}[- ]\d\d?:\d\d:\d\d(?:[:.,]\d+)?`, "DATE": `\d\d?[./-]\d\d?[./-]\d{2,4}`, "DATE_US": `\d\d?[/-]\d\d?[/-]\d{2,4}`,
	"DATE_EU": `\d\d?[./-]\d\d?[./-]\d{2,4}`, "HTTPDATE": `\d\d?/[A-Z][a-z]+/\d{4}:\d\d:\d\d:\d\d [+-]?\d+`, "TIME": `\d\d?:\d\d:\d\d(?:[:.,]\d+)?`,
	"YEAR": `(?:\d\d){1,2}`, "MONTHNUM": `\d\d?`, "MONTHDAY": `\d\d?`, "HOUR": `\d\d?`, "MINUTE": `\d\d`, "SECOND": `\d\d?(?:[:.,]\d+)?`,
	"MONTH": `(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*`, "DAY": `(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*`,
	"LOGLEVEL": `(?i:trace|debug|info|notice|warn(?:ing)?|err(?:or)?|crit(?:ical)?|alert|fatal|severe|emerg(?:ency)?)`,
	"WORD":     `\b\w+\b`, "NOTSPACE": `\S+`, "SPACE": `\s*`, "DATA": `.*?`, "GREEDYDATA": `.*`, "INT": `[+-]?\d+`, "POSINT": `\d+`, "NUMBER": `[+-]?[\d.]+`,
	"IPV4": `\d+(?:\.\d+){3}`, "IP": `(?:\d+(?:\.\d+){3}|[0-9a-fA-F]*:[0-9a-fA-F:.]+)`,
}

func (p *plugin) multiline() *table {
	p.ignore("max_lines max_bytes patterns_dir")
	written := grokReference().ReplaceAllStringFunc(p.required("pattern"), func(found string) string {
		name := grokReference().FindStringSubmatch(found)[1]
		if linePatterns[name] == "" {
			p.refuse("`multiline` has no grok patterns; write %s as a regular expression", found)
		} else {
			p.note("%s is written as a shorter expression, which checks only the shape of the text", name)
		}
		return linePatterns[name]
	})
	expr, ok := re2(written)
	if !ok {
		p.refuse("the pattern needs more than RE2 has; write it again without lookarounds")
	}
	keys := map[string][2]string{"previous": {"continuation", "start"}, "next": {"unfinished", "end"}}[p.required("what")]
	key := keys[0]
	if p.flag(false, "negate") {
		key = keys[1]
	}
	return newTable(cmp.Or(key, "start"), strings.TrimPrefix(expr, "(?m)"), "timeout", seconds(p.text("auto_flush_interval")))
}

// encode gives an output the format of its codec.
func (p *plugin) encode(t *table, usual string) *table {
	codec := p.codec(usual)
	defer p.endCodec(codec)
	codec.only("charset", "UTF-8")
	codec.only("delimiter", "\n")
	if format := p.text("message_format"); format != "" {
		return t.with("template", p.template(format))
	}
	switch codec.Name {
	case "json", "json_lines":
		return t
	case "rubydebug":
		return t.with("format", "pretty", "metadata", codec.flag(false, "metadata"))
	case "dots":
		p.note("each dot has a line of its own")
		return t.with("template", ".")
	case "plain", "line":
		return t.with("template", p.template(cmp.Or(codec.text("format"), "%{@timestamp} %{host} %{message}")))
	}
	codec.refuseAll("codec", "choose one of the output's formats")
	return t
}
