package redact

import (
	"math/rand/v2"
	"regexp"
	"testing"
)

func TestCardPrefilterAgreesWithAPlainSearch(t *testing.T) {
	r, reference := rand.New(rand.NewPCG(1, 2)), regexp.MustCompile(`[0-9 +-]{13}`)
	for range 20000 {
		const alphabet = "0123456789 -4+x.:,"
		text := make([]byte, r.IntN(40))
		for i := range text {
			text[i] = alphabet[r.IntN(len(alphabet))]
		}
		if r.IntN(20) == 0 {
			text = append(make([]byte, 720+r.IntN(100)), text...) // across the end of the first 64 pairs
		}
		if got := mayHoldCard(text); got != reference.Match(text) {
			t.Fatalf("%q: got %v", text, got)
		}
	}
}
