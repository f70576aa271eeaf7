//go:build linux

package main

import (
	"compress/gzip"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// A scheme is how one program names and compresses the rotations of its log.
type scheme struct {
	log string
	// name returns that of rotation n, which counts from 1.
	name func(n int) string
	// suffix is what pack's files end in.
	suffix string
	pack   func(io.Writer) (io.WriteCloser, error)
}

// neighbour is another program's live log. Its name is that of a rotation of
// log4j.log, and none of its lines may be shipped.
const neighbour = "log4j-0.log"

// The first two logs carry most of the traffic. Only ordered.log's rotations are
// within an input's `paths`.
var schemes = []scheme{
	{"app.log", func(n int) string { return fmt.Sprint("app.log.", n) }, ".gz", packGzip},
	{"ordered.log", func(n int) string { return fmt.Sprint("ordered.log.", n) }, ".gz", packGzip},
	{"logback.log", func(n int) string { return fmt.Sprintf("logback.%s.%d.log", day(n/4, time.DateOnly), n%4) }, ".gz", packGzip},
	{"log4j.log", func(n int) string { return fmt.Sprintf("log4j-%d.log", n) }, ".zst", packZstd},
	{"dated.log", func(n int) string { return "dated.log-" + day(n, "20060102") }, ".xz", packXz},
}

func day(n int, layout string) string {
	return time.Date(2020, time.January, 1+n, 0, 0, 0, 0, time.UTC).Format(layout)
}

func packGzip(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriterLevel(w, gzip.BestSpeed) }

func packZstd(w io.Writer) (io.WriteCloser, error) {
	return zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
}

func packXz(w io.Writer) (io.WriteCloser, error) {
	return xz.WriterConfig{DictCap: 64 << 10}.NewWriter(w)
}
