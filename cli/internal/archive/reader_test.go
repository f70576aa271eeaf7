package archive

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
)

const (
	ownID  = "000000000000000100000000000000ff"
	sample = `{"n":1,"id":"` + ownID + `"}` + "\n\n" + `{"n":2,"id":7}` + "\r\nnot JSON\n" + `{"n":`
)

func read(name string, stored []byte) (events []string, ids []event.ID, err error) {
	return readWith(&Reader{Archive: name, IDField: "id", Condition: new(filter.Condition)}, stored)
}

func readWith(r *Reader, stored []byte) (events []string, ids []event.ID, err error) {
	err = r.Read(bytes.NewReader(stored), func(b *event.Batch) error {
		for _, e := range b.All() {
			events, ids = append(events, e.String()), append(ids, e.ID())
		}
		return nil
	})
	return events, ids, err
}

func gzipped(text string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.Bytes()
}

func TestIDsAreTheEventsOwnOrComeFromNameAndOffset(t *testing.T) {
	events, ids, err := read("a", []byte(sample))
	testkit.Must(t, err)
	want := []string{`{"n":1}`, `{"n":2,"id":7}`, `{"message":"not JSON","tags":["_parse_failure"]}`}
	if !slices.Equal(events, want) || ids[0].String() != ownID || ids[1] == ids[2] {
		t.Fatalf("got %q with %v", events, ids)
	}
	for _, stored := range [][]byte{gzipped(sample), zstd.EncodeTo(nil, []byte(sample))} {
		if _, again, _ := read("a", stored); !slices.Equal(again, ids) {
			t.Errorf("compressed, the ids are %v and not %v", again, ids)
		}
	}
	_, otherName, _ := read("b", []byte(sample))
	_, otherFile, _ := read("a", []byte(strings.Replace(sample, "1", "9", 1)))
	if otherName[1] == ids[1] || otherFile[1] == ids[1] {
		t.Error("another file has the same ids")
	}
}

func TestAnEventComesBackAsItWasBeforeItsIDWasWritten(t *testing.T) {
	for field, around := range map[string]string{"id": "{%s}", "a.id": `{"a":{%s}}`} {
		for _, members := range []string{
			`"n":1`, `"n":1,"id":2`, `"id_original":2`, `"id_original":"\n"`, `"id_original":2,"id":1`,
			`"id_original":2,"id":null`, `"id_original":2,"id_original_original":3`, `"id_original":2,"id_original_original":3,"id":1`,
			`"id_original_original":3,"id":1`,
		} {
			want := fmt.Sprintf(around, members)
			b := testkit.Batch(t, want)
			event.NewRef(field).Displace(b.At(0), b.PutString(ownID))
			line := b.At(0).String()
			events, ids, err := readWith(&Reader{IDField: field, Condition: new(filter.Condition)}, []byte(line+"\n"))
			if err != nil || events[0] != want || ids[0].String() != ownID {
				t.Errorf("%s was stored as %s, and came back as %s: %v", want, line, events, err)
			}
		}
	}
}

func TestANullIDIsNotTakenForTheFieldAfterIt(t *testing.T) {
	b := testkit.Batch(t, `{"id":null,"id_original":2}`)
	event.NewRef("id").Displace(b.At(0), b.PutString(ownID))
	if events, _, err := read("a", []byte(b.At(0).String()+"\n")); err != nil || events[0] != `{"id_original":2,"id":null}` {
		t.Errorf("got %s: %v", events, err)
	}
}

func TestNoTwoEventsShareAnID(t *testing.T) {
	r, seen := &Reader{Condition: new(filter.Condition)}, map[event.ID]bool{}
	for range 2 {
		_, ids, err := readWith(r, []byte("{}\n{}\n"))
		testkit.Must(t, err)
		seen[ids[0]], seen[ids[1]] = true, true
	}
	_, edited, _ := read("", []byte("{}\n{\"n\":1}\n"))
	if len(seen) != 4 || !seen[edited[0]] || seen[edited[1]] {
		t.Errorf("two files that are alike have %v, and an edited one %v", seen, edited)
	}
}

func TestWhatComesBeforeDamageIsRead(t *testing.T) {
	second := gzipped(strings.Repeat(sample, 50))
	events, _, err := read("a", append(gzipped("{\"n\":0}\n"), second[:14]...))
	if err == nil || len(events) != 1 {
		t.Errorf("got %q, %v", events, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(sample))
	f.Add(gzipped(sample))
	f.Add(zstd.EncodeTo(nil, []byte(sample)))
	f.Fuzz(func(t *testing.T, stored []byte) {
		r := Reader{IDField: "id", Condition: new(filter.Condition)}
		_ = r.Read(bytes.NewReader(stored), func(b *event.Batch) error {
			if !b.Valid() {
				t.Error("the batch is not valid")
			}
			return nil
		})
	})
}

func TestACompressedFileIsNeverTakenForText(t *testing.T) {
	var packed bytes.Buffer
	w, err := xz.WriterConfig{DictCap: 64 << 10}.NewWriter(&packed)
	testkit.Must(t, err)
	_, err = w.Write([]byte("{\"n\":1}\n"))
	testkit.Must(t, errors.Join(err, w.Close()))
	if events, _, err := read("a", packed.Bytes()); err != nil || !slices.Equal(events, []string{`{"n":1}`}) {
		t.Errorf("xz gives %q, %v", events, err)
	}
	if events, _, err := read("a", []byte("PK\x03\x04packed\n")); err == nil || len(events) > 0 {
		t.Errorf("zip gives %q, %v", events, err)
	}
}
