package appender

import (
	"bytes"
	"slices"
	"testing"
)

// Whatever follows a finished write, mending never cuts into that write.
func FuzzMendingKeepsFinishedWrites(f *testing.F) {
	packers := []*packer{newGzip(), newZstd()}
	for _, p := range packers {
		f.Add(slices.Clone(p.pack([]byte("torn\n"))[:25]))
		f.Add([]byte(p.label + sizeRoom))
	}
	f.Fuzz(func(t *testing.T, rest []byte) {
		for _, p := range packers {
			finished := p.pack([]byte("finished\n"))
			file := slices.Concat(finished, rest)
			whole, err := p.wholeUpTo(bytes.NewReader(file), 0, int64(len(file)))
			if err == nil && (whole < int64(len(finished)) || whole > int64(len(file))) {
				t.Errorf("%d of %d bytes are kept", whole, len(file))
			}
		}
	})
}
