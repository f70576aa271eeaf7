package swar

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestSearchesAgreeWithPackageBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(size int) (all []byte) {
		for range size {
			all = append(all, "aAb \x00\x01"[random.IntN(6)])
		}
		return all
	}
	for range 20_000 {
		whole, part := text(8+random.IntN(100)), text(1+random.IntN(5))
		if Contains(whole, part) != bytes.Contains(whole, part) ||
			IndexFold(whole, part) != bytes.Index(bytes.ToLower(whole), bytes.ToLower(part)) ||
			First(Zeros(Load(whole))) != bytes.IndexByte(append(whole[:8:8], 0), 0) {
			t.Fatalf("wrong answer for %q in %q", part, whole)
		}
	}
}

func TestHasPrefixNoticesAnyByteThatDiffers(t *testing.T) {
	whole := []byte("abcdefghijklmnopqrstuvwxyz")
	for size := range len(whole) {
		prefix := whole[:size]
		if !HasPrefix(whole, prefix) || !HasPrefix(prefix, prefix) || HasPrefix(prefix, whole[:size+1]) {
			t.Errorf("wrong answer for %q", prefix)
		}
		for i := range size {
			other := bytes.Clone(prefix)
			other[i]++
			if HasPrefix(whole, other) {
				t.Errorf("%q is taken for a prefix", other)
			}
		}
	}
}
