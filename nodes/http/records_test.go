package http

import (
	"encoding/json"
	"testing"
)

func FuzzValues(f *testing.F) {
	for _, seed := range []string{`[{"a":"\\"}, "x", 1 ,[null]]`, "{\n}{}", `[`, `[1,]`, `["\`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		startsWithObjectLine(body)
		count := 0
		ok := values(body, func([]byte) bool { count++; return true })
		var want []json.RawMessage
		if json.Unmarshal(body, &want) == nil && want != nil && (!ok || count != len(want)) {
			t.Errorf("got %d of %d elements, %v", count, len(want), ok)
		}
	})
}
