package logstash

import (
	"cmp"
	_ "embed"
	"fmt"
	"strings"

	"github.com/skidway/skidway/cli/internal/logstash/syntax"
)

// This file makes external filters of Ruby code.

//go:embed logstash_filter.rb
var rubyLibrary string

const (
	rubyLibraryName = "logstash_filter"
	// rubyBatch is how many events one request holds.
	rubyBatch = 100
)

var usesJava = lazyRegexp(`\bJava::|\bjava_import\b|\bto_java\b|require\s*\(?["']java["']|(?:^|[^\w."'/\[-])(?:javax?|org|com)\.[a-z]\w*\.[A-Za-z]`)

func (p *plugin) ruby() []*table {
	setUp, code, script := p.text("init"), p.text("code"), p.text("path")
	source, _ := readFile(script) // it may be only on the machine that runs it
	if usesJava().MatchString(commentLine().ReplaceAllString(setUp+"\n"+code+"\n"+source, "")) {
		p.refuseAll("thing as Java, which this code uses", "write an external filter in plain Ruby, or rules")
		return nil
	}
	arguments := []string{"tag: " + rubyText(cmp.Or(p.text("tag_on_exception"), "_rubyexception"))}
	if p.flag(false, "tag_with_exception_message") {
		arguments = append(arguments, "with_message: true")
	}
	if len(p.c.times) > 0 {
		arguments = append(arguments, "times: ["+strings.Join(p.c.times, ", ")+"]")
	}
	var after []*table
	if decorations := p.decorations(); len(decorations) > 0 {
		flag := p.c.scratch("succeeded")
		arguments, after = append(arguments, "success: "+rubyText(scratchReference(flag))), when(test(flag, "*").text, decorations...)
	}
	body := "  def call(event, &new_event_block)\n" + rubyBlock(code) + "  end\n"
	if setUp != "" { // by eval, since a method cannot define a constant or a class
		body = "  def setup\n    eval(<<-'END_OF_INIT', binding, __FILE__, __LINE__ + 1)\n" + rubyBlock(setUp) + "    END_OF_INIT\n  end\n\n" + body
	}
	if code == "" {
		parameters := p.c.rubyValue(syntax.Value{Kind: syntax.Hash, Pairs: p.pairs("script_params")})
		body = fmt.Sprintf("  def setup\n    load_script(%s, %s)\n  end\n", rubyText(p.path(p.required("path"))), parameters)
	}
	return append(rules(p.external(body, arguments...)), after...)
}

// inRuby returns an external filter that runs one line of code, in which each %s is a text.
func (p *plugin) inRuby(why, format string, texts ...string) *table {
	var arguments []any
	for _, text := range texts {
		arguments = append(arguments, rubyText(text))
	}
	p.note("%s, so this is done in Ruby; rules would be faster, if you can do with them", why)
	return p.external("  def call(event)\n    " + fmt.Sprintf(format, arguments...) + "\n  end\n")
}

func (p *plugin) external(methods string, arguments ...string) *table {
	if !p.c.Programs {
		p.refuse("this needs a program in Ruby; run the import again with --out DIR")
	}
	p.c.note(p.Position, "the programs in Ruby need `ruby` and its gem ffi-rzmq (on Debian, ruby-ffi-rzmq), and may see an event twice")
	name := p.c.componentName(cmp.Or(p.text("id"), "ruby")) + ".rb"
	p.c.result.Programs[rubyLibraryName+".rb"] = rubyLibrary
	p.c.result.Programs[name] = fmt.Sprintf("# The %s filter of %s, line %d.\nrequire_relative '%s'\n\nclass Filter < LogStash::Filter\n%send\n\nFilter.new(%s).serve\n",
		p.Name, strings.Map(withoutControl, baseName(p.File)), p.Line, rubyLibraryName, methods, strings.Join(arguments, ", "))
	rule := newTable("command", program(name), "batch", rubyBatch)
	rule.external = true
	return rule
}

// rubyBlock leaves the lines as they are, since a string may span several.
func rubyBlock(code string) string {
	if strings.TrimSpace(code) == "" {
		return ""
	}
	code = strings.TrimRight(strings.TrimLeft(rubyVariables(code), "\n"), " \t\n")
	if !strings.Contains(code, "\n") {
		code = "    " + strings.TrimSpace(code)
	}
	return code + "\n"
}
