package rewrite

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
)

func oldRules(text string, isJSON bool) ([]*option.Node, error) {
	if isJSON {
		root, err := option.ParseJSON("", []byte(text))
		return root.AsList(), err
	}
	root, err := option.ParseTOML("", []byte(text))
	return root.Get("pipelines").Get("p").Get("rules").AsList(), err
}

func apply(text string, isJSON bool, items []Item) (string, error) {
	if isJSON {
		result, err := RulesFile([]byte(text), items)
		return string(result), err
	}
	result, err := Topology([]byte(text), "p", items)
	return string(result), err
}

// items reads "1" as rule 1 unchanged, "1{...}" as it changed and "{...}" as a new one.
func items(t *testing.T, old []*option.Node, specs []string) (all []Item) {
	for _, spec := range specs {
		item := Item{Origin: New}
		if origin, err := strconv.Atoi(spec[:1]); err == nil {
			item, spec = Item{origin, old[origin]}, spec[1:]
		}
		if spec != "" {
			var err error
			item.Value, err = option.ParseJSON("", []byte(spec))
			testkit.Must(t, err)
		}
		all = append(all, item)
	}
	return all
}

const (
	head   = "# The file.\nwatch   =   false\n\n"
	first  = "# About a.\n[[pipelines.p.rules]] # beside a\ntype = 'a'   # its type\nkey = \"${KEY}\"\n# limit = 3\n"
	second = "# About b.\n[[ pipelines . \"p\" . rules ]]\ntype = \"b\"\ntext = '''\n[[pipelines.p.rules]]\n# not a comment'''\n" +
		"\n[pipelines.p.rules.fields] # constants\nenv = \"prod\" # for now\nsince = 2020-01-02\n"
	tail   = "\n# Outputs.\n[outputs.o]\ntype = \"stdout\"\n"
	blocks = head + first + "\n" + second + tail
	inline = "[pipelines.p]\nrules = [ # all\n  # About a.\n  { type = \"a\", n = 0x10 }, # beside a\n  { type = \"b#],\" } # beside b\n] # end\n"
	pretty = "[\n  {\n    \"type\": \"a\",\n    \"n\": 1.50\n  },\n  {\"type\":\"b\"}\n]\n"
)

var cases = []struct {
	name, text string
	rules      []string
	want       string
}{
	{"no change", blocks, []string{"0", "1"}, blocks},
	{"swap blocks", blocks, []string{"1", "0"}, head + second + "\n" + first + tail},
	{"remove a block", blocks, []string{"1"}, head + second + tail},
	{"remove all blocks", blocks, nil, head + "[pipelines.p]\n" + tail},
	{"add a block", blocks, []string{"0", `{"type":"c","re":"\\d\"","f":{"a.b":[1,true]}}`, "1"},
		head + first + "\n[[pipelines.p.rules]]\ntype = \"c\"\nre = '\\d\"'\nf = { \"a.b\" = [1, true] }\n\n" + second + tail},
	{"edit a block", blocks, []string{`0{"type":"it's\n","key":"${KEY}","n":1}`, "1"},
		strings.Replace(blocks, "'a'   # its type\nkey = \"${KEY}\"\n", "\"it's\\n\"   # its type\nkey = \"${KEY}\"\nn = 1\n", 1)},
	{"edit a subtable", head + second, []string{`0{"type":"b","fields":{"env":"dev","since":"2020-01-02","x":1}}`},
		head + "# About b.\n[[ pipelines . \"p\" . rules ]]\ntype = \"b\"\n\n[pipelines.p.rules.fields] # constants\nenv = \"dev\" # for now\nsince = 2020-01-02\nx = 1\n"},
	{"dotted keys", "[[pipelines.p.rules]]\nf.a = 1 # one\nf.b = 2\n", []string{`0{"f":{"a":3}}`}, "[[pipelines.p.rules]]\n# one\nf = { a = 3 }\n"},
	{"comments in a list", "[[pipelines.p.rules]]\nf = [\n  \"a\", # why\n  'b',\n]\n", []string{`0{"f":["b","a","c"]}`},
		"[[pipelines.p.rules]]\nf = [\n  'b',\n  \"a\", # why\n  \"c\",\n]\n"},
	{"blocks apart", first + tail + "\n" + second, []string{"1", "0"}, second + tail + "\n" + first},
	{"first rule", "[pipelines.p]\nmatch = \"all\"\n" + tail, []string{`{"type":"a"}`}, "[pipelines.p]\nmatch = \"all\"\n\n[[pipelines.p.rules]]\ntype = \"a\"\n" + tail},
	{"lone table", "[pipelines.p.rules]\ntype = 'a'\n", []string{"0", `{"type":"b"}`}, "[[pipelines.p.rules]]\ntype = 'a'\n\n[[pipelines.p.rules]]\ntype = \"b\"\n"},
	{"swap inline", inline, []string{"1", "0"},
		"[pipelines.p]\nrules = [ # all\n  { type = \"b#],\" }, # beside b\n  # About a.\n  { type = \"a\", n = 0x10 } # beside a\n] # end\n"},
	{"edit inline", inline, []string{`0{"n":16,"m":"x"}`, "1"}, strings.Replace(inline, `type = "a", n = 0x10`, `n = 0x10, m = "x"`, 1)},
	{"one line", "pipelines.p.rules = [{type='a'}, {type='b'}]\n", []string{"1", `{"type":"c"}`}, "pipelines.p.rules = [\n  {type='b'},\n  { type = \"c\" }\n]\n"},
	{"empty list", "[pipelines.p]\nrules = []\n", []string{`{"type":"c"}`}, "[pipelines.p]\nrules = [\n  { type = \"c\" },\n]\n"},
	{"inline pipeline", "[pipelines]\np = { match = 'all' }\n", []string{`{"type":"c"}`}, "[pipelines]\np = { match = 'all', rules = [\n  { type = \"c\" },\n] }\n"},
	{"json swap", pretty, []string{"1", `0{"type":"a","n":1.50,"m":[1]}`}, "[\n  {\"type\":\"b\"},\n  {\n    \"type\": \"a\",\n    \"n\": 1.50,\n    \"m\": [1]\n  }\n]\n"},
	{"json remove a key", pretty, []string{`0{"type":"a"}`}, "[\n  {\n    \"type\": \"a\"\n  }\n]\n"},
	{"json lone rule", "{\n  \"type\": \"a\"\n}\n", []string{"0", `{"type":"b"}`}, "[\n  {\n    \"type\": \"a\"\n  },\n  { \"type\": \"b\" }\n]\n"},
}

func TestOnlyTheEditChanges(t *testing.T) {
	savedAs := map[string]func(string) string{
		"plain":           func(text string) string { return text },
		"CRLF and BOM":    func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") },
		"no last newline": func(text string) string { return strings.TrimSuffix(text, "\n") },
	}
	for _, c := range cases {
		for how, saved := range savedAs {
			t.Run(c.name+"/"+how, func(t *testing.T) {
				isJSON := strings.HasPrefix(c.name, "json")
				old, err := oldRules(saved(c.text), isJSON)
				testkit.Must(t, err)
				got, err := apply(saved(c.text), isJSON, items(t, old, c.rules))
				if err != nil || got != saved(c.want) {
					t.Errorf("error %v, got\n%s\nwant\n%s", err, got, saved(c.want))
				}
			})
		}
	}
}

func TestWhatCannotBeRewrittenIsRefused(t *testing.T) {
	apart := "[[pipelines.p.rules]]\ntype = 'a'\n[[pipelines.p.rules]]\ntype = 'b'\n[outputs.o]\n[pipelines.p.rules.fields]\nx = 1\n"
	for text, specs := range map[string][]string{
		apart:                            {"1", "0"},
		"pipelines.p.rules.type = 'a'\n": {"0", `{"type":"b"}`},
		blocks:                           {"0", "0"},
		inline:                           {`{"n":99999999999999999999}`},
	} {
		old, err := oldRules(text, false)
		testkit.Must(t, err)
		if got, err := apply(text, false, items(t, old, specs)); err == nil {
			t.Errorf("%v gave\n%s", specs, got)
		}
	}
}

func randomValue(r *rand.Rand, kind option.Kind, depth int) *option.Node {
	texts := []string{"", "a", "#", `"""`, "'''", `\`, "],{", "\r\n", "\x00\x7f\x1b", "é\u2028", "${V}", "a.b", "=:"}
	n := &option.Node{Kind: kind, Text: [...]string{texts[r.IntN(len(texts))], "-1.50", "true", "", ""}[kind]}
	for _, i := range r.Perm(len(texts))[:r.IntN(4)] {
		if kind >= option.List && depth < 3 {
			n.Items = append(n.Items, randomValue(r, option.Kind(r.IntN(5)), depth+1))
			if kind == option.Table {
				n.Keys = append(n.Keys, texts[i])
			}
		}
	}
	return n
}

func randomEdit(r *rand.Rand, old []*option.Node) (all []Item) {
	for _, origin := range r.Perm(len(old) + 2) {
		switch choice := r.IntN(4); {
		case choice == 0:
		case origin >= len(old):
			all = append(all, Item{New, randomValue(r, option.Table, 0)})
		case choice == 1:
			all = append(all, Item{origin, randomValue(r, option.Table, 0)})
		default:
			all = append(all, Item{origin, old[origin]})
		}
	}
	return all
}

// Topology and RulesFile compare their result with what was asked for, so an
// edit that succeeds is right.
func TestChainsOfRandomEditsSucceed(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, c := range cases {
		for range 10 {
			text, isJSON := c.text, strings.HasPrefix(c.name, "json")
			for range 6 {
				old, err := oldRules(text, isJSON)
				testkit.Must(t, err)
				edit := randomEdit(r, old)
				next, err := apply(text, isJSON, edit)
				if err != nil {
					t.Fatalf("%s: %v\n%s\n%s", c.name, err, text, describe(edit))
				}
				text = next
				if strings.Contains(c.text, tail) && !strings.Contains(text, tail) {
					t.Fatalf("%s: the rest of the file changed:\n%s", c.name, text)
				}
			}
		}
	}
}

func describe(all []Item) (text string) {
	for _, item := range all {
		text += fmt.Sprintf("%d %s\n", item.Origin, item.Value.AppendJSON(nil))
	}
	return text
}

func FuzzReorderingKeepsEveryComment(f *testing.F) {
	for _, c := range cases {
		f.Add(c.text, strings.HasPrefix(c.name, "json"), uint64(1))
	}
	f.Fuzz(func(t *testing.T, text string, isJSON bool, seed uint64) {
		old, err := oldRules(text, isJSON)
		if err != nil {
			return
		}
		r := rand.New(rand.NewPCG(seed, 0))
		_, _ = apply(text, isJSON, randomEdit(r, old)) // it may refuse, but not panic
		var moved []Item
		for _, origin := range r.Perm(len(old)) {
			moved = append(moved, Item{origin, old[origin]})
		}
		got, err := apply(text, isJSON, moved)
		if sorted := func(text string) []string { return slices.Sorted(slices.Values(comments(text))) }; err == nil && !slices.Equal(sorted(text), sorted(got)) {
			t.Errorf("comments changed:\n%s", got)
		}
	})
}
