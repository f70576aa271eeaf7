package relp

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// decode pushes the stream in chunks of this size.
func decode(stream []byte, size, limit int) (frames []string, err error) {
	d := decoder{limit: limit}
	for chunk := range slices.Chunk(stream, size) {
		err = d.push(chunk, func(f frame) error {
			frames = append(frames, fmt.Sprintf("%d|%s|%s", f.number, f.command, f.data))
			return nil
		})
		if err != nil || len(d.held) > limit {
			return append(frames, "error"), err
		}
	}
	return frames, nil
}

var streams = map[string]string{
	"1 open 3 a\nb\n2 syslog 0\n3 close 0 \n":    "1|open|a\nb 2|syslog| 3|close|",
	"999999999 rsp 6 200 OK\n0 serverclose 0\n":  "999999999|rsp|200 OK 0|serverclose|",
	"1 syslog 12 0123456789ab\n2 syslog 1 \n\n3": "1|syslog|01234567 2|syslog|\n",
	"1 syslog 1 a\n2 syslog 1 ab\n":              "1|syslog|a error",
	"1 syslog 1\n":                               "error",
	"1 syslog -1 \n":                             "error",
	"1 syslog 1000000000 ":                       "error",
	"1000000000 ":                                "error",
	"1 serverclosed 0\n":                         "error",
	"1 starttls 0\n":                             "error",
	" 1 open 0\n":                                "error",
	"<13>plain syslog\n":                         "error",
}

func TestFramesAreFoundHoweverTheStreamIsCut(t *testing.T) {
	for stream, want := range streams {
		for size := 1; size <= len(stream); size++ {
			if got, _ := decode([]byte(stream), size, 8); strings.Join(got, " ") != want {
				t.Fatalf("%q in chunks of %d: got %q, want %q", stream, size, got, want)
			}
		}
	}
}

func FuzzDecoder(f *testing.F) {
	for stream := range streams {
		f.Add([]byte(stream), uint8(2))
	}
	f.Fuzz(func(t *testing.T, stream []byte, size uint8) {
		whole, wholeErr := decode(stream, len(stream)+1, 8)
		cut, cutErr := decode(stream, int(size)+1, 8)
		if !slices.Equal(whole, cut) || fmt.Sprint(wholeErr) != fmt.Sprint(cutErr) {
			t.Fatalf("whole: %q, %v; in chunks: %q, %v", whole, wholeErr, cut, cutErr)
		}
		want := []string{"7|syslog|" + string(stream)}
		if got, _ := decode(appendFrame(nil, 7, commandSyslog, stream), int(size)+1, len(stream)); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
