package multiline

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/option"
)

func text(value string) *option.Node { return &option.Node{Text: value} }

func table(pairs ...string) *option.Node {
	n := &option.Node{Kind: option.Table}
	for pair := range slices.Chunk(pairs, 2) {
		n.Keys, n.Items = append(n.Keys, pair[0]), append(n.Items, text(pair[1]))
	}
	return n
}

func join(t testing.TB, setting *option.Node, limit int, input string) (records []string) {
	var rule Rule
	if err := rule.UnmarshalOption(setting); err != nil {
		t.Fatal(err)
	}
	j := rule.NewJoiner(limit)
	for line := range strings.SplitSeq(input, "\n") {
		if !j.Join([]byte(line)) {
			records = append(records, string(j.Take()))
			j.Join([]byte(line))
		}
	}
	if !j.Empty() {
		records = append(records, string(j.Take()))
	}
	return records
}

func TestRecordsAreJoined(t *testing.T) {
	const keyError = traceback + "KeyError: 'x'"
	for name, c := range map[string]struct {
		setting *option.Node
		records []string
	}{
		"start":        {table("start", `^\d`), []string{"before\nany start", "1 a\nb\n\nc", "2 d"}},
		"continuation": {table("continuation", `^\+`), []string{"a\n+b\n+c", "d", "e\n+f"}},
		"end":          {table("end", `;$`), []string{"a\nb\nc;", "d;", "e\nnever ended"}},
		"unfinished":   {table("unfinished", `,$`), []string{"a,\nb,\nc", "d", "e,\nf"}},
		"java": {text("java"), []string{
			"INFO up",
			"ERROR failed\njava.io.IOException: full\n\tat a.B.c(B.java:1)\nCaused by: x.Y\n\t... 6 more",
			"java.lang.Error\n\tat a.B.c(B.java:1)",
			"org.example.Main started",
		}},
		"python": {text("python"), []string{
			"ERROR:root:failed\n" + keyError + "\n\nDuring handling of the above exception, another exception occurred:\n\n" + keyError,
			keyError,
			"INFO:root:next",
		}},
		"go": {table("preset", "go", "timeout", "1s"), []string{
			"starting",
			"panic: boom\n[signal SIGSEGV]\n\ngoroutine 1 [running]:\nmain.(*T).f(0x1, {0x2, 0x3})\n\t/a.go:1 +0x1\ncreated by main.main\n\t/a.go:2\nexit status 2",
			"http: panic serving\ngoroutine 7 [running]:\nmain.f()\n\t/a.go:1",
			"called f()",
		}},
	} {
		if got := join(t, c.setting, 1<<20, "\n"+strings.Join(c.records, "\n\n")+"\n"); !slices.Equal(got, c.records) {
			t.Errorf("%s: got %q, want %q", name, got, c.records)
		}
	}
}

func TestAFullRecordEndsAndLosesNothing(t *testing.T) {
	got := join(t, table("start", "never"), 7, "aaa\nbbb\nccc\nlonger than the limit\nd")
	if want := []string{"aaa\nbbb", "ccc", "longer than the limit", "d"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSettings(t *testing.T) {
	var rule Rule
	if err := rule.UnmarshalOption(text("java")); err != nil || rule.Timeout != 2*time.Second {
		t.Errorf("got %v and a timeout of %v", err, rule.Timeout)
	}
	for want, setting := range map[string]*option.Node{
		"did you mean `java`":  text("jav"),
		"either `start` or":    table("timeout", "1s"),
		"or else one of":       table("start", "a", "end", "b"),
		"a regular expression": table("start", "("),
		"grok's syntax":        table("start", "^%{TIMESTAMP_ISO8601} "),
		"did you mean `start`": table("starts", "a"),
	} {
		if err := rule.UnmarshalOption(setting); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzNoTextIsLost(f *testing.F) {
	f.Add("panic: x\n\ngoroutine 1 [a]:\n\tat b\nTraceback (most recent call last):\n c\nd")
	f.Fuzz(func(t *testing.T, input string) {
		for preset := range presets {
			got := strings.Join(join(t, text(preset), 64, input), "")
			if strings.ReplaceAll(got, "\n", "") != strings.ReplaceAll(input, "\n", "") {
				t.Errorf("%s made %q of %q", preset, got, input)
			}
		}
	})
}
