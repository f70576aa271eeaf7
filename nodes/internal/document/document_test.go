package document

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
)

var rules = Rules{Rename: strings.NewReplacer(".", "_", "-", "_", "@", "").Replace, Reserved: map[string]bool{"_id": true}, IgnoresCase: true}

func write(w *Writer, b *event.Batch) []byte {
	w.Start(b)
	return w.Append(nil, b.At(0))
}

func TestRenamingNeverMergesFields(t *testing.T) {
	w := NewWriter(rules)
	for in, want := range map[string]string{
		`{}`:                                  `{}`,
		`{"a":1.50,"o":{},"l":[],"s":"\"\n"}`: `{"a":1.50,"o":{},"l":[],"s":"\"\n"}`,
		`{"a.b":1,"a_b":2,"a-b":3,"a_b_2":4}`: `{"a_b_3":1,"a_b":2,"a_b_4":3,"a_b_2":4}`,
		`{"Host":1,"host":2}`:                 `{"Host_2":1,"host":2}`,
		`{"timestamp":1,"@timestamp":2}`:      `{"timestamp_2":1,"timestamp":2}`,
		`{"_id":1,"__id":2,"o":{"_id":3}}`:    `{"__id_2":1,"__id":2,"o":{"_id":3}}`,
		`{"a":{"a":1,"b":2,"\u0061":3}}`:      `{"a":{"a":3,"b":2}}`,
		`{"l":[{"a.b":1},[{"a.b":"\t"}]]}`:    `{"l":[{"a_b":1},[{"a_b":"\t"}]]}`,
	} {
		if got := string(write(w, testkit.Batch(t, in))); got != want {
			t.Errorf("%s became %s, want %s", in, got, want)
		}
	}
}

func TestManyNamesThatWantOneAreAllKept(t *testing.T) {
	const count = 50000
	var members []string
	for i := range count {
		members = append(members, fmt.Sprintf(`"%d":1`, i))
	}
	w := NewWriter(Rules{Rename: func(name string) string { return "x" + strings.TrimLeft(name, "x0123456789") }})
	var got map[string]int
	testkit.Must(t, json.Unmarshal(write(w, testkit.Batch(t, "{"+strings.Join(members, ",")+"}")), &got))
	if len(got) != count {
		t.Errorf("%d fields are left", len(got))
	}
	write(w, testkit.Batch(t, `{"a":1}`))
	if len(w.names) > 2 {
		t.Errorf("%d names are remembered", len(w.names))
	}
}

func TestNothingIsAllocatedPerEvent(t *testing.T) {
	w, e := NewWriter(rules), testkit.Batch(t, `{"a.b":1,"a_b":"x","_id":2,"o":{"c.d":[1,{"e":null}]}}`).At(0)
	w.Start(e.Batch())
	var out []byte
	if n := testing.AllocsPerRun(100, func() { out = w.Append(out[:0], e) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzAppend(f *testing.F) {
	f.Add(`{"a.b":1,"A_b":{"_id":[{"":2}],"_id":3},"_id":"x"}`)
	f.Fuzz(func(t *testing.T, text string) {
		b := event.NewBatch()
		e := b.Add(event.ID{})
		if !e.ParseJSON(b.PutString(text)) {
			return
		}
		out := write(NewWriter(rules), b)
		var got map[string]json.RawMessage
		if err := json.Unmarshal(out, &got); err != nil || len(got) != len(e.Fields()) {
			t.Fatalf("%s became %s: %v", text, out, err)
		}
	})
}
