package parse

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// Each record is a start and random pieces, in which every W is a word of its own.
func TestNoWordOfARecordVanishes(t *testing.T) {
	const request = `[04/Mar/2026:09:10:11 +0000] "GET /W HTTP/1.1" 200 5`
	pairs := []string{" ", " ", "=", " a=W", " b='W W'", ` app="W`, " name=W", " tags=W", " extra=W", " W=", "W", "'", `"`, "[", "]", ",", `\`, "|"}
	for _, c := range []struct {
		kind, options  string
		starts, pieces []string
	}{
		{"logfmt", "", []string{"a=W"}, pairs},
		{"cef", "", []string{"CEF:0|W|W|W|W|W|1|", "<13>Mar  4 09:10:11 W W: CEF:0|W|W|W|W|W|1|", "<13>W W CEF:0|W|"}, pairs},
		{"csv", `columns = ["@timestamp", "timestamp", "b"]`, []string{"W,", `"W",`}, []string{",", " ", `"`, `"W"`, "W"}},
		{"access", "", []string{"W - W " + request, "W W - - " + request + ` "W" "W"`}, []string{" ", ` "W"`, ` "-"`, ` "::1, W"`, "W", `"`}},
		{"access", "", []string{"W", "::1"}, []string{" ", " -", " - -", " W", ", ::1", " (::1)", ` "::1"`, " " + request, " - - " + request}},
	} {
		random, p, parsed := rand.New(rand.NewPCG(5, 6)), parserOf(t, c.kind, c.options), 0
		for range 3000 {
			line := c.starts[random.IntN(len(c.starts))]
			for range random.IntN(7) {
				line += c.pieces[random.IntN(len(c.pieces))]
			}
			var words []string
			for strings.Contains(line, "W") {
				words = append(words, fmt.Sprintf("w%dx", len(words)))
				line = strings.Replace(line, "W", words[len(words)-1], 1)
			}
			e, text := newEvent(line)
			if p.Parse(e, text) {
				parsed++
				for _, word := range words {
					if !strings.Contains(e.String(), word) {
						t.Fatalf("%s lost %s of %s: %s", c.kind, word, line, e)
					}
				}
			}
			e.Batch().Release()
		}
		if parsed < 200 {
			t.Errorf("only %d records of %s parsed", parsed, c.kind)
		}
	}
}
