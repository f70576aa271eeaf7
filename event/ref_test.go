package event

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestWritingRule(t *testing.T) {
	for _, c := range []struct{ in, name, want string }{
		{`{}`, "a.b", `{"a":{"b":"N"}}`},
		{`{}`, "[a][b]", `{"a":{"b":"N"}}`},
		{`{}`, "[a.b]", `{"a.b":"N"}`},
		{`{}`, "[a][b.c]", `{"a":{"b.c":"N"}}`},
		{`{}`, ".a..b.", `{".a":{".b.":"N"}}`},
		{`{}`, "ids[]", `{"ids[]":"N"}`},
		{`{"a":{"x":1}}`, "a.b.c", `{"a":{"x":1,"b":{"c":"N"}}}`},
		{`{"a.b":1,"a":{"b":2}}`, "[a][b]", `{"a.b":"N","a":{"b":2}}`},
		{`{"a.b":{}}`, "a.b.c", `{"a.b":{"c":"N"}}`},
		{`{"a":"text"}`, "a.b.c", `{"a":"text","a.b.c":"N"}`},
		{`{"a":null}`, "a.b", `{"a":null,"a.b":"N"}`},
		{`{"a":{"b":5}}`, "a.b.c", `{"a":{"b":5,"b.c":"N"}}`},
		{`{"a":[1,{"b":2}]}`, "a.0", `{"a":["N",{"b":2}]}`},
		{`{"a":[1,{"b":2}]}`, "a.-1.c", `{"a":[1,{"b":2,"c":"N"}]}`},
		{`{"a":[1,{"b":2}]}`, "a[1].b", `{"a":[1,{"b":"N"}]}`},
		{`{"a":[1]}`, "a.1", `{"a":[1],"a.1":"N"}`},
		{`{"a":[1]}`, "a.0.b", `{"a":[1],"a.0.b":"N"}`},
		{`{"metadata":{"b":1}}`, "@metadata.b", `{"metadata":{"b":1},"@metadata":{"b":"N"}}`},
		{`{"source":"x"}`, "@source", `{"source":"x","@source":"N"}`},
	} {
		e, ref := parsed(t, NewBatch(), c.in), NewRef(c.name)
		ref.Set(e, e.b.PutString("N"))
		if _, got, _ := ref.Get(e); e.String() != c.want || string(got) != "N" {
			t.Errorf("setting %s in %s gave %s and reads %q, want %s", c.name, c.in, e, got, c.want)
		}
	}
}

func TestDeleteCutsOneMemberOrElement(t *testing.T) {
	const in = `{"a":{"q\"\\":1,"l":[1,[2],3],"z":"\""}}`
	for name, want := range map[string]string{
		`a.q"\`:   `{"a":{"l":[1,[2],3],"z":"\""}}`,
		"a.l.1.0": `{"a":{"q\"\\":1,"l":[1,[],3],"z":"\""}}`,
		"a.l.-1":  `{"a":{"q\"\\":1,"l":[1,[2]],"z":"\""}}`,
		"[a][z]":  `{"a":{"q\"\\":1,"l":[1,[2],3]}}`,
		"a.l.01":  in,
	} {
		e := parsed(t, NewBatch(), in)
		NewRef(name).Delete(e)
		if e.String() != want {
			t.Errorf("deleting %s gave %s", name, e)
		}
	}
}

func randomName(r *rand.Rand) []string {
	parts := []string{string(rune('a' + r.IntN(2)))}
	for range r.IntN(4) {
		parts = append(parts, []string{"a", "b", "0", "1"}[r.IntN(4)])
	}
	return parts
}

// randomValue returns JSON whose keys often collide with those of randomName.
func randomValue(r *rand.Rand, depth int, keys ...string) string {
	var parts []string
	switch kind := r.IntN(4); {
	case depth == 0 || kind < 2 && depth < 4:
		for range r.IntN(4) {
			parts = append(parts, `"`+keys[r.IntN(len(keys))]+`":`+randomValue(r, depth+1, keys...))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case kind == 2 && depth < 4:
		for range r.IntN(3) {
			parts = append(parts, randomValue(r, depth+1, keys...))
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	return []string{`1`, `null`, `"{\n"`}[r.IntN(3)]
}

func sameJSON(a, b Event) bool {
	var x, y any
	return json.Unmarshal(a.AppendJSON(nil), &x) == nil && json.Unmarshal(b.AppendJSON(nil), &y) == nil && reflect.DeepEqual(x, y)
}

func TestWriterAgreesWithSettingOneByOne(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 20000 {
		b, in := NewBatch(), randomValue(r, 0, "a", "b", "0", "a.b", "b.a", "a.0", "a.b.a")
		together, singly := parsed(t, b, in), parsed(t, b, in)
		var refs []Ref
		var values []Value
		for i := range 1 + r.IntN(4) {
			ref, v := RefOf(randomName(r)...), b.PutString(fmt.Sprint("v", i))
			ref.Set(singly, v)
			if _, got, _ := ref.Get(singly); string(got) != string(b.Bytes(v)) {
				t.Fatalf("%s in %s reads %q after it was set: %s", ref, in, got, singly)
			}
			refs, values = append(refs, ref), append(values, v)
		}
		NewWriter(refs...).Set(together, values)
		if !b.Valid() || !sameJSON(together, singly) {
			t.Fatalf("%v in %s\ntogether %s\n  singly %s", refs, in, together, singly)
		}
		b.Release()
	}
}

func TestMergeAgreesWithSettingEachValue(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for range 20000 {
		b, in := NewBatch(), randomValue(r, 0, "a", "b", "0", "a.b", "b.a", "a.0", "a.b.a")
		merged, singly, name := parsed(t, b, in), parsed(t, b, in), randomName(r)
		patch, _ := b.ParseJSONValue(b.PutString(strings.ReplaceAll(randomValue(r, 0, "a", "b", "0"), "{}", `{"b":2}`)))
		var set func(parts []string, item Item)
		set = func(parts []string, item Item) {
			if item.Kind != Object {
				RefOf(parts...).Set(singly, b.Put(item.Kind, item.Text()))
				return
			}
			for key, member := range Members(item.JSON) {
				set(append(parts, string(key)), member)
			}
		}
		set(name, Item{Object, b.Bytes(patch)})
		RefOf(name...).Merge(merged, patch)
		if !b.Valid() || !sameJSON(merged, singly) {
			t.Fatalf("%s at %v in %s\nmerged %s\nsingly %s", b.Bytes(patch), name, in, merged, singly)
		}
		b.Release()
	}
}

func TestManyWritesCopyAnObjectOnce(t *testing.T) {
	b := NewBatch()
	var members []string
	var refs []Ref
	var values []Value
	for i := range 2000 {
		members = append(members, fmt.Sprintf(`"k%d":%d`, i, i))
		refs, values = append(refs, NewRef(fmt.Sprint("o.k", 2*i))), append(values, b.PutString("v"))
	}
	e := parsed(t, b, `{"o":{`+strings.Join(members, ",")+`}}`)
	original, _ := e.Get(NameOf("o"))
	before := b.DataSize()
	NewWriter(refs...).Set(e, values)
	NewRef("o").Merge(e, original)
	_, merged, _ := NewRef("o.k1998").Get(e)
	_, added, _ := NewRef("o.k3998").Get(e)
	if grown := b.DataSize() - before; grown > 4*int(original.Len) || string(merged) != "1998" || string(added) != "v" {
		t.Errorf("an object of %d bytes took %d more, and holds %s and %s", original.Len, grown, merged, added)
	}
}

func TestNestedWritesAllocateNothing(t *testing.T) {
	b, nested, fresh, holder := NewBatch(), NewRef("ctx.a.1"), NewRef("[x][y][z]"), NewRef("ctx")
	allocs := testing.AllocsPerRun(10, func() {
		b.Reset()
		e := b.Add(ID{})
		e.ParseJSON(b.PutString(benchLine))
		v, _ := nested.Value(e)
		fresh.Set(e, v)
		nested.Set(e, v)
		holder.Merge(e, b.PutString(`{"b":{"c":"d"}}`).As(Object))
		nested.Delete(e)
		e.Tag("one")
		e.Tag("two")
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func TestAddingAndRemovingTags(t *testing.T) {
	long := `"` + strings.Repeat("x", 600) + `"`
	for _, c := range []struct{ in, add, added, withoutA string }{
		{`{}`, `["a"]`, `{"tags":["a"]}`, `{}`},
		{`{"tags":"a"}`, `"a"`, `{"tags":["a"]}`, `{}`},
		{`{"tags":["b","\u0061"]}`, `["a","c","c"]`, `{"tags":["b","\u0061","c"]}`, `{"tags":["b","c"]}`},
		{`{"tags":["a"]}`, `["a",` + long + `,` + long + `]`, `{"tags":["a",` + long + `]}`, `{"tags":[` + long + `]}`},
		{`{"tags":"a"}`, `null`, `{"tags":"a"}`, `{}`},
	} {
		e := parsed(t, NewBatch(), c.in)
		v, _ := e.b.ParseJSONValue(e.b.PutString(c.add))
		e.AddTags(v)
		if e.String() != c.added {
			t.Errorf("adding %s to %s gave %s", c.add, c.in, e)
		}
		if !e.RemoveTags(func(tag []byte) bool { return string(tag) == "a" }) || e.String() != c.withoutA {
			t.Errorf("removing a from %s gave %s", c.added, e)
		}
	}
}

func TestDisplaceKeepsEveryEarlierValue(t *testing.T) {
	for _, c := range []struct{ in, name, want string }{
		{`{"id":"N"}`, "id", `{"id":"N"}`},
		{`{"id":null}`, "id", `{"id":"N"}`},
		{`{"id":1}`, "id", `{"id":"N","id_original":1}`},
		{`{"id":1,"id_original":2}`, "id", `{"id":"N","id_original":2,"id_original_original":1}`},
		{`{"a":{"id":1}}`, "a.id", `{"a":{"id":"N","id_original":1}}`},
		{`{"a":{"id":1,"id_original":2}}`, "a.id", `{"a":{"id":"N","id_original":2,"id_original_original":1}}`},
	} {
		e := parsed(t, NewBatch(), c.in)
		NewRef(c.name).Displace(e, e.b.PutString("N"))
		if e.String() != c.want {
			t.Errorf("displacing %s in %s gave %s, want %s", c.name, c.in, e, c.want)
		}
	}
}

func TestRenameReplacesWhatHadTheName(t *testing.T) {
	e := parsed(t, NewBatch(), `{"a":1,"x":0,"b":2}`)
	if !NewRef("b").Rename(e, NewRef("a")) || e.String() != `{"x":0,"a":2}` {
		t.Errorf("got %s", e)
	}
}

func TestANameOfVeryManyPartsIsReadBack(t *testing.T) {
	e, ref := parsed(t, NewBatch(), `{}`), RefOf(slices.Repeat([]string{"a"}, 2*MaxDepth)...)
	ref.Merge(e, e.b.PutString("N"))
	again := parsed(t, NewBatch(), e.String())
	if _, got, _ := ref.Get(again); string(got) != "N" {
		t.Errorf("got %q from %s", got, e)
	}
}
