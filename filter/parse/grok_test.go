package parse

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
)

func TestGrokGivesWhatLogstashGives(t *testing.T) {
	for _, c := range [][3]string{
		{`%{GREEDYDATA:d}%{NUMBER:n}`, "took 12345", `{"d":"took ","n":"12345"}`},
		{`%{EMAILADDRESS:e}`, "123bob@example.com", `{"e":"123bob@example.com"}`},
		{`%{EMAILADDRESS:e}`, "a@example.com", `{"e":"a@example.com"}`},
		{`%{NUMBER:f:float} %{NUMBER:i:int}`, "-.5 12.7", `{"f":-0.5,"i":12}`},
		{`%{UNIXPATH:p}`, "/home/zoë/café.txt", `{"p":"/home/zoë/café.txt"}`},
		{`%{WORD:w} %{WORD:w} %{INT:w:int}`, "a b 1", `{"w":["a","b",1]}`},
		{`%{INT:n}|%{WORD:n}`, "a", `{"n":"a"}`},
		{`%{LOGLEVEL:a} %{LOGLEVEL:b} %{WORD:[@metadata][c]}`, "INF Warning c", `{"a":"INF","b":"Warning","@metadata":{"c":"c"}}`},
		{`a(?<=a)(?<[a][b]>\h++)(?>-+)(?!x)(?<a-b>\d{,3})\Z`, "aff--12", `{"a":{"b":"ff"},"a-b":"12"}`},
		{`%{SYSLOGFACILITY} %{SYSLOGPROG}`, "<4.6> cron[7]", `{"log":{"syslog":{"facility":{"code":4},"priority":6}},"process":{"name":"cron","pid":7}}`},
	} {
		examples{c[1], c[2]}.check(t, parserOf(t, "grok", "pattern = '"+c[0]+"'"))
	}
}

func TestACaptureIsConvertedOnlyIfItIsOfItsType(t *testing.T) {
	for kind, all := range map[string]examples{
		"int": {"-1.59e2", `{"v":-159}`, "1.59e1", `{"v":15}`, "1e23", `{"v":100000000000000000000000}`, "-1e-1", `{"v":0}`, "1.234567890123456789E+18", `{"v":1234567890123456789}`, "0.05e2", `{"v":5}`, "0e999", `{"v":0}`,
			"1e999", `{"v":"1e999"}`, "-", `{"v":"-"}`, "12ms", `{"v":"12ms"}`},
		"float": {"1e3", `{"v":1.0e3}`, "1.2.3", `{"v":"1.2.3"}`, ".", `{"v":"."}`},
		"bool":  {"FALSE", `{"v":false}`, "True", `{"v":true}`, "no", `{"v":"no"}`},
	} {
		all.check(t, parserOf(t, "grok", "pattern = '%{NOTSPACE:v:"+kind+"}'"))
	}
}

func TestCompoundPatternsGiveNestedECSNames(t *testing.T) {
	for _, c := range []struct{ pattern, line, field, want string }{
		{"BIND9", "04-Mar-2026 09:10:11.123 queries: info: client 192.0.2.1#53 (a.example): query: a.example IN A +E (192.0.2.2)",
			"dns", `{"question":{"name":"a.example","class":"IN","type":"A"}}`},
		{"IPTABLES", "IN=eth0 OUT= MAC=02:00:00:00:00:01:02:00:00:00:00:02:08:00 SRC=192.0.2.1 DST=192.0.2.2 LEN=40 TOS=0x00 PREC=0x00 TTL=9 ID=1 PROTO=UDP SPT=5 DPT=6 LEN=20",
			"source", `{"mac":"02:00:00:00:00:02","ip":"192.0.2.1","port":5}`},
		{"EXIM_REMOTE_HOST", "H=mx.example [192.0.2.1]", "source", `{"address":"mx.example","ip":"192.0.2.1"}`},
	} {
		got := fieldsOf(t, result(t, parserOf(t, "grok", "pattern = '%{"+c.pattern+"}'"), c.line))
		if !reflect.DeepEqual(got[c.field], fieldsOf(t, c.want)) {
			t.Errorf("%s gave %v", c.pattern, got)
		}
	}
}

// An edit whose text the library no longer has would silently do nothing.
func TestEveryCorrectionChangesAPattern(t *testing.T) {
	corrected := builtInPatterns()
	for _, edit := range editedPatterns {
		for name := range strings.FieldsSeq(edit.names) {
			if !strings.Contains(corrected[name].text, edit.new) {
				t.Errorf("%s lacks %s", name, edit.new)
			}
		}
	}
}

// withPatternFiles builds %{ORDER} from a directory of files, given as names and texts.
func withPatternFiles(t *testing.T, files ...string) (string, error) {
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		testkit.WriteFile(t, filepath.Join(dir, files[i]), files[i+1])
	}
	p, err := GrokOptions{PatternsDir: []option.Path{option.Path(dir)}}.Parser([]string{"%{ORDER}"}, nil)
	if err != nil {
		return "", err
	}
	return result(t, p, "ab#1"), nil
}

func TestPatternFilesAsPeopleSaveThem(t *testing.T) {
	const shop, order = "SHOP [a-z]+", "ORDER %{SHOP:shop}#%{INT:n}"
	for name, files := range map[string][]string{
		"Windows":            {"p", byteOrderMark + shop + "\r\n\r\n" + order + "\r\n"},
		"CR alone":           {"p", shop + "\r" + order},
		"comments and tabs":  {"p", "# shops\n  # indented\n \t\n\tSHOP \t[a-z]+\n" + order},
		"defined after use":  {"a", order, "b.txt", shop},
		"the later one wins": {"a", order + "\nSHOP x", "b", shop},
		"editors' copies":    {"p", shop + "\n" + order, "p~", "SHOP x", "p.bak", "SHOP x", ".p.swp", "\x00", "README.md", "Hello"},
	} {
		if got, err := withPatternFiles(t, files...); got != `{"shop":"ab","n":"1"}` {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestAMistakeInAPatternFileNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"\xff\xfeO\x00R\x00":        "p:1: the file is not UTF-8",
		"ORDER x\nSHOP\n":           "p:2: a line must be",
		"ORDER %{SHOP}\nSHOP (a":    "p:2: in `SHOP`: a `(` has no closing",
		"\nORDER %{WORDS}":          "p:2: in `ORDER`: unknown grok pattern `WORDS`",
		"ORDER %{A}\nA %{ORDER:a}x": "is defined by itself",
	} {
		if _, err := withPatternFiles(t, "p", text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestPatternsDirMayBeAFileOrAGlob(t *testing.T) {
	dir := t.TempDir()
	file := testkit.WriteFile(t, filepath.Join(dir, "sub", "shop.grok"), "ORDER %{INT:n}")
	for path, want := range map[string]string{
		"sub/shop.grok": `{"n":"1"}`, "sub/*.grok": `{"n":"1"}`, "sub/*.none": "no such file", ".": "name the directory that holds them",
	} {
		o := GrokOptions{PatternsDir: []option.Path{option.Path(filepath.Join(dir, path))}}
		p, err := o.Parser([]string{"%{ORDER}"}, nil)
		got := fmt.Sprint(err)
		if err == nil {
			got = result(t, p, "1")
		}
		if !strings.Contains(got, want) || err == nil && !slices.Contains(o.Files(), file) {
			t.Errorf("%s: got %s, want %s; it watches %q", path, got, want, o.Files())
		}
	}
}

func TestDefinitionsThatGrowWithoutBoundAreRefused(t *testing.T) {
	// chain defines ORDER through so many others, each of which has the next so many times.
	chain := func(length, times int, last string) string {
		text := "ORDER %{P0}\n"
		for i := range length {
			text += fmt.Sprintf("P%d %s\n", i, strings.Repeat(fmt.Sprintf("%%{P%d}", i+1), times))
		}
		return text + fmt.Sprintf("P%d %s", length, last)
	}
	for want, text := range map[string]string{
		"refer to each other more than": chain(maxGrokDepth, 1, "a"),
		"grows past 1 MiB":              chain(12, 2, strings.Repeat("a", 1<<10)),
		"captures":                      chain(1, maxGrokCaptures+1, "(?<a>a)"),
	} {
		if _, err := withPatternFiles(t, "p", text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %.200v, want %s", err, want)
		}
	}
}
