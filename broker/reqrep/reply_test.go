package reqrep

import (
	"encoding/json"
	"testing"

	"github.com/skidway/skidway/event"
)

func FuzzReply(f *testing.F) {
	for _, seed := range []string{`{"a":1}`, ` [{"a":[1]}, {}]`, `[]`, `[1]`, `null`, `{"a":`, "\n", `["{}"]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, reply []byte) {
		b := event.NewBatch()
		defer b.Release()
		if len(reply) > 0 && AddReply(b, event.ID{}, 0, reply) == nil && (!json.Valid(reply) || !b.Valid()) {
			t.Errorf("accepted %q", reply)
		}
	})
}
