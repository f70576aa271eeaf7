package parse

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
)

func TestListsTryEachInTurn(t *testing.T) {
	const cri = "2026-03-04T09:10:11Z stdout F "
	l := libraryOf(t, "pair = { type = 'pattern', pattern = '{a}${SEPARATOR_OF_TEST:-;}{b}' }")
	for list, all := range map[string]examples{
		"json pair":      {`{"a":";"}`, `{"a":";"}`, `1;2`, `{"a":"1","b":"2"}`, `x`, fails},
		"json text":      {`x`, `{"message":"x"}`},
		"container json": {cri + `{"a":1}`, `{` + march4 + `"stream":"stdout","a":1}`, cri + `x`, `{` + march4 + `"stream":"stdout","message":"x"}`, `{}`, `{}`},
	} {
		p, err := l.Get(strings.Fields(list), time.UTC)
		testkit.Must(t, err)
		all.check(t, p)
	}
	for _, list := range []string{"", "text", "text text"} {
		if p, err := NewLibrary(nil, Types).Get(strings.Fields(list), nil); p != nil || err != nil {
			t.Errorf("%q: got %v, %v", list, p, err)
		}
	}
}

func TestMistakesInAList(t *testing.T) {
	l := libraryOf(t, "mine = { type = 'json' }\nunused = { type = '${UNSET_IN_TEST}' }")
	for list, want := range map[string]string{
		"jsn": "did you mean `json`?", "mien": "did you mean `mine`?", "csv": "[parsers.NAME]", "text json": "put it last", "unused": "UNSET_IN_TEST",
	} {
		if _, err := l.Get(strings.Fields(list), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", list, err, want)
		}
	}
	_, err := l.Get([]string{"mine"}, nil)
	testkit.Must(t, err)
}

func TestCheckLocatesProblems(t *testing.T) {
	for table, want := range map[string]string{
		"columns = 'a'":                       "t.toml:1: this parser has no `type`",
		"type = 'cvs'":                        "t.toml:2: there is no parser type `cvs`",
		"type = 'json'\ncolumns = 'a'":        "t.toml:3: unknown key `columns`",
		"type = 'csv'\ncolumns = ['a', 'a']":  "t.toml:3: `columns`: `a` is there twice",
		"type = 'regex'\nregex = 'a'":         "t.toml:3: `regex`: the expression names no field",
		"type = 'regex'\nregex = '(?<=a)b'":   "no lookaround",
		"type = 'pattern'\npattern = '{a'":    "t.toml:3: `pattern`: the `{` at column 1",
		"type = 'pattern'\npattern='{a}{b}'":  "no text between",
		"type = 'grok'\npattern = '%{WORDS}'": "did you mean `WORD`?",
		"type = 'grok'\npattern = '%{WORD:a'": "%{PATTERN:field}",
		"type='grok'\npattern='%{INT:a:in}'":  "did you mean `int`?",

		"type = 'csv'\ncolumns = ['a', 'b']\nheader = 'A'": "t.toml:4: `header`: must have a title for each of the 2",

		"type = 'grok'\npattern = '%{A:a}'\ndefinitions = { A = '%{B}', B = 'x%{A}' }": "`A` is defined by itself",
	} {
		if err := libraryOf(t, "[p]\n"+table).Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", table, err, want)
		}
	}
}

func TestEveryOptionHasHelp(t *testing.T) {
	for _, kind := range Types {
		for _, spec := range option.Specs(reflect.TypeOf(kind.Options()).Elem()) {
			if spec.Help == "" {
				t.Errorf("%s: `%s` has no help", kind.Name, spec.Key)
			}
		}
	}
}
