package frame

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

// split feeds text in chunks of size, through one reused buffer, and checks
// that the records' offsets tile the stream.
func split(t *testing.T, f Framing, limit int, text string, size int) (records []string) {
	t.Helper()
	s := NewSplitter(f, limit)
	var at int64
	add := func(r Record) {
		if r.Start != at || r.End <= r.Start || len(r.Data) > limit+1 || !strings.Contains(text[r.Start:r.End], string(r.Data)) {
			t.Fatalf("after offset %d of %q: %+v", at, text, r)
		}
		if s.Held() != 0 {
			t.Fatalf("holds %d bytes between records", s.Held())
		}
		at, records = r.End, append(records, string(r.Data))
	}
	var buffer []byte
	for chunk := range slices.Chunk([]byte(text), size) {
		buffer = append(buffer[:0], chunk...)
		s.Push(buffer)
		for r, ok := s.Next(); ok; r, ok = s.Next() {
			add(r)
		}
		if len(s.held) > limit+framingRoom {
			t.Fatalf("holds %d bytes with a limit of %d", len(s.held), limit)
		}
	}
	if r, ok := s.Flush(); ok {
		add(r)
	}
	if at != int64(len(text)) || s.Offset() != at {
		t.Fatalf("ended at %d of %d", at, len(text))
	}
	return records
}

func TestRecordsAreTheSameWhereverChunksEnd(t *testing.T) {
	long := strings.Repeat("x", 100)
	for _, c := range []struct {
		framing Framing
		text    string
		want    []string
	}{
		{Line, bom + "a\r\n\nb\rc\n" + bom + "\x00last", []string{"a", "", "b\rc", bom + "\x00last"}},
		{Line, bom + long[:20] + "\r\n" + long + "\r\nnext\n", []string{long[:20], long[:21], "next"}},
		{Null, "a\nb\r\x00\x00" + long + "\x00c", []string{"a\nb\r", "", long[:21], "c"}},
		{Octet, "3 a\nb100 " + long + "2 c\n\nno length\n9 cut", []string{"a\nb", long[:21], "c\n", "", "no length", "cut"}},
		{Octet, "99999999999 a\n1 b", []string{"99999999999 a", "b"}},
		{Syslog, "<1>a\x00<2>b\x00<3>c\x00", []string{"<1>a", "<2>b", "<3>c"}},
		{Syslog, "6 <1>a\nb<2>c\r\n6 <13>d\n4 <1>e", []string{"<1>a\nb", "<2>c", "<13>d", "<1>e"}},
		{Syslog, "404 <b>gone\n5 apples\n2026-03-04 x\n2 <1>a\n12", []string{"404 <b>gone", "5 apples", "2026-03-04 x", "2 <1>a", "12"}},
		{Syslog, "4 <1>a5 hello4 <1>b404 not found\n", []string{"<1>a", "hello", "<1>b", "404 not found"}},
	} {
		for size := 1; size <= len(c.text); size++ {
			if got := split(t, c.framing, 20, c.text, size); !slices.Equal(got, c.want) {
				t.Fatalf("%s %q in chunks of %d: got %q, want %q", c.framing, c.text, size, got, c.want)
			}
		}
	}
}

func TestResetResumesWithoutLookingForABOM(t *testing.T) {
	s := NewSplitter(Line, 20)
	s.Push([]byte("half"))
	s.Next()
	s.Reset(50)
	s.Push([]byte(bom + "a\n"))
	if r, _ := s.Next(); string(r.Data) != bom+"a" || r.Start != 50 || r.End != 55 {
		t.Fatalf("got %+v", r)
	}
}

func TestWholeRecordsAllocateNothing(t *testing.T) {
	for f, record := range map[Framing]string{Line: "text\n", Null: "text\x00", Octet: "4 text", Syslog: "4 <1>a<2>b\n"} {
		s, chunk := NewSplitter(f, 100), bytes.Repeat([]byte(record), 100)
		if n := testing.AllocsPerRun(10, func() {
			s.Push(chunk)
			for _, ok := s.Next(); ok; _, ok = s.Next() {
			}
		}); n != 0 {
			t.Errorf("%s: %v allocations", f, n)
		}
	}
}

func FuzzSplitter(f *testing.F) {
	f.Add("4 <1>a5 hello<2>b\r\n\x00"+bom, uint8(3), uint8(8))
	f.Fuzz(func(t *testing.T, text string, size, limit uint8) {
		split(t, Syslog, int(limit), text, int(size)+1)
		for _, framing := range []Framing{Line, Null, Octet} {
			whole := split(t, framing, int(limit), text, len(text)+1)
			if got := split(t, framing, int(limit), text, int(size)+1); !slices.Equal(got, whole) {
				t.Fatalf("%s: %q in chunks, %q whole", framing, got, whole)
			}
		}
	})
}

func TestFramingSurvivesAFlushInsideACountedRecord(t *testing.T) {
	s := NewSplitter(Octet, 20)
	s.Push([]byte("8 half"))
	s.Next()
	half, _ := s.Flush()
	s.Push([]byte("rest4 next"))
	rest, _ := s.Next()
	next, _ := s.Next()
	if got := string(half.Data) + "|" + string(rest.Data) + "|" + string(next.Data); got != "half|rest|next" || !half.Short {
		t.Fatalf("got %q, short %v", got, half.Short)
	}
}
