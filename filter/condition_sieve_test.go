package filter_test

import (
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
)

func TestSieveRulesOutText(t *testing.T) {
	for query, want := range map[string]bool{
		"nowhere": false, "host:nowhere": false, `"web2 up"`: false, "host:*where* web1": false, "host:(web1 AND no*)": false,
		"WEB1": true, "nowhere OR web1": true, "NOT nowhere": true, "status:500": true, "host:*": true,
	} {
		c, err := filter.ParseCondition(query)
		testkit.Must(t, err)
		for before := range 30 {
			if c.Sieve()([]byte(strings.Repeat(".", before)+"web1 up")) != want {
				t.Fatalf("%s after %d bytes: want %v", query, before, want)
			}
		}
	}
}

func FuzzSieveHidesNoMatch(f *testing.F) {
	const object = `{"n":5e2,"ok":true,"ip":"10.1.2.3","k":"\u212aey","in":{"path":"\/a\/b","say":"a\"b\\c\td"},"tags":["x1"]}`
	for _, query := range []string{
		"n:500", "n:>7", "ok:true", "ip:10.0.0.0/8", `ip:~"^1\d"`, "ke?", "in.path:/a/b", `in.say:a\"b*`, "tags:x1", "no OR x1", "NOT (no n:1)", "tags:(no OR x?)",
	} {
		f.Add(query, object)
	}
	f.Add("ann", `{"in":["\u0041nn"]}`)
	f.Fuzz(func(t *testing.T, query, object string) {
		b := event.NewBatch()
		defer b.Release()
		c, err := filter.ParseCondition(query)
		if e := b.Add(event.ID{}); err != nil || !e.ParseJSON(b.PutString(object)) || !c.Match(e) {
			return
		}
		found, err := event.DecodeIf(b.Encode(), c.Sieve())
		if err != nil || found.Len() != 1 {
			t.Errorf("%s missed %s: %v", query, object, err)
		}
	})
}
