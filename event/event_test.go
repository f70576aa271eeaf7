package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
)

func parsed(t testing.TB, b *Batch, text string) Event {
	t.Helper()
	e := b.Add(NewID())
	if !e.ParseJSON(b.PutString(text)) {
		t.Fatalf("cannot parse %s", text)
	}
	return e
}

func TestJSONKeepsTypesOrderAndDigits(t *testing.T) {
	for in, want := range map[string]string{
		`{"order":1234567890123456789,"span":18446744073709551615,"f":1.50E+3}`: "",
		`{"z":null,"a":[1,{"b":true}],"":""}`:                                   "",
		`{}`:                                                                    "",
		`{"zone":"a","n":1,"zone":"b"}`:                                         `{"zone":"b","n":1}`,
		`{"o":{"k":1,"\u006b":[{"a":1,"a":2}]}}`:                                `{"o":{"k":[{"a":2}]}}`,
		" {\"a\" : [ 1 ,\n\"x y\" ] }\r":                                        `{"a":[1,"x y"]}`,
		`{"a\"\n":"\ud83d\ude00\/\ud800x"}`:                                     `{"a\"\n":"😀/�x"}`,
		"{\"m\":\"caf\xe9 open\",\"l\":[\"\xe9\"],\"\xe9\":1,\"\xea\":2}":       `{"m":"caf� open","l":["�"],"�":2}`,
	} {
		if want == "" {
			want = in
		}
		if got := parsed(t, NewBatch(), in).String(); got != want {
			t.Errorf("%s\n got %s\nwant %s", in, got, want)
		}
	}
}

func TestNestingLimit(t *testing.T) {
	nest := func(n int) string { return `{"a":` + strings.Repeat("[", n-1) + strings.Repeat("]", n-1) + "}" }
	b := NewBatch()
	deepest := parsed(t, b, nest(MaxDepth))
	if e := b.Add(ID{}); e.ParseJSON(b.PutString(nest(MaxDepth+1))) || len(e.Fields()) != 0 {
		t.Error("JSON past the limit was parsed")
	}
	v, _ := NewRef("a").Value(deepest)
	e := parsed(t, b, `{"o":{}}`)
	NewRef("o.x").Set(e, v)
	if !b.Valid() {
		t.Errorf("Set nested past the limit: %s", e)
	}
}

func agreeWithReference(t *testing.T, b *Batch, text []byte) {
	decode := func(text []byte) (object map[string]any) {
		dec := json.NewDecoder(bytes.NewReader(text))
		dec.UseNumber()
		if !json.Valid(text) || dec.Decode(&object) != nil {
			return nil
		}
		return object
	}
	text = bytes.ToValidUTF8(text, []byte("?"))
	e, want := b.Add(ID{}), decode(text)
	if ok := e.ParseJSON(b.Put(String, text)); ok != (want != nil) && bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) <= MaxDepth {
		t.Fatalf("%q: parsed is %v", text, ok)
	} else if ok && !reflect.DeepEqual(decode(e.AppendJSON(nil)), want) {
		t.Fatalf("%q became %s", text, e)
	}
}

func randomJSON(r *rand.Rand, depth int) string {
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	text := func() string {
		return `"` + pick("a", "b", "", "é", `\u0061`, `\n\"`, `\ud83d\ude00`, `\udc00`, "long plain ! text # here") + `"`
	}
	var parts []string
	switch kind := r.IntN(5); {
	case depth == 0 || kind == 0 && depth < 4:
		for range r.IntN(5) {
			parts = append(parts, text()+pick(":", " : ")+randomJSON(r, depth+1))
		}
		return "{" + strings.Join(parts, pick(",", ",\n")) + "}"
	case kind == 1 && depth < 4:
		for range r.IntN(4) {
			parts = append(parts, randomJSON(r, depth+1))
		}
		return "[" + strings.Join(parts, pick(",", " ,")) + "]"
	case kind == 2:
		return text()
	}
	return pick("0", "-12.5e-3", "true", "false", "null", "18446744073709551616")
}

func TestJSONAgreesWithReference(t *testing.T) {
	r, b := rand.New(rand.NewPCG(1, 2)), NewBatch()
	for range 20000 {
		text := []byte(randomJSON(r, 0))
		if r.IntN(2) == 0 {
			const noise = "{}[],:\"\\0e.-+ \x01u"
			text[r.IntN(len(text))] = noise[r.IntN(len(noise))]
		}
		agreeWithReference(t, b, text)
	}
	if !b.Valid() {
		t.Error("the parser made an invalid value")
	}
}

func TestQuotingEveryByteInEveryPlace(t *testing.T) {
	for c := range 256 {
		for at := range 19 {
			text := bytes.Repeat([]byte("!"), 19)
			text[at] = byte(c)
			var got string
			if err := json.Unmarshal(AppendQuoted(nil, text), &got); err != nil || got != strings.ToValidUTF8(string(text), "�") {
				t.Fatalf("%q became %q: %v", text, got, err)
			}
		}
	}
}

// Each line is held against its fields, quoted one character at a time.
func TestJSONLinesAgreeWithPlainQuoting(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"a", "plain text ", "sixteen bytes...", `"`, `\`, "\n", "\x00", "é", "\xff", "\x7f"}
	text := func() (s string) {
		for range r.IntN(7) {
			s += pieces[r.IntN(1+r.IntN(len(pieces)))]
		}
		return s
	}
	for range 2000 {
		b, want, wantEnds := NewBatch(), "", []int{}
		values := []Value{b.PutString(text()), b.PutString(text()), b.Put(Number, []byte("12")), b.Put(Array, []byte(`["long enough","for two blocks"]`))}
		for range 12 {
			e, members := b.Add(ID{}), []string{}
			for _, name := range []string{"k", "a name past one block", `"`, "twelve bytes"}[:r.IntN(5)] {
				v := values[min(r.IntN(len(values)), r.IntN(len(values)))]
				if r.IntN(3) == 0 {
					v = b.PutString(text())
				}
				e.Append(b.KeyOf([]byte(name)), v)
				value := b.Bytes(v)
				if v.Kind == String {
					quoted := []byte{'"'}
					for len(value) > 0 {
						quoted, value = appendCharacters(quoted, value)
					}
					value = append(quoted, '"')
				}
				members = append(members, fmt.Sprintf("%q:%s", name, value))
			}
			want += "{" + strings.Join(members, ",") + "}\n"
			wantEnds = append(wantEnds, len(want))
		}
		got, ends := b.AppendJSONLines(make([]byte, 0, r.IntN(2000)), nil)
		if string(got) != want || !slices.Equal(ends, wantEnds) {
			t.Fatalf("got %q, ending at %v\nwant %q", got, ends, want)
		}
		b.Release()
	}
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"a":[1,{"b":"\u00e9"}],"a":-0.1e2}`))
	f.Fuzz(func(t *testing.T, text []byte) { agreeWithReference(t, NewBatch(), text) })
}

func TestRef(t *testing.T) {
	const in = `{"a.b":1,"a":{"b":2,"c":{"d":"x\n"},"e.f":3},"message":"m","@v":4,"v":5}`
	for _, c := range []struct{ ref, get, set, deleted string }{
		{"a.b", "1", `"a.b":"N"`, `{"a":{"b":2`},
		{"a.c.d", "x\n", `"c":{"d":"N"}`, `"c":{}`},
		{"@a.e.f", "3", `"e.f":"N"}`, `"x\n"}},`},
		{"@message", "m", `"message":"N"`, `3},"@v"`},
		{"@v", "4", `"@v":"N","v":5`, `"m","v":5`},
		{"a.c.new", "", `{"d":"x\n","new":"N"}`, in},
		{"v.new", "", `5,"v.new":"N"}`, in},
		{"@new", "", `5,"new":"N"}`, in},
		{"@timestamp", "", `5,"@timestamp":"N"}`, in},
	} {
		b, ref := NewBatch(), NewRef(c.ref)
		set, deleted := parsed(t, b, in), parsed(t, b, in)
		if _, got, ok := ref.Get(set); string(got) != c.get || ok != (c.get != "") {
			t.Errorf("%s is %q, want %q", c.ref, got, c.get)
		}
		ref.Set(set, b.PutString("N"))
		if !strings.Contains(set.String(), c.set) {
			t.Errorf("setting %s gave %s", c.ref, set)
		}
		ref.Delete(deleted)
		if !strings.Contains(deleted.String(), c.deleted) {
			t.Errorf("deleting %s gave %s", c.ref, deleted)
		}
	}
}

func TestTag(t *testing.T) {
	for in, want := range map[string]string{
		`{}`: `["t"]`, `{"tags":[]}`: `["t"]`, `{"tags":["a"]}`: `["a","t"]`, `{"tags":["t"]}`: `["t"]`, `{"tags":"a"}`: `["a","t"]`,
	} {
		e := parsed(t, NewBatch(), in)
		e.Tag("t")
		if string(e.Text(Tags)) != want {
			t.Errorf("%s became %s", in, e)
		}
	}
}

func dump(b *Batch) (lines []string) {
	for _, e := range b.All() {
		lines = append(lines, e.ID().String()+e.String())
	}
	return lines
}

func TestEditsSurviveCopyingAndEncoding(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		b := NewBatch()
		var ids Minter
		for range r.IntN(30) {
			if e := parsed(t, b, randomJSON(r, 0)); r.IntN(4) > 0 {
				e.SetID(ids.Next())
			}
		}
		b.Keep(func(e Event) bool {
			e.Set(Source, b.Const(Message))
			e.SetKey(b.KeyOf(fmt.Append(nil, r.IntN(100))), b.PutString(strings.Repeat("x", r.IntN(400))))
			e.Delete(NameOf("a"))
			return r.IntN(5) > 0
		})
		decoded, err := Decode(b.Encode())
		if err != nil {
			t.Fatal(err)
		}
		copied := NewBatch()
		for _, e := range b.All() {
			copied.AddCopy(e)
		}
		for _, other := range []*Batch{decoded, copied, b.Clone()} {
			if !reflect.DeepEqual(dump(other), dump(b)) {
				t.Fatalf("got %v, want %v", dump(other), dump(b))
			}
			other.Release()
		}
		b.Release()
	}
}

func TestRecordHoldsNothingThatWasRemoved(t *testing.T) {
	b := NewBatch()
	e := parsed(t, b, `{"hunter2key":1,"password":"hunter2","user":"ann"}`)
	e.Delete(NameOf("hunter2key"))
	e.Set(NameOf("password"), b.PutString("hidden"))
	sealed, _ := openEnvelope(b.Encode())
	if body, err := s2.Decode(nil, sealed.packed); err != nil || bytes.Contains(body, []byte("hunter2")) || !bytes.Contains(body, []byte("ann")) {
		t.Errorf("body is %q, %v", body, err)
	}
}

func TestNewerRecordIsToldApart(t *testing.T) {
	record := NewBatch().Encode()
	record[1] = CompactVersion + 1
	if _, err := Decode(record); !errors.Is(err, ErrVersion) {
		t.Errorf("got %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	b := NewBatch()
	parsed(f, b, `{"a":"text","b":[1]}`)
	parsed(f, b, `{"b":null}`)
	sealed, _ := openEnvelope(b.Encode())
	body, _ := s2.Decode(nil, sealed.packed)
	f.Add(b.Encode(), 2)
	f.Add(body, 2)
	f.Fuzz(func(t *testing.T, data []byte, count int) {
		_, _ = Decode(data)
		b := NewBatch()
		defer b.Release()
		b.Put(String, data)
		if count < 0 || count > len(data) || b.unpack(count) != nil || !b.Valid() {
			return
		}
		for _, e := range b.All() {
			if !json.Valid(e.AppendJSON(nil)) {
				t.Fatalf("decoded to %s", e)
			}
		}
	})
}

func TestForkedIDsAreStableAndDistinct(t *testing.T) {
	b, id := NewBatch(), ID{1, 2}
	for _, id := range []ID{id, id.Plus(1), {2, 2}} {
		b.Add(id)
	}
	b.Fork("left")
	seen := map[ID]bool{id: true, id.Derive("right"): true, id.Derive("left").Derive("right"): true, id.Derive("right").Derive("left"): true}
	for _, e := range b.All() {
		seen[e.ID()] = true
	}
	if len(seen) != 7 || b.At(1).ID() != id.Plus(1).Derive("left") {
		t.Errorf("ids: %v", seen)
	}
	if back, ok := ParseID(id.Append(nil)); !ok || back != id {
		t.Errorf("%v came back as %v", id, back)
	}
}

const benchLine = `{"ts":"2025-03-01T12:00:00.000123Z","level":"info","service":"billing","host":"host-03","msg":"cache miss, loading from the primary database","path":"/api/v1/users/123","status":200,"ctx":{"a":[1,2]}}`

func TestNothingIsAllocatedPerEvent(t *testing.T) {
	b, out := NewBatch(), make([]byte, 0, 1024)
	allocs := testing.AllocsPerRun(10, func() {
		b.Reset()
		for range 100 {
			e := b.Add(ID{})
			e.ParseJSON(b.PutString(benchLine))
			e.Set(Source, b.Const(Message))
			e.AppendJSON(out)
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations for 100 events", allocs)
	}
}

func BenchmarkBatch(bench *testing.B) {
	b := NewBatch()
	fill := func() {
		b.Reset()
		for i := range 1000 {
			b.Add(ID{1, uint64(i)}).ParseJSON(b.PutString(benchLine))
		}
	}
	fill()
	record := b.Encode()
	var out []byte
	for name, step := range map[string]func(){
		"parse":  fill,
		"encode": func() { b.Encode() },
		"decode": func() { d, _ := Decode(record); d.Release() },
		"json": func() {
			for _, e := range b.All() {
				out = e.AppendJSON(out[:0])
			}
		},
	} {
		bench.Run(name, func(bench *testing.B) {
			for bench.Loop() {
				step()
			}
		})
	}
}

func TestATimeIsMarkedOnlyUntilTheBatchIsReset(t *testing.T) {
	b := NewBatch()
	marked := b.MarkTime(b.PutString("2026-03-04T09:10:11Z"))
	if !b.IsMarkedTime(marked) || b.IsMarkedTime(b.PutString("x")) {
		t.Error("the mark is not on the time alone")
	}
	b.Reset()
	if b.IsMarkedTime(b.PutString("")) || b.IsMarkedTime(b.PutString("yesterday at 9 or so")) {
		t.Error("other text in the same place is marked")
	}
}

func TestABodyWithAnyByteChangedIsRefusedOrGivesValidJSON(t *testing.T) {
	b := NewBatch()
	parsed(t, b, `{"a":"x","b":1}`)
	parsed(t, b, `{"b":1,"c":[true]}`)
	e, err := openEnvelope(b.Encode())
	body := make([]byte, e.bodySize)
	if err != nil || !e.expand(body) {
		t.Fatal("the record cannot be expanded")
	}
	for at := range body {
		for _, c := range []byte{0, 1, 'a', 0x7f, 0x80, 0xff} {
			damaged := NewBatch()
			damaged.Put(String, body)
			damaged.arena[at] = c
			if damaged.unpack(b.Len()) == nil && damaged.Valid() {
				for _, e := range damaged.All() {
					if !json.Valid(e.AppendJSON(nil)) {
						t.Errorf("byte %d as %#x gave %s", at, c, e)
					}
				}
			}
			damaged.Release()
		}
	}
}

func TestATwinsLongValueCountsTowardsTheSize(t *testing.T) {
	b := NewBatch()
	e := parsed(t, b, `{"a":"`+strings.Repeat("x", 1000)+`"}`)
	before := b.Size()
	if twin := b.AddTwin(e); twin.String() != e.String() || b.Size() < before+1000 {
		t.Errorf("the twin is %s, and the size went from %d to %d", twin, before, b.Size())
	}
}
