package s3

import (
	"testing"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/testkit"
)

func TestAKeyCanBeReadBackWhateverTheYearsOfItsEvents(t *testing.T) {
	year := func(n int) time.Time { return time.Date(n, 1, 1, 0, 0, 0, 0, time.UTC) }
	key := keyOf(component.Object{Partition: "a b/ " + gzipSuffix, Name: "n", Earliest: year(-1), Latest: year(10000)})
	prefix, times, ok := parseKey(key)
	if key != "a b/00000101T000000Z_99991231T235959Z_n.jsonl.gz" || !ok || prefix != "a b/" || !times.Until.Equal(year(10000)) {
		t.Errorf("%s was read as %q, %v, %v", key, prefix, times, ok)
	}
}

func TestAPrefixIsAPathWithinTheBucket(t *testing.T) {
	for text, want := range map[string]bool{"logs/{host}/": true, "": true, "/logs/": false, "a//b/": false, "a/../b/": false, "./a/": false} {
		prefix, err := format.ParseTemplate(text)
		testkit.Must(t, err)
		if err := checkPrefix(prefix); (err == nil) != want {
			t.Errorf("%q: %v", text, err)
		}
	}
}
