package parse

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/testkit"
)

const examplePattern = `pattern = '{ip} {} [{@timestamp}] {{{rest}}}'`

var patternExamples = examples{
	`::1 - [2026-03-04 09:10:11] {a} b}`, `{"ip":"::1",` + march4 + `"rest":"a} b"}`,
	`::1 - [soon] {}`, `{"ip":"::1","timestamp":"soon","rest":""}`,
	`::1 - [soon] {} more`, fails,
}

func TestPatternSkipsPaddingAndUnwantedParts(t *testing.T) {
	examples{
		`Jan  2 10:00:00 x`, `{"month":"Jan","day":"2","time":"10:00:00"}`,
		`Jan 12 10:00:00 x`, `{"month":"Jan","day":"12","time":"10:00:00"}`,
	}.check(t, parserOf(t, "pattern", `pattern = '{month->} {day} {time} {?rest}'`))
}

func TestPaddingBeforeTheLastLiteralIsSkipped(t *testing.T) {
	examples{`a b...`, `{"k":"a","v":"b"}`}.check(t, parserOf(t, "pattern", `pattern = '{k} {v->}.'`))
}

func TestPattern(t *testing.T) { patternExamples.check(t, parserOf(t, "pattern", examplePattern)) }
func FuzzPattern(f *testing.F) { patternExamples.fuzz(f, parserOf(f, "pattern", examplePattern)) }

func moved(p Capturer, text string) string {
	e, v := newEvent(text)
	defer e.Batch().Release()
	result := p.Capture(e, v, true)
	return fmt.Sprintf("%v %s %s", result.Matched, e, e.Batch().Bytes(result.Rest))
}

func TestPatternAndRegexAgreeWithRegexp(t *testing.T) {
	const alphabet = "ab [é\n"
	random, matches := rand.New(rand.NewPCG(5, 6)), 0
	for range 400 {
		pattern := randomText(random, alphabet, 2)
		expr := `(?s)^` + regexp.QuoteMeta(pattern)
		for i, holes := 0, 1+random.IntN(3); i < holes; i++ {
			literal := randomText(random, alphabet, 2)
			if literal == "" && i < holes-1 {
				literal = " "
			}
			pattern += fmt.Sprintf("{f%d}%s", i, literal)
			expr += fmt.Sprintf("(?P<f%d>.*?)%s", i, regexp.QuoteMeta(literal))
		}
		reference := regexp.MustCompile(expr + "$")
		p, err := newPattern(pattern, yearsEnd(t))
		testkit.Must(t, err)
		x, err := newRegex(expr+"$", yearsEnd(t))
		testkit.Must(t, err)
		for range 50 {
			text := randomText(random, alphabet, 12)
			want := "false {} "
			if groups := reference.FindStringSubmatch(text); groups != nil {
				matches++
				var members []string
				for i, value := range groups[1:] {
					members = append(members, fmt.Sprintf(`"f%d":%q`, i, value))
				}
				want = "true {" + strings.Join(members, ",") + "} " + holeSyntax.ReplaceAllString(pattern, "")
			}
			if moved(p, text) != want || moved(x, text) != want {
				t.Fatalf("%q on %q: pattern %q, regex %q, want %q", pattern, text, moved(p, text), moved(x, text), want)
			}
		}
	}
	if matches < 500 {
		t.Errorf("only %d texts matched", matches)
	}
}

var holeSyntax = regexp.MustCompile(`\{f\d\}`)

const exampleRegex = `regex = '(?i:user)=(?P<user>(\w)+)(?: id=(?P<id>\d*))?'`

var regexExamples = examples{
	`USER=jo id=`, `{"user":"jo","id":""}`,
	`user=jo`, `{"user":"jo"}`,
	`login user=jo id=7 ok`, `{"user":"jo","id":"7","message":"login user=jo id=7 ok"}`,
	`user: jo`, fails,
}

func TestRegex(t *testing.T) { regexExamples.check(t, parserOf(t, "regex", exampleRegex)) }

func TestMoveCutsNestedGroupsOnce(t *testing.T) {
	x, err := newRegex(`(?P<pair>(?P<key>\w+)=\w+) and (?P<n>\d)`, yearsEnd(t))
	testkit.Must(t, err)
	if got, want := moved(x, "<a=b and 1>"), `true {"pair":"a=b","key":"a","n":"1"} < and >`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

const exampleGrok = `pattern = ['^%{TIMESTAMP_ISO8601:@timestamp} %{IP:[client][ip]} %{URIPATHPARAM:path} %{NUMBER:took:float} %{FLAG:ok:bool}%{DATA:more}$',
	'^%{SYSLOGBASE} (?<code>\d+) %{INT:n:int}']
definitions = { FLAG = 'True|no' }`

var grokExamples = examples{
	`2026-03-04T09:10:11Z 10.0.0.1 / +007.50 True`, `{` + march4 + `"client":{"ip":"10.0.0.1"},"path":"/","took":7.50,"ok":true}`,
	`2026-03-04T09:10:11Z ::1 /a/?b .5 no!`, `{` + march4 + `"client":{"ip":"::1"},"path":"/a/?b","took":0.5,"ok":"no","more":"!"}`,
	`Mar  4 09:10:11 web1 cron[7]: 01 -2`, `{"timestamp":"Mar  4 09:10:11","host":{"hostname":"web1"},"process":{"name":"cron","pid":7},"code":"01","n":-2}`,
	`2026-03-04T09:10:11Z 10.0.0.256 / 1 no`, fails,
}

func TestGrok(t *testing.T) { grokExamples.check(t, parserOf(t, "grok", exampleGrok)) }
func FuzzGrok(f *testing.F) { grokExamples.fuzz(f, parserOf(f, "grok", exampleGrok)) }

func TestEveryGrokPatternCompiles(t *testing.T) {
	definitions := builtInPatterns()
	for name := range definitions {
		if _, err := newGrok("%{"+name+":x}", definitions, time.Second, yearsEnd(t)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestGrokNeedsNoFallbackForRealLines(t *testing.T) {
	x, err := newGrok("%{COMBINEDAPACHELOG}", builtInPatterns(), time.Second, yearsEnd(t))
	testkit.Must(t, err)
	room := make([]int, 2*fewCaptures)
	for line := range slices.Chunk(sampleLines(t, "apache_combined.log"), 50) {
		if text := []byte(line[0]); testing.AllocsPerRun(1, func() { _, _ = x.find(room, text) }) > 0 {
			t.Errorf("gave up on %s", text)
		}
	}
}

func FuzzWrittenPatterns(f *testing.F) {
	f.Add(`{a} {{{}}} {@timestamp}`, "x {y} z")
	f.Add(`%{WORD:[a][b]} %{INT:n:int}`, "x 007")
	definitions := builtInPatterns()
	f.Fuzz(func(t *testing.T, pattern, text string) {
		e, v := newEvent(text)
		if p, err := newPattern(pattern, yearsEnd(t)); err == nil {
			p.Capture(e, v, true)
		}
		if x, err := newGrok(pattern, definitions, time.Second, yearsEnd(t)); err == nil {
			x.capture(e, v, true)
		}
	})
}

func FuzzPairsAndURLs(f *testing.F) {
	f.Add(`at a=1 b = "x \" y" c:[2] d='`)
	f.Add("https://u:p@[::1]:80/a%20b?q=1&q=%ff#x")
	parsers := []component.Parser{parserOf(f, "kv", ""), parserOf(f, "kv", "brackets = true\nvalue_separators = '=:'\ntrim_value = ','"), urlParser{}}
	f.Fuzz(func(t *testing.T, text string) {
		for _, p := range parsers {
			e, v := newEvent(text)
			if capturer, cuts := p.(Capturer); cuts {
				capturer.Capture(e, v, true)
			} else {
				p.Parse(e, v)
			}
			if !json.Valid([]byte(e.String())) || !e.Batch().Valid() {
				t.Errorf("%q gives %s", text, e)
			}
		}
	})
}

func TestParsersThatCannotWorkAreRefused(t *testing.T) {
	for keys, want := range map[string]string{
		`type = "kv", field_separators = "→"`:  "ASCII characters",
		`type = "kv", field_separators = "=,"`: "take it out of `field_separators`",
		`type = "grok", pattern = ""`:          "the pattern is empty",
	} {
		if _, err := libraryOf(t, "p = {"+keys+"}").build("p", yearsEnd(t)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
}
