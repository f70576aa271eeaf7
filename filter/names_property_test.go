package filter_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
)

// The value that is written is a text, a number and a time, so that every rule can use it.
const written = "1750000000"

// A testName is a field's name, which each rule spells in a way of its own.
type testName struct {
	parts  []string
	random *rand.Rand
}

func (n testName) String() string {
	if n.random.IntN(2) == 0 {
		return n.path()
	}
	return "[" + strings.Join(n.parts, "][") + "]"
}

func (n testName) path() string { return strings.Join(n.parts, ".") }

// inExpression spells the name bare. One part in brackets would be a list there.
func (n testName) inExpression() string {
	if len(n.parts) == 1 {
		return n.parts[0]
	}
	return n.String()
}

// testKeys collide with the parts of names in every way: as objects, lists, plain
// values, flat keys, and look-alikes.
var testKeys = []string{"a", "a", "b", "b", "é", "0", "a.b", "b.a", "a.0", "a.b.a", "ab", "metadata", "@metadata"}

func randomTestName(r *rand.Rand) testName {
	parts := []string{[]string{"a", "a", "b", "é", "@metadata"}[r.IntN(5)]}
	for range r.IntN(4) {
		parts = append(parts, []string{"a", "b", "0", "1"}[r.IntN(4)])
	}
	return testName{parts, r}
}

func randomTestValue(r *rand.Rand, depth int) any {
	switch kind := r.IntN(4); {
	case depth == 0 || kind < 2 && depth < 4:
		object := map[string]any{}
		for range r.IntN(6 - depth) {
			object[testKeys[r.IntN(len(testKeys))]] = randomTestValue(r, depth+1)
		}
		return object
	case kind == 2 && depth < 4:
		list := []any{}
		for range r.IntN(3) {
			list = append(list, randomTestValue(r, depth+1))
		}
		return list
	}
	return []any{r.IntN(9), nil, true, "x\"}\n"}[r.IntN(4)]
}

// outside lists, by their exact keys, the values of e that do not stand under the
// name or under the fields in ignored. It knows nothing of event.Ref.
func outside(t *testing.T, e event.Event, name testName, ignored ...string) map[string]string {
	var root any
	testkit.Must(t, json.Unmarshal(e.AppendJSON(nil), &root))
	all := map[string]string{}
	var walk func(keys []string, value any)
	walk = func(keys []string, value any) {
		path := strings.Join(keys, ".") + "."
		if strings.HasPrefix(path, name.path()+".") || len(keys) == 1 && slices.Contains(ignored, keys[0]) {
			return
		}
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				walk(append(keys, key), member)
			}
			if len(keys) > 0 && !strings.HasPrefix(name.path(), path) { // an object on the way may be new
				all[fmt.Sprintf("%q", keys)] = "object"
			}
		case []any:
			for i, element := range value {
				walk(append(keys, strconv.Itoa(i)), element)
			}
			all[fmt.Sprintf("%q", keys)] = fmt.Sprint("list of ", len(value))
		default:
			all[fmt.Sprintf("%q", keys)] = fmt.Sprintf("%#v", value)
		}
	}
	walk(nil, root)
	return all
}

// writersOf returns each kind of rule that can put the value of "src" under the name.
func writersOf(n testName) []string {
	all := []string{
		fmt.Sprintf(`type="add", fields={"%s"="%s"}`, n, written),
		fmt.Sprintf(`type="add", fields={"%s"="%s"}`, strings.Join(n.parts, `"."`), written),
		fmt.Sprintf(`type="set", field="%s", template="{src}"`, n),
		fmt.Sprintf(`type="set", field="%s", expr="trim(src)"`, n),
		fmt.Sprintf(`type="rename", from="src", to="%s"`, n),
		`type="lookup", file="write.csv", key="src"`,
		fmt.Sprintf(`type="parse", field="src", grok="%%{INT:%s}"`, n),
		fmt.Sprintf(`type="parse", field="src", grok='(?<%s>\d+)'`, n),
		fmt.Sprintf(`type="parse", field="src", pattern="{%s}"`, n),
	}
	if last := len(n.parts) - 1; last > 0 {
		all = append(all, fmt.Sprintf(`type="parse", field="src", pattern="{%s}", target="%s"`, n.parts[last], testName{n.parts[:last], n.random}))
	}
	return all
}

// A reader is a rule that shows, by what comes out, that it found the value.
type reader struct {
	rule  string
	found func(results []string) bool
}

func readersOf(n testName) []reader {
	has := func(text string) func([]string) bool {
		return func(results []string) bool {
			return len(results) > 0 && strings.Contains(results[len(results)-1], text)
		}
	}
	gone := func(results []string) bool { return len(results) == 2 && !has(written)(results) }
	count := func(n int) func([]string) bool { return func(results []string) bool { return len(results) == n } }
	copied := has(`"out":"` + written + `"`)
	return []reader{
		{fmt.Sprintf(`type="filter", condition="%s:%s"`, n, written), count(0)},
		{fmt.Sprintf(`type="filter", condition={kind="keyed", key="%s", value=">=%s"}`, n, written), count(0)},
		{fmt.Sprintf(`type="sample", rate=0, condition="%s:175*"`, n), count(0)},
		{fmt.Sprintf(`type="route", stream="s", condition="%s:*"`, n), count(4)},
		{fmt.Sprintf(`type="throttle", limit=1, per="1h", key="%s"`, n), func(results []string) bool { return len(results) < 2 }},
		{fmt.Sprintf(`type="set", field="out", template="{%s}"`, n), copied},
		{fmt.Sprintf(`type="set", field="out", expr='%s'`, n.inExpression()), copied},
		{fmt.Sprintf(`type="set", field="out", expr='trim(%s)'`, n.inExpression()), copied},
		{fmt.Sprintf(`type="set", field="out", expr='trim($env["%s"])'`, n), copied},
		{fmt.Sprintf(`type="rename", from="%s", to="out"`, n), copied},
		{fmt.Sprintf(`type="parse", field="%s", regex='(?P<out>\d+)'`, n), copied},
		{fmt.Sprintf(`type="lookup", file="read.csv", key="%s"`, n), has(`"out":"found"`)},
		{fmt.Sprintf(`type="timestamp", field="%s"`, n), has(`"@timestamp":"2025-06-15T15:06:40Z"`)},
		{fmt.Sprintf(`type="convert", fields={"%s"="int"}`, n), func(results []string) bool { return has(written)(results) && !has(`"`+written)(results) }},
		{fmt.Sprintf(`type="remove", keep="%s"`, n), has(written)},
		{fmt.Sprintf(`type="remove", fields="%s"`, n), gone},
		{fmt.Sprintf(`type="redact", fields="%s"`, n), gone},
	}
}

func TestWhatOneRuleWritesEveryOtherFinds(t *testing.T) {
	r, dir := rand.New(rand.NewPCG(14, 3)), t.TempDir()
	testkit.WriteFile(t, filepath.Join(dir, "read.csv"), "key,out\n"+written+",found\n")
	build := func(rule string) *filter.Pipeline {
		p, err := compileIn(t, dir, rules(rule))
		if err != nil {
			t.Fatalf("%s: %v", rule, err)
		}
		return p
	}
	for range 80 {
		name := randomTestName(r)
		testkit.WriteFile(t, filepath.Join(dir, "write.csv"), fmt.Sprintf("src,%s\n%s,%[2]s\n", name, written))
		readers := readersOf(name)
		var reading []*filter.Pipeline
		for _, reader := range readers {
			reading = append(reading, build(reader.rule))
		}
		for _, writer := range writersOf(name) {
			writing := build(writer)
			for range 6 {
				fields := randomTestValue(r, 0).(map[string]any)
				fields["src"] = written
				in, _ := json.Marshal(fields)
				b := testkit.Batch(t, string(in), string(in))
				before := outside(t, b.At(0), name, "src")
				writing.Run(b)
				if after := outside(t, b.At(0), name, "src"); !b.Valid() || !maps.Equal(before, after) {
					t.Fatalf("{%s} changed more than its field\n in %s\nout %s", writer, in, b.At(0))
				}
				for _, e := range b.All() {
					e.Delete(event.NameOf("src"))
				}
				for i, reader := range readers {
					if got := results(reading[i].Run(b.Clone())); !reader.found(got) {
						t.Fatalf("{%s} did not find what {%s} wrote\n in %s\nout %s", reader.rule, writer, b.At(0), got)
					}
				}
			}
		}
	}
}
