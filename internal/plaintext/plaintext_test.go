package plaintext_test

import (
	"bytes"
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/internal/plaintext"
)

func compress(t *testing.T, text string, command ...string) []byte {
	testkit.Need(t, "apt-get install gzip zstd xz-utils bzip2", command[0], "--help")
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin = strings.NewReader(text)
	data, err := cmd.Output()
	testkit.Must(t, err)
	return data
}

func read(data []byte) (string, error) {
	text, err := io.ReadAll(plaintext.NewReader(iotest.OneByteReader(bytes.NewReader(data))))
	return string(text), err
}

func TestEachCompressionIsReadAndACutIsAnError(t *testing.T) {
	for _, program := range []string{"gzip", "zstd", "xz", "bzip2"} {
		t.Run(program, func(t *testing.T) {
			first := compress(t, "one\n", program)
			if text, err := read(append(bytes.Clone(first), compress(t, "two\n", program)...)); text != "one\ntwo\n" || err != nil {
				t.Errorf("two streams gave %q, %v", text, err)
			}
			if text, err := read(compress(t, "", program)); text != "" || err != nil {
				t.Errorf("an empty stream gave %q, %v", text, err)
			}
			for size := 10; size < len(first); size++ {
				if _, err := read(first[:size]); !errors.Is(err, io.ErrUnexpectedEOF) {
					t.Errorf("%d of %d bytes gave %v", size, len(first), err)
				}
			}
		})
	}
}

func TestZstdMayBeginWithASkippableFrame(t *testing.T) {
	if text, err := read(append([]byte("\x5b\x2a\x4d\x18\x02\x00\x00\x00Sk"), compress(t, "one\n", "zstd")...)); text != "one\n" || err != nil {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestWhatCannotBeDecompressedIsAnErrorAndNoText(t *testing.T) {
	for want, data := range map[string][]byte{
		"compressed with zip": []byte("PK\x03\x04 and so on\n"),
		"larger than 128 MiB": append(compress(t, "", "xz"), compress(t, "one\n", "xz", "--lzma2=dict=192MiB,mf=hc3")...),
		"window size":         compress(t, "one\n", "zstd", "--long=28"),
	} {
		if text, err := read(data); text != "" || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %q, %v; want %q", text, err, want)
		}
	}
}

func TestTextThatResemblesAMagicNumberIsText(t *testing.T) {
	for _, want := range []string{"", "B", "BZh is a prefix\n", "PK\n", "P*M\n", "7z\n"} {
		if text, err := read([]byte(want)); text != want || err != nil {
			t.Errorf("%q gave %q, %v", want, text, err)
		}
	}
}

func TestLinesEndInCRUntilTheStreamHasAnLF(t *testing.T) {
	var ends plaintext.LineEnds
	for _, c := range []struct{ chunk, want string }{
		{"a\r", "a\r"}, // it may be half of a CRLF
		{"b\rc", "b\nc"},
		{"d\r", "d\n"},
		{"e\rf\n", "e\rf\n"},
		{"g\rh", "g\rh"},
	} {
		chunk := []byte(c.chunk)
		ends.Mend(chunk)
		if string(chunk) != c.want {
			t.Errorf("%q became %q, want %q", c.chunk, chunk, c.want)
		}
	}
}
