package parse

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/skidway/skidway/internal/testkit"
)

// agreesWithRegexp reports whether the matcher answered by itself.
func agreesWithRegexp(t *testing.T, x *Regex, reference *regexp.Regexp, text string) (sure bool) {
	t.Helper()
	got, want := make([]int, 2*x.re.NumSubexp()+2), x.re.FindStringSubmatchIndex(text)
	found, sure := x.matcher.find([]byte(text), got)
	if sure && (found != (want != nil) || found && !slices.Equal(got, want)) {
		t.Fatalf("%s on %q: got %v %v, want %v", x.re, text, found, got, want)
	}
	if got := result(t, x, text); (got != fails) != reference.MatchString(text) {
		t.Fatalf("%s on %q: got %s", reference, text, got)
	}
	return sure
}

func randomExpression(random *rand.Rand, depth int) string {
	pick := func(all ...string) string { return all[random.IntN(len(all))] }
	expr := ""
	for range 1 + random.IntN(3) {
		if random.IntN(4) == 0 {
			expr += pick(`\b`, `\B`, "^", "$", `(?m:$)`, `(?m:^)`)
			continue
		}
		atom := pick("a", "b", " ", "é", ".", `(?s:.)`, `\w`, `\S`, `[^a]`, `(?i:k)`, `\x{FFFD}`)
		if depth > 0 && random.IntN(3) == 0 {
			atom = pick("(", "(?:", "(?P<g>") + randomExpression(random, depth-1) + pick("", "|", "|"+randomExpression(random, depth-1)) + ")"
		}
		expr += atom + pick("", "", "", "*", "+", "?", "*?", "+?", "??", "{0,2}", "{2}", "{0}")
	}
	return expr
}

func TestMatcherAgreesWithRegexp(t *testing.T) {
	random, unsure := rand.New(rand.NewPCG(7, 8)), 0
	const expressions, texts = 1500, 12
	for range expressions {
		expr := randomExpression(random, 1) + "(?P<x>" + randomExpression(random, 2) + ")"
		x, err := NewRegex(expr)
		testkit.Must(t, err)
		reference := regexp.MustCompile(expr)
		for range texts {
			text := randomText(random, "aab é\nK\u212a", 8)
			if cut := random.IntN(30); cut < len(text) { // maybe inside a character
				text = text[cut:]
			}
			if !agreesWithRegexp(t, x, reference, text) {
				unsure++
			}
		}
	}
	// It does so on loops that can match nothing, such as (a*)*.
	if unsure > expressions*texts/5 {
		t.Errorf("the matcher gave up %d times", unsure)
	}
}

func TestMatcherAnswersForRealLines(t *testing.T) {
	x, err := newGrok("%{COMBINEDAPACHELOG}", grokDefinitions())
	testkit.Must(t, err)
	for line := range slices.Chunk(sampleLines(t, "apache_combined.log"), 50) {
		if !agreesWithRegexp(t, x, x.re, line[0]) {
			t.Errorf("gave up on %s", line[0])
		}
	}
}

func FuzzRegex(f *testing.F) {
	f.Add(`a(?P<x>b+)(c|d){2}\x{FFFD}`, "abbcd\xff")
	f.Add(`(?i)k(?P<x>(a*)*)$`, "K")
	f.Add(`(?P<a>.*?) (?P<b>\S+)\b(?P<c>.*)`, "x é y.z")
	f.Fuzz(func(t *testing.T, expr, text string) {
		if x, err := NewRegex(expr); err == nil && !has([]byte(text), 0, byteOrderMark) {
			agreesWithRegexp(t, x, regexp.MustCompile(expr), text)
		}
	})
}
