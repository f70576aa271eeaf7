package logstash_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/cli/internal/logstash"
	"github.com/skidway/skidway/component/testkit"
)

// answerOnce runs the programs that its arguments name, each on the event that follows its
// name and without a socket. One process runs them all, since Ruby is slow to start.
const answerOnce = `
require File.join(File.dirname(ARGV[0]), 'logstash_filter')
$LOADED_FEATURES.concat(ARGV.each_slice(2).map { |program, _| File.join(File.dirname(program), 'logstash_filter.rb') })
LogStash::Filter.define_method(:serve) { puts answer($event) }
ARGV.each_slice(2) do |program, event|
  $event = event
  load program, true
end`

func TestProgramsInRubyGiveLogstashsEvents(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "apt-get install ruby-ffi-rzmq", "ruby", "-e", "require 'ffi-rzmq'")
	const site = `"'\#{1}` // which must stay data
	script := testkit.WriteFile(t, filepath.Join(t.TempDir(), "script.rb"), `
def register(params) = @params = params
def filter(event) = [event.tap { event.set('p', @params) }]`)
	cases := []struct{ filters, in, want string }{
		{`mutate { add_field => { "%{k}" => "%{v}!" } }`, `{"k":"v","v":1}`, `{"k":"v","v":[1,"1!"]}`},
		{`mutate { add_field => { "#a${NONE:b}" => "${SITE}" } }`, `{}`, `{"#ab":"\"'\\#{1}"}`},
		{`mutate { remove_field => "[o][%{k}]" }`, `{"k":"a","o":{"a":1,"b":2}}`, `{"k":"a","o":{"b":2}}`},
		{`mutate { remove_tag => "is_%{k}" }`, `{"k":"a","tags":["is_a","is_b"]}`, `{"k":"a","tags":["is_b"]}`},
		{`mutate { gsub => [a, "(?<=x)(\d)", "\1%{k}"] }`, `{"k":"!","a":["x1 y2",3]}`, `{"k":"!","a":["x1! y2",3]}`},
		{`prune { blacklist_names => ["data"] }`, `{"data":1,"b":2,"@metadata":{"c":3}}`, `{"b":2,"@metadata":{"c":3}}`},
		{`prune { blacklist_names => ["m.*a"] }`, `{"mega":1,"b":2,"@metadata":{"c":3}}`, `{"b":2,"@metadata":{"c":3}}`},
		{`prune { whitelist_names => ["^a\d+$"] }`, `{"a1":1,"ab":2}`, `{"a1":1}`},
		{`urldecode { all_fields => true }`, `{"a":"%C3%A9+","o":{"b":["%2F"]}}`, `{"a":"é+","o":{"b":["/"]}}`},
		{`ruby { code => "event.set('a', '<${SITE}>'); event.set('n', ${NONE:2} + 1)" }`, `{}`, `{"a":"<\"'\\#{1}>","n":3}`},
		{`ruby { code => "raise 'no'" tag_on_exception => bad tag_with_exception_message => true }`, `{}`, `{"tags":["bad: no"]}`},
		{`date { match => [t, ISO8601] target => t } # It is a time now.
		ruby { code => "event.set('n', event.get('t').to_i)" }`, `{"t":"1970-01-01T00:01:00Z"}`, `{"t":"1970-01-01T00:01:00Z","n":60}`},
		{`ruby { path => "` + script + `" script_params => { n => 1.5 l => [a, 2] h => { s => "${SITE}" } } }`, `{}`, `{"p":{"n":1.5,"l":["a",2],"h":{"s":"\"'\\#{1}"}}}`},
	}
	ruby := exec.CommandContext(t.Context(), "ruby", "-e", answerOnce)
	ruby.Env, ruby.Stderr = append(ruby.Environ(), "SITE="+site, "LC_ALL=C.UTF-8"), testkit.Log(t, "ruby")
	for _, c := range cases {
		result, err := convert(t, "filter { "+c.filters+" }", logstash.Options{Programs: true})
		testkit.Must(t, err)
		wantIn(t, result, "ruby.rb")
		dir := t.TempDir()
		for name, text := range result.Programs {
			testkit.WriteFile(t, filepath.Join(dir, name), text)
		}
		ruby.Args = append(ruby.Args, filepath.Join(dir, "ruby.rb"), c.in)
	}
	out, err := ruby.Output()
	testkit.Must(t, err)
	answers := strings.Split(strings.TrimSpace(string(out)), "\n")
	if len(answers) != len(cases) {
		t.Fatalf("the answers are:\n%s", out)
	}
	for i, c := range cases {
		wantEvent(t, c.filters, answers[i], c.want)
	}
}
