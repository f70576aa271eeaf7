package match

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

// A trial is an expression, and texts to try it on.
type trial struct {
	Expr  string
	Texts []string
}

// dialect has the forms in which Ruby differs from RE2 or .NET.
var dialect = []trial{
	{`^b$`, []string{"a\nb\nc", "a\nb\r\n"}}, {`\n^`, []string{"a\n", "a\nb"}}, {`a\Z`, []string{"a\n", "a\n\n", "a"}},
	{`a.(?m).(?-m).`, []string{"a\n\nb", "a\n\n\n"}}, {`\h+\H`, []string{"xfF0g"}}, {`\d{,3}`, []string{"1234"}},
	{`a{,}|{x}`, []string{"a{,}", "{x}"}}, {`a{2}?b`, []string{"b", "aab"}}, {`a{1,2}+a`, []string{"aa"}},
	{`a++a`, []string{"aaa"}}, {`(?:ab)*+a`, []string{"abab", "aba"}}, {`a?+a`, []string{"a", "aa"}},
	{`(?>a|ab)c`, []string{"abc", "ac"}}, {`a(?i)b|c`, []string{"c", "aC"}}, {`(?x) a \  b # c`, []string{"a b"}},
	{`a(?#x\))+`, []string{"aa"}}, {`[]a]+[^]]`, []string{"]ab"}}, {`[a-z&&[^aeiou]]+`, []string{"abcde"}},
	{`[^a-z&&b]+`, []string{"bac"}}, {`[a-c-e]+`, []string{"d-e"}}, {`[[:alpha:]]+`, []string{"1éaЖ2"}},
	{`[[[:alnum:]]_]+`, []string{"-zoë_٣-"}}, {`[[:^space:]]+`, []string{"\u0085a\u00a0"}}, {`[[:punct:]]+`, []string{"a$+¿^"}},
	{`[[:upper:]][[:lower:]][[:blank:]][[:graph:]][[:print:]][[:cntrl:]]`, []string{"Éé\t€ \x01"}},
	{`\w+`, []string{"zoë"}}, {`(?u)\w+\d`, []string{"zoë٣"}}, {`\s+`, []string{"\u00a0\v \u0085"}},
	{`\w\b`, []string{"zoë a", "a²", "aि"}}, {`(?a)\w\b[[:^alpha:]]`, []string{"zoë"}}, {`[\b]\e\cA\0\101\x41\u0041\u{41}`, []string{"\b\x1b\x01\x00AAAA"}},
	{`\xc3\xa9`, []string{"é"}}, {`\p{Greek}+\p{^Alpha}\P{lower}\p{Uppercase Letter}`, []string{"αβ1AB"}},
	{`(?i)é[k]\W[^x]`, []string{"É\u212a-y", "ÉK-X"}}, {`a\Rb`, []string{"a\r\nb", "a\u2028b"}}, {`\R\n`, []string{"\r\n"}},
	{`\X`, []string{"e\u0301a"}}, {`(?<q>["'])(?<v>.*?)\k<q>`, []string{`'a"b'`}}, {`(a|b)\1`, []string{"abb"}},
	{`(?<a>k)(?i)\k'a'`, []string{"kK"}}, {`(?<n>\d+)\.\g<n>`, []string{"1.23"}}, {`(?<o>\()?\d(?(<o>)\)|;)`, []string{"(1)", "1;", "(1;"}},
	{`(?<a>a*)+b`, []string{"aab"}}, {`(?:a*|b)*`, []string{"aab"}}, {`(?<=ab|c)(?<x>\d)(?!\.\d)`, []string{"c1.2 ab3"}},
	{`a{2,}`, []string{"a aaa"}}, {`(?=a)a{2,}`, []string{"a aaa"}}, {`\c?`, []string{"?\x7f\x1f"}}, {`[[:ascii:]]+`, []string{"éa~é"}}, {`[[:a]]+`, []string{"b[:a"}},
	{`\p{Any}\p{Punct}`, []string{"a$\n!"}}, {`\p{Alphabetic}\p{Uppercase}\p{Lowercase}`, []string{"1éÉé"}}, {`(?i)\p{Lu}+`, []string{"1aÉ"}}, {`(?i)[[:upper:]]+`, []string{"1aÉ"}},
	{`(a)?(?(1)b|c)`, []string{"ab", "ac", "b"}}, {`[a&&b]|c`, []string{"abc"}}, {`(?=.)(?:[a&&b]|c)`, []string{"abc"}},
	{`(?=(?<all>.*))\w`, []string{"-a b"}}, {`(?<a>x)(?<a>y)?(?'b'z)`, []string{"xz", "xyz"}}, {`(?:a{40}){40}b?`, []string{strings.Repeat("a", 1601)}},
}

func randomRuby(random *rand.Rand, depth int, groups *int) string {
	pick := func(all ...string) string { return all[random.IntN(len(all))] }
	expr := ""
	for range 1 + random.IntN(3) {
		if random.IntN(4) == 0 {
			expr += pick(`\b`, `\B`, "^", "$", `\A`, `\z`, `\Z`, `(?<!a)`, `(?<=a|é )`, `(?!b)`, `(?=\w\s)`, `(?!a*b)`)
			continue
		}
		atom := pick("a", "b", " ", "é", ".", `(?-m:.)`, `\w`, `\S`, `[^a]`, `(?i:k)`, `\h`, `[[:alpha:]&&[^b]]`)
		quantifiers := []string{"", "", "", "", "*", "+", "?", "*?", "+?", "??", "{,2}", "{2}", "++", "*+", "?+", "{1,2}?"}
		if depth > 0 && random.IntN(3) == 0 {
			*groups++
			atom = pick("(?:", "(?:", "(?>", fmt.Sprintf("(?<g%d>", *groups)) + randomRuby(random, depth-1, groups) +
				pick("", "|", "|"+randomRuby(random, depth-1, groups)) + ")"
		}
		expr += atom + pick(quantifiers...)
	}
	return expr
}

func randomTrials(count int) (trials []trial) {
	random := rand.New(rand.NewPCG(9, 10))
	for range count {
		c := trial{Expr: randomRuby(random, 1, new(100)) + "(?<x>" + randomRuby(random, 2, new(0)) + ")"}
		for range 10 {
			text := make([]rune, random.IntN(9))
			for i := range text {
				text[i] = []rune("aab é\nK-")[random.IntN(8)]
			}
			c.Texts = append(c.Texts, string(text))
		}
		trials = append(trials, c)
	}
	return trials
}

// rubyScript prints, for each trial and text, the bounds that Find should give.
const rubyScript = `$VERBOSE = nil
puts JSON.generate(JSON.parse(STDIN.read.force_encoding("UTF-8")).map { |c|
  re = Regexp.new(c["Expr"], Regexp::MULTILINE)
  c["Texts"].map { |text|
    m = re.match(text)
    m && (0...m.size).flat_map { |i| m.offset(i).map { |at| at ? text[0, at].bytesize : -1 } }
  }
})`

// loopsOnNothing reports whether n repeats a part that may be empty. Engines
// that backtrack differ among themselves in when they leave such a loop.
func loopsOnNothing(n *node) bool {
	if n.op == opRepeat && n.max != 1 {
		if empty, _ := n.subs[0].emptiness(); empty {
			return true
		}
	}
	return slices.ContainsFunc(n.subs, loopsOnNothing)
}

func TestResultsAreThoseOfRealRuby(t *testing.T) {
	if _, err := exec.LookPath("ruby"); err != nil {
		testkit.Missing(t, "ruby")
	}
	trials := append(slices.Clone(dialect), randomTrials(1500)...)
	input, _ := json.Marshal(trials)
	ruby := exec.Command("ruby", "-rjson", "-e", rubyScript)
	ruby.Stdin = bytes.NewReader(input)
	output, err := ruby.CombinedOutput()
	var want [][][]int
	if err != nil || json.Unmarshal(output, &want) != nil {
		t.Fatalf("%v: %.500s", err, output)
	}
	for i, c := range trials {
		x, err := CompileRuby(c.Expr, time.Minute)
		if err != nil {
			t.Fatalf("%s: %v", c.Expr, err)
		}
		if tree, _, _ := parseRuby(c.Expr); i >= len(dialect) && !x.isLinear() && loopsOnNothing(tree) {
			continue
		}
		for n, text := range c.Texts {
			if got, _ := x.Find(nil, []byte(text)); !slices.Equal(got, want[i][n]) {
				t.Errorf("%s on %q (linear: %v): got %v, want %v", c.Expr, text, x.isLinear(), got, want[i][n])
			}
		}
	}
}

// enginesAgree reports whether expr is one that all three can run.
func enginesAgree(t *testing.T, expr string, texts ...string) bool {
	t.Helper()
	x, err := CompileRuby(expr, time.Second)
	if err != nil || !x.isLinear() {
		return false
	}
	tree, _, _ := parseRuby(expr)
	other := &Ruby{Groups: x.Groups}
	testkit.Must(t, other.compileBacktracking(tree, time.Second))
	for _, text := range texts {
		got, _ := x.Find(nil, []byte(text))
		inLockstep := make([]int, 2*len(x.Groups))
		if !x.matcher.findInLockstep([]byte(text), inLockstep) {
			inLockstep = nil
		}
		want, err := other.Find(nil, []byte(text))
		if !slices.Equal(got, inLockstep) || err == nil && !slices.Equal(got, want) {
			t.Errorf("%s on %q: linear %v, in lockstep %v, backtracking %v", expr, text, got, inLockstep, want)
		}
	}
	return true
}

func TestEnginesAgree(t *testing.T) {
	linear := 0
	for _, c := range append(randomTrials(1000), dialect...) {
		if enginesAgree(t, c.Expr, append(c.Texts, "a\xffb", "\xa9 a\xc3")...) {
			linear++
		}
	}
	if linear < 300 {
		t.Errorf("only %d expressions are linear", linear)
	}
}

func FuzzEnginesAgree(f *testing.F) {
	for _, c := range dialect {
		f.Add(c.Expr, c.Texts[0])
	}
	f.Fuzz(func(t *testing.T, expr, text string) { enginesAgree(t, expr, text) })
}

func TestFormsOfRE2StillWork(t *testing.T) {
	for expr, text := range map[string]string{
		`(?P<a>b)`: "b", `(?s).`: "\n", `\x{e9}\xe9`: "éé", `\pL+`: "éa", `\Q.*\E+`: ".**", `[^[]+\[`: "a[", `[\w-.]+`: "a-.", `(?U)a+?`: "aa",
	} {
		x, err := CompileRuby(expr, time.Minute)
		testkit.Must(t, err)
		if bounds, _ := x.Find(nil, []byte(text)); bounds == nil || bounds[1]-bounds[0] != len(text) {
			t.Errorf("%s on %q: got %v", expr, text, bounds)
		}
	}
}

func TestMistakesInRubyExpressions(t *testing.T) {
	calls := `(?<g0>ab)`
	for i := range 40 {
		calls += fmt.Sprintf(`(?<g%d>\g<g%d>\g<g%[2]d>)`, i+1, i)
	}
	for expr, want := range map[string]string{
		`a(b`: "no closing `)`", `a)`: "no opening", `[a`: "no closing `]`", `*a`: "nothing to repeat", `a\`: "ends in a backslash",
		`[z-a]`: "a range", `\p{Nothing}`: "no such Unicode property", `[[:nope:]]`: "no such POSIX class", `(?z)`: "no such kind",
		`a{3,1}`: "smaller", `a{99999999999999999999}`: "100,000", `(?<a`: "name", `\k<b>`: "no group `b`", `(?<a>.)\1`: `\k<name>`,
		`(?<a>\(\g<a>?\))`: "calls itself", `(?~a)`: "not supported", `\u12`: "hexadecimal", calls: "too large",
		strings.Repeat("(", 10_000): "too deeply", strings.Repeat("[[:alpha:]]", 10_000): "too large",
		`(?#a`: "a comment has no closing", `a{1}{1}{1}{1}{1}{1}{1}{1}{1}{1}`: "too many quantifiers", `\xg`: "not the number of a byte",
		`(a)(?()b)`: "must name a group", `(a)(?(1)b|c|d)`: "two branches", "(a)" + strings.Repeat("(?(1)", 10_000): "too deeply",
	} {
		if _, err := CompileRuby(expr, time.Minute); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", expr, err, want)
		}
	}
}

func TestOnlyBacktrackingGivesUp(t *testing.T) {
	text := []byte(strings.Repeat("a", 100_000) + "-b")
	for expr, want := range map[string]error{`(?<![0-9])\b(?<x>(?:a+)+)b`: nil, `(?<x>(?:a|aa)+)\k<x>b`: ErrGaveUp} {
		x, err := CompileRuby(expr, time.Millisecond)
		testkit.Must(t, err)
		if bounds, err := x.Find(nil, text); bounds != nil || !errors.Is(err, want) {
			t.Errorf("%s: got %v, %v", expr, bounds, err)
		}
	}
}

func (x *Ruby) isLinear() bool { return x.matcher != nil }
