package wire

import (
	"encoding/hex"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
)

func TestTheManualsRecordsDecode(t *testing.T) {
	page, err := os.ReadFile(testkit.Root("docs", "wire-format.md"))
	testkit.Must(t, err)
	listings := regexp.MustCompile("(?s)```hex(.*?)```").FindAllSubmatch(page, -1)
	if len(listings) != event.CompactVersion {
		t.Errorf("%d versions have an example", len(listings))
	}
	for _, listing := range listings {
		checkExample(t, listing[1])
	}
}

func checkExample(t *testing.T, listing []byte) {
	record, err := hex.AppendDecode(nil, regexp.MustCompile(`#.*|\s`).ReplaceAll(listing, nil))
	testkit.Must(t, err)
	b, err := event.Decode(record)
	testkit.Must(t, err)
	got := append(testkit.JSON(b), b.At(1).ID().String())
	if want := []string{`{"message":"hi","n":1}`, `{"message":"hi","n":22}`, "0102030405060708090a0b0c0d0e0f11"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
