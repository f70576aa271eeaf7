package match

import (
	"cmp"
	"errors"
	"regexp/syntax"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// A Ruby is a compiled expression in Ruby's dialect, safe for concurrent use.
// As in Logstash, its . takes a newline. A byte that is not UTF-8 is one
// character, U+FFFD.
//
// It runs on the linear matcher whenever that gives Ruby's result, and otherwise
// on regexp2, which backtracks and so has limits on time and memory.
type Ruby struct {
	// Groups has "" for the whole match, and then the groups' names, which may repeat.
	Groups       []string
	matcher      *matcher
	backtracking *regexp2.Regexp
	required     literals
}

// ErrGaveUp says that a match reached its limit on time or memory.
var ErrGaveUp = errors.New("the match took too long")

const (
	// mostSteps bounds the linear matcher's program, in which counts are written out.
	mostSteps = 50_000
	// largestStack is how many numbers, of 8 bytes, regexp2 may keep to backtrack.
	largestStack = 2 << 20
)

// CompileRuby takes the time that one match may spend backtracking.
func CompileRuby(expr string, timeout time.Duration) (*Ruby, error) {
	tree, names, err := parseRuby(expr)
	err = cmp.Or(err, refuseBackspace(expr))
	if err != nil {
		return nil, err
	}
	x := &Ruby{Groups: names, required: tree.requiredText(), matcher: linearMatcher(tree)}
	if x.matcher != nil {
		return x, nil
	}
	return x, x.compileBacktracking(tree, timeout)
}

// CheckRuby returns the problem with expr's syntax, if it has one.
func CheckRuby(expr string) error {
	_, _, err := parseRuby(expr)
	return err
}

// linearMatcher returns nil if the tree needs backtracking.
func linearMatcher(tree *node) *matcher {
	w := writer{linear: true, marks: make([]mark, 1)}
	w.write(tree)
	if w.beyond || tree.steps() > mostSteps {
		return nil
	}
	parsed, err := syntax.Parse(w.String(), syntax.Perl)
	if err != nil { // Go's limits on counts and nesting are lower than Ruby's.
		return nil
	}
	m, _ := newMatcher(parsed, w.marks)
	return m
}

func (x *Ruby) compileBacktracking(tree *node, timeout time.Duration) error {
	var w writer
	w.write(tree)
	re, err := regexp2.Compile(w.String(), regexp2.OptionMaxBacktrackingStackSize(largestStack))
	if err != nil {
		return errors.New("the expression uses a form that is not supported; simplify its lookarounds and references")
	}
	re.MatchTimeout, x.backtracking = timeout, re
	return nil
}

// Find is as Regexp.Find. Its only error is ErrGaveUp.
func (x *Ruby) Find(room []int, text []byte) ([]int, error) {
	if !x.required.areIn(text) {
		return nil, nil
	}
	bounds := slices.Grow(room[:0], 2*len(x.Groups))[:2*len(x.Groups)]
	if x.matcher == nil {
		return x.backtrack(bounds, text)
	}
	found, left := x.matcher.find(text, 0, bounds, workFor(text))
	if found || left < 0 && x.matcher.findInLockstep(text, bounds) {
		return bounds, nil
	}
	return nil, nil
}

// A decoded is a text as the characters that regexp2 works on.
type decoded struct {
	runes   []rune
	offsets []int32 // where each begins, and where the last ends
}

var decodedTexts = sync.Pool{New: func() any { return new(decoded) }}

func (x *Ruby) backtrack(bounds []int, text []byte) ([]int, error) {
	d := decodedTexts.Get().(*decoded)
	defer decodedTexts.Put(d)
	d.runes, d.offsets = d.runes[:0], d.offsets[:0]
	for i := 0; i < len(text); {
		c, size := utf8.DecodeRune(text[i:])
		d.runes, d.offsets = append(d.runes, c), append(d.offsets, int32(i))
		i += size
	}
	d.offsets = append(d.offsets, int32(len(text)))
	var found []int
	err := x.backtracking.FindRunesMatches(d.runes, 0, func(match regexp2.MatchView) bool {
		for group := range x.Groups {
			bounds[2*group], bounds[2*group+1] = -1, -1
			if at, length, ok := match.GroupRange(group); ok {
				bounds[2*group], bounds[2*group+1] = int(d.offsets[at]), int(d.offsets[at+length])
			}
		}
		found = bounds
		return false
	})
	if err != nil {
		return nil, ErrGaveUp
	}
	return found, nil
}
