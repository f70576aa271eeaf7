package match

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
)

// agreesWithRegexp reports whether the matcher answered by itself.
func agreesWithRegexp(t *testing.T, x *Regexp, reference *regexp.Regexp, text []byte) (sure bool) {
	t.Helper()
	if got, want := x.Find(nil, text), x.named(reference.FindSubmatchIndex(text)); !slices.Equal(got, want) || x.Match(text) != (want != nil) {
		t.Fatalf("%s on %q: got %v, want %v", reference, text, got, want)
	}
	var got [][]int
	all := x.Each(text, 0, func(start, end int) { got = append(got, []int{start, end}) })
	isEmpty := func(bounds []int) bool { return bounds[0] == bounds[1] }
	got, want := slices.DeleteFunc(got, isEmpty), slices.DeleteFunc(reference.FindAllIndex(text, -1), isEmpty)
	if all && !slices.EqualFunc(got, want, slices.Equal) {
		t.Fatalf("all of %s on %q: got %v, want %v", reference, text, got, want)
	}
	_, left := x.matcher.find(text, 0, nil, workFor(text))
	return left >= 0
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
		x, err := Compile(expr)
		if err != nil {
			t.Fatal(err)
		}
		reference := regexp.MustCompile(expr)
		for range texts {
			var text []byte
			for range random.IntN(9) {
				text = append(text, string([]rune("aab é\nK\u212a")[random.IntN(8)])...)
			}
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

func FuzzAgreesWithRegexp(f *testing.F) {
	f.Add(`a(?P<x>b+)(c|d){2}\x{FFFD}`, "abbcd\xff")
	f.Add(`(?i)k(?P<x>(a*)*)$`, "K")
	f.Add(`(?P<a>.*?) (?P<b>\S+)\b(?P<c>.*)`, "x é y.z")
	f.Fuzz(func(t *testing.T, expr, text string) {
		if x, err := Compile(expr); err == nil {
			agreesWithRegexp(t, x, regexp.MustCompile(expr), []byte(text))
		}
	})
}
