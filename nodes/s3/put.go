package s3

import (
	"bufio"
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/skidway/skidway/component"
)

const (
	// mostHeld is the largest compressed object that is held in memory.
	mostHeld  = 12 << 20
	chunkSize = 256 << 10
	gzipLevel = 2
)

// Put sends an object in one request, which a server stores whole or not at all. Its size
// and digests must be known first. One that is too large to hold is therefore compressed
// a second time as it is sent, which needs no disk and so works when that is full.
func (b *bucket) Put(ctx context.Context, o component.Object) error {
	var held holder
	sha, sum := sha256.New(), md5.New()
	if err := compress(ctx, io.MultiWriter(sha, sum, &held), o); err != nil {
		return err
	}
	r := request{
		method: http.MethodPut, key: keyOf(o), body: &held.chunks, size: held.size, sha256: hex.EncodeToString(sha.Sum(nil)),
		header: http.Header{"Content-Type": {"application/gzip"}},
	}
	r.header.Set("Content-MD5", base64.StdEncoding.EncodeToString(sum.Sum(nil))) // a bucket with Object Lock demands it
	if isZstd(o) {
		r.header.Set("Content-Type", "application/zstd")
	}
	if held.size > mostHeld {
		body, feed := io.Pipe()
		var feeding sync.WaitGroup
		feeding.Go(func() { feed.CloseWithError(compress(ctx, feed, o)) })
		defer feeding.Wait()
		defer body.Close()
		r.body = body
	}
	response, err := b.client.do(ctx, r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.Header.Get("ETag") == "" {
		return errors.New("the answer has no ETag, so it is not from an S3 server; check `endpoint` and `proxy`")
	}
	return nil
}

func isZstd(o component.Object) bool { return strings.HasSuffix(o.Partition, zstdSuffix) }

// compress writes the same bytes each time.
func compress(ctx context.Context, to io.Writer, o component.Object) (err error) {
	var w io.WriteCloser
	buffered := bufio.NewWriterSize(to, 32<<10) // gzip writes a few bytes at a time
	if isZstd(o) {
		w, err = zstd.NewWriter(buffered, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
	} else {
		w, err = gzip.NewWriterLevel(buffered, gzipLevel)
	}
	if err != nil {
		return err
	}
	chunk := make([]byte, min(chunkSize, o.Lines.Size()))
	for at := int64(0); at < o.Lines.Size(); at += chunkSize {
		part := chunk[:min(chunkSize, o.Lines.Size()-at)]
		if n, err := o.Lines.ReadAt(part, at); n < len(part) {
			return err
		}
		if _, err := w.Write(part); err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
	return errors.Join(w.Close(), buffered.Flush())
}

// A holder counts what is written to it, and keeps it unless that is more than mostHeld.
type holder struct {
	chunks net.Buffers
	size   int64
}

func (h *holder) Write(p []byte) (int, error) {
	h.size += int64(len(p))
	if h.size > mostHeld {
		h.chunks = nil
	} else {
		h.chunks = append(h.chunks, bytes.Clone(p))
	}
	return len(p), nil
}
