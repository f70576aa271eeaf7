package event

import (
	"strings"
	"testing"
)

func TestSelections(t *testing.T) {
	for _, c := range []struct{ in, names, removed, kept string }{
		{`{"a":1,"b":2}`, "a c", `{"b":2}`, `{"a":1}`},
		{`{"a.b":1,"a":{"b":2,"c\n":3}}`, "[a][b]", `{"a":{"c\n":3}}`, `{"a.b":1,"a":{"b":2}}`},
		{`{"a.b":1,"a":{"b":2}}`, "[a.b]", `{"a":{"b":2}}`, `{"a.b":1}`},
		{`{"a.b.c":1,"a":{"d":2},"ab":3}`, "a.*", `{"a":{},"ab":3}`, `{"a.b.c":1,"a":{"d":2}}`},
		{`{"l":[{"s":1,"n":2},{"n":3},4]}`, "l.*.s", `{"l":[{"n":2},{"n":3},4]}`, `{"l":[{"s":1}]}`},
		{`{"l":[{"s":1,"n":2}]}`, "l[*].s", `{"l":[{"n":2}]}`, `{"l":[{"s":1}]}`},
		{`{"l":[0,1,2,3]}`, "l.0 l.1 l.-1", `{"l":[2]}`, `{"l":[0,1,3]}`},
		{`{"aba":1,"a":2,"axbxa":3,"o":{"aba":4}}`, "a*b*a", `{"a":2,"o":{"aba":4}}`, `{"aba":1,"axbxa":3}`},
		{`{"@v":1,"v":2,"w":3}`, "@v @w", `{"v":2}`, `{"@v":1,"v":2,"w":3}`},
		{`{"@v":1,"v":2}`, "@*", `{"v":2}`, `{"@v":1}`},
		{`{"metadata":1,"source":2}`, "@metadata @source", `{"metadata":1,"source":2}`, `{}`},
	} {
		var names []Ref
		for name := range strings.FieldsSeq(c.names) {
			names = append(names, NewRef(name))
		}
		s, b := NewSelection(names...), NewBatch()
		removed, kept := parsed(t, b, c.in), parsed(t, b, c.in)
		if changed := s.Remove(removed); removed.String() != c.removed || changed != (c.removed != c.in) {
			t.Errorf("removing %s from %s gave %s, %v", c.names, c.in, removed, changed)
		}
		if changed := s.Keep(kept); kept.String() != c.kept || changed != (c.kept != c.in) {
			t.Errorf("keeping %s of %s gave %s, %v", c.names, c.in, kept, changed)
		}
	}
}

func TestRenameWithinOneField(t *testing.T) {
	for _, c := range []struct{ in, from, to, want string }{
		{`{"a":1}`, "a", "a.b", `{"a":{"b":1}}`},
		{`{"a":{"b":1}}`, "a", "a.b", `{"a":{"b":{"b":1}}}`},
		{`{"a":{"b":1}}`, "a.b", "a", `{"a":1}`},
		{`{"a.b":1,"a":{"c":2}}`, "[a.b]", "a.b", `{"a":{"c":2,"b":1}}`},
		{`{"a":{"b":1}}`, "a.b", "[a.b]", `{"a":{},"a.b":1}`},
		{`{"l":[1,2,3]}`, "l.0", "l.1", `{"l":[1,3]}`},
		{`{"l":[1,2,3]}`, "l.0", "first", `{"l":[2,3],"first":1}`},
		{`{"l":[1,2,3]}`, "l.0", "l", `{"l":1}`},
		{`{"l":[1]}`, "l.-1", "l.0", `{"l":[1]}`},
		{`{"l":[1]}`, "l.-1", "l.0.v", `{"l":[{"v":1}]}`},
		{`{"source":1}`, "@source", "s", `{"source":1}`},
	} {
		e := parsed(t, NewBatch(), c.in)
		NewRef(c.from).Rename(e, NewRef(c.to))
		if e.String() != c.want {
			t.Errorf("renaming %s to %s in %s gave %s", c.from, c.to, c.in, e)
		}
	}
}

func TestSelectionsAllocateNothing(t *testing.T) {
	b, s := NewBatch(), NewSelection(NewRef("ctx.*.0"), NewRef("s*"))
	allocs := testing.AllocsPerRun(10, func() {
		b.Reset()
		for _, prune := range []func(Event) bool{s.Keep, s.Remove} {
			e := b.Add(ID{})
			e.ParseJSON(b.PutString(benchLine))
			prune(e)
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
