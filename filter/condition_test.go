package filter_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/filter"
)

const request = `{"message":"Bad Authorization for ÉLODIE; 支付失败了 user=bob","level":"error","status":503,"code":"007","path":"/health/live",
"api_key":null,"ip":"10.1.2.3","peer":"[2001:db8::1]:443","tags":["a",5],"req":{"h":["x\ntime out"],"n":1.0},"file":"C:\\tmp\\a*","my key":"a b",
"@timestamp":"2025-06-15T12:00:00.5Z","big":18446744073709551615}`

func TestQueries(t *testing.T) {
	e := testkit.Batch(t, request).At(0)
	for want, queries := range map[bool][]string{
		true: {
			`authorization`, `élodie`, `失败`, `"TIME out"`, `author*`, `*`, `user=bob`, `@api_key:*`, `level:error status:503`, `status:5.03e2`, `status:5??`,
			`status:>=500 AND NOT path:/api*`, `status:(>500 AND <504)`, `level:(warn OR error)`, `path:*alth*`, `path:~"^/\w+/l"`, `code:007`, `code:<8`,
			`ip:10.0.0.0/8`, `peer:2001:db8::/32`, `tags:a`, `tags:>4`, `req.n:1`, `file:C:\tmp\a\*`, `"my key":"a b"`, `big:>18446744073709551614`,
			`@timestamp:>2025-06-15T14:00:00+02:00`, `@timestamp:<2025-06-16`, `none OR level:error AND status:503`, `NOT NOT(level:error)`, `NOT none:<1`,
		},
		false: {
			`author`, `lodie`, `level`, `503`, `level:ERROR`, `level:err`, `code:7`, `path:"/health*"`, `none:*`, `ip:10.0.0.0/16`, `level:>0`, `req:*n*`,
			`big:18446744073709551614`, `NOT level:error OR none`, `(level:error OR none) none`, `status:"5.03e2"`,
		},
	} {
		for _, query := range queries {
			if c, err := filter.ParseCondition(query); err != nil || c.Match(e) != want {
				t.Errorf("%s: want %v; error %v", query, want, err)
			}
		}
	}
}

func TestQueryMistakesNameTheColumn(t *testing.T) {
	for query, want := range map[string]string{
		``: "column 1: expected", `é AND`: "column 6: expected", `a OR OR b`: "column 6: expected", `a (b`: "column 3: this `(`", `a) b`: "column 2: this `)`",
		`a:"b`: "column 3: this quote", `a:b or c`: "column 5: write OR in capitals", `a && b`: "column 3: write AND", `-a:b`: "column 1: write NOT",
		`a: b`: "column 3: a value must follow", `a:>= 5`: "column 3: a number", `a >= 5`: "column 3: test a field", `a=="b"`: "column 1: test a field",
		`a="b"`: "column 1: write field:", `a:~"("`: "column 3: error parsing regexp", `a:[1 TO 2]`: "column 3: write a range", `a:'b c'`: "column 3: put the whole",
		`ip:10.0.0.0/33`: "column 4: this address block", `http://x`: "column 1: put text", `()`: "column 2: expected", `[a] =~ /x/`: "column 5: match a regular", `""`: "column 1: there is no word",
		`a:=b`: "column 3: write field:value", `a:!b`: "column 3: write field:value", `'a b'`: "column 1: put a phrase in straight double quotes",
		strings.Repeat("(", 1e5): "column 101: nested more than 100",
	} {
		if _, err := filter.ParseCondition(query); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %s", query, err, want)
		}
	}
}

// A model is one random condition: as a query, as a tree, and as plain code.
type model struct {
	query string
	tree  map[string]any
	holds func(object map[string]any) bool
}

type generator struct{ *rand.Rand }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) text(alphabet string, most int) string {
	text := make([]rune, 1+g.IntN(most))
	for i := range text {
		text[i] = pick(g, []rune(alphabet)...)
	}
	return string(text)
}

func (g generator) number() string {
	return pick(g, "", "-") + pick(g, "0", "1", "10", "18446744073709551615", "18446744073709551616") + pick(g, "", ".0", ".01", ".10") + pick(g, "", "", "e1", "E-1")
}

func (g generator) value(depth int) any {
	switch kind := g.IntN(6); {
	case kind == 0:
		return json.Number(g.number())
	case kind == 1 && depth > 0:
		return []any{g.value(depth - 1), g.value(depth - 1)}
	case kind == 2 && depth > 0:
		return map[string]any{"a": g.value(depth - 1)}
	}
	return g.text("aAbéÉ_ .\n\"", 6)
}

func texts(v any) (all []string) {
	switch v := v.(type) {
	case string:
		return []string{v}
	case []any:
		for _, element := range v {
			all = append(all, texts(element)...)
		}
	case map[string]any:
		for _, member := range v {
			all = append(all, texts(member)...)
		}
	}
	return all
}

func (g generator) word() model {
	word := g.text("aBé", 2)
	re := regexp.MustCompile(`(?i)(^|[^\pL\pN_])` + word + `($|[^\pL\pN_])`)
	return model{word, map[string]any{"kind": "word", "value": word}, func(o map[string]any) bool { return slices.ContainsFunc(texts(o), re.MatchString) }}
}

func (g generator) keyed() model {
	value := g.text("aAé*?.", 3) + pick(g, "a", "b*")
	test := regexp.MustCompile("(?s)^" + strings.NewReplacer(".", `\.`, "*", ".*", "?", ".").Replace(value) + "$").MatchString
	if g.IntN(2) == 0 {
		operator, bound := pick(g, "<", "<=", ">", ">="), g.number()
		limit, _ := new(big.Rat).SetString(bound)
		value, test = operator+bound, func(text string) bool {
			n, ok := new(big.Rat).SetString(text)
			return ok && strings.Contains(operator, []string{"<", "=", ">"}[n.Cmp(limit)+1])
		}
	}
	key := pick(g, "x", "y", "x.a", "none")
	return model{key + ":" + value, map[string]any{"kind": "keyed", "key": key, "value": value}, func(o map[string]any) bool {
		v := o[key]
		if inner, ok := o["x"].(map[string]any); ok && key == "x.a" {
			v = inner["a"]
		}
		list, isList := v.([]any)
		if !isList {
			list = []any{v}
		}
		return slices.ContainsFunc(list, func(v any) bool {
			_, isText := v.(string)
			_, isNumber := v.(json.Number)
			return (isText || isNumber) && test(fmt.Sprint(v))
		})
	}}
}

func (g generator) condition(depth int) model {
	if depth == 0 {
		return pick(g, g.word, g.keyed)()
	}
	a, b := g.condition(g.IntN(depth)), g.condition(depth-1)
	return pick(g,
		model{"(" + a.query + " OR " + b.query + ")", map[string]any{"kind": "or", "terms": []any{a.tree, b.tree}}, func(o map[string]any) bool { return a.holds(o) || b.holds(o) }},
		model{a.query + pick(g, " ", " AND ") + b.query, map[string]any{"kind": "and", "terms": []any{a.tree, b.tree}}, func(o map[string]any) bool { return a.holds(o) && b.holds(o) }},
		model{"NOT (" + b.query + ")", map[string]any{"kind": "not", "terms": b.tree}, func(o map[string]any) bool { return !b.holds(o) }},
	)
}

func marshal(t testing.TB, v any) string {
	data, err := json.Marshal(v)
	testkit.Must(t, err)
	return string(data)
}

func TestConditionsAgreeWithAPlainReference(t *testing.T) {
	g, matches := generator{rand.New(rand.NewPCG(1, 2))}, 0
	const conditions, events = 800, 30
	for range conditions {
		m := g.condition(g.IntN(4))
		query, err := filter.ParseCondition(m.query)
		testkit.Must(t, err)
		node, err := option.ParseJSON("tree.json", []byte(marshal(t, m.tree)))
		testkit.Must(t, err)
		var tree filter.Condition
		testkit.Must(t, tree.UnmarshalOption(node))
		for range events {
			object := map[string]any{"x": g.value(2), "y": g.value(1)}
			e, want := testkit.Batch(t, marshal(t, object)).At(0), m.holds(object)
			if query.Match(e) != want || tree.Match(e) != want {
				t.Fatalf("%s on %s: query %v, tree %v, want %v", m.query, e, query.Match(e), tree.Match(e), want)
			}
			if want {
				matches++
			}
		}
	}
	if matches < conditions*events/10 {
		t.Errorf("only %d matches: the test shows little", matches)
	}
}

func FuzzCondition(f *testing.F) {
	for _, seed := range []string{`a OR @k:* OR (s:>=500 AND NOT p:/h*)`, `"a b":~"\d" x:(1 2)`, `ip:10.0.0.0/8 a\:b\`} {
		f.Add(seed)
	}
	e := testkit.Batch(f, request).At(0)
	f.Fuzz(func(t *testing.T, query string) {
		c, err := filter.ParseCondition(query)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "column ") {
				t.Fatalf("no column in %v", err)
			}
			return
		}
		matched := c.Match(e)
		if negated, err := filter.ParseCondition("NOT (" + query + " )"); err == nil && !strings.HasSuffix(query, `\`) && negated.Match(e) == matched {
			t.Fatalf("%q and its negation agree", query)
		}
	})
}
