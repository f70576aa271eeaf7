package admin

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/store"
)

func TestAChunkTravelsUnderTheNamesThatOlderNodesKnow(t *testing.T) {
	chunk := &store.Chunk{Name: "out", Records: []store.MovedRecord{{Data: []byte("x"), Count: 1}}}
	type older struct {
		Parcel *struct {
			Name    string
			Records []struct{ Data []byte }
		}
	}
	var put, moved older
	body, err := json.Marshal(request{Chunk: chunk})
	testkit.Must(t, err)
	testkit.Must(t, json.Unmarshal(body, &put))
	var stream bytes.Buffer
	testkit.Must(t, gob.NewEncoder(&stream).Encode(reply{Parcel: chunk}))
	testkit.Must(t, gob.NewDecoder(&stream).Decode(&moved))
	for call, got := range map[string]older{"put": put, "move": moved} {
		if p := got.Parcel; p == nil || p.Name != "out" || len(p.Records) != 1 || string(p.Records[0].Data) != "x" {
			t.Errorf("an older process finds %+v in a %s", p, call)
		}
	}
}
